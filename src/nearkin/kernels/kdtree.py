"""A k-d tree with a tight box around each node, for points of few dimensions."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import Reach, add_gap, ceiling
from nearkin.kernels.distances import Ruler, measure
from nearkin.kernels.jit import kernel
from nearkin.kernels.partition import CHILD, NODE_COLUMNS, START, STOP
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Doubles, Int32s, Int64s, Value, Variable
from nearkin.kernels.topk import Found, Roster, limit, offer


class Tree(NamedTuple):
    nodes: np.ndarray
    boxes: np.ndarray  # (pair of siblings, axis, low or high, sibling). Node n is number n + 1.
    members: np.ndarray  # The row at each position. The ruler's rows are in this order.


class Walk(NamedTuple):
    """The `next_leaf` routine, and a stack of nodes with their distances."""

    next_leaf: int
    nodes: np.ndarray  # First, how many there are.
    gaps: np.ndarray  # First, the ceiling.


@kernel
def draw_boxes(
    points: np.ndarray, errors: np.ndarray, nodes: np.ndarray, boxes: np.ndarray
) -> None:
    """Box each node, given points in tree order. Children come after their parents."""
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        for axis in range(points.shape[1]):
            if child:
                inner = boxes[(child + 1) >> 1, axis]
                low, high = min(inner[0, 0], inner[0, 1]), max(inner[1, 0], inner[1, 1])
            else:
                low, high = np.inf, -np.inf
                for at in range(np.uint32(nodes[node, START]), np.uint32(nodes[node, STOP])):
                    error = errors[at] if len(errors) else 0.0
                    below, above = points[at, axis] - error, points[at, axis] + error
                    low = below if below < low else low
                    high = above if above > high else high
            box, sibling = boxes[(node + 1) >> 1, axis], (node + 1) & 1
            box[0, sibling], box[1, sibling] = low, high


@routine
def next_leaf(
    nodes: Int32s,
    boxes: Doubles,
    point: Doubles,
    stack: Int64s,
    gaps: Doubles,
    *,
    norm: int,
    width: int,
) -> Value:
    """Go on depth first, nearer child first, to a leaf within the ceiling. -1 if none is left."""
    top, waiting = gaps[0], Variable(stack[0])
    leaf = Variable(waiting.like(-1))
    values = [point[axis].spread(2) for axis in range(width)]
    with simd.loop_while(lambda: (waiting > 0) & (leaf < 0)):
        node, gap = Variable(stack[waiting]), Variable(gaps[waiting])
        waiting.set(waiting - 1)
        child = Variable(nodes[node * NODE_COLUMNS + CHILD].to(np.int64))
        with simd.loop_while(lambda: (gap <= top) & (child > 0)):
            pair, both = boxes + (child + 1) * (2 * width), values[0].like(0.0)
            for axis, value in enumerate(values):
                both = add_gap(
                    norm, both, value, pair.load(4 * axis, 2), pair.load(4 * axis + 2, 2)
                )
            left, right = both.pairs()
            go_right = (right < left).to(np.int64)
            stack[waiting + 1], gaps[waiting + 1] = child + 1 - go_right, simd.larger(left, right)
            waiting.set(waiting + (simd.larger(left, right) <= top).to(np.int64))
            node.set(child + go_right)
            gap.set(simd.smaller(left, right))
            child.set(nodes[node * NODE_COLUMNS + CHILD].to(np.int64))
        leaf.set(simd.where(gap <= top, node, -1))
    stack[0] = waiting
    return leaf


@kernel
def search_tree(
    tree: Tree,
    points: np.ndarray,
    errors: np.ndarray,
    walk: Walk,
    reach: Reach,
    ruler: Ruler,
    roster: Roster,
    found: Found,
    positions: np.ndarray,
    distances: np.ndarray,
) -> None:
    for query in range(len(points)):
        if found.stop[0]:
            return
        error = errors[query] if len(errors) else 0.0
        walk.nodes[0], walk.nodes[1], walk.gaps[1] = 1, 0, 0.0
        while True:
            walk.gaps[0] = ceiling(reach, limit(found, query), error, 1.0, 0.0)
            leaf = call(
                walk.next_leaf, (tree.nodes, tree.boxes, points[query], walk.nodes, walk.gaps)
            )
            if leaf < 0:
                break
            start = tree.nodes[leaf, START]
            count = tree.nodes[leaf, STOP] - start
            measure(ruler, query, positions[start:], count, distances)
            offer(found, roster, query, tree.members[start:], distances, count)
