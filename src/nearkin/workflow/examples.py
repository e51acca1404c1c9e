"""The training rows as they were read, which a model keeps as evidence for its answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.

from nearkin.features.encoder import Encoder, Overrides
from nearkin.features.features import Features
from nearkin.readers.dataset import Dataset
from nearkin.search.index import Index
from nearkin.search.matrices import is_sparse
from nearkin.workflow.twins import fingerprints


@dataclass(frozen=True)
class Batch:
    """Rows that came in together, from `train` or from one `add`.

    They stay packed until someone looks at them, so predicting never pays for them.
    """

    ids: np.ndarray  # Ascending.
    fingerprints: np.ndarray
    packed: dict[str, Any]
    matrix: Any  # None for a table, and when the index holds the very same values.
    image_shape: Sequence[int] | None
    spelling: dict[str, Any]

    @classmethod
    def of(
        cls, data: Dataset, encoder: Encoder, features: Features, indexed: Any, spelling: Overrides
    ) -> Batch:
        """Keep the used columns of `data`, which the index stores as `indexed`. Ids start at 0."""
        if data.table is not None and encoder.schema.columns:
            data = replace(data, table=data.table.select(list(encoder.schema.needed)))
        return cls(
            np.arange(len(data)),
            fingerprints(features),
            data.state(),
            None if _same(data.matrix, indexed) else data.matrix.copy(),
            data.image_shape,
            {"decimal": spelling.decimal, "date_order": spelling.date_order},
        )

    @cached_property
    def _data(self) -> Dataset:
        shape = tuple(self.image_shape) if self.image_shape else None
        return replace(Dataset.from_state(self.packed), matrix=self.matrix, image_shape=shape)

    def rows(self, ids: np.ndarray, index: Index, encoder: Encoder) -> tuple[Dataset, Features]:
        data = self._data[np.searchsorted(self.ids, ids)]
        if data.table is None and data.matrix is None:
            data = replace(data, matrix=index.rows(ids))
        # A few rows may not show their decimal mark. This has them read as the training file was.
        data = replace(data, separator=encoder.schema.separator)
        return data, encoder.transform(data, Overrides(**self.spelling))

    def without(self, ids: np.ndarray) -> Batch:
        """A batch in which nothing is left of these rows."""
        kept = ~np.isin(self.ids, ids)
        if kept.all():
            return self
        data = self._data[kept]
        ids, prints = self.ids[kept], self.fingerprints[kept]
        return replace(self, ids=ids, fingerprints=prints, packed=data.state(), matrix=data.matrix)

    def state(self) -> dict[str, Any]:
        matrix = self.matrix
        if is_sparse(matrix):
            matrix = {"parts": [matrix.data, matrix.indices, matrix.indptr], "shape": matrix.shape}
        kept = ("ids", "fingerprints", "packed", "image_shape", "spelling")
        return {name: getattr(self, name) for name in kept} | {"matrix": matrix}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Batch:
        matrix = state["matrix"]
        if isinstance(matrix, dict):
            matrix = scipy.sparse.csr_array(tuple(matrix["parts"]), shape=tuple(matrix["shape"]))
        return cls(**state | {"matrix": matrix})


def _same(matrix: Any, indexed: Any) -> bool:
    if matrix is None:
        return True
    if matrix.shape != indexed.shape or is_sparse(matrix) != is_sparse(indexed):
        return False
    return (matrix != indexed).nnz == 0 if is_sparse(matrix) else (matrix == indexed).all()
