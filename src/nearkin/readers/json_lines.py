"""JSON Lines, and JSON files that hold one list of records."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset, numbered
from nearkin.readers.frames import from_arrow
from nearkin.readers.lines import Lines
from nearkin.readers.schema import Schema

_HOLDS_TABLE = r'":\s*\[\s*\{\s*"|^\s*\{\s*"[^"]*":\s*\{\s*"\d+":'


def read_json(blocks: Iterator[Lines], source: str, like: Schema | None) -> Iterator[Dataset]:
    blocks = (block.replacing(r"^\s*(//|```).*", "") for block in blocks)
    first = next(blocks)
    blocks = chain([first], blocks)
    filled = first[first.matching(r"\S")]
    one_line = len(filled) == 1 and filled.matching(_HOLDS_TABLE).all()
    if one_line or not filled[:1].matching(r"^\s*\{.*\}\s*$").all():
        text = "\n".join(line for block in blocks for line in block.text.to_pylist())
        records = _parse(text, source, 1)
        if isinstance(records, dict):
            records = _records_in(records)
        if records:
            yield _from_records(records, numbered(len(records)), source, "row")
        return
    for block in blocks:
        block = block[block.matching(r"\S")]
        if not len(block):
            continue
        data = _from_lines(block, source)
        if like is not None and data.table is not None and like.recognises(data.columns):
            # JSON leaves out the keys that have no value.
            for name in like.absent(data):
                data = replace(
                    data, table=data.table.append_column(name, pa.nulls(len(data), pa.string()))
                )
        yield data


def _records_in(whole: dict[str, Any]) -> list[Any]:
    """An object is a wrapper around a list, columns by row number as pandas writes, or a record."""
    values = list(whole.values())
    if values and all(isinstance(v, dict) and v and all(map(str.isdecimal, v)) for v in values):
        rows = dict.fromkeys(chain.from_iterable(values))
        return [{name: cells.get(row) for name, cells in whole.items()} for row in rows]
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 else [whole]


def _from_lines(block: Lines, source: str) -> Dataset:
    text = block.joined()
    try:
        table = arrow_json.read_json(text, arrow_json.ReadOptions(block_size=text.size() + 1))
    except pa.ArrowInvalid:  # Arrow takes no column of mixed types, and names no line.
        table = None
    if table is not None and len(table) == len(block):
        return replace(from_arrow(table, source), origins=block.numbers, origin_unit="line")
    lines = zip(block.text.to_pylist(), block.numbers, strict=True)
    return _from_records([_parse(x, source, n) for x, n in lines], block.numbers, source, "line")


def _parse(text: str, source: str, line: int) -> Any:
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {line + error.lineno - 1}: bad JSON: {error.msg}"
        ) from None
    except RecursionError:
        raise InputError(f"{source}, line {line}: the JSON is nested too deeply") from None


def _from_records(records: Any, origins: np.ndarray, source: str, unit: str) -> Dataset:
    columns: dict[str, list[str | None]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"{source}, {unit} {origins[row]}: expected a JSON object")
        for name, value in _leaves(record, ""):
            if name not in columns:
                columns[name] = [None] * len(records)
            columns[name][row] = value
    table = pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
    return Dataset(source, origins, table, origin_unit=unit)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        if all(isinstance(item, str) and item.lstrip("-")[:1].isdigit() for item in value):
            yield from _leaves(dict(enumerate(value, 1)), name)
        else:
            yield name, " ".join(map(str, value))
    else:
        yield name, json.dumps(value) if isinstance(value, bool) else value
