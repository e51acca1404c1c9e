"""Work out what separates the cells of delimited text."""

import csv
import re
from collections import Counter
from typing import NamedTuple

import pyarrow.compute as pc

from nearkin.readers.header import HEAD_ROWS
from nearkin.readers.lines import Lines
from nearkin.readers.records import records
from nearkin.readers.schema import Schema

NO_SEPARATOR = "\x1f"  # Each line is one cell.
REMARK = r"^\s*(#|```)"
_SEPARATORS = (",", ";", "\t", "|", " ")


class _Split(NamedTuple):
    """The first lines, as one separator would cut them."""

    rows: list[list[str]]
    width: int  # The commonest number of cells.
    misfits: int  # How many rows have another.


def find_separator(block: Lines, like: Schema | None) -> str:
    """Keep the separators that make a table, and fit the model. A sniffer chooses among them."""
    block = block[: 2 * HEAD_ROWS]
    block = block[block.matching(r"\S")]
    sample = block[~block.matching(REMARK)] or block
    splits = {mark: split for mark in _SEPARATORS if (split := _split(sample, mark))}
    # Spaces part the words of any sentence, so they must do so evenly, and with no real rival.
    if " " in splits:
        rivalled = len(splits) > 1 and sample.matching(r", |[;|\t]|,.*[^\d ,]").mean() > 0.5
        if rivalled or splits[" "].misfits > 1 + len(splits[" "].rows) / 5:
            del splits[" "]
    if like is not None:
        splits = _fitting(splits, sample, like)
    if len(splits) < 2:
        return next(iter(splits), NO_SEPARATOR)
    from clevercsv import Detector

    text = "\n".join(line[:2000] for line in sample.text[:100].to_pylist())
    dialect = Detector().detect(text, delimiters=list(splits), method="consistency")
    return (dialect and dialect.delimiter) or min(splits, key=lambda mark: splits[mark].misfits)


def spaces_to_tabs(block: Lines) -> Lines:
    """Turn each run of spaces outside quotes into one tab."""
    block = Lines(pc.ascii_trim_whitespace(block.text), block.numbers)
    if block.matching('"').any():
        return block.replacing(r'("[^"]*"|\S+)\s*', "\\1\t").replacing("\t$", "")
    return Lines(pc.binary_join(pc.ascii_split_whitespace(block.text), "\t"), block.numbers)


def head_cells(block: Lines, mark: str) -> list[list[str]]:
    """The cells of the first records."""
    head = block.text[:HEAD_ROWS].to_pylist()
    usual = csv.field_size_limit(max(csv.field_size_limit(), *map(len, head)))
    try:
        return [next(csv.reader([line], delimiter=mark), [""]) for line in head]
    finally:
        csv.field_size_limit(usual)


def _split(sample: Lines, separator: str) -> _Split | None:
    lines, mark = (spaces_to_tabs(sample), "\t") if separator == " " else (sample, separator)
    if not lines.matching(re.escape(mark)).any():
        return None
    rows = head_cells(next(records(iter([lines]), mark), lines), mark)
    counts = [len(row) for row in rows]
    width, agreeing = Counter(reversed(counts)).most_common(1)[0]
    regular = 2 * agreeing > len(rows) or counts[-2:] == [width, width] or len(rows) == 2
    return _Split(rows, width, len(rows) - agreeing) if width > 1 and regular else None


def _fitting(splits: dict[str, _Split], sample: Lines, like: Schema) -> dict[str, _Split]:
    """A single row gives a sniffer little to go on, but the model knows its names and widths."""
    if len(like.needed) == 1 and len(sample) and like.recognises([sample.text[0].as_py()]):
        return {}
    for mark, split in splits.items():
        if like.named and any(map(like.recognises, split.rows[:30])):
            return {mark: split}
    layouts = like.layouts()
    if 1 in layouts:  # Each line may be one value, with spaces and commas of its own.
        inner_commas = ", " if like.separator == "," else r", |^[-+\d.]+,\d+\s*$"
        prose = {" "} - {like.separator} | ({","} if sample.matching(inner_commas).all() else set())
        return {
            mark: split
            for mark, split in splits.items()
            if mark not in prose and not split.misfits and (mark != "," or split.width in layouts)
        }
    return {mark: split for mark, split in splits.items() if split.width in layouts} or splits
