"""Delimited text, as people and spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset, ReadOptions
from nearkin.readers.header import HEAD_ROWS, find_heading
from nearkin.readers.lines import Lines
from nearkin.readers.records import records
from nearkin.readers.schema import Schema

_SEPARATORS = (",", ";", "\t", "|")
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_NO_SEPARATOR = "\x1f"
_REMARK = r"^\s*(#|```)"


def read_delimited(
    blocks: Iterator[Lines], source: str, options: ReadOptions, like: Schema | None
) -> Iterator[Dataset]:
    first = next(blocks)
    hint = re.fullmatch(r'"?sep=(.)"?\W*', first.text[0].as_py(), re.IGNORECASE)
    first = first[1:] if hint else first
    separator = options.separator or (hint[1] if hint else _find_separator(first, like))
    separator = _NAMED_SEPARATORS.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"the separator must be one character, not {separator!r}")
    blocks = chain([first], blocks)
    mark = separator
    if separator == " ":
        blocks, mark = map(_spaces_to_tabs, blocks), "\t"
    rows = records(blocks, mark)
    top = next(rows, None)
    if top is None:
        return
    heading = find_heading(_head_cells(top, mark), source, options.header, like)
    notes = _skipped(top[: heading.titles], source)
    header_line = top.text[heading.titles] if heading.named else None
    for block in chain([top[heading.first_data_row :]], rows):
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
    for row in misfits:
        surplus = row.actual_columns - len(names)
        if re.match(_REMARK, row.text):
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


def _skipped(lines: Lines, source: str) -> tuple[str, ...]:
    if not len(lines):
        return ()
    count = "a line that is" if len(lines) == 1 else f"{len(lines)} lines that are"
    example = f"line {lines.numbers[0]}, {lines.text[0].as_py()[:60]!r}"
    return (f"Skipped {count} not data in {source}: {example}{', ...' * (len(lines) > 1)}.",)


def _spaces_to_tabs(block: Lines) -> Lines:
    block = Lines(pc.ascii_trim_whitespace(block.text), block.numbers)
    if block.matching('"').any():
        return block.replacing(r'("[^"]*"|\S+)\s*', "\\1\t").replacing("\t$", "")
    return Lines(pc.binary_join(pc.ascii_split_whitespace(block.text), "\t"), block.numbers)


def _head_cells(block: Lines, mark: str) -> list[list[str]]:
    # The csv module limits a cell's length, and the start of a long one is enough here.
    head = (
        re.sub(rf'([^"{re.escape(mark)}]{{200}})[^"{re.escape(mark)}]+', r"\1", line)
        if len(line) > 10_000
        else line
        for line in block.text[:HEAD_ROWS].to_pylist()
    )
    return [next(csv.reader([line], delimiter=mark)) for line in head]


def _find_separator(block: Lines, like: Schema | None) -> str:
    block = block[: 2 * HEAD_ROWS]
    block = block[block.matching(r"\S")]
    sample = block[~block.matching(_REMARK)] or block
    widths, heads = {}, {}
    for separator in (*_SEPARATORS, " "):
        lines, mark = (_spaces_to_tabs(sample), "\t") if separator == " " else (sample, separator)
        if lines.matching(re.escape(mark)).any():
            heads[separator] = _head_cells(next(records(iter([lines]), mark), lines), mark)
            counts = [len(row) for row in heads[separator]]
            width, agreeing = Counter(reversed(counts)).most_common(1)[0]
            if width > 1 and (2 * agreeing > len(counts) or len(set(counts[-2:])) == 1):
                widths[separator] = width, agreeing / len(counts)
    # Spaces part the words of any sentence, so they separate only where nothing else does.
    if " " in widths and (
        widths[" "][1] < 0.8
        or (len(widths) > 1 and sample.matching("[,;|] |[;|\t]|,.*[^0-9 ,]").any())
    ):
        del widths[" "]
    if like is not None:
        if len(like.needed) == 1 and len(sample) and like.recognises([sample.text[0].as_py()]):
            return _NO_SEPARATOR
        for separator, rows in heads.items():
            if separator in widths and like.named and any(map(like.recognises, rows[:30])):
                return separator
        layouts = like.layouts()
        if 1 in layouts:  # Each line may be one text, commas and all.
            prose = {" ", ","} if sample.matching(", ").all() else {" "}
            prose -= {like.separator} - {","}
            widths = {s: w for s, w in widths.items() if w[1] == 1 and s not in prose}
        widths = {s: w for s, w in widths.items() if w[0] in layouts} or widths
    if len(widths) < 2:
        return next(iter(widths), _NO_SEPARATOR)
    from clevercsv import Detector

    text = "\n".join(line[:2000] for line in sample.text[:100].to_pylist())
    dialect = Detector().detect(text, delimiters=list(widths), method="consistency")
    return (
        dialect.delimiter
        if dialect and dialect.delimiter
        else max(widths, key=lambda s: widths[s][1])
    )
