"""Splitting points into groups of near ones, for the tree's leaves and the screen's cells.

A poor split costs time, never a result: bounds come from boxes drawn around the groups afterwards.
"""

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Doubles, Int32s, Value, Variable

START, STOP, AXIS, CHILD, NODE_COLUMNS = range(5)
"""The columns of a node. CHILD is 0 in a leaf; otherwise the children are CHILD and CHILD + 1."""

DEEPEST_BY_VALUE = 40
"""Below this, nodes are halved as they lie, so that no input makes a tree deep."""

DEEPEST = 4 * (DEEPEST_BY_VALUE + 32)


@inline
def _widest_axis(points: np.ndarray, sample: np.ndarray, sums: np.ndarray) -> tuple[int, float]:
    """The axis of greatest variance, and the mean along it."""
    origin, totals, squares = points[sample[0]], sums[0], sums[1]
    for axis in range(len(origin)):
        totals[axis] = squares[axis] = 0.0
    for row in sample:
        point = points[row]
        for axis in range(len(origin)):
            gap = point[axis] - origin[axis]
            totals[axis] += gap
            squares[axis] += gap * gap
    widest, most = 0, -1.0
    for axis in range(len(origin)):
        spread = squares[axis] - totals[axis] * totals[axis] / len(sample)
        if spread > most:
            widest, most = axis, spread
    return widest, origin[widest] + totals[widest] / len(sample)


@inline
def _balanced(values: np.ndarray, sample: np.ndarray, mean: float) -> float:
    """The mean falls between clusters, but outliers drag it: then try the mean of the crowd."""
    cut, best = mean, -1
    for _ in range(4):
        below, sum_below, sum_above = 0, 0.0, 0.0
        for row in sample:
            low = values[row] <= mean
            below += low
            sum_below += values[row] if low else 0.0
            sum_above += 0.0 if low else values[row]
        above = len(sample) - below
        fewer = below if below < above else above
        if fewer > best:
            cut, best = mean, fewer
        if 8 * fewer >= len(sample):
            break
        mean = sum_below / below if below > above else sum_above / above
    return cut


@routine
def divide(
    values: Doubles, stride: Value, cut: Doubles, rows: Int32s, count: Value, spare: Int32s
) -> Value:
    """Move the rows whose value is at most the cut to the front, in order. Count them."""
    below, above, highest = Variable(count.like(0)), Variable(count.like(0)), cut[0]
    for first, last, steps in simd.runs(count.like(0), count, simd.LOADS_AHEAD):
        with simd.loop(first, last, steps) as at:
            some = [(rows + at)[step] for step in range(steps)]
            lows = [(values[row.to(np.int64) * stride] <= highest).to(np.int64) for row in some]
            for row, low in zip(some, lows, strict=True):
                rows[below] = spare[above] = row
                below.set(below + low)
                above.set(above + 1 - low)
    with simd.loop(0, above) as at:
        rows[below + at] = spare[at]
    return below


@kernel
def split(
    divider: int,
    points: np.ndarray,
    order: np.ndarray,
    leaf_size: int,
    nodes: np.ndarray,
    cuts: np.ndarray,
    spare: np.ndarray,
    sums: np.ndarray,
    stack: np.ndarray,
) -> int:
    """Grow a tree under `nodes[0]`, reordering its part of `order`. Return the number of nodes."""
    count, waiting = 1, 1
    stack[0, 0] = stack[0, 1] = 0
    while waiting:
        waiting -= 1
        node, depth = stack[waiting, 0], stack[waiting, 1]
        start, stop = np.int64(nodes[node, START]), np.int64(nodes[node, STOP])
        rows = order[start:stop]
        nodes[node, AXIS] = nodes[node, CHILD] = cuts[node] = 0
        if len(rows) <= leaf_size:
            continue
        sample = rows[:: len(rows) // (64 if len(rows) > 256 else 8) or 1]
        axis, mean = _widest_axis(points, sample, sums)
        cuts[node] = _balanced(points[:, axis], sample, mean) if len(rows) > 128 else mean
        below = call(
            divider, (points[0, axis:], points.shape[1], cuts[node:], rows, len(rows), spare)
        )
        by_value = 0 < below < len(rows) and depth < DEEPEST_BY_VALUE
        middle = start + (below if by_value else len(rows) // 2)
        nodes[node, AXIS], nodes[node, CHILD] = axis, count
        nodes[count, START], nodes[count, STOP] = start, middle
        nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
        for child in (count + 1, count):
            stack[waiting, 0], stack[waiting, 1] = child, depth + 1
            waiting += 1
        count += 2
    return count


@kernel
def locate(points: np.ndarray, nodes: np.ndarray, cuts: np.ndarray, places: np.ndarray) -> None:
    """Where in the tree's order each point would go, scaled to 16 bits. `places` comes zeroed."""
    total = np.int64(nodes[0, STOP])
    moved = True
    while moved:  # A level at a time, so that the points' cache misses overlap.
        moved = False
        for point in range(len(points)):
            node = np.uint32(places[point])
            child, size = nodes[node, CHILD], nodes[node, STOP] - nodes[node, START]
            deeper = (child > 0) & (size > total >> 13)
            child += points[point, np.uint32(nodes[node, AXIS])] > cuts[node]
            places[point] = child if deeper else places[point]
            moved |= deeper
    for point in range(len(points)):
        places[point] = (np.int64(nodes[places[point], START]) << 16) // total
