"""Rows that are numbers already: arrays, sparse matrices and tables of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.features.features import Features
from nearkin.features.pixels import find_image_shape
from nearkin.readers.dataset import Dataset

_NARROW = 200  # Sparse rows this narrow, or a quarter full, are better off dense.
_DIMMEST_WHITE = 64


@dataclass(frozen=True)
class MatrixCoding:
    sparse: bool
    fills: np.ndarray  # What stands in for a missing value in each column.
    dtype: str
    image_shape: tuple[int, ...] | None
    column_major: bool
    pixel_range: tuple[float, ...] = ()  # Black and white, if they are not 0 and 255.

    @classmethod
    def fit(cls, data: Dataset, rows: Any, shape: str | Sequence[int] | None) -> MatrixCoding:
        if not isinstance(rows, np.ndarray):
            if (
                rows.shape[1] > _NARROW
                and 4 * rows.nnz < rows.shape[0] * rows.shape[1]
                and not shape
            ):
                return cls(True, np.zeros(0), "float64", None, False)
            rows = rows.toarray()
        found = (
            data.image_shape
            if data.image_shape and shape is None
            else find_image_shape(rows, shape)
        )
        column_major = bool(found and len(found) == 2 and data.column_major)
        sample = np.ma.masked_invalid(rows[:: rows.size // 2_000_000 + 1].astype(np.float64))
        fills = np.ma.filled(np.ma.median(sample, axis=0), 0.0)
        dtype = "float32" if rows.dtype.kind == "f" and rows.itemsize <= 4 else "float64"
        if rows.dtype == np.uint8 or (found and _are_bytes(rows)):
            dtype, fills = "uint8", fills.round()
        limits: tuple[float, ...] = ()
        if found and data.origin_unit != "file" and sample.count():
            black, white = min(0.0, float(sample.min())), float(sample.max())
            limits = () if black == 0 and _DIMMEST_WHITE < white <= 255 else (black, white)
        upright = found[::-1] if found and column_major else found
        return cls(False, fills, dtype, upright, column_major, limits)

    def transform(self, data: Dataset, rows: Any, names: Sequence[str]) -> Features:
        if self.sparse:
            from scipy.sparse import csr_array

            rows = csr_array(rows, dtype=np.float32 if rows.dtype == np.float32 else np.float64)
            if not np.isfinite(rows.data).all():
                at = int(np.isfinite(rows.data).argmin())
                row = int(np.searchsorted(rows.indptr, at, "right")) - 1
                raise data.error(
                    row, str(rows.indices[at] + 1), f"{rows.data[at]} is not a finite number"
                )
            return Features(np.zeros((len(data), 0)), rows)
        rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
        if rows.dtype.kind == "f" and not np.isfinite(rows).all():
            if np.isinf(rows).any():
                row, column = np.argwhere(np.isinf(rows))[0]
                raise data.error(
                    row, str(column + 1), f"{rows[row, column]} is not a finite number"
                )
            rows = np.where(np.isnan(rows), self.fills, rows)
        if self.image_shape and data.origin_unit != "file" and rows.size:
            self._check_scale(rows, data.source)
        if self.pixel_range and data.origin_unit == "file":
            rows = np.interp(rows, (0, 255), self.pixel_range)
            rows = rows.round() if self.dtype == "uint8" else rows
        # A photo is upright already; only rows stored like the training rows need turning.
        if self.column_major and self.image_shape and data.image_shape is None:
            rows = (
                rows.reshape(len(rows), *self.image_shape[::-1]).swapaxes(1, 2).reshape(rows.shape)
            )
        dtype = "float64" if self.dtype == "uint8" and not _are_bytes(rows) else self.dtype
        sources = tuple(names) or tuple(f"column {i + 1}" for i in range(rows.shape[1]))
        dense = np.ascontiguousarray(rows, dtype)
        return Features(dense, None, ("number",) * len(sources), sources, self.image_shape)

    def _check_scale(self, rows: np.ndarray, source: str) -> None:
        """Arrays of pixels come from 0 to 1 or from 0 to 255. A mix-up would still get answers."""
        if not self.pixel_range:
            if self.dtype == "uint8" and rows.max() <= 1 and not _are_bytes(rows):
                raise InputError(f"{source} has pixels from 0 to 1, and the model's go to 255")
        elif self.pixel_range[1] <= 1 and rows.max() > _DIMMEST_WHITE and _are_bytes(rows):
            raise InputError(f"{source} has pixels from 0 to 255, and the model's go to 1")


def _are_bytes(rows: np.ndarray) -> bool:
    if rows.dtype == np.uint8 or not rows.size:
        return True
    return bool(rows.min() >= 0 and rows.max() <= 255 and (rows.astype(np.uint8) == rows).all())
