"""What runs on the workers: building a shard, searching it, and merging the shards' answers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from distributed import get_worker

from nearkin.errors import InputError
from nearkin.search import found, matrices
from nearkin.search.found import Lists
from nearkin.search.index import Index
from nearkin.search.matrices import Matrix

Runs = tuple[np.ndarray, ...]
"""Offsets, distances, then columns that go with the distances. Each query's run is ascending."""


@contextmanager
def rows_counted_from(first_row: int) -> Iterator[None]:
    """Make an error about a part of the rows give its row number in the whole."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"(?<=in row )\d+", lambda row: str(int(row[0]) + first_row), str(error))
        raise InputError(message) from None


def describe(chunk: Any) -> tuple[int, int, Matrix]:
    """A chunk's rows, its bytes, and a matrix of its kind with no rows."""
    rows = matrices.as_matrix(chunk, "X")
    return rows.shape[0], sizeof(rows), rows[:0].copy()


def join(first_row: int, count: int, allow_nan: bool, *chunks: Any) -> Matrix:
    parts = [matrices.as_matrix(chunk, "X") for chunk in chunks]
    rows = parts[0] if len(parts) == 1 else matrices.stack(parts)
    if rows.shape[0] != count:
        raise InputError("X changed after it was indexed, so a lost shard cannot be rebuilt")
    matrices.check_values(rows, "X", allow_nan, first_row)
    return rows


class Shard:
    """A run of rows, indexed. Its own ids start at 0."""

    def __init__(self, empty: Index, first_row: int, rows: Matrix):
        # Starting from one empty index gives every shard the very same metric.
        self.index = Index.from_state(empty.state(), get_worker().state.nthreads)
        self.first_row = first_row
        with rows_counted_from(first_row):
            empty.snapshot.metric.check_rows(rows, "X")
        self.index.add(rows)
        self.index.prepare()
        self.index.n_jobs = 1  # Dask runs a task on each of the worker's threads.
        self._bytes = sizeof(self.index.state())

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves or spills a shard."""
        return self._bytes


def nearest(shard: Shard, queries: Matrix, k: int) -> Runs:
    distances, ids = shard.index.search(queries, min(k, len(shard.index)))
    offsets = np.arange(len(ids) + 1) * ids.shape[1]
    return offsets, distances.ravel(), ids.ravel() + shard.first_row


def within(shard: Shard, queries: Matrix, radius: float) -> Runs:
    offsets, distances, ids = shard.index.search_radius(queries, radius)
    return offsets, distances, ids + shard.first_row


def merge(k: float, with_ties: bool, *parts: Runs) -> Runs:
    """Each query's k nearest entries. Ties keep the order of the parts, and so of ids."""
    queries = len(parts[0][0]) - 1
    owners = np.concatenate([np.repeat(np.arange(queries), np.diff(part[0])) for part in parts])
    columns = [np.concatenate(column) for column in zip(*(part[1:] for part in parts), strict=True)]
    # Complex numbers sort by real part, then imaginary, and a stable sort merges sorted runs.
    keys = owners.astype(np.complex128)
    keys.imag = columns[0]
    order = np.argsort(keys, kind="stable")
    offsets, keys = sum(part[0] for part in parts), keys[order]
    places = np.searchsorted(keys, keys) if with_ties else np.arange(len(keys))
    keep = places - np.repeat(offsets[:-1], np.diff(offsets)) < k  # type: ignore[index]
    return found.running_totals(keep)[offsets], *(column[order[keep]] for column in columns)


def as_lists(batches: list[Runs]) -> Lists:
    """Consecutive batches as one."""
    sizes = [np.diff(batch[0]) for batch in batches]
    distances, ids = ([batch[column] for batch in batches] for column in (1, 2))
    offsets = found.running_totals(np.concatenate([matrices.NO_INT64, *sizes]))
    return Lists(
        offsets,
        np.concatenate([np.empty(0), *distances]),
        np.concatenate([matrices.NO_INT64, *ids]),
    )
