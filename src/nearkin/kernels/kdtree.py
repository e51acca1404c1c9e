"""A k-d tree with a tight box around each node, for points of few dimensions."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.bounds import L2, LINF, Reach, ceiling
from nearkin.kernels.distances import Ruler, measure
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.partition import CHILD, START, STOP
from nearkin.kernels.topk import Found, Roster, offer


class Tree(NamedTuple):
    nodes: np.ndarray
    boxes: np.ndarray  # (node, low or high, axis)
    members: np.ndarray  # The row at each position. The ruler's rows are in this order.


@kernel
def draw_boxes(
    points: np.ndarray, errors: np.ndarray, nodes: np.ndarray, boxes: np.ndarray
) -> None:
    """Box each node, given points in tree order. Children come after their parents."""
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        for axis in range(points.shape[1]):
            if child:
                low = min(boxes[child, 0, axis], boxes[child + 1, 0, axis])
                high = max(boxes[child, 1, axis], boxes[child + 1, 1, axis])
            else:
                low, high = np.inf, -np.inf
                for at in range(np.uint32(nodes[node, START]), np.uint32(nodes[node, STOP])):
                    error = errors[at] if len(errors) else 0.0
                    below, above = points[at, axis] - error, points[at, axis] + error
                    low = below if below < low else low
                    high = above if above > high else high
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high


@inline
def add_gap(norm: int, total: float, value: float, low: float, high: float) -> float:
    """Add one axis to the distance from a point to a box. For L2, this is the square."""
    below, above = low - value, value - high
    gap = below if below > above else above
    gap = gap if gap > 0.0 else 0.0
    if norm == LINF:
        return gap if gap > total else total
    return total + (gap * gap if norm == L2 else gap)


@kernel
def search_tree(
    tree: Tree,
    points: np.ndarray,
    errors: np.ndarray,
    reach: Reach,
    ruler: Ruler,
    roster: Roster,
    found: Found,
    stack: np.ndarray,
    stack_gaps: np.ndarray,
    positions: np.ndarray,
    distances: np.ndarray,
) -> None:
    nodes, boxes = tree.nodes, tree.boxes
    for query in range(len(points)):
        if found.stop[0]:
            return
        point, error = points[query], errors[query] if len(errors) else 0.0
        top = ceiling(reach, found.distances[query, 0], error, 1.0, 0.0)
        stack[0], stack_gaps[0], waiting = 0, 0.0, 1
        while waiting:
            waiting -= 1
            node, gap = np.uint64(stack[waiting]), stack_gaps[waiting]
            while gap <= top and nodes[node, CHILD]:
                left = np.uint64(nodes[node, CHILD])
                right = left + np.uint64(1)
                left_gap = right_gap = 0.0
                for axis in range(len(point)):
                    value = point[axis]
                    low, high = boxes[left, 0, axis], boxes[left, 1, axis]
                    left_gap = add_gap(reach.norm, left_gap, value, low, high)
                    low, high = boxes[right, 0, axis], boxes[right, 1, axis]
                    right_gap = add_gap(reach.norm, right_gap, value, low, high)
                go_left = left_gap <= right_gap
                node, gap = (left, left_gap) if go_left else (right, right_gap)
                stack[waiting], far_gap = (right, right_gap) if go_left else (left, left_gap)
                stack_gaps[waiting] = far_gap
                waiting += far_gap <= top
            if gap <= top:
                start, count = nodes[node, START], nodes[node, STOP] - nodes[node, START]
                measure(ruler, query, positions[start:], count, distances)
                offer(found, roster, query, tree.members[start:], distances, count)
                top = ceiling(reach, found.distances[query, 0], error, 1.0, 0.0)
