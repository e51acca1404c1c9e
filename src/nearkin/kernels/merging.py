"""Merging a batch of neighbours into a query's sorted list.

A heap pays a chain of dependent comparisons for each row. Sorting a batch by counting vectorises,
and one merge then moves each old entry once. Only a very long list is better kept as a heap.
"""

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.routines import routine
from nearkin.kernels.simd import Doubles, Int64s, Pointer, Value, Variable

BATCH = 128
NO_ID = np.iinfo(np.int64).max
_LANES = 16


class _Entries:
    """Distances with their ids."""

    def __init__(self, distances: Pointer, ids: Pointer):
        self.distances, self.ids = distances, ids

    def __getitem__(self, at: Value) -> tuple[Value, Value]:
        return self.distances[at], self.ids[at]

    def __setitem__(self, at: Value, entry: tuple[Value, Value]) -> None:
        self.distances[at], self.ids[at] = entry

    def after(self, at: Value, entry: tuple[Value, Value]) -> Value:
        """Whether there is an entry at this place, and it sorts after the given one."""
        later = Variable(at >= 0)
        with simd.only_if(later):
            later.set(self.distances[at] > entry[0])
            with simd.only_if(self.distances[at].equals(entry[0])):
                later.set(self.ids[at] > entry[1])
        return later


def _sorted(batch: _Entries, size: Value) -> _Entries:
    """Rank by rounded keys, made unique by their last bits, then put right what that left."""
    result = _Entries(simd.stack_space(np.float64, BATCH), simd.stack_space(np.int64, BATCH))
    keys, ranks = (simd.stack_space(np.int32, BATCH) for _ in range(2))
    with simd.loop(0, size, _LANES) as first:
        rounded = batch.distances.load(first, _LANES).to(np.float32).view(np.int32)
        keys[first] = (rounded & -BATCH) | simd.vector(range(_LANES), np.int32) + first.to(np.int32)
    with simd.loop(0, size, _LANES) as first:
        mine = keys.load(first, _LANES)
        before = Variable(mine.like(0))
        with simd.loop(0, size) as other:
            before.set(before + (mine > keys[other]).to(np.int32))
        ranks[first] = before
    with simd.loop(0, size) as at:
        result[ranks[at]] = batch[at]
    with simd.loop(1, size) as at:
        entry, hole = result[at], Variable(at)
        with simd.loop_while(lambda: result.after(hole - 1, entry)):
            result[hole] = result[hole - 1]
            hole.set(hole - 1)
            result[hole] = entry
    return result


def _filled(ids: Pointer, k: Value) -> Value:
    low, high = Variable(simd.where(ids[k - 1].differs(NO_ID), k, 0)), Variable(k)
    with simd.loop_while(lambda: low < high):
        middle = (low + high) >> 1
        taken = ids[middle].differs(NO_ID)
        low.set(simd.where(taken, middle + 1, low))
        high.set(simd.where(taken, high, middle))
    return low


@routine
def merge(
    distances: Doubles, ids: Int64s, k: Value, new_distances: Doubles, new_ids: Int64s, size: Value
) -> Value:
    """Merge up to BATCH entries into a list of k. Those pushed out take the batch's place, sorted.

    Return how many they are. The batch's arrays have room for BATCH, however few they hold.
    """
    kept, pushed_out = _Entries(distances, ids), _Entries(new_distances, new_ids)
    batch, filled = _sorted(pushed_out, size), _filled(ids, k)
    old, new = Variable(filled - 1), Variable(size - 1)
    for target, offset in ((pushed_out, k), (kept, k.like(0))):  # From the far end.

        def place(offset: Value = offset) -> Value:
            return old + new + 1 - offset

        with simd.loop_while(lambda: (new >= 0) & (place() >= 0)):
            entry = batch[new]
            with simd.loop_while(lambda: kept.after(old, entry) & (place() >= 0)):  # noqa: B023
                target[place()] = kept[old]
                old.set(old - 1)
            with simd.only_if(place() >= 0):
                target[place()] = entry
                new.set(new - 1)
    return simd.larger(filled + size - k, 0)


@routine
def sift_in(
    distances: Doubles, ids: Int64s, k: Value, new_distances: Doubles, new_ids: Int64s, size: Value
) -> Value:
    """Like `merge`, for a list too long to move: it is a heap, and nothing comes out sorted.

    Node n is at place k - n, so the list still fills from its start and ends in its farthest entry.
    """
    heap, batch = _Entries(distances, ids), _Entries(new_distances, new_ids)
    filled, pushed_out = Variable(_filled(ids, k)), Variable(k.like(0))
    with simd.loop(0, size) as at:
        entry, hole = batch[at], Variable(simd.larger(k - filled, 1))
        stays = Variable(filled < k)
        with simd.only_if(filled.equals(k)):
            stays.set(heap.after(k - 1, entry))
            batch[pushed_out] = entry
            with simd.only_if(stays):
                batch[pushed_out] = heap[k - 1]
            pushed_out.set(pushed_out + 1)
        filled.set(simd.smaller(filled + 1, k))
        child = Variable(hole)

        def farther_child_sorts_after() -> Value:
            child.set(hole * 2)
            with simd.only_if(child < k):
                child.set(child + heap.after(k - child - 1, heap[k - child]).to(np.int64))
            return heap.after(k - child, entry)

        with simd.only_if(stays):
            with simd.loop_while(farther_child_sorts_after):
                heap[k - hole] = heap[k - child]
                hole.set(child)
            heap[k - hole] = entry
    return pushed_out
