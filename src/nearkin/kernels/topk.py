"""Collecting what engines find: the k best by (distance, id), their ties, or all in a radius."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.merging import BATCH, NO_ID
from nearkin.kernels.routines import call

NEAREST, WITH_TIES, WITHIN = range(3)


class Found(NamedTuple):
    """A list for each query, which ends in the distance to beat, and one shared log.

    The log takes rows that tie with that one but do not fit the list or, in a radius search, every
    row that is near enough. It keeps counting when it is full, so the caller knows to try again.
    """

    mode: int
    every_twin: bool  # Otherwise the first of a set of identical rows stands for them all.
    distances: np.ndarray
    ids: np.ndarray
    log_distances: np.ndarray
    log_entries: np.ndarray  # (query, id)
    logged: np.ndarray
    merge: int
    batch_distances: np.ndarray  # Rows that wait to be merged.
    batch_ids: np.ndarray
    stop: np.ndarray  # Another thread sets stop[0] to end a search early.


class Roster(NamedTuple):
    """Who the rows of a segment are. An array that would say nothing is empty."""

    ids: np.ndarray
    next_twin: np.ndarray  # The next identical row, or -1.
    removed_in: np.ndarray  # The version of the index that removed the row, or 0.
    version: int
    first_id: int  # If the ids have no gaps, which saves looking them up. Otherwise -1.


@inline
def is_live(roster: Roster, row: int) -> bool:
    return len(roster.removed_in) == 0 or not 0 < roster.removed_in[row] <= roster.version


@inline
def _id_of(roster: Roster, row: int) -> int:
    return roster.first_id + row if roster.first_id >= 0 else roster.ids[row]


@inline
def limit(found: Found, query: int) -> float:
    """The distance to beat."""
    return found.distances[query, found.distances.shape[1] - 1]


@inline
def _flush(found: Found, query: int, size: int) -> None:
    distances, ids = found.batch_distances, found.batch_ids
    if found.mode != WITHIN:
        kept = found.distances[query], found.ids[query], found.ids.shape[1]
        size = call(found.merge, (*kept, distances, ids, size))
    for place in range(0 if found.mode == NEAREST else size):
        if distances[place] > limit(found, query):
            continue
        at = found.logged[0]
        found.logged[0] = at + 1
        if at < len(found.log_distances):
            found.log_distances[at] = distances[place]
            found.log_entries[at, 0], found.log_entries[at, 1] = query, ids[place]


@inline
def offer(
    found: Found, roster: Roster, query: int, rows: np.ndarray, distances: np.ndarray, count: int
) -> None:
    """Consider `rows[:count]`, with their twins, at the given distances from a query."""
    k, size, top = found.ids.shape[1], 0, limit(found, query)
    # Small batches bring the limit down sooner, and large ones move the list less often.
    full = BATCH if found.mode == WITHIN else min(3 * k, BATCH)
    for position in range(count):
        distance = distances[position]
        if distance <= top:
            row = int(rows[position])
            wanted = 1 if not found.every_twin else k if found.mode == NEAREST else NO_ID
            while row >= 0 and wanted:
                row_id = _id_of(roster, row)
                if (found.mode == NEAREST) & (distance == top) & (row_id > found.ids[query, k - 1]):
                    break
                if is_live(roster, row):
                    found.batch_distances[size], found.batch_ids[size] = distance, row_id
                    size, wanted = size + 1, wanted - 1
                    if size == full:
                        _flush(found, query, size)
                        size, top = 0, limit(found, query)
                row = int(roster.next_twin[row]) if len(roster.next_twin) else -1
    if size:
        _flush(found, query, size)


@kernel
def list_found(found: Found, offsets: np.ndarray, distances: np.ndarray, ids: np.ndarray) -> int:
    """Write each query's list, then its logged rows that still count. Return the total.

    `offsets` comes zeroed, with two more entries than there are queries.
    """
    queries, k = found.ids.shape
    for entry in range(found.logged[0]):
        query = found.log_entries[entry, 0]
        offsets[query + 2] += found.log_distances[entry] <= found.distances[query, k - 1]
    total = 0
    for query in range(queries):
        for place in range(k):
            if found.ids[query, place] != NO_ID:
                distances[total], ids[total] = (
                    found.distances[query, place],
                    found.ids[query, place],
                )
                total += 1
        offsets[query + 1] = total
        total += offsets[query + 2]
    for entry in range(found.logged[0]):
        query = found.log_entries[entry, 0]
        if found.log_distances[entry] <= found.distances[query, k - 1]:
            at = offsets[query + 1]
            distances[at], ids[at] = found.log_distances[entry], found.log_entries[entry, 1]
            offsets[query + 1] = at + 1
    return total


@kernel
def sort_lists(
    found: Found, offsets: np.ndarray, all_distances: np.ndarray, all_ids: np.ndarray, longest: int
) -> None:
    """Merge the logged rows of each list up to a length into place, a batch at a time."""
    in_order = 0 if found.mode == WITHIN else found.ids.shape[1]
    for query in range(len(offsets) - 1):
        start, stop = offsets[query], offsets[query + 1]
        distances, ids = all_distances[start:stop], all_ids[start:stop]
        for first in range(in_order, len(ids) if len(ids) <= longest else 0, BATCH):
            size = min(BATCH, len(ids) - first)
            for place in range(size):
                found.batch_distances[place] = distances[first + place]
                found.batch_ids[place], ids[first + place] = ids[first + place], NO_ID
            batch = found.batch_distances, found.batch_ids, size
            call(found.merge, (distances, ids, first + size, *batch))
