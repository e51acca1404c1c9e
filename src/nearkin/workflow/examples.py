"""The training rows as they were read, which a model keeps as evidence for its answers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.readers.dataset import Dataset
from nearkin.search.index import Index


@dataclass(frozen=True)
class Batch:
    """Rows that came in together, from `train` or from one `add`.

    They stay packed until someone looks at them, so predicting never pays for them.
    """

    ids: np.ndarray  # Ascending.
    fingerprints: np.ndarray
    packed: dict[str, Any]
    matrix: Any  # None for a table, and when the index holds the very same values.
    layout: dict[str, Any]

    @classmethod
    def of(cls, data: Dataset, ids: np.ndarray, fingerprints: np.ndarray, indexed: Any) -> Batch:
        """Keep `data`, whose rows the index stores as `indexed`."""
        matrix = None if _same(data.matrix, indexed) else data.matrix.copy()
        layout = {"image_shape": data.image_shape, "column_major": data.column_major}
        return cls(ids, fingerprints, data.state(), matrix, layout)

    @cached_property
    def _data(self) -> Dataset:
        shape = self.layout["image_shape"]
        layout = self.layout | {"image_shape": shape and tuple(shape)}
        return replace(Dataset.from_state(self.packed), matrix=self.matrix, **layout)

    def rows(self, ids: np.ndarray, index: Index) -> Dataset:
        data = self._data[np.searchsorted(self.ids, ids)]
        if data.table is None and data.matrix is None:
            return replace(data, matrix=index.rows(ids))
        return data

    def without(self, ids: np.ndarray) -> Batch:
        """A batch in which nothing is left of these rows."""
        kept = ~np.isin(self.ids, ids)
        if kept.all():
            return self
        data = self._data[kept]
        return Batch(
            self.ids[kept], self.fingerprints[kept], data.state(), data.matrix, self.layout
        )

    def state(self) -> dict[str, Any]:
        matrix = self.matrix
        if sparse.issparse(matrix):
            matrix = {"parts": [matrix.data, matrix.indices, matrix.indptr], "shape": matrix.shape}
        kept = ("ids", "fingerprints", "packed", "layout")
        return {name: getattr(self, name) for name in kept} | {"matrix": matrix}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Batch:
        matrix = state["matrix"]
        if isinstance(matrix, dict):
            matrix = sparse.csr_array(tuple(matrix["parts"]), shape=tuple(matrix["shape"]))
        return cls(**state | {"matrix": matrix})


def _same(matrix: Any, indexed: Any) -> bool:
    if matrix is None:
        return True
    if matrix.shape != indexed.shape or sparse.issparse(matrix) != sparse.issparse(indexed):
        return False
    return (matrix != indexed).nnz == 0 if sparse.issparse(matrix) else (matrix == indexed).all()
