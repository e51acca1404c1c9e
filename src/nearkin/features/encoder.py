"""Turn a data set into numbers, the same way at training and at prediction."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nearkin.features import guess
from nearkin.features.columns import CategoryColumn, NumberColumn
from nearkin.features.features import Features
from nearkin.features.matrix import MatrixCoding
from nearkin.features.overrides import Overrides
from nearkin.features.pixels import find_image_shape
from nearkin.features.table import Column, encode_table, plan_table
from nearkin.features.text import TextColumn
from nearkin.features.units import without_units
from nearkin.readers.dataset import Dataset, listing
from nearkin.readers.numbers import decimal_mark, read_numbers
from nearkin.readers.schema import Schema, restored, state_of

__all__ = ["Encoder", "Overrides"]

_COLUMN_TYPES = {
    "number": NumberColumn,
    "date": NumberColumn,
    "category": CategoryColumn,
    "text": TextColumn,
}
_FEWEST_PIXELS = 64


@dataclass(frozen=True)
class Encoder:
    """Fitted on training rows only. It has either table `columns` or a `matrix` coding."""

    schema: Schema  # Pass it to `read(..., like=)`.
    dropped: dict[str, str] = field(default_factory=dict)  # Column name -> reason.
    column_kinds: dict[str, str] = field(default_factory=dict)  # number, category, date or text.
    columns: list[Column] = field(default_factory=list)
    matrix: MatrixCoding | None = None
    decimal: str = "."
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, data: Dataset, plain: bool = False, overrides: Overrides | None = None) -> Encoder:
        overrides = overrides or Overrides()
        if data.table is None:
            overrides.roles(data)
            return cls._of_matrix(data, data.matrix, overrides, [], {}, ".")
        plan = plan_table(data, plain, overrides)
        encoder = cls(
            Schema.of(data, list(plan.kinds)),
            plan.dropped,
            plan.kinds,
            plan.columns,
            None,
            plan.decimal,
            plan.units,
        )
        # The blank border of an image is still part of it.
        dropped = {name: why for name, why in plan.dropped.items() if why != guess.CONSTANT}
        names = [name for name in data.columns if name not in dropped]
        numeric = (
            set(plan.kinds.values()) == {"number"}
            and not plan.units
            and len(names) >= _FEWEST_PIXELS
        )
        if overrides.image_shape or (
            numeric
            and all(guess.guess_kind(data, n) == "number" for n in set(names) - set(plan.kinds))
        ):
            sample = data[:: len(data) // 1000 + 1]
            if find_image_shape(encoder._numbers(sample, names, overrides), overrides.image_shape):
                rows = encoder._numbers(data, names, overrides)
                return cls._of_matrix(data, rows, overrides, names, dropped, plan.decimal)
        return encoder

    @classmethod
    def _of_matrix(
        cls,
        data: Dataset,
        rows: Any,
        overrides: Overrides,
        names: list[str],
        dropped: dict[str, str],
        decimal: str,
    ) -> Encoder:
        coding = MatrixCoding.fit(data, rows, overrides.image_shape)
        schema = replace(Schema.of(data, names), image_shape=coding.image_shape)
        return cls(schema, dropped, dict.fromkeys(names, "number"), [], coding, decimal)

    @property
    def notes(self) -> tuple[str, ...]:
        """The guesses that a user should know of."""
        notes = []
        for reason in dict.fromkeys(self.dropped.values()):
            names = [name for name, why in self.dropped.items() if why == reason]
            advice = " Use it with --keep." if reason in (guess.ID, guess.NAMES) else ""
            notes.append(f"Dropped {listing(names)}: {reason}.{advice}")
        if self.schema.image_shape:
            height, width = self.schema.image_shape[:2]
            notes.append(f"Rows are images, {width} wide and {height} high.")
        return tuple(notes)

    def transform(self, data: Dataset, overrides: Overrides | None = None) -> Features:
        """Encode rows read with `like=self.schema`. Of `overrides`, only spellings count."""
        overrides = overrides or Overrides()
        if self.matrix is None:
            data = without_units(data, self.units)
            names = [name for name, kind in self.column_kinds.items() if kind == "number"]
            marks = self._marks(data, names, overrides)
            return encode_table(data, self.columns, self.column_kinds, marks, overrides.date_order)
        names = list(self.schema.needed)
        rows = (
            data.matrix
            if data.table is None
            else self._numbers(data, names or data.columns, overrides)
        )
        return self.matrix.transform(data, rows, names)

    def _marks(self, data: Dataset, names: list[str], overrides: Overrides) -> dict[str, str]:
        assert data.table is not None
        if overrides.decimal:
            return dict.fromkeys(names, overrides.decimal)
        # A file saved another way than the training file may write numbers another way too.
        usual = self.decimal if data.separator == self.schema.separator else None
        return decimal_mark(data, {name: data.table[name] for name in names}, usual)

    def _numbers(self, data: Dataset, names: list[str], overrides: Overrides) -> np.ndarray:
        assert data.table is not None
        marks = self._marks(data, names, overrides)
        rows = np.empty((len(data), len(names)), order="F")
        for i, name in enumerate(names):
            rows[:, i] = read_numbers(data, name, data.table[name], marks[name])
        return rows

    def state(self) -> dict[str, Any]:
        return {
            "schema": self.schema.state(),
            "dropped": [list(item) for item in self.dropped.items()],
            "column_kinds": [list(item) for item in self.column_kinds.items()],
            "columns": [state_of(column) for column in self.columns],
            "matrix": self.matrix and state_of(self.matrix),
            "decimal": self.decimal,
            "units": [list(item) for item in self.units.items()],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Encoder:
        kinds = dict(state["column_kinds"])
        return cls(
            Schema.from_state(state["schema"]),
            dict(state["dropped"]),
            kinds,
            [restored(_COLUMN_TYPES[kinds[column["name"]]], column) for column in state["columns"]],
            state["matrix"] and restored(MatrixCoding, state["matrix"]),
            state["decimal"],
            dict(state["units"]),
        )
