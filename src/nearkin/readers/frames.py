"""Tables that already have types: data frames, Arrow tables, Parquet files and workbooks."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.errors import InputError
from nearkin.readers.cells import as_text, mask
from nearkin.readers.dataset import Dataset, ReadOptions, listing, numbered
from nearkin.readers.header import HEAD_ROWS, find_heading, unique_names
from nearkin.readers.schema import Schema

_PARQUET_CELLS = 2_000_000


def from_pandas(frame: Any) -> Dataset:
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Python objects of several types.
            columns.append(pa.array(series.astype("string"), from_pandas=True))
    named = list(frame.columns) != list(range(len(columns)))
    names = unique_names([str(name) if named else "" for name in frame.columns])
    return replace(from_arrow(pa.table(columns, names), "the data frame"), named=named)


def from_arrow(table: pa.Table, source: str) -> Dataset:
    """Reduce every column to numbers, booleans, dates or text. Nested ones become several."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    columns, categories = {}, []
    for name, column in zip(unique_names(table.column_names), table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            categories.append(name)
            parts = [(pa.chunked_array([c.dictionary]), c.indices) for c in column.chunks]
            levels = [_simple_columns(name, values)[name].take(rows) for values, rows in parts]
            column = pa.chunked_array([c for part in levels for c in part.chunks] or [[]])
        try:
            columns.update(_simple_columns(name, column))
        except pa.ArrowException as error:
            raise InputError(f"{source}, column {name!r}: cannot use {column.type}") from error
    return Dataset(
        source, numbered(len(table)), pa.table(columns), declared_categories=tuple(categories)
    )


def _plain(kind: pa.DataType) -> pa.DataType:
    types = pa.types
    if types.is_duration(kind):
        return pa.int64()
    usable = (types.is_integer, types.is_floating, types.is_boolean, types.is_timestamp)
    return kind if any(test(kind) for test in usable) else pa.string()


def _simple_columns(name: str, column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    if isinstance(column.type, pa.ExtensionType):  # Such as pandas' periods and intervals.
        return {
            name: pa.chunked_array([pa.array(column.to_pandas().astype("string"), pa.string())])
        }
    if not pa.types.is_nested(column.type):
        return {name: column.cast(_plain(column.type))}
    lengths = pc.unique(pc.list_value_length(column)).drop_null()
    if _plain(column.type.value_type) != pa.string() and len(lengths) == 1:  # A vector.
        return {f"{name}.{i + 1}": pc.list_element(column, i) for i in range(lengths[0].as_py())}
    return {name: pc.binary_join(column.cast(pa.list_(pa.string())), " ")}


def read_parquet(stream: IO[bytes], source: str) -> Iterator[Dataset]:
    from pyarrow.parquet import ParquetFile

    file, done = ParquetFile(stream), 0
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    for batch in file.iter_batches(max(1000, _PARQUET_CELLS // max(1, len(names))), columns=names):
        data = from_arrow(pa.table(batch), source)
        yield replace(data, origins=data.origins + done)
        done += len(data)


def read_workbook(
    content: bytes, source: str, options: ReadOptions, like: Schema | None
) -> Dataset:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.
    try:
        book = fastexcel.read_excel(content)
        sheet, head, notes = _choose_sheet(book, source, options.sheet)
        filled = np.flatnonzero(_filled_rows(head))
        cells = np.array([as_text(column).to_pylist() for column in head.columns], object).T
        heading = find_heading(cells[filled].tolist(), source, options.header, like)
        skip = int(filled[heading.titles]) + heading.named
        body = book.load_sheet(sheet, header_row=None, skip_rows=skip, schema_sample_rows=None)
        table = pa.table(body.to_arrow())
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{source}: cannot read the workbook: {cause}") from error
    if heading.titles:
        notes += (f"Skipped the rows above row {filled[heading.titles] + 1} of {source}.",)
    columns = [_whole_if_possible(column) for column in table.columns]
    data = from_arrow(pa.table(columns, heading.names), source)
    data = replace(data, origins=data.origins + skip, named=heading.named, notes=notes)
    return data[_filled_rows(table)]


def _choose_sheet(
    book: Any, source: str, wanted: str | None
) -> tuple[str, pa.Table, tuple[str, ...]]:
    """The sheet asked for, or else the first that looks like a table and not like a cover page."""
    names = book.sheet_names
    if wanted is not None and wanted not in names:
        raise InputError(f"{source} has no sheet {wanted!r}. It has {listing(names)}")
    best: tuple[int, str, pa.Table] | None = None
    for name in names if wanted is None else [wanted]:
        sheet = book.load_sheet(
            name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string"
        )
        size = sheet.height * sheet.width * (sheet.visible == "visible" or wanted is not None)
        if size > (3 * best[0] if best else 0):
            best = size, name, pa.table(sheet.to_arrow())
    if best is None or not _filled_rows(best[2]).any():
        raise InputError(f"{source} has no rows")
    note = f"Read the sheet {best[1]!r} of {listing(names)}. Choose another with --sheet."
    return best[1], best[2], (note,) * (wanted is None and len(names) > 1)


def _filled_rows(table: pa.Table) -> np.ndarray:
    filled = np.zeros(len(table), bool)
    for column in table.columns:
        filled |= mask(pc.not_equal(as_text(column), ""))
        if filled.all():
            break
    return filled


def _whole_if_possible(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A workbook keeps every number as a float, but a label typed as 1 is not 1.0."""
    try:
        return column.cast(pa.int64()) if pa.types.is_floating(column.type) else column
    except pa.ArrowInvalid:
        return column
