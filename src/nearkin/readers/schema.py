"""The layout of a model's training data, and how later data is matched to it."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset, listing


def name_key(name: str) -> str:
    """A name without the case, spacing and punctuation that differ from one export to the next."""
    return re.sub(r"[\s_.\-\"']+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(name: str, columns: list[str]) -> str | None:
    """The column with this name, or else the only one that nearly has it."""
    if name in columns:
        return name
    alike = [column for column in columns if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def resolve_column(choice: str | int, columns: list[str], source: str) -> str:
    """The column that a user means by a name or a 1-based position."""
    found = find_column(choice, columns) if isinstance(choice, str) else None
    if found is not None:
        return found
    position = {"first": "1", "last": str(len(columns))}.get(str(choice), str(choice))
    if position.isdecimal() and 1 <= int(position) <= len(columns):
        return columns[int(position) - 1]
    raise InputError(
        f"{source} has no column {choice!r}. Give a position from 1 to {len(columns)}, "
        f"or one of {listing(columns, 40)}"
    )


def state_of(record: Any) -> dict[str, Any]:
    """A flat dataclass as a state, in which tuples are lists."""
    return {key: list(v) if isinstance(v, tuple) else v for key, v in vars(record).items()}


def restored(kind: type, state: dict[str, Any]) -> Any:
    return kind(**{key: tuple(v) if isinstance(v, list) else v for key, v in state.items()})


@dataclass(frozen=True)
class Schema:
    """What a model knows about its input. A matrix has a `width` and no `columns`."""

    columns: tuple[str, ...] = ()  # As in the training file, with the target in its place.
    needed: tuple[str, ...] = ()  # Those that the model uses.
    target: str | None = None
    named: bool = True
    separator: str | None = None
    width: int = 0
    first_index: int = 1
    image_shape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, data: Dataset, needed: list[str]) -> Schema:
        if data.table is None:
            width, first = data.matrix.shape[1], data.first_index
            return cls(target=data.target, named=False, width=width, first_index=first)
        columns = data.columns
        if data.target is not None and data.target_position is not None:
            columns.insert(data.target_position, data.target)
        return cls(tuple(columns), tuple(needed), data.target, data.named, data.separator)

    def state(self) -> dict[str, Any]:
        return state_of(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Schema:
        return restored(cls, state)

    def layouts(self) -> dict[int, list[str]]:
        """For each width that a table without names may have, the columns that it then holds."""
        if not self.columns:
            names = [f"column {i + 1}" for i in range(self.width)]
            return {self.width: names, self.width + 1: [*names, self.target or "label"]}
        unlabelled = [name for name in self.columns if name != self.target]
        used = list(self.needed)
        return {len(names): names for names in (used, unlabelled, list(self.columns))}

    def recognises(self, cells: list[str]) -> bool:
        """Whether a row of cells is this schema's header."""
        known = set(map(name_key, self.needed)) & set(map(name_key, cells))
        return 2 * len(known) > len(self.needed)

    def absent(self, data: Dataset) -> list[str]:
        """The needed columns that a table with names lacks."""
        found = self._by_name(data)
        return [name for name in self.needed if name not in found]

    def align(self, data: Dataset) -> Dataset:
        """Give `data` the model's column names, with the label column, if any, split off."""
        if data.table is None and not self.columns:
            return replace(data, matrix=self._fitted_matrix(data))
        data = data.as_table()
        found = self._by_name(data) if data.named else {}
        missing = [name for name in self.needed if name not in found]
        if missing and data.named and self.named:
            raise InputError(
                f"{data.source} lacks the model's column{'s' * (len(missing) > 1)} "
                f"{listing(missing)}. It has {listing(data.columns, 40)}"
            )
        if missing or not self.columns:
            data = replace(data, by_order=self.target not in found)
            found = self._by_position(data, found.get(self.target or ""))
            if data.named:
                names = listing(data.columns, 4)
                data = data.noting(f"The model has no column names, so {names} go by order.")
        assert data.table is not None
        self._refuse_doubles(data, found)
        labels = data.table[found.pop(self.target)] if self.target in found else data.labels
        table = data.table.select(list(found.values())).rename_columns(list(found))
        return replace(data, table=table, labels=labels, target=self.target, named=True)

    def _by_name(self, data: Dataset) -> dict[str, str]:
        present = set(data.columns)
        spare: dict[str, list[str]] = {}
        for column in present.difference(self.columns):
            spare.setdefault(name_key(column), []).append(column)
        found = {}
        for name in (*self.columns, self.target or ""):
            alike = [name] if name in present else spare.get(name_key(name), [])
            if len(alike) == 1:
                found[name] = alike[0]
        return found

    def _refuse_doubles(self, data: Dataset, found: dict[str, str]) -> None:
        """A reader calls the second of two columns "x" by its position, such as "x (5)"."""
        assert data.table is not None
        used = {found.get(name) for name in (*self.needed, self.target or "")}
        taken = set(found.values())
        for position, column in enumerate(data.columns, 1):
            name = column.removesuffix(f" ({position})")
            doubled = name != column and name in used and column not in taken
            if doubled and not data.table[name].equals(data.table[column]):
                raise InputError(f"{data.source} has two different columns called {name!r}")

    def _by_position(self, data: Dataset, label_column: str | None) -> dict[str, str]:
        columns, layouts = data.columns, self.layouts()
        if label_column is not None and self.target and not self.columns:
            columns.remove(label_column)
            columns.append(label_column)
        if len(columns) not in layouts:
            widths = " or ".join(map(str, sorted(layouts)))
            raise InputError(
                f"{data.source} has {len(columns)} columns and no names to match them by. "
                f"The model takes {widths}: {listing(layouts[max(layouts)])}"
            )
        return dict(zip(layouts[len(columns)], columns, strict=True))

    def _fitted_matrix(self, data: Dataset) -> Any:
        matrix = data.matrix
        if matrix.shape[1] != self.width:
            raise InputError(
                f"{data.source} has {matrix.shape[1]:,} values a row, "
                f"and the model takes {self.width:,}"
            )
        return matrix
