"""Encode a table: numbers, categories, dates and text side by side."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nearkin.errors import InputError
from nearkin.features import guess
from nearkin.features.columns import CategoryColumn, NumberColumn
from nearkin.features.features import Features
from nearkin.features.overrides import Overrides
from nearkin.features.text import TextColumn
from nearkin.features.units import shared_unit, without_units
from nearkin.readers.dataset import Dataset, listing
from nearkin.readers.dates import date_order, read_dates
from nearkin.readers.numbers import decimal_mark, read_numbers

Column = NumberColumn | CategoryColumn | TextColumn
_INDICATOR_CELLS = 50_000_000  # Shared among the category columns.
_LEVEL_RANGE = (8, 100)


@dataclass(frozen=True)
class TablePlan:
    """What becomes of each column of the training table."""

    columns: list[Column]
    kinds: dict[str, str]
    dropped: dict[str, str]
    decimal: str
    units: dict[str, str]


def plan_table(data: Dataset, plain: bool, overrides: Overrides) -> TablePlan:
    roles = overrides.roles(data)
    dropped = {name: "as asked" for name, role in roles.items() if role == "drop"}
    kinds, units = _kinds(data, roles)
    data = without_units(data, units)
    assert data.table is not None
    numbers = {name: data.table[name] for name, kind in kinds.items() if kind == "number"}
    marks = (
        dict.fromkeys(numbers, overrides.decimal)
        if overrides.decimal
        else decimal_mark(data, numbers)
    )
    share = _INDICATOR_CELLS // (len(data) * max(1, list(kinds.values()).count("category")))
    most_levels = int(np.clip(share, *_LEVEL_RANGE))
    alone = sum(kind not in (guess.EMPTY, guess.NAMES) for kind in kinds.values()) == 1
    columns: list[Column] = []
    for name, kind in kinds.items():
        column: Column | str = kind
        if kind == "number":
            values = read_numbers(data, name, data.table[name], marks[name])
            column = _unusable(values) or NumberColumn.fit(name, values, plain)
            if name not in roles and not isinstance(column, str):
                if not alone and guess.is_id(data, name, values):
                    column = guess.ID
                elif guess.names_an_id(name) and (values == np.floor(values)).all() and not plain:
                    kind = kinds[name] = "category"  # A shop's number is no quantity.
        elif kind == "date":
            order = overrides.date_order or date_order(data, name)
            days = read_dates(data, name, order)
            column = _unusable(days) or replace(
                NumberColumn.fit(name, days, plain, True), date_order=order
            )
        elif kind == "text":
            column = TextColumn.fit(name, data.table[name])
        if kind == "category":
            column = CategoryColumn.fit(name, data.table[name], most_levels)
            column = (
                guess.CONSTANT if len(column.levels) == 1 and column.commonness is None else column
            )
        if isinstance(column, str):
            dropped[name] = column
        else:
            columns.append(column)
    if not columns:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(dropped.items())[:12])
        raise InputError(f"{data.source} has no column to learn from ({reasons})")
    return TablePlan(
        columns,
        {column.name: kinds[column.name] for column in columns},
        {name: dropped[name] for name in data.columns if name in dropped},
        "," if "," in marks.values() else ".",
        {name: unit for name, unit in units.items() if name not in dropped},
    )


def _kinds(data: Dataset, roles: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each column's kind, as given or as guessed, and the units of those that have one."""
    assert data.table is not None
    kinds, units = {}, {}
    for name in data.columns:
        role = roles.get(name, "keep")
        if role == "drop":
            continue
        kinds[name] = guess.guess_kind(data, name) if role == "keep" else role
        worded = role == "keep" and kinds[name] != "number" and name not in data.declared_categories
        if (worded or role == "number") and (unit := shared_unit(data.table[name])):
            kinds[name], units[name] = "number", unit
    # Words that never repeat are still worth reading as text if there is nothing else.
    nothing_else = set(kinds.values()) <= {guess.NAMES, guess.EMPTY}
    for name, kind in kinds.items():
        if kind == guess.NAMES and (
            name in roles or (nothing_else and not guess.names_an_id(name))
        ):
            kinds[name] = "text"
    return kinds, units


def _unusable(values: np.ndarray) -> str | None:
    missing = np.isnan(values)
    if missing.all():
        return guess.EMPTY
    return (
        guess.CONSTANT
        if not missing.any() and values.min() == values.max() and len(values) > 1
        else None
    )


def encode_table(
    data: Dataset,
    columns: list[Column],
    kinds: dict[str, str],
    marks: dict[str, str],
    order: str | None,
) -> Features:
    assert data.table is not None
    dense_columns = [column for column in columns if not isinstance(column, TextColumn)]
    sources = tuple(column.name for column in dense_columns for _ in column.kinds)
    # Filled a column at a time, which is several times faster in column-major order.
    dense = np.zeros((len(data), len(sources)), order="F")
    start, notes = 0, []
    for column in dense_columns:
        name, out = column.name, dense[:, start : start + len(column.kinds)]
        start += len(column.kinds)
        if isinstance(column, CategoryColumn):
            if new := column.write(data.table[name], out):
                notes.append(f"{name!r} has values that training did not: {listing(new, 5)}.")
        elif kinds[name] == "date":
            column.write(
                read_dates(data, name, order or date_order(data, name, column.date_order)), out
            )
        else:
            column.write(read_numbers(data, name, data.table[name], marks[name]), out)
    texts = [c.transform(data.table[c.name]) for c in columns if isinstance(c, TextColumn)]
    text = texts[0] if texts else None
    if len(texts) > 1:
        from scipy.sparse import hstack

        text = hstack(texts, "csr") * np.float32(len(texts) ** -0.5)
    dense_kinds = tuple(kind for column in dense_columns for kind in column.kinds)
    return Features(np.ascontiguousarray(dense), text, dense_kinds, sources, notes=tuple(notes))
