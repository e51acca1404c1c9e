"""What every reader returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what a reader would otherwise work out from the file."""

    separator: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Dataset:
    """Rows as they were read: either a `table` or a `matrix`, and labels once they are known.

    Cells of text formats stay text, as typed. What they mean is the encoder's decision.
    """

    source: str  # What messages call it.
    origins: np.ndarray  # For each row, its line or row number, or its file's name.
    table: pa.Table | None = None
    matrix: Any = None  # A 2-D array or CSR array. Images are flat rows.
    labels: pa.ChunkedArray | None = None
    target: str | None = None
    target_position: int | None = None  # Where the label column stood in the table, from 0.
    named: bool = True  # False if the table had no header: names are "column 1", "column 2", ...
    by_order: bool = False  # Its columns were matched to a model's by position.
    image_shape: tuple[int, ...] | None = None  # (height, width) or (height, width, 3).
    column_major: bool = False  # Flat images would run down the columns, as in MATLAB.
    declared_categories: tuple[str, ...] = ()  # Columns that the format itself calls categories.
    separator: str | None = None
    first_index: int = 1  # The number that a LIBSVM file gives its first feature.
    origin_unit: str = "row"  # "row", "line" or "file".
    test: Dataset | None = None  # The file's own test set.
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, rows: Any) -> Dataset:
        """Select rows by positions, a mask or a slice."""
        positions = np.arange(len(self))[rows]
        return replace(
            self,
            origins=self.origins[positions],
            table=None if self.table is None else self.table.take(positions),
            matrix=None if self.matrix is None else self.matrix[positions],
            labels=None if self.labels is None else self.labels.take(positions),
        )

    @classmethod
    def joined(cls, parts: list[Dataset]) -> Dataset:
        """The rows of several parts of one source, in order."""
        first = parts[0]
        if len(parts) == 1:
            return first
        table = matrix = labels = None
        if first.table is not None:
            table = _stacked([part.table for part in parts])
        elif isinstance(first.matrix, np.ndarray):
            matrix = np.concatenate([part.matrix for part in parts])
        else:
            from scipy.sparse import vstack

            matrix = vstack([part.matrix for part in parts], "csr")
        if all(part.labels is not None for part in parts):
            labels = _stacked([pa.table({"label": part.labels}) for part in parts])["label"]
        origins = np.concatenate([part.origins for part in parts])
        notes = tuple(note for part in parts for note in part.notes)
        return replace(
            first, origins=origins, table=table, matrix=matrix, labels=labels, notes=notes
        )

    @property
    def columns(self) -> list[str]:
        """The table's column names. A matrix has none."""
        return [] if self.table is None else self.table.column_names

    def as_table(self) -> Dataset:
        """The same rows, with a matrix turned into columns that have no names."""
        if self.table is not None:
            return self
        matrix = self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()
        columns = np.ascontiguousarray(matrix.T, matrix.dtype.newbyteorder("="))
        table = pa.table({f"column {i + 1}": column for i, column in enumerate(columns)})
        return replace(self, table=table, matrix=None, named=False)

    def origin(self, row: int) -> str:
        """Where a row came from within its source: "line 12", "row 3" or "cats/1.jpg"."""
        place = str(self.origins[row])
        return place if self.origin_unit == "file" else f"{self.origin_unit} {place}"

    def error(self, row: int, column: str, cause: str) -> InputError:
        """An error about one cell."""
        return InputError(f"{self.source}, {self.origin(row)}, column {column!r}: {cause}")

    def noting(self, *notes: str) -> Dataset:
        return replace(self, notes=self.notes + notes)

    def values(self, row: int) -> dict[str, Any]:
        """One table row as it was read, for explanations. A matrix gives nothing."""
        return {} if self.table is None else self.table.slice(row, 1).to_pylist()[0]

    def state(self) -> dict[str, Any]:
        """Origins and compressed table cells, for a model to keep. Matrix and labels stay out."""
        packed = None
        if self.table is not None:
            sink = pa.BufferOutputStream()
            options = pa.ipc.IpcWriteOptions(compression="zstd")
            with pa.ipc.new_stream(sink, self.table.schema, options=options) as writer:
                writer.write_table(self.table)
            packed = np.frombuffer(sink.getvalue(), np.uint8)
        return {
            "source": self.source,
            "origins": self.origins,
            "origin_unit": self.origin_unit,
            "table": packed,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Dataset:
        table = state["table"]
        if table is not None:
            table = pa.ipc.open_stream(pa.py_buffer(table)).read_all()
        return cls(state["source"], state["origins"], table, origin_unit=state["origin_unit"])


def _stacked(tables: list[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # A column changes type part-way, as JSON allows.
        texts = [t.cast(pa.schema(dict.fromkeys(t.column_names, pa.string()))) for t in tables]
        return pa.concat_tables(texts, promote_options="permissive")


def numbered(count: int) -> np.ndarray:
    """Origins for a source that has no lines."""
    return np.arange(1, count + 1)


def listing(items: Sequence[Any], most: int = 12) -> str:
    """Quote the first few items, for a message."""
    shown = ", ".join(repr(str(item)[:60]) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
