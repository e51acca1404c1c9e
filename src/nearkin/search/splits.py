"""Growing the partition that the tree and the screen share, on all threads."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import partition
from nearkin.kernels.jit import frozen
from nearkin.kernels.partition import CHILD, START, STOP
from nearkin.search import matrices, threads

_CACHED_VALUES = 2**17
_WORTH_THREADS = 50_000


class Splits(NamedTuple):
    order: np.ndarray
    nodes: np.ndarray
    cuts: np.ndarray


def _split(points: np.ndarray, leaf_size: int) -> Splits:
    count, order = len(points), np.arange(len(points), dtype=np.int32)
    most = min(2 * count, 2 * (partition.DEEPEST_BY_VALUE + 2) * (count // leaf_size + 1))
    nodes, cuts = np.empty((most, partition.NODE_COLUMNS), np.int32), np.empty(most)
    nodes[0] = 0, count, 0, 0
    scratch = np.empty(count, np.int32), np.empty((2, points.shape[1]))
    stack = np.empty((partition.DEEPEST, 2), np.int64)
    used = partition.split(
        partition.divide(), frozen(points), order, leaf_size, nodes, cuts, *scratch, stack
    )
    return Splits(order, nodes[:used].copy(), cuts[:used].copy())


def grow(points: np.ndarray, leaf_size: int, workers: int, depth: int = 0) -> Splits:
    """Split the top, then each branch on a copy of its own points, which may fit the cache."""
    points = np.ascontiguousarray(points, np.float64)
    branch_size = len(points) // (max(3, 2 * workers - 1) if depth == 0 else 8)
    small = len(points) <= _WORTH_THREADS if workers > 1 else points.size <= _CACHED_VALUES
    if small or branch_size <= 2 * leaf_size or depth == 3:
        return _split(points, leaf_size)
    order, top, top_cuts = _split(points, branch_size)
    leaves = np.flatnonzero(top[:, CHILD] == 0)
    leaves = leaves[np.argsort(top[leaves, START] - top[leaves, STOP])]  # The largest first.

    def grow_branch(leaf: int) -> Splits:
        rows = order[top[leaf, START] : top[leaf, STOP]]
        branch = grow(matrices.gather(points, rows), leaf_size, 1, depth + 1)
        rows[:] = rows.take(branch.order)
        branch.nodes[:, START : STOP + 1] += top[leaf, START]
        return branch

    nodes, cuts, count = [top], [top_cuts], len(top)
    for leaf, branch in zip(
        leaves, threads.run(grow_branch, leaves.tolist(), workers), strict=True
    ):
        branch.nodes[:, CHILD] += (branch.nodes[:, CHILD] > 0) * (count - 1)
        top[leaf], top_cuts[leaf] = branch.nodes[0], branch.cuts[0]
        nodes.append(branch.nodes[1:])
        cuts.append(branch.cuts[1:])
        count += len(branch.nodes) - 1
    return Splits(order, np.concatenate(nodes), np.concatenate(cuts))


def places(points: np.ndarray, nodes: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    found = np.zeros(len(points), np.int32)
    points = frozen(np.ascontiguousarray(points, np.float64))
    partition.locate(points, frozen(nodes), frozen(cuts), found)
    return found.astype(np.uint16)  # Which NumPy sorts in linear time.
