"""Growing the partition that the tree and the screen share, on all threads."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import partition
from nearkin.kernels.jit import frozen
from nearkin.kernels.partition import CHILD, START, STOP
from nearkin.search import threads


class Splits(NamedTuple):
    order: np.ndarray
    nodes: np.ndarray
    cuts: np.ndarray


def grow(points: np.ndarray, leaf_size: int, workers: int) -> Splits:
    """Split the top on one thread, then each branch on its own."""
    points = frozen(np.ascontiguousarray(points, np.float64))
    order = np.arange(len(points), dtype=np.int32)

    def branch(span: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        rows = span[STOP] - span[START]
        nodes, cuts = np.empty((2 * rows, 4), np.int32), np.empty(2 * rows)
        nodes[0] = span
        sums, stack = np.empty((2, points.shape[1])), np.empty((partition.DEEPEST, 2), np.int64)
        count = partition.split(
            points, order, size, nodes, cuts, np.empty(rows, np.int32), sums, stack
        )
        return nodes[:count].copy(), cuts[:count].copy()

    whole = np.array([0, len(points), 0, 0])
    if workers == 1 or len(points) < 30_000:
        return Splits(order, *branch(whole, leaf_size))
    top, top_cuts = branch(whole, max(leaf_size, int(1.3 * len(points) / workers)))
    leaves = np.flatnonzero(top[:, CHILD] == 0)
    branches = threads.run(lambda leaf: branch(top[leaf], leaf_size), list(leaves), workers)
    nodes, cuts, count = [top], [top_cuts], len(top)
    for leaf, (branch_nodes, branch_cuts) in zip(leaves, branches, strict=True):
        branch_nodes[:, CHILD] += (branch_nodes[:, CHILD] > 0) * (count - 1)
        top[leaf], top_cuts[leaf] = branch_nodes[0], branch_cuts[0]
        nodes.append(branch_nodes[1:])
        cuts.append(branch_cuts[1:])
        count += len(branch_nodes) - 1
    return Splits(order, np.concatenate(nodes), np.concatenate(cuts))


def places(points: np.ndarray, nodes: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    found = np.empty(len(points), np.uint16)
    points = frozen(np.ascontiguousarray(points, np.float64))
    partition.locate(points, frozen(nodes), frozen(cuts), found)
    return found
