"""How a number, a date or a category becomes dense columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.readers.cells import distinct

_FEW_LEVELS = 30
_ROWS_FOR_A_LEVEL = 10
_CYCLES_IN_DAYS = (1.0, 7.0, 365.2425)
_SYNONYMS = {
    "": ("?", "na", "n/a", "nan", "null", "#n/a", "<na>"),
    "1": ("true", "yes"),
    "0": ("false", "no"),
}


@dataclass(frozen=True)
class NumberColumn:
    """A number, or a date as days. A missing one becomes the median, and may set a flag."""

    name: str
    fill: float
    flagged: bool
    binary: bool
    cycles: tuple[float, ...]  # Each period gives a sine and a cosine.
    date_order: str | None = None

    @classmethod
    def fit(cls, name: str, values: np.ndarray, plain: bool, cyclic: bool = False) -> NumberColumn:
        known = values[~np.isnan(values)]
        cycles = tuple(
            period
            for period in (_CYCLES_IN_DAYS if cyclic and not plain else ())
            if np.ptp(known) > 2 * period and np.ptp(known % period) > 1e-6
        )
        missing = len(values) - len(known)
        flagged = not plain and missing >= max(2, len(values) / 100)
        fill = float(np.median(known)) if len(known) else 0.0
        return cls(name, fill, flagged, bool(((known == 0) | (known == 1)).all()), cycles)

    @property
    def kinds(self) -> list[str]:
        own = "indicator" if self.binary else "number"
        return [own] + ["indicator"] * self.flagged + ["number"] * 2 * len(self.cycles)

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        missing = np.isnan(values)
        out[:, 0] = np.where(missing, self.fill, values)
        if self.flagged:
            out[:, 1] = missing
        for i, period in enumerate(self.cycles):
            angle = values % period * (2 * np.pi / period)
            place = 1 + self.flagged + 2 * i
            out[:, place : place + 2] = np.nan_to_num(np.c_[np.sin(angle), np.cos(angle)])


@dataclass(frozen=True)
class CategoryColumn:
    """One indicator for each common level. If some have none, a column says how common each is."""

    name: str
    levels: tuple[str, ...]  # Those with an indicator come first.
    indicators: int
    commonness: np.ndarray | None

    @classmethod
    def fit(cls, name: str, column: pa.ChunkedArray, most: int) -> CategoryColumn:
        words, codes = distinct(column)
        levels, merged = distinct(level_keys(words))
        counts = np.bincount(merged[codes])
        order = np.asarray(pc.sort_indices(levels))
        if len(levels) <= min(most, _FEW_LEVELS):
            return cls(
                name,
                tuple(levels.take(order).to_pylist()),
                1 if len(levels) == 2 else len(levels),
                None,
            )
        order = order[np.argsort(-counts[order], kind="stable")]
        fewest = 1 if np.median(counts) >= 3 else _ROWS_FOR_A_LEVEL
        indicators = min(most, int((counts >= fewest).sum()) or len(levels))
        order = order[: max(indicators, min(100_000, int((counts > 1).sum())))]
        commonness = np.log(counts[order]) if indicators < len(levels) else None
        return cls(name, tuple(levels.take(order).to_pylist()), indicators, commonness)

    @property
    def kinds(self) -> list[str]:
        return ["indicator"] * self.indicators + ["number"] * (self.commonness is not None)

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> list[str]:
        """Fill zeroed columns, and return the values that match no level."""
        words, codes = distinct(column)
        found = np.asarray(pc.index_in(level_keys(words), pa.array(self.levels)).fill_null(-1))
        level = found[codes]
        if self.indicators == 1 and self.commonness is None:
            out[:, 0] = np.where(level < 0, 0.5, level)  # A new value is as far from both.
        else:
            rows = np.flatnonzero((level >= 0) & (level < self.indicators))
            out[rows, level[rows]] = 1
        if self.commonness is not None:
            out[:, -1] = np.where(level < 0, 0, self.commonness[level])
            return []
        return [word for word in words.filter(found < 0).to_pylist() if word]


def level_keys(words: pa.ChunkedArray) -> pa.ChunkedArray:
    """Categories without the differences that typing and exporting bring: "Yes.", TRUE, 1.0."""
    keys = pc.utf8_normalize(words, "NFKC")
    # Single letters are often codes, in which "a" and "A" differ.
    keys = pc.if_else(pc.greater(pc.utf8_length(keys), 1), pc.utf8_lower(keys), keys)
    keys = pc.replace_substring_regex(keys, r"\x1b\[[\d;]*m|\x00|^['\"]|['\"]$|\.$", "")
    keys = pc.replace_substring_regex(keys, r"\s+", " ")
    keys = pc.replace_substring_regex(keys, r"^\+?0*(-?\d+)(?:[.,]0{1,2})?$", r"\1")
    for key, spellings in _SYNONYMS.items():
        keys = pc.if_else(pc.is_in(keys, pa.array(spellings)), key, keys)
    return keys
