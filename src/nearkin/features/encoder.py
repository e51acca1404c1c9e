"""Turn a data set into numbers, the same way at training and at prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nearkin.features.features import Features
from nearkin.readers.dataset import Dataset
from nearkin.readers.schema import Schema


@dataclass(frozen=True)
class Overrides:
    """Replacements for the encoder's guesses. Columns go by name or 1-based position."""

    drop: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()  # Use these even if they look like ids.
    numeric: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    text: Sequence[str | int] = ()
    date: Sequence[str | int] = ()
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    image_shape: str | Sequence[int] | None = None  # "31x38", (28, 28), "32x32x3" or "none"


@dataclass(frozen=True)
class Encoder:
    schema: Schema  # Pass it to `read(..., like=)`.
    dropped: dict[str, str]  # Column name -> reason.
    column_kinds: dict[str, str]  # Column name -> "number", "category", "date" or "text".
    notes: tuple[str, ...]

    @classmethod
    def fit(cls, data: Dataset, plain: bool = False, overrides: Overrides | None = None) -> Encoder:
        raise NotImplementedError

    def transform(self, data: Dataset) -> Features:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Encoder:
        raise NotImplementedError
