"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset
from nearkin.readers.delimited import parse_records
from nearkin.readers.header import unique_names
from nearkin.readers.lines import Lines

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_VALUE = rf"(?:{_QUOTED}|[^,{{}}]*[^,{{}}\s])"


def read_arff(blocks: Iterator[Lines], source: str) -> Iterator[Dataset]:
    blocks = (block[~block.matching(r"^\s*(%|$)")] for block in blocks)
    attributes, rest = _read_header(blocks, source)
    names = unique_names([name for name, _ in attributes])
    firsts = [re.match(rf"\{{\s*({_VALUE})", kind) for _, kind in attributes]
    nominal = tuple(name for name, first in zip(names, firsts, strict=True) if first)
    zeros = [first[1] if first else "0" for first in firsts]
    for block in filter(len, chain([rest], blocks)):
        if block.matching(r"^\s*\{").any():
            rows = zip(block.text.to_pylist(), block.numbers, strict=True)
            dense = [_expanded(line, zeros, f"{source}, line {number}") for line, number in rows]
            block = Lines(pa.array(dense), block.numbers)
        # Either kind of quote may enclose a value. Rewrite both, and bare values, as one kind.
        if block.matching("['\"]").any():
            value = r"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,]*))\s*,"""
            block = block.replacing("$", ",").replacing(value, "\x01\\1\\2\\3\x01,")
            block = block.replacing(",$", "").replacing(r"\\[nrt]", " ")
        table, parsed = parse_records(
            block, names, source, delimiter=",", quote_char="\x01", escape_char="\\"
        )
        columns = [pc.ascii_trim_whitespace(column) for column in table.columns]
        yield Dataset(
            source,
            block.numbers[parsed],
            pa.table(columns, names),
            declared_categories=nominal,
            separator=",",
            origin_unit="line",
        )


def _read_header(blocks: Iterator[Lines], source: str) -> tuple[list[tuple[str, str]], Lines]:
    attributes: list[tuple[str, str]] = []
    for block in blocks:
        for position, scalar in enumerate(block.text):
            line = scalar.as_py().strip()
            if line.lower().startswith("@data") and attributes:
                return attributes, block[position + 1 :]
            found = _ATTRIBUTE.match(line)
            if found and not found[2].lower().startswith("relational"):
                attributes.append((found[1].strip("'\""), found[2]))
            elif line.lower().startswith("@attribute"):
                raise InputError(
                    f"{source}, line {block.numbers[position]}: cannot read {line[:80]!r}"
                )
    raise InputError(f"{source}: an ARFF file needs @attribute lines and then @data")


def _expanded(line: str, zeros: list[str], place: str) -> str:
    """Write out the values that a sparse row such as `{1 X, 3 Y}` leaves unsaid."""
    if not line.lstrip().startswith("{"):
        return line
    cells = zeros.copy()
    for index, value in re.findall(rf"(\d+)\s+({_VALUE})", line):
        if int(index) >= len(cells):
            raise InputError(f"{place}: there is no attribute {index}")
        cells[int(index)] = value
    return ",".join(cells)
