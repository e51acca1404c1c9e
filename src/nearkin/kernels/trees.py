"""Growing and applying small regression trees with vector leaves.

A tree is four arrays over its nodes: `column`, `threshold`, `child` and `value`. A row at a node
goes on to `child + (row[column] > threshold)`. A leaf is its own child and has an infinite
threshold, so a walk of fixed length needs no branch.
"""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.jit import frozen, kernel
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Floats, Int32s, Value

CUTS = 16  # Cuts tried at each node, side by side in the vector lanes.
_DEPTH = 9
_SMALLEST_LEAF = 4
_DAMPING = 2.0
_WALKS = 256  # Independent walks hide each other's latency, and stay in cache.


class Forest(NamedTuple):
    """A stack of trees. Each array starts with the axes (tree, node)."""

    column: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    value: np.ndarray


def grow_tree(
    forest: Forest,
    tree: int,
    rows: np.ndarray,
    slopes: np.ndarray,
    curvatures: np.ndarray,
    columns_to_try: np.ndarray,
    draws: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fill in one tree, breadth first, and add each split's gain to its column in `gains`.

    A cut lies halfway between two of the node's rows, picked by `draws` (nodes, CUTS, 2), in
    [0, 1). With G and H the sums of slopes and curvatures, the best cut has the largest
    |G|^2 / (H + _DAMPING) over its two sides, and a node's value is G / (H + _DAMPING).
    """
    n_rows, n_outputs = slopes.shape
    spans = np.zeros((len(draws), 3), np.int64)  # First member, end of members, depth.
    spans[0, 1] = n_rows
    data = (rows, slopes, curvatures, np.einsum("ij->i", curvatures) / n_outputs)
    _grow(
        _sum_left(),
        tuple(np.ascontiguousarray(part, np.float32) for part in data),
        (np.ascontiguousarray(columns_to_try, np.int32), draws),
        (np.arange(n_rows, dtype=np.int32), spans),
        np.zeros((2, n_outputs), np.float32),
        np.zeros((n_outputs + 3, CUTS), np.float32),
        tuple(part[tree] for part in forest),
        gains,
    )


def add_leaves(forest: Forest, rows: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` the leaf that each row reaches in each tree, in order."""
    rows = np.ascontiguousarray(rows, np.float32)
    column, threshold, child, value = map(frozen, forest)
    _walk(frozen(rows), column, threshold, child, value, np.zeros(_WALKS, np.uint32), sums)


@routine
def _sum_left(
    rows: Floats,
    n_columns: Value,
    slopes: Floats,
    n_outputs: Value,
    mass: Floats,
    members: Int32s,
    n_members: Value,
    tried: Int32s,
    cuts: Floats,
    left: Floats,
) -> None:
    """Sum each cut's left side into the lines of `left`: the slopes, the mass, the count."""
    zero = simd.constant(0, np.float32, CUTS)
    masses, counts = simd.Variable(zero), simd.Variable(zero)
    with simd.loop(0, n_outputs) as output:
        left[output * CUTS] = zero
    with simd.loop(0, n_members) as place:
        member = members[place].to(np.int64)
        row = rows + member * n_columns
        values = simd.stack_zeros(np.float32, CUTS)
        for cut in range(CUTS):
            values[cut] = row[tried[cut]]
        goes_left = simd.where(values.load(0, CUTS) <= cuts.load(0, CUTS), zero + 1, 0)
        masses.set(masses + goes_left * mass[member])
        counts.set(counts + goes_left)
        with simd.loop(0, n_outputs) as output:
            slope = slopes[member * n_outputs + output]
            left[output * CUTS] = left.load(output * CUTS, CUTS) + goes_left * slope
    left[n_outputs * CUTS] = masses
    left[(n_outputs + 1) * CUTS] = counts


@kernel
def _grow(
    sum_left: int,
    data: tuple,
    choices: tuple,
    nodes: tuple,
    total: np.ndarray,
    left: np.ndarray,
    tree: tuple,
    gains: np.ndarray,
) -> None:
    rows, slopes, curvatures, mass = data
    columns_to_try, draws = choices
    members, spans = nodes
    column, threshold, child, value = tree
    n_outputs = slopes.shape[1]
    slope_sum, curvature_sum, cuts = total[0], total[1], left[n_outputs + 2]
    node, n_nodes = -1, 1
    while node + 1 < n_nodes:
        node += 1
        start, stop, level = spans[node, 0], spans[node, 1], spans[node, 2]
        size = stop - start
        for output in range(n_outputs):
            slope_sum[output] = curvature_sum[output] = 0
        for place in range(start, stop):
            slope, curvature = slopes[members[place]], curvatures[members[place]]
            for output in range(n_outputs):
                slope_sum[output] += slope[output]
                curvature_sum[output] += curvature[output]
        total_mass = unsplit = 0.0
        for output in range(n_outputs):
            value[node, output] = slope_sum[output] / (curvature_sum[output] + _DAMPING)
            total_mass += curvature_sum[output] / n_outputs
            unsplit += slope_sum[output] ** 2
        column[node], threshold[node], child[node] = 0, np.inf, node
        if level == _DEPTH or size < 2 * _SMALLEST_LEAF or n_nodes + 2 > len(child):
            continue

        tried = columns_to_try[node]
        for cut in range(CUTS):
            one = members[start + int(draws[node, cut, 0] * size)]
            other = members[start + int(draws[node, cut, 1] * size)]
            cuts[cut] = (rows[one, tried[cut]] + rows[other, tried[cut]]) / 2
        sides = (members[start:stop], size, tried, cuts, left)
        call(sum_left, (rows, rows.shape[1], slopes, n_outputs, mass, *sides))

        best, best_gain = -1, 1e-6
        for cut in range(CUTS):
            if not _SMALLEST_LEAF <= left[n_outputs + 1, cut] <= size - _SMALLEST_LEAF:
                continue
            on_left = on_right = 0.0
            for output in range(n_outputs):
                on_left += left[output, cut] ** 2
                on_right += (slope_sum[output] - left[output, cut]) ** 2
            gain = (
                on_left / (left[n_outputs, cut] + _DAMPING)
                + on_right / (total_mass - left[n_outputs, cut] + _DAMPING)
                - unsplit / (total_mass + _DAMPING)
            )
            if gain > best_gain:
                best, best_gain = cut, gain
        if best < 0:
            continue

        middle = start
        for place in range(start, stop):
            row = members[place]
            members[place], members[middle] = members[middle], row
            middle += rows[row, tried[best]] <= cuts[best]
        column[node], threshold[node], child[node] = tried[best], cuts[best], n_nodes
        gains[tried[best]] += best_gain
        spans[n_nodes, 0], spans[n_nodes, 1], spans[n_nodes, 2] = start, middle, level + 1
        n_nodes += 1
        spans[n_nodes, 0], spans[n_nodes, 1], spans[n_nodes, 2] = middle, stop, level + 1
        n_nodes += 1


@kernel
def _walk(
    rows: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    value: np.ndarray,
    nodes: np.ndarray,
    sums: np.ndarray,
) -> None:
    for start in range(0, len(rows), _WALKS):
        some = rows[start : start + _WALKS]
        for tree in range(len(child)):
            columns, thresholds, children = column[tree], threshold[tree], child[tree]
            for row in range(len(some)):
                nodes[row] = 0
            for _ in range(_DEPTH):
                for row in range(len(some)):
                    node = nodes[row]
                    nodes[row] = children[node] + (some[row, columns[node]] > thresholds[node])
            for row in range(len(some)):
                total, leaf = sums[start + row], value[tree, nodes[row]]
                for output in range(len(total)):
                    total[output] += leaf[output]
