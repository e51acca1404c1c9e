"""`Index`: exact nearest-neighbour search.

Rows live in segments. Each segment picks an engine when it has seen enough queries to pay for one,
and every engine only narrows down which rows get measured. The measuring, and the ordering by
(distance, id), are shared, so the engine never shows in the result. docs/architecture.md has the
design, and docs/exactness.md the bounds.
"""

import numbers
import os
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.kernels import topk
from nearkin.search import found, matrices, metrics, planner, segment, threads
from nearkin.search.found import Lists, Request
from nearkin.search.matrices import Matrix
from nearkin.search.segment import Segment
from nearkin.search.snapshot import Batch, Snapshot


class Index:
    """Rows to search, with ids that count up from 0 and never shift.

    `X` is a dense array or a SciPy sparse matrix. It is copied, unless `copy` is False or it is a
    memory map. `p` is Minkowski's power; `metric_params` holds `w`, `V` or `VI`. `n_jobs=None` uses
    all the cores that threadpoolctl allows. `device` names a PyTorch device to screen on.
    """

    def __init__(
        self,
        X: Any,
        metric: Any = "euclidean",
        *,
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        copy: bool = True,
        n_jobs: int | None = None,
        device: str | None = None,
    ):
        threads.check_jobs(n_jobs)
        self.n_jobs = n_jobs
        rows = matrices.as_matrix(X, "X")
        rule = metrics.resolve(metric, rows, p, metric_params)
        blank = rows[:0].astype(matrices.stored_dtype(rows.dtype))
        self.snapshot = Snapshot(
            rule, blank, (), size=0, next_id=0, device=_checked(device, rule, blank)
        )
        self._append(rows, "X", copy and not isinstance(X, np.memmap))

    def __len__(self) -> int:
        return self.snapshot.size

    def __repr__(self) -> str:
        return f"Index({len(self):,} rows, {self.width:,} columns, metric={self.metric!r})"

    @property
    def width(self) -> int:
        return self.snapshot.metric.width

    @property
    def metric(self) -> str:
        return self.snapshot.metric.name

    @property
    def ids(self) -> np.ndarray:
        """The ids of the rows that have not been removed, ascending."""
        return self.snapshot.live_ids()

    def rows(self, ids: Any) -> Matrix:
        """A copy of the rows with these ids."""
        snapshot = self.snapshot
        return snapshot.rows(_as_ids(ids)).astype(snapshot.blank.dtype)

    def search(self, Q: Any = None, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Distances and ids of each query's k nearest rows, ordered by (distance, id).

        Without `Q`, the queries are the rows of `ids`, and each leaves itself out.
        """
        snapshot, self_join = self.snapshot, Q is None
        queries = snapshot.live_ids() if self_join else snapshot.check_queries(Q)
        k = check_k(k, snapshot.size, self_join)
        distances, ids = np.empty((queries.shape[0], k)), np.empty((queries.shape[0], k), np.int64)

        def receive(batch: Batch) -> None:
            near, who = batch.found.distances, batch.found.ids
            if self_join:
                others = who != queries[batch.positions, None]
                others[:, k] &= ~others[:, :k].all(axis=1)
                near, who = near[others].reshape(-1, k), who[others].reshape(-1, k)
            distances[batch.positions], ids[batch.positions] = near, who

        snapshot.visit(queries, Request(topk.NEAREST, k + self_join), receive, self.n_jobs)
        if snapshot.metric.name == "precomputed" and (short := ids[:, -1] == topk.NO_ID).any():
            raise InputError(f"row {short.argmax()} of the graph has fewer than {k} neighbours")
        return distances, ids

    def search_radius(self, Q: Any, radius: float) -> Lists:
        """Every row at most `radius` away, as (offsets, distances, ids).

        Query i has the entries `offsets[i]:offsets[i + 1]`. `Q=None` works as in `search`.
        """
        snapshot = self.snapshot
        queries = snapshot.live_ids() if Q is None else snapshot.check_queries(Q)
        batches = []

        def receive(batch: Batch) -> None:
            lists = found.as_lists(batch.found)
            lists = found.without(lists, queries[batch.positions]) if Q is None else lists
            batches.append((batch.positions, lists))

        request = Request(topk.WITHIN, radius=check_radius(radius))
        snapshot.visit(queries, request, receive, self.n_jobs)
        return found.join(batches, queries.shape[0])

    def prepare(self, k: int = 10) -> "Index":
        """Build the engines now, rather than when enough queries have come to pay for them."""
        for part in self.snapshot.segments:
            if planner.worth_preparing(part.metric, part.rows, 10 * len(part), k):
                part.prepare(len(part), k, self.n_jobs, self.snapshot.device)
        return self

    def add(self, rows: Any) -> np.ndarray:
        """Add a copy of some rows, and return their ids."""
        if self.metric == "precomputed":
            raise InputError("rows cannot be added to precomputed distances")
        with segment.changing():
            rows = matrices.as_matrix(rows, "the new array")
            return self._append(rows, "the new array", copy=True).copy()

    def _append(self, rows: Matrix, name: str, copy: bool) -> np.ndarray:
        old = self.snapshot
        old.metric.check_rows(rows, name)
        rows = matrices.like(rows, old.blank)
        blank = old.blank
        if (dtype := matrices.stored_dtype(rows.dtype)) != blank.dtype:
            blank = blank.astype(np.promote_types(blank.dtype, dtype))
        rows = matrices.store(rows, name, old.metric.allows_nan, copy, self.n_jobs)
        ids = np.arange(old.next_id, old.next_id + rows.shape[0])
        segments = [*old.segments, *segment.cut(old.metric, rows, ids)]
        # Merging segments of similar size, like carries in a counter, copies a row O(log n) times.
        while (
            len(segments) > 1
            and len(segments[-2]) <= max(2 * len(segments[-1]), 64)
            and len(segments[-2]) + len(segments[-1]) <= planner.largest_segment(old.metric, rows)
        ):
            segments[-2:] = segment.rewrite(segments[-2:], old.version)
        size, next_id = old.size + len(ids), old.next_id + len(ids)
        self.snapshot = old._replace(
            blank=blank, segments=tuple(segments), size=size, next_id=next_id
        )
        return ids

    def remove(self, ids: Any) -> None:
        """Remove rows. If any id is unknown, nothing is removed."""
        ids = np.unique(_as_ids(ids))
        with segment.changing():
            old = self.snapshot
            version = old.version + 1
            for part, _, rows in old.locate(ids):
                part.remove(rows, version)
            self.snapshot = old._replace(size=old.size - len(ids), version=version)
            self.snapshot = self.snapshot._replace(segments=self._compacted(tolerated=0.25))

    def _compacted(self, tolerated: float) -> tuple[Segment, ...]:
        """The segments, rewritten where more than a share of the rows are removed."""
        snapshot = self.snapshot
        if self.metric == "precomputed":  # Its columns are row numbers, so rows must stay put.
            return snapshot.segments
        return tuple(
            kept
            for part in snapshot.segments
            for kept in (
                segment.rewrite([part], snapshot.version)
                if part.removed_count > tolerated * len(part)
                else [part]
            )
        )

    def state(self) -> dict[str, Any]:
        """Everything about the index, as arrays and plain values. Removed rows are left out."""
        with segment.changing():
            self.snapshot = snapshot = self.snapshot._replace(segments=self._compacted(tolerated=0))
            compact = snapshot.blank.dtype == np.uint8  # Byte codes would double the size of bytes.
            return {
                "metric": snapshot.metric.state(),
                "blank": matrices.to_state(snapshot.blank),
                "segments": [part.state(compact) for part in snapshot.segments],
                "removed": [part.ids[~part.live(snapshot.version)] for part in snapshot.segments],
                "next_id": snapshot.next_id,
            }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], n_jobs: int | None = None, device: str | None = None
    ) -> "Index":
        index, metric = cls.__new__(cls), metrics.Metric(**state["metric"])
        segments = tuple(Segment.from_state(metric, part, device) for part in state["segments"])
        blank = matrices.from_state(state["blank"])
        size, device = sum(map(len, segments)), _checked(device, metric, blank)
        index.snapshot = Snapshot(metric, blank, segments, size, state["next_id"], device=device)
        index.n_jobs = n_jobs
        for ids in filter(len, state["removed"]):
            index.remove(ids)
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(), self.n_jobs, self.snapshot.device)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index, atomically, with the engines that it has built so far."""
        from nearkin import storage

        if self.snapshot.metric.function:
            raise InputError("an index whose metric is a function cannot be saved; pickle it")
        storage.save(path, "index", self.state())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], n_jobs: int | None = None, device: str | None = None
    ) -> "Index":
        """Open a saved index. A large one is memory-mapped."""
        from nearkin import storage

        return cls.from_state(storage.load(path, "index"), n_jobs, device)


def _checked(device: Any, metric: metrics.Metric, blank: Matrix) -> str | None:
    if device is None:
        return None
    from nearkin.search.device import check_device

    return check_device(device, metric, blank)


def check_k(k: Any, rows: float, self_join: bool = False) -> int:
    if not isinstance(k, int | np.integer) or isinstance(k, bool) or k < 1:
        raise InputError(f"k, the number of neighbours, must be a whole number above 0, not {k!r}")
    if k > rows - self_join:
        each = ", and each leaves itself out" if self_join else ""
        raise InputError(
            f"cannot find {k} neighbours: there are only n_samples = {rows} rows{each}"
        )
    return int(k)


def check_radius(radius: Any) -> float:
    if not isinstance(radius, numbers.Real) or not float(radius) >= 0:
        raise InputError(f"the radius must be a number, 0 or above, not {radius!r}")
    return float(radius)


def _as_ids(ids: Any) -> np.ndarray:
    ids = np.asarray(sorted(ids) if isinstance(ids, set | frozenset) else ids).reshape(-1)
    if ids.size and ids.dtype.kind not in "iu":
        raise InputError(f"ids must be whole numbers, not {ids.dtype}")
    return ids.astype(np.int64)
