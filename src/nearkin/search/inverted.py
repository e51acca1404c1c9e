"""The engine for sparse rows: an inverted index. Nothing is ever made dense."""

from typing import Any

import numpy as np

from nearkin.kernels import bounds, inverted, refine
from nearkin.kernels.inverted import Postings
from nearkin.kernels.jit import frozen
from nearkin.kernels.topk import Found, Roster
from nearkin.search import embedding, matrices
from nearkin.search.embedding import Points
from nearkin.search.engine import Engine
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import Metric


class InvertedEngine(Engine):
    name = "inverted"

    @classmethod
    def build(cls, metric: Metric, rows: Matrix, members: np.ndarray) -> "InvertedEngine":
        points = embedding.embed(metric, rows if len(members) == rows.shape[0] else rows[members])
        sizes, values = _sizes(metric, points), points.values
        if np.ptp(sizes) <= 1e-6 * sizes.max():  # Unit rows need no sorting.
            sizes[:] = sizes.min()
        else:
            order = np.argsort(sizes)
            sizes, values, members = sizes[order], values[order], members[order]
        # Hashed features can have far more columns than entries.
        used = np.unique(values.indices) if values.shape[1] > 2**20 + values.nnz else None
        by_column = _renumbered(values, used).tocsc()
        padding = -len(sizes) % refine.BLOCK
        postings = Postings(
            starts=by_column.indptr.astype(np.int64),
            positions=by_column.indices.astype(np.uint32),
            values=by_column.data.astype(np.float64, copy=False),
            sizes=np.pad(sizes, (0, padding), constant_values=np.nan),
            members=np.pad(members, (0, padding)),
        )
        error = float(points.errors.max(initial=0.0))
        return cls(metric, rows, {"postings": postings._asdict(), "used": used, "error": error})

    def _adopt(self, parts: dict[str, Any]) -> None:
        self._postings = Postings(
            **{name: frozen(part) for name, part in parts["postings"].items()}
        )
        self._reach = embedding.reach(self.metric)

    def search(self, queries: Matrix, roster: Roster, found: Found) -> None:
        points = embedding.embed(self.metric, queries)
        values = _renumbered(points.values, self.parts["used"])
        entries, total = matrices.for_kernels(values), len(self._postings.sizes)
        errors = points.errors if len(points.errors) else np.zeros(queries.shape[0])
        inverted.search_postings(
            self._postings,
            entries.starts,
            entries.columns,
            entries.values.view(np.float64),
            _sizes(self.metric, points),
            errors + self.parts["error"],
            np.zeros(total),
            inverted.Survivors(
                inverted.accumulate(norm=self._reach.norm),
                inverted.collect_blocks(),
                scores=np.empty(total + 1),
                positions=np.empty(total // refine.BLOCK, np.int32),
                rows=np.empty(total + 1, np.int32),
            ),
            refine.refiner(total, "f8"),
            self._reach,
            self.ruler(queries),
            roster,
            found,
        )


def _sizes(metric: Metric, points: Points) -> np.ndarray:
    """Norms (in L2, their squares), less all that rounding could cost a score."""
    values, reach = points.values, embedding.reach(metric)
    if metric.name == "cosine":  # An empty row is at 1 from all, like a unit row on its own axis.
        sizes = np.ones(values.shape[0])
    elif reach.norm == bounds.L2:
        sizes = embedding.squared_norms(values)
    else:
        sizes = embedding.row_sums(values, np.abs(values.data))
    return sizes * (1 - (np.diff(values.indptr) + 8) * 2.0**-49) - 1e-300


def _renumbered(values: Matrix, used: np.ndarray | None) -> Matrix:
    """Columns by their place in `used`, with one more for all the others."""
    if used is None:
        return values
    places = np.searchsorted(used, values.indices)
    places[np.append(used, -1)[places] != values.indices] = len(used)
    return matrices.csr(
        (values.data, places, values.indptr), shape=(values.shape[0], len(used) + 1)
    )
