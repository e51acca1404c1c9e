"""What every engine provides, and the two that prepare nothing."""

from typing import Any

import numpy as np

from nearkin.kernels import direct
from nearkin.kernels.distances import Ruler
from nearkin.kernels.jit import frozen
from nearkin.kernels.topk import Found, Roster
from nearkin.search import matrices
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import Metric

_CACHED_VALUES = 2**14


def screening_cost(width: int) -> float:
    """The cycles that a screen spends on one query and one row, roughly."""
    return width / 12 + 0.6


class Engine:
    """Offers to `Found` every row that it has not proved too far, at its exact distance.

    `members` are the numbers of the rows to search: the first of each set of twins. `parts` is all
    that the engine prepared, as a state.
    """

    name = "direct"
    groups_queries = False
    """Whether it helps to bring similar queries together, by `places`."""

    def __init__(self, metric: Metric, rows: Matrix, parts: dict[str, Any]):
        self.metric, self.rows, self.parts = metric, rows, parts
        self._kernel_rows = matrices.for_kernels(rows)
        self._adopt(parts)

    def _adopt(self, parts: dict[str, Any]) -> None:
        self._members = frozen(parts["members"])
        self._block = max(8, min(512, _CACHED_VALUES // matrices.row_size(self.rows)))

    def places(self, queries: Matrix) -> np.ndarray:
        """A sort key for each query."""
        raise NotImplementedError

    def ruler(self, queries: Matrix) -> Ruler:
        return self.metric.ruler(self.rows, self._kernel_rows, queries)

    def search(self, queries: Matrix, roster: Roster, found: Found) -> None:
        """`queries` come from the metric's `as_queries`."""
        direct.scan(self.ruler(queries), self._members, roster, found, np.empty(self._block))


class PythonEngine(Engine):
    """For distances that a function computes, or that the caller already has."""

    name = "python"

    def search(self, queries: Matrix, roster: Roster, found: Found) -> None:
        if self.metric.name == "precomputed":
            if matrices.is_sparse(queries):  # A graph: only stored entries are neighbours.
                graph = matrices.for_kernels(queries)
                direct.offer_lists(graph.starts, graph.columns, frozen(queries.data), roster, found)
            else:
                _offer_block(self._members, queries, roster, found)
            return
        pairs = 2**12 if self.metric.function else 2**24 // (self.metric.width + 16)
        size = max(1, pairs // queries.shape[0])
        for start in range(0, len(self._members), size):
            if found.stop[0]:
                return
            some = self._members[start : start + size]
            _offer_block(some, self.metric.in_python(queries, self.rows[some]), roster, found)


def _offer_block(rows: np.ndarray, distances: np.ndarray, roster: Roster, found: Found) -> None:
    offsets = np.arange(len(distances) + 1) * len(rows)
    listed = frozen(np.tile(rows, len(distances)))
    direct.offer_lists(frozen(offsets), listed, frozen(distances.ravel()), roster, found)
