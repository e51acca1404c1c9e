"""A segment: a run of rows that never changes, but for which of them are removed."""

import os
import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels import twins
from nearkin.kernels.jit import frozen
from nearkin.kernels.topk import Roster
from nearkin.search import matrices, planner
from nearkin.search.engine import Engine
from nearkin.search.matrices import NO_INT32, NO_INT64, Matrix
from nearkin.search.metrics import Metric

_SMALL_JOB = 100_000  # Cycles in which the direct engine is done before another has started.
_QUERIES_A_CALL = 32  # A search reads its engine's memory for one query as for this many.
_locks: dict[int, Any] = {}


def changing() -> Any:
    """The lock for edits and preparation. A forked child gets a new one; searches take none."""
    return _locks.get(os.getpid()) or _locks.setdefault(os.getpid(), threading.RLock())


class Plan(NamedTuple):
    engine: Engine
    next_twin: np.ndarray
    queries: int  # How many it was prepared for. As many as there are rows stands for any number.


class Segment:
    def __init__(self, metric: Metric, rows: Matrix, ids: np.ndarray):
        self.metric, self.rows, self.ids = metric, rows, frozen(ids)
        self.first_id = int(ids[0]) if ids[-1] - ids[0] == len(ids) - 1 else -1
        self.removed_count = 0
        self._removed_in = NO_INT64
        self._plan: Plan | None = None
        self._queries_seen = 0

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _direct(self) -> Plan:
        everyone = np.arange(len(self), dtype=np.int32)
        return Plan(planner.unprepared(self.metric, self.rows, everyone), NO_INT32, queries=0)

    @cached_property
    def direct_cost(self) -> int:
        return planner.direct_cost(self.metric, self.rows)

    def plan(self, queries: int, k: int, n_jobs: int | None, device: str | None) -> Plan:
        """Prepare for the first search alone. If others keep coming, prepare for good."""
        if not device and queries * self.direct_cost < _SMALL_JOB:
            return self._direct
        plan = self._plan
        if plan and plan.queries >= len(self):
            return plan
        if device:
            return self.prepare(len(self), k, n_jobs, device)
        first, prepared_for = not self._queries_seen, plan.queries if plan else 0
        self._queries_seen += max(queries, _QUERIES_A_CALL)
        lasting = not first and self._queries_seen >= 4 * max(prepared_for, _QUERIES_A_CALL)
        expected = max(queries, len(self)) if lasting else queries
        if (lasting or not plan) and planner.worth_preparing(self.metric, self.rows, expected, k):
            return self.prepare(expected, k, n_jobs, device)
        return plan or self._direct

    def prepare(self, queries: int, k: int, n_jobs: int | None, device: str | None) -> Plan:
        with changing():
            if self._plan is None or self._plan.queries < min(queries, len(self)):
                members, next_twin = self._collapse_twins(queries)
                engine = planner.prepare(
                    self.metric, self.rows, members, queries, k, n_jobs, device
                )
                self._plan = Plan(engine, frozen(next_twin), queries)
            return self._plan

    def _collapse_twins(self, queries: int) -> tuple[np.ndarray, np.ndarray]:
        everyone = np.arange(len(self), dtype=np.int32)
        few_pairs = queries < len(self) and queries * len(self) < 2**17
        if few_pairs or self.metric.name == "precomputed":
            return everyone, NO_INT32
        # Of s rows in n, s^2 / 2n pairs match for each twin that a typical row has: 8 here.
        size = min(len(self), 4 * int(len(self) ** 0.5))
        sample = np.random.default_rng(0).choice(len(self), size, replace=False).astype(np.int32)
        if len(self._link(sample)[0]) > size - 8:
            return everyone, NO_INT32
        return self._link(everyone)

    def _link(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stored = matrices.for_kernels(self.rows)
        if matrices.is_sparse(self.rows):
            word, width = self.rows.dtype.itemsize, 0
        else:
            row_bytes = self.rows.shape[1] * self.rows.dtype.itemsize
            word = next(size for size in (8, 4, 1) if row_bytes % size == 0)
            width = row_bytes // word
        table = np.full(1 << (2 * len(rows)).bit_length(), -1, np.int32)
        next_twin = np.empty(len(rows), np.int32)
        words = stored.values.view(f"u{word}")
        twins.link_twins(words, stored.columns, stored.starts, width, rows, table, next_twin)
        return np.sort(table.compress(table >= 0)), next_twin

    def roster(self, plan: Plan, version: int) -> Roster:
        return Roster(self.ids, plan.next_twin, self._removed_in, version, self.first_id)

    def live(self, version: int, rows: Any = slice(None)) -> np.ndarray:
        """Which of these rows were still there in this version of the index."""
        if not len(self._removed_in):
            return np.ones(len(self.ids[rows]), bool)
        removed_in = self._removed_in[rows]
        return (removed_in == 0) | (removed_in > version)

    def remove(self, rows: np.ndarray, version: int) -> None:
        """Mark rows with the version that drops them: searches under way still see them."""
        if not len(self._removed_in):
            self._stamps = np.zeros(len(self), np.int64)
            self._removed_in = frozen(self._stamps)
        self._stamps[rows] = version
        self.removed_count += len(rows)

    def state(self, compact: bool) -> dict[str, Any]:
        """If `compact`, an engine over half the size of the rows is left to be built again."""
        ids, plan = self.ids if self.first_id < 0 else self.first_id, self._plan
        state = {"rows": matrices.to_state(self.rows), "ids": ids}
        if plan is not None and not (
            compact and 2 * state_bytes(plan.engine.parts) > state_bytes(state)
        ):
            state |= {"engine": plan.engine.name, "parts": plan.engine.parts}
            state |= {"next_twin": plan.next_twin, "queries": plan.queries}
        return state

    @classmethod
    def from_state(cls, metric: Metric, state: dict[str, Any], device: str | None) -> "Segment":
        rows, ids = matrices.from_state(state["rows"]), state["ids"]
        segment = cls(metric, rows, ids + np.arange(rows.shape[0]) if np.isscalar(ids) else ids)
        if "engine" in state and not device:
            engine = planner.engine_class(state["engine"])(metric, rows, state["parts"])
            segment._plan = Plan(engine, frozen(state["next_twin"]), state["queries"])
        return segment


def state_bytes(state: Any) -> int:
    if isinstance(state, dict | list):
        return sum(map(state_bytes, state.values() if isinstance(state, dict) else state))
    return getattr(state, "nbytes", 0)


def cut(metric: Metric, rows: Matrix, ids: np.ndarray) -> list[Segment]:
    """Equal segments, each small enough to prepare within bounded memory."""
    count = -(-len(ids) // planner.largest_segment(metric, rows))
    if count == 1:
        return [Segment(metric, rows, ids)]
    ends = [len(ids) * part // count for part in range(1, count + 1)]
    return [Segment(metric, rows[a:b], ids[a:b]) for a, b in zip([0, *ends], ends, strict=False)]


def rewrite(segments: list[Segment], version: int) -> list[Segment]:
    """The live rows of some segments, as new ones."""
    kept = [(segment, segment.live(version)) for segment in segments]
    rows = matrices.stack([segment.rows[live] for segment, live in kept])
    ids = np.concatenate([segment.ids[live] for segment, live in kept])
    return cut(segments[0].metric, rows, ids)
