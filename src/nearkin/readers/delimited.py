"""Delimited text, as people and spreadsheets save it."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset, ReadOptions
from nearkin.readers.header import find_heading
from nearkin.readers.lines import Lines
from nearkin.readers.records import records
from nearkin.readers.schema import Schema
from nearkin.readers.separator import REMARK, find_separator, head_cells, spaces_to_tabs

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def read_delimited(
    blocks: Iterator[Lines], source: str, options: ReadOptions, like: Schema | None
) -> Iterator[Dataset]:
    first = next(blocks)
    hint = re.fullmatch(r'"?sep=(.)"?\W*', first.text[0].as_py(), re.IGNORECASE)
    first = first[1:] if hint else first
    separator = options.separator or (hint[1] if hint else find_separator(first, like))
    separator = _NAMED_SEPARATORS.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"the separator must be one character, not {separator!r}")
    blocks = chain([first], blocks)
    mark = separator
    if separator == " ":
        blocks, mark = map(spaces_to_tabs, blocks), "\t"
    rows = (_without_empty_rows(block, mark) for block in records(blocks, mark))
    top, empty = next((pair for pair in rows if len(pair[0])), (first[:0], first[:0]))
    if not top:
        return
    heading = find_heading(head_cells(top, mark), source, options.header, like)
    notes = _skipped(top[: heading.titles], source)
    if heading.named and options.header is None and any(map(str.isdecimal, heading.names)):
        notes += (f"Took line {top.numbers[heading.titles]} of {source} as column names.",)
    header_line = top.text[heading.titles] if heading.named else None
    for block, gaps in chain([(top[heading.first_data_row :], empty)], rows):
        if like is not None:  # These get no prediction, which shifts the later ones.
            notes += _skipped(gaps[gaps.numbers > top.numbers[heading.titles]], source)
            if len(heading.names) == 1:
                notes += _skipped(_blank_lines(block), source)
        if header_line is not None and len(heading.names) > 1:  # Files joined end to end.
            repeats = np.asarray(pc.equal(block.text, header_line), bool)
            block, notes = block[~repeats], notes + _skipped(block[repeats], source)
        if not len(block):
            continue
        table, parsed = parse_records(block, heading.names, source, delimiter=mark)
        yield Dataset(
            source,
            block.numbers[parsed],
            table,
            named=heading.named,
            separator=separator,
            origin_unit="line",
            notes=notes + _skipped(block[~parsed], source),
        )
        notes = ()


def parse_records(
    block: Lines, names: list[str], source: str, **dialect: Any
) -> tuple[pa.Table, np.ndarray]:
    """Split records into text cells. Also return which records were rows and not remarks."""
    misfits: list[Any] = []

    def collect(row: Any) -> str:
        misfits.append(row)
        return "skip"

    text = block.joined()
    table = arrow_csv.read_csv(
        text,
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=text.size() + 1),
        arrow_csv.ParseOptions(newlines_in_values=True, invalid_row_handler=collect, **dialect),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    parsed = np.ones(len(block), bool)
    if not misfits:
        return table, parsed
    # A separator at the end of some lines and not of others changes nothing.
    mark, evened = dialect["delimiter"], block.text.to_pylist()
    gaps = np.flatnonzero(np.diff(block.numbers) > 1)
    footnotes = [row for row in misfits if len(gaps) and row.number > gaps[-1] + 1]
    ends_in_notes = len(footnotes) and len(footnotes) == len(block) - gaps[-1] - 1
    for row in misfits:
        surplus = row.actual_columns - len(names)
        footnote = ends_in_notes and row.number > gaps[-1] + 1 and row.actual_columns == 1
        if footnote or re.match(REMARK, row.text):
            parsed[row.number - 1] = False
        elif surplus > 0 and row.text.rstrip(" ").endswith(mark * surplus):
            evened[row.number - 1] = row.text.rstrip(" ")[:-surplus]
        elif surplus == -1 and names[-1] == f"column {len(names)}" != names[0] != "column 1":
            evened[row.number - 1] = row.text + mark
        else:
            raise InputError(
                f"{source}, line {block.numbers[row.number - 1]}: {row.actual_columns} "
                f"cell{'s' * (row.actual_columns > 1)} where the table has {len(names)} columns: "
                f"{row.text[:80]!r}"
            )
    if len(table) < parsed.sum():
        table, _ = parse_records(
            Lines(pa.array(evened), block.numbers)[parsed], names, source, **dialect
        )
    return table, parsed


def _without_empty_rows(block: Lines, mark: str) -> tuple[Lines, Lines]:
    """The rows that hold a value, and the rows of bare separators above the last of them."""
    filled = ~block.matching(rf'^(?:[\s\x{{{ord(mark):x}}}]|"")*$')
    return block[filled], block[~filled & (filled[::-1].cumsum()[::-1] > 0)]


def _blank_lines(block: Lines) -> Lines:
    """The lines between records. In a table of one column, each may be a row with no value."""
    heights = np.asarray(pc.count_substring(block.text, "\n")) + 1
    numbers = (block.numbers + heights)[:-1][np.diff(block.numbers) > heights[:-1]]
    return Lines(pa.repeat("", len(numbers)), numbers)


def _skipped(lines: Lines, source: str) -> tuple[str, ...]:
    if not len(lines):
        return ()
    count = "a line that is" if len(lines) == 1 else f"{len(lines)} lines that are"
    example = f"line {lines.numbers[0]}, {lines.text[0].as_py()[:60]!r}"
    return (f"Skipped {count} not data in {source}: {example}{', ...' * (len(lines) > 1)}.",)
