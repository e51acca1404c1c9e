"""Collecting what engines find: the k best by (distance, id), their ties, or all in a radius."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.jit import inline, kernel

NEAREST, WITH_TIES, WITHIN = range(3)
NO_ID = np.iinfo(np.int64).max
_LONGEST_SORTED = 48


class Found(NamedTuple):
    """A max-heap for each query, whose root is the distance to beat, and one shared log.

    The log takes rows that tie with the root but do not fit the heap or, in a radius search, every
    row that is near enough. It keeps counting when it is full, so the caller knows to try again.
    """

    mode: int
    every_twin: bool  # Otherwise the first of a set of identical rows stands for them all.
    distances: np.ndarray
    ids: np.ndarray
    log_distances: np.ndarray
    log_entries: np.ndarray  # (query, id)
    logged: np.ndarray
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
def _after(distance: float, row_id: int, other_distance: float, other_id: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (row_id > other_id))


@inline
def _replace_root(
    distances: np.ndarray, ids: np.ndarray, size: int, distance: float, row_id: int
) -> None:
    at = 0
    # A descending list is a heap too, and a short one is quicker to keep.
    is_list = len(distances) <= _LONGEST_SORTED
    while True:
        child = at + 1 if is_list else 2 * at + 1
        if child >= size:
            break
        if not is_list and child + 1 < size:
            child += _after(distances[child + 1], ids[child + 1], distances[child], ids[child])
        if not _after(distances[child], ids[child], distance, row_id):
            break
        distances[at], ids[at] = distances[child], ids[child]
        at = child
    distances[at], ids[at] = distance, row_id


@inline
def _push(found: Found, query: int, distance: float, row_id: int) -> bool:
    """Take a row that is no further than the root. False if rows with later ids need not try."""
    distances, ids = found.distances[query], found.ids[query]
    if found.mode != WITHIN and _after(distances[0], ids[0], distance, row_id):
        evicted = distances[0], ids[0]
        _replace_root(distances, ids, len(ids), distance, row_id)
        distance, row_id = evicted
    elif found.mode == NEAREST:
        return False
    if found.mode == WITHIN or (
        found.mode == WITH_TIES and distance == distances[0] and row_id != NO_ID
    ):
        at = found.logged[0]
        found.logged[0] = at + 1
        if at < len(found.log_distances):
            found.log_distances[at] = distance
            found.log_entries[at, 0], found.log_entries[at, 1] = query, row_id
    return True


@inline
def offer(
    found: Found, roster: Roster, query: int, rows: np.ndarray, distances: np.ndarray, count: int
) -> None:
    """Consider `rows[:count]`, with their twins, at the given distances from a query."""
    limit = found.distances[query, 0]
    for position in range(count):
        distance = distances[position]
        if distance <= limit:
            row = int(rows[position])
            while row >= 0:
                if is_live(roster, row) and not (
                    _push(found, query, distance, _id_of(roster, row)) and found.every_twin
                ):
                    break
                row = int(roster.next_twin[row]) if len(roster.next_twin) else -1
            limit = found.distances[query, 0]


@kernel
def sort_heaps(all_distances: np.ndarray, all_ids: np.ndarray) -> None:
    """Turn each heap into a list, nearest first."""
    k = all_ids.shape[1]
    for query in range(len(all_ids)):
        distances, ids = all_distances[query], all_ids[query]
        is_list = k <= _LONGEST_SORTED
        for last in range(k - 1, (k - 1) // 2 if is_list else 0, -1):
            first = k - 1 - last if is_list else 0
            distance, row_id = distances[last], ids[last]
            distances[last], ids[last] = distances[first], ids[first]
            if is_list:
                distances[first], ids[first] = distance, row_id
            else:
                _replace_root(distances, ids, last, distance, row_id)


@kernel
def list_found(found: Found, offsets: np.ndarray, distances: np.ndarray, ids: np.ndarray) -> int:
    """Write each query's sorted heap, then its logged rows that still count. Return the total.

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
def sort_lists(offsets: np.ndarray, all_distances: np.ndarray, all_ids: np.ndarray) -> None:
    """Shell-sort each query's list by (distance, id)."""
    for query in range(len(offsets) - 1):
        start, stop = offsets[query], offsets[query + 1]
        distances, ids = all_distances[start:stop], all_ids[start:stop]
        gap = len(ids)
        while gap > 1:
            gap = 1 if gap < 24 else (gap * 3 // 8) | 1
            for position in range(gap, len(ids)):
                at, distance, row_id = position, distances[position], ids[position]
                while at >= gap and _after(distances[at - gap], ids[at - gap], distance, row_id):
                    distances[at], ids[at] = distances[at - gap], ids[at - gap]
                    at -= gap
                distances[at], ids[at] = distance, row_id
