"""What a search asks for, and its results for one batch of queries."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import merging, topk
from nearkin.kernels.topk import Found

_LONGEST_MERGED = 4096  # Merging batches into a list is quadratic.
_NO_LOG = np.empty(0), np.empty((0, 2), np.int64)


class Request(NamedTuple):
    mode: int
    k: int = 1
    radius: float = np.inf
    every_twin: bool = True


class Lists(NamedTuple):
    """Query i has the neighbours `offsets[i]:offsets[i + 1]`, ordered by (distance, id)."""

    offsets: np.ndarray
    distances: np.ndarray
    ids: np.ndarray


def nothing_yet(request: Request, queries: int, log_size: int, stop: np.ndarray) -> Found:
    distances, ids = np.empty((queries, request.k)), np.empty((queries, request.k), np.int64)
    distances.fill(request.radius)
    ids.fill(topk.NO_ID)
    log = (np.empty(log_size), np.empty((log_size, 2), np.int64)) if log_size else _NO_LOG
    return Found(
        request.mode,
        request.every_twin,
        distances,
        ids,
        *log,
        logged=np.zeros(1, np.int64),
        merge=merging.merge() if request.k <= _LONGEST_MERGED else merging.sift_in(),
        batch_distances=np.zeros(merging.BATCH),
        batch_ids=np.empty(merging.BATCH, np.int64),
        stop=stop,
    )


def sort_heaps(found: Found) -> None:
    """Call this when the engines are done: long lists are kept as heaps until then."""
    if found.ids.shape[1] > _LONGEST_MERGED:
        for distances, ids in zip(found.distances, found.ids, strict=True):
            _sort(distances, ids)


def _sort(distances: np.ndarray, ids: np.ndarray) -> None:
    order = distances.argsort()
    distances[:], ids[:] = distances[order], ids[order]
    # `lexsort` is several times as slow, so it gets only the ties.
    same = distances[1:] == distances[:-1]
    (tied,) = np.nonzero(np.append(same, False) | np.append(False, same))
    ids[tied] = ids[tied[np.lexsort((ids[tied], distances[tied]))]]


def as_lists(found: Found) -> Lists:
    """The lists, joined with the log."""
    logged = int(found.logged[0])
    size = found.ids.size + logged
    offsets = np.zeros(len(found.ids) + 2, np.int64)
    distances, ids = np.empty(size), np.empty(size, np.int64)
    total = topk.list_found(found, offsets, distances, ids)
    offsets = offsets[:-1]
    if logged:
        topk.sort_lists(found, offsets, distances, ids, _LONGEST_MERGED)
        for query in np.flatnonzero(np.diff(offsets) > _LONGEST_MERGED):
            span = slice(offsets[query], offsets[query + 1])
            _sort(distances[span], ids[span])
    return Lists(offsets, distances[:total], ids[:total])


def running_totals(sizes: np.ndarray) -> np.ndarray:
    """Offsets for runs of these sizes."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`range(start, start + size)` for each pair, joined."""
    offsets = running_totals(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def without(lists: Lists, own_ids: np.ndarray) -> Lists:
    """Drop each query's own row from its list."""
    keep = lists.ids != np.repeat(own_ids, np.diff(lists.offsets))
    return Lists(running_totals(keep)[lists.offsets], lists.distances[keep], lists.ids[keep])


def join(batches: list[tuple[np.ndarray | slice, Lists]], queries: int) -> Lists:
    """Put batches, each with its queries' positions, back in the queries' order."""
    sizes = np.zeros(queries, np.int64)
    for positions, lists in batches:
        sizes[positions] = np.diff(lists.offsets)
    offsets = running_totals(sizes)
    distances, ids = np.empty(offsets[-1]), np.empty(offsets[-1], np.int64)
    while batches:
        positions, lists = batches.pop()
        places = spans(offsets[:-1][positions], sizes[positions])
        distances[places], ids[places] = lists.distances, lists.ids
    return Lists(offsets, distances, ids)
