"""One version of an index, and the loop that takes queries through it in batches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin import progress
from nearkin.errors import InputError
from nearkin.kernels import topk, twins
from nearkin.kernels.topk import Found, Roster
from nearkin.search import matrices, threads
from nearkin.search.engine import Engine
from nearkin.search.found import Request, nothing_yet, running_totals, sort_heaps
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import Metric
from nearkin.search.segment import Segment

Positions = np.ndarray | slice

_NEVER = np.zeros(1, bool)
_WORTH_THREADS = 2_000_000  # Cycles of direct work.
_LONG_JOB = 2**30  # Beyond this, a batch could keep Ctrl-C waiting.
_BATCH_VALUES = 2**19
_LARGEST_LOG = 2**20
_SORTED_AT_ONCE = 2**19


class Twins(NamedTuple):
    """Which found ids stand for several identical rows, and who those are."""

    sets: np.ndarray  # For each id, its set, or -1.
    offsets: np.ndarray
    ids: np.ndarray


class Batch(NamedTuple):
    """The result for some of the queries."""

    positions: Positions
    found: Found
    rosters: list[Roster]

    def twins(self, ids: np.ndarray) -> Twins | None:
        sets: np.ndarray | None = None
        sizes: list[np.ndarray] = []
        members = []
        for roster in self.rosters:
            if not len(roster.next_twin):
                continue
            (inside,) = np.nonzero((ids >= roster.ids[0]) & (ids <= roster.ids[-1]))
            rows = ids[inside] - roster.ids[0]
            if roster.first_id < 0:
                rows = np.searchsorted(roster.ids, ids[inside])
            chained = roster.next_twin[rows] >= 0
            firsts, chains = np.unique(rows[chained], return_inverse=True)
            sets = np.full(len(ids), -1) if sets is None else sets
            sets[inside[chained]] = chains + sum(map(len, sizes))
            sizes.append(np.empty(len(firsts), np.int64))
            listed = np.empty(len(roster.ids), np.int64)
            members.append(listed[: twins.list_twins(roster, firsts, sizes[-1], listed)])
        if sets is None or not any(map(len, sizes)):
            return None
        return Twins(sets, running_totals(np.concatenate(sizes)), np.concatenate(members))


class Snapshot(NamedTuple):
    """An edit makes a new snapshot, so a search sees one version from start to end."""

    metric: Metric
    blank: Matrix  # No rows, in the form and dtype in which the caller gave them.
    segments: tuple[Segment, ...]
    size: int
    next_id: int
    version: int = 0
    device: str | None = None

    def live_ids(self) -> np.ndarray:
        ids = [segment.ids[segment.live(self.version)] for segment in self.segments]
        return np.concatenate([matrices.NO_INT64, *ids])

    def locate(self, ids: np.ndarray) -> list[tuple[Segment, np.ndarray, np.ndarray]]:
        """Each segment that holds some of the ids: which of them, and in which rows."""
        homes = np.searchsorted([segment.ids[0] for segment in self.segments], ids, "right") - 1
        known, located = np.zeros(len(ids), bool), []
        for home in np.unique(homes[homes >= 0]):
            segment, (places,) = self.segments[home], np.nonzero(homes == home)
            rows = np.searchsorted(segment.ids, ids[places]).clip(max=len(segment) - 1)
            known[places] = (segment.ids[rows] == ids[places]) & segment.live(self.version, rows)
            located.append((segment, places, rows))
        if not known.all():
            raise InputError(f"there is no row with id {ids[known.argmin()]}")
        return located

    def rows(self, ids: np.ndarray) -> Matrix:
        """The rows with these ids, in the dtype in which they are stored."""
        ids_are_rows = len(self.segments) == 1 and self.size == self.next_id
        if ids_are_rows and len(ids) and 0 <= ids.min() <= ids.max() < self.size:
            return matrices.gather(self.segments[0].rows, ids)
        located = self.locate(ids)
        parts = [segment.rows[rows] for segment, _, rows in located]
        if len(parts) < 2:
            return parts[0] if parts else self.blank
        return matrices.stack(parts)[np.argsort(np.concatenate([at for _, at, _ in located]))]

    def check_queries(self, queries: Any) -> Matrix:
        queries = matrices.as_matrix(queries, "the query array")
        self.metric.check_rows(queries, "the query array")
        matrices.check_values(queries, "the query array", self.metric.allows_nan)
        return queries

    def visit(
        self,
        queries: Matrix,
        request: Request,
        receive: Callable[[Batch], None],
        n_jobs: int | None,
    ) -> None:
        """Search, and hand each batch to `receive`, on any thread and in any order.

        `queries` are checked rows or, for a self-join, a 1-D array of ids.
        """
        count = queries.shape[0]
        if not count:
            return
        plans = [segment.plan(count, request.k, n_jobs, self.device) for segment in self.segments]
        engines = [plan.engine for plan in plans]
        rosters = [
            s.roster(plan, self.version) for s, plan in zip(self.segments, plans, strict=True)
        ]
        job = _Job(self, queries, request, engines, rosters, receive)
        work = count * sum([segment.direct_cost for segment in self.segments])
        size = job.largest_batch()
        # An engine scans about ten times as fast, and spends as much on a hit as on a dozen rows.
        share = 0.1 + 12 * request.k / max(self.size, 1) if any([p.queries for p in plans]) else 1
        if count <= size and (work * share < _WORTH_THREADS or (count < 4 and work < _LONG_JOB)):
            job.search(slice(0, count), count, _NEVER)
        else:
            job.run(size, 1 if self.metric.function else threads.thread_count(n_jobs), work)


class _Job(NamedTuple):
    snapshot: Snapshot
    queries: Matrix
    request: Request
    engines: list[Engine]
    rosters: list[Roster]
    receive: Callable[[Batch], None]

    def largest_batch(self) -> int:
        blank, width = self.snapshot.blank, self.snapshot.metric.width
        if not isinstance(blank, np.ndarray) and self.queries.ndim == 1:
            width = max([1, *(matrices.row_size(engine.rows) for engine in self.engines)])
        elif not isinstance(blank, np.ndarray):
            width = matrices.row_size(self.queries)
        return max(
            1,
            min(
                4096 if width <= 4 else 1024 if width <= 32 else 512,
                _BATCH_VALUES // (width + 2 * self.request.k),
            ),
        )

    def _take(self, positions: Positions) -> Matrix:
        if self.queries.ndim == 1:
            return self.snapshot.rows(self.queries[positions])
        if isinstance(positions, slice):
            return self.queries[positions]
        return matrices.gather(self.queries, positions)

    def run(self, largest: int, workers: int, work: int) -> None:
        count, stop = self.queries.shape[0], np.zeros(1, bool)
        rounds = -(-count // (largest * workers))
        size = -(-count // (rounds * workers))
        with progress.bar("searching", count) as advance:

            def search(positions: Positions) -> None:
                length = len(range(count)[positions] if isinstance(positions, slice) else positions)
                self.search(positions, length, stop)
                advance(length)

            for slab in threads.slices(count, _SORTED_AT_ONCE):
                batches = self._batches(slab, size, workers)
                threads.run(search, batches, workers, stop if work > _LONG_JOB else None)

    def _batches(self, slab: slice, size: int, workers: int) -> list[Any]:
        """Similar queries visit the same rows, so they go together."""
        runs = threads.slices(slab.stop, size, slab.start)
        if len(runs) <= workers or not self.engines or not self.engines[0].groups_queries:
            return runs
        locate, blank = self.engines[0].places, self.snapshot.blank
        step = min(_BATCH_VALUES // 4 // blank.shape[1] + 1, -(-len(runs) * size // workers))
        places = threads.run(
            lambda run: locate(matrices.like(self._take(run), blank)),
            threads.slices(slab.stop, step, slab.start),
            workers,
        )
        order = slab.start + np.argsort(np.concatenate(places), kind="stable")
        return [order[part] for part in threads.slices(len(order), size)]

    def search(self, positions: Positions, count: int, stop: np.ndarray, log_size: int = 0) -> None:
        request, metric = self.request, self.snapshot.metric
        if request.mode != topk.NEAREST and not log_size:
            log_size = min(count * (512 if request.mode == topk.WITHIN else 128), _LARGEST_LOG)
        found = nothing_yet(request, count, log_size, stop)
        given, asked, asked_for = self._take(positions), None, None
        for engine, roster in zip(self.engines, self.rosters, strict=True):
            if asked is None or engine.rows.dtype != asked_for:
                asked, asked_for = metric.as_queries(given, engine.rows), engine.rows.dtype
            engine.search(asked, roster, found)
        if stop[0]:
            return
        logged = int(found.logged[0])
        if logged <= log_size:
            sort_heaps(found)
            self.receive(Batch(positions, found, self.rosters))
        elif logged <= _LARGEST_LOG or count == 1:
            self.search(positions, count, stop, logged)
        else:
            if isinstance(positions, slice):
                positions = np.arange(positions.start, positions.stop)
            for part in np.array_split(positions, min(count, 2 * logged // _LARGEST_LOG)):
                self.search(part, len(part), stop, _LARGEST_LOG)
