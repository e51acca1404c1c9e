"""Which queries visit which cells, and when.

A query visits its nearest cell in the first round, about 3 in the first two, about 20 in the first
three, and the rest in the last. Before each round, boxes rule out what they can.
"""

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import L2, add_gap
from nearkin.kernels.routines import routine
from nearkin.kernels.simd import Bytes, Doubles, Int32s, Int64s, Value, Variable

ROUNDS = 4
LANES = 8
"""Boxes are padded to a multiple of this many cells, with empty ones."""

LOW, HIGH, MEAN, SIDES = range(4)


@routine
def plan(
    boxes: Doubles,
    cells: Value,
    axes: Int64s,
    guides: Value,
    point: Doubles,
    gaps: Doubles,
    rounds: Bytes,
    nearness: Doubles,
    *,
    norm: int,
) -> None:
    """For one query and each cell: the distance to the cell's box, and the round of the visit."""
    zeros = simd.constant(0.0, np.float64, LANES)
    nearest = Variable(zeros.like(np.inf))
    with simd.loop(0, cells, LANES) as cell:
        total, squares = Variable(zeros), Variable(zeros)
        with simd.loop(0, guides) as guide:
            value = zeros.like(point[axes[guide]])
            low, high, mean = (
                boxes.load((guide * SIDES + side) * cells + cell, LANES) for side in range(SIDES)
            )
            total.set(add_gap(norm, total, value, low, high))
            squares.set((value - mean).apply("fmuladd", value - mean, squares))
        gaps[cell], nearness[cell] = total.apply("sqrt") if norm == L2 else total, squares
        nearest.set(simd.smaller(squares, nearest))
    # Near cells are near in number too, so they fall in different lanes: no sorting is needed.
    halves = simd.smaller(nearest.pick(range(4)), nearest.pick(range(4, 8)))
    quarters = simd.smaller(halves.pick([0, 1]), halves.pick([2, 3]))
    ends = [
        quarters.reduce(simd.smaller),
        quarters.reduce(simd.larger),
        nearest.reduce(simd.larger),
    ]
    with simd.loop(0, cells, LANES) as cell:
        first, second, third = ((nearness.load(cell, LANES) > end).to(np.int64) for end in ends)
        rounds[cell] = (first + second + third).to(np.uint8)


@routine
def enlist(
    gaps: Doubles,
    rounds: Bytes,
    cell_errors: Doubles,
    cells: Value,
    radii: Doubles,
    queries: Value,
    turn: Value,
    guests: Int32s,
    counts: Int64s,
) -> None:
    """List, for each cell, the queries that visit it in this round and may find something."""
    with simd.loop(0, cells) as cell:
        counts[cell] = cell.like(0)
    with simd.loop(0, queries) as query, simd.loop(0, cells, LANES) as first:
        at = query * cells + first
        near = gaps.load(at, LANES) <= cell_errors.load(first, LANES) + radii[query]
        now = rounds.load(at, LANES).equals(turn.to(np.uint8))
        mask = Variable((near.view(np.uint8) & now.view(np.uint8)).to(np.int64))
        with simd.loop_while(lambda: mask.differs(0)):
            cell = first + mask.lowest_bit()
            guests[cell * queries + counts[cell]] = query.to(np.int32)
            counts[cell] = counts[cell] + 1
            mask.set(mask & (mask - 1))
