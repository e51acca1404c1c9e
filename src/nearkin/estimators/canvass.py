"""The search behind a vote: it keeps ties, and reports identical rows once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.kernels import topk
from nearkin.search import found
from nearkin.search.found import Lists, Request
from nearkin.search.index import Index, check_k, check_radius
from nearkin.search.snapshot import Batch, Positions, Twins


class Within(NamedTuple):
    """In place of k: every row within this radius votes."""

    radius: float


class Neighbourhoods(NamedTuple):
    lists: Lists
    twins: Twins | None
    own: np.ndarray | None  # In leave-one-out, each query's id, which is still in its list.


class Canvass:
    """`queries=None` is leave-one-out over the index's rows."""

    def __init__(self, index: Index, queries: Any, k: int | Within):
        self._snapshot, self._n_jobs, self._leave_out = (
            index.snapshot,
            index.n_jobs,
            queries is None,
        )
        snapshot = self._snapshot
        self.queries = snapshot.live_ids() if queries is None else snapshot.check_queries(queries)
        self.count: int = self.queries.shape[0]
        if isinstance(k, Within):
            self._request = Request(topk.WITHIN, 1, check_radius(k.radius), False)
        else:
            k = check_k(k, snapshot.size, self._leave_out)
            self._request = Request(topk.WITH_TIES, k + self._leave_out, np.inf, False)

    def run(self, receive: Callable[[Positions, Neighbourhoods], None]) -> None:
        """Hand each batch to `receive`, on any thread."""

        def gather(batch: Batch) -> None:
            lists = found.as_lists(batch.found)
            own = self.queries[batch.positions] if self._leave_out else None
            if self._snapshot.metric.name == "precomputed" and self._request.mode != topk.WITHIN:
                k = self._request.k - self._leave_out
                if np.diff((lists if own is None else found.without(lists, own)).offsets).min() < k:
                    raise InputError(f"a row of the graph has fewer than {k} neighbours")
            receive(batch.positions, Neighbourhoods(lists, batch.twins(lists.ids), own))

        self._snapshot.visit(self.queries, self._request, gather, self._n_jobs)
