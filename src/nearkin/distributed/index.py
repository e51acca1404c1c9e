"""`DistributedIndex`: shards on Dask workers, and the batches of queries that visit them."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import Client, Future, wait

from nearkin import progress
from nearkin.distributed import cluster, layout, moments, shard, sources
from nearkin.distributed.shard import Runs
from nearkin.errors import InputError
from nearkin.search import found, matrices, threads
from nearkin.search.found import Lists
from nearkin.search.index import Index, check_k, check_radius
from nearkin.search.matrices import Matrix

SHARD_BYTES = 2**28
_FAN_IN = 16
_SMALLEST_BATCH = 256  # Fewer queries are not worth a task of their own.
_GUESSED_IN_RADIUS = 100


class Part(NamedTuple):
    """Where a shard lies among the rows, its copies, and the workers that were given them."""

    rows: slice
    copies: list[Future]
    homes: list[str]


class DistributedIndex:
    """The results of `Index`, bit for bit, over rows that need not fit one machine.

    `X` is a Dask array or frame, or Parquet files: a path, folder, pattern or list, from which
    `columns` picks. Ids are row numbers. Chunks are joined into shards of about `shard_bytes`.
    `client` defaults to the current Dask client.
    """

    def __init__(
        self,
        X: Any,
        metric: Any = "euclidean",
        *,
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        columns: list[str] | None = None,
        shard_bytes: int = SHARD_BYTES,
        client: Client | None = None,
    ):
        if metric == "precomputed":
            raise InputError("precomputed distances cannot be distributed: use nearkin.Index")
        if not isinstance(shard_bytes, int | np.integer) or shard_bytes < 1:
            raise InputError(f"shard_bytes must be a whole number above 0, not {shard_bytes!r}")
        self.client = cluster.current(client)
        self.metric_params = options = dict(metric_params or {})
        allow_nan = callable(metric) or metric == "nan_euclidean"
        blank, runs, homes, rows = self._load(X, columns, int(shard_bytes), allow_nan)
        if moments.needed(metric, options) and runs[-1].stop > 1 and not matrices.is_sparse(blank):
            options["V"] = moments.spread(self.client, rows, full=metric == "mahalanobis")
        self._empty = Index(blank, metric, p=p, metric_params=options)
        self.parts: list[Part] = []
        for run, home in zip(runs, homes, strict=True):
            # Popped, so that the raw rows are freed as soon as their shard has its own.
            built = self._submit(home[0], shard.Shard, self._empty, run.start, rows.pop(0))
            self.parts.append(Part(run, cluster.copies_on(self.client, home, built), home))
        finish([future for part in self.parts for future in part.copies])

    def _submit(self, worker: str | None, work: Callable[..., Any], *arguments: Any) -> Future:
        return cluster.submit(self.client, worker, work, *arguments)

    def _load(
        self, source: Any, columns: list[str] | None, shard_bytes: int, allow_nan: bool
    ) -> tuple[Matrix, list[slice], list[list[str]], list[Future]]:
        """Read each chunk once. Return no rows, then each shard's run, workers and rows."""
        client, workers = self.client, list(cluster.worker_threads(self.client))
        chunks = client.compute(sources.row_chunks(source, columns))
        facts = client.gather([self._submit(None, shard.describe, chunk) for chunk in chunks])
        filled = [(chunk, *fact) for chunk, fact in zip(chunks, facts, strict=True) if fact[0]]
        if not filled:
            raise InputError("X has no rows")
        chunks, counts, sizes, blanks = zip(*filled, strict=True)
        starts, width = found.running_totals(np.array(counts)).tolist(), blanks[0].shape[1]
        for start, blank in zip(starts, blanks, strict=False):
            if blank.shape[1] != width:
                raise InputError(f"X has {width} columns, but {blank.shape[1]} from row {start} on")
        groups = layout.group(np.array(sizes), len(workers), shard_bytes)
        runs = [slice(starts[group[0]], starts[group[-1] + 1]) for group in groups]
        members = [slice(group[0], group[-1] + 1) for group in groups]
        holders = cluster.holders(client, [chunks[group[0]] for group in groups])
        homes = layout.place([sum(sizes[some]) for some in members], holders, workers)
        rows = [
            self._submit(
                home[0], shard.join, run.start, run.stop - run.start, allow_nan, *chunks[some]
            )
            for run, home, some in zip(runs, homes, members, strict=True)
        ]
        return blanks[0], runs, homes, rows

    def __len__(self) -> int:
        return self.parts[-1].rows.stop

    def __repr__(self) -> str:
        return (
            f"DistributedIndex({len(self):,} rows, {self.width:,} columns, "
            f"metric={self.metric!r}, shards={len(self.parts)})"
        )

    @property
    def width(self) -> int:
        return self._empty.width

    @property
    def metric(self) -> str:
        return self._empty.metric

    def search(self, Q: Any, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Distances and ids of each query's k nearest rows, ordered by (distance, id)."""
        k = check_k(k, len(self))
        _, distances, ids = shard.as_lists(list(self.visit(Q, shard.nearest, k, k)))
        return distances.reshape(-1, k), ids.reshape(-1, k)

    def search_batches(self, Q: Any, k: int = 10) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """`search` for consecutive batches of the queries, in bounded memory."""
        k = check_k(k, len(self))
        batches = self.visit(Q, shard.nearest, k, k)
        return ((near.reshape(-1, k), ids.reshape(-1, k)) for _, near, ids in batches)

    def search_radius(self, Q: Any, radius: float) -> Lists:
        """Every row at most `radius` away, as (offsets, distances, ids)."""
        return shard.as_lists(list(self.visit(Q, shard.within, check_radius(radius), np.inf)))

    def visit(
        self,
        queries: Any,
        ask: Callable[..., Runs],
        argument: Any,
        k: float,
        with_ties: bool = False,
        extras: list[list[Future]] | None = None,
    ) -> Iterator[Runs]:
        """Run `ask(shard, batch, argument)` on every shard, and yield each batch's k nearest.

        `extras[shard][copy]` is a further argument.
        """
        merge = partial(shard.merge, k, with_ties)
        workers = cluster.worker_threads(self.client)
        homes: dict[Future, str | None] = {
            held: home for part in self.parts for held, home in zip(*part[1:], strict=True)
        }
        if moved := [held for held, home in homes.items() if home not in workers]:
            homes.update(zip(moved, cluster.holders(self.client, moved), strict=True))

        def start(turn: int, batch: Any) -> Future:
            if len(self.parts) > 1:  # Sent once; the workers pass it on.
                batch = self._submit(None, copy.copy, batch)
            answers = []
            for number, part in enumerate(self.parts):
                which = turn % len(part.copies)
                held, more = part.copies[which], [extras[number][which]] if extras else []
                answers.append(self._submit(homes[held], ask, held, batch, argument, *more))
            while len(answers) > 1:
                groups = threads.slices(len(answers), _FAN_IN)
                answers = [self._submit(None, merge, *answers[group]) for group in groups]
            return answers[0]

        # Two tasks for each thread: one runs while the next one's queries travel.
        ahead = 2 * -(-sum(workers.values()) // len(self.parts))
        batches = enumerate(self._batches(queries, _GUESSED_IN_RADIUS if k == np.inf else k, ahead))
        jobs = ((batch.shape[0], start(turn, batch)) for turn, batch in batches)
        with progress.bar("searching", None) as advance:
            for count, answer in cluster.in_order(jobs, ahead + 1):
                advance(count)
                yield answer

    def _batches(self, queries: Any, k: float, wanted: int) -> Iterator[Matrix]:
        """Checked queries, in `wanted` batches, or more if those would be large."""
        if queries is None:
            raise InputError("a DistributedIndex needs queries: it has no self-join")
        blocks: Any = [queries]
        if dask.is_dask_collection(queries):
            lazy = ((None, self.client.compute(chunk)) for chunk in sources.row_chunks(queries))
            blocks = (block for _, block in cluster.in_order(lazy, 2))
        passed = 0
        for block in blocks:
            with shard.rows_counted_from(passed):
                block = self._empty.snapshot.check_queries(block)
            count = block.shape[0]
            passed += count
            each = matrices.row_size(block) * block.dtype.itemsize + 16 * int(k)
            size = min(max(-(-count // wanted), _SMALLEST_BATCH), cluster.BATCH_BYTES // each + 1)
            for run in threads.slices(count, size):
                batch = block[run]
                narrow = None if matrices.is_sparse(batch) else matrices.exact_bytes(batch)
                yield batch if narrow is None else narrow


def finish(futures: list[Future]) -> None:
    """Wait, without fetching results, and raise the first error."""
    wait(futures)
    for future in futures:
        if future.status != "finished" and (error := future.exception()):
            raise error
