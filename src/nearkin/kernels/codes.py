"""Quantising a point to bytes, in the frame of one cell. docs/exactness.md derives the limits."""

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import L1, L2
from nearkin.kernels.routines import routine
from nearkin.kernels.simd import Doubles, Floats, Int32s, Pointer, Value, Variable
from nearkin.kernels.tile import RUN, WORD

LANES = 8
"""Points are padded with zeros to a multiple of this width."""

SIZE, STEP, RESIDUAL, CODE_SIZE, FACTS = range(5)
"""What `encode` reports. In L2, all but STEP are squared norms, the last two in code units.

In the other norms, SIZE is how far the point lies outside the cell's cube, and there is no STEP.
"""

ROW_PEAK, QUERY_PEAK = 127, 64
_HALF_NORM = 176.0  # Rounding 64 values adds at most 4, and 181 * 181 fits int16.


def _accumulator() -> Variable:
    return Variable(simd.constant(0.0, np.float32, LANES))


def _halves(lanes: Value) -> Value:
    """Totals over the first two bytes of each word, and over the last two."""
    return (lanes.pick(range(4)) + lanes.pick(range(4, 8))).reduce(simd.add, 2)


def _mixed(values: Value) -> Value:
    """Rotate eight values, by sign flips and a Hadamard matrix, so that a spike spreads out."""
    values = values * simd.vector([sign * 8**-0.5 for sign in (1, 1, 1, -1, 1, -1, -1, -1)], "f4")
    for gap in (1, 2, 4):
        signs = simd.vector([-1.0 if lane & gap else 1.0 for lane in range(LANES)], "f4")
        values = values.apply("fmuladd", signs, values.pick([lane ^ gap for lane in range(LANES)]))
    return values


def _store(codes: Pointer, stride: Value, column: Value, whole: Value) -> None:
    words = whole.to(np.uint8).view(np.int32)
    for word in range(LANES // WORD):
        codes[((column >> 2) + word) * stride] = words.pick([word])


@routine
def encode(
    point: Doubles,
    origin: Doubles,
    per_unit: Doubles,
    width: Value,
    codes: Int32s,
    seeds: Int32s,
    stride: Value,
    scratch: Floats,
    facts: Doubles,
    *,
    norm: int,
    peak: int,
) -> None:
    """Write a word of `codes` every `stride` words and, for a query, the seed of each run."""

    def local(column: Value) -> Value:
        return ((point.load(column, LANES) - origin.load(column, LANES)) * per_unit[0]).to("f4")

    residual, code_size = _accumulator(), _accumulator()
    if norm != L2:
        outside, combine = _accumulator(), simd.add if norm == L1 else simd.larger
        with simd.loop(0, width, LANES) as column:
            exact = local(column)
            inside = simd.smaller(simd.larger(exact, 0.0), 255.0)
            code = inside.apply("rint")
            _store(codes, stride, column, code.to(np.int32))
            outside.set(combine(outside, (exact - inside).apply("fabs")))
            residual.set(combine(residual, (inside - code).apply("fabs")))
            code_size.set(code_size + code)
        facts[SIZE] = outside.fold(combine).to(np.float64)
        facts[RESIDUAL] = residual.fold(combine).to(np.float64)
        facts[CODE_SIZE] = code_size.fold(simd.add).to(np.float64)
        return

    largest, size = _accumulator(), Variable(simd.constant(0.0, np.float32, 2))
    largest_half = Variable(size.like(1e-30))
    with simd.loop(0, width, RUN * WORD) as first:
        squares = _accumulator()
        with simd.loop(first, simd.smaller(first + RUN * WORD, width), LANES) as column:
            scratch[column] = exact = _mixed(local(column))
            largest.set(simd.larger(largest, exact.apply("fabs")))
            squares.set(exact.apply("fmuladd", exact, squares))
        halves = _halves(squares)
        size.set(size + halves)
        largest_half.set(simd.larger(largest_half, halves))
    step = simd.larger(
        largest.fold(simd.larger) * (1 / peak),
        largest_half.reduce(simd.larger).apply("sqrt") * (1 / _HALF_NORM),
    )
    scale = step.like(1.0) / step
    with simd.loop(0, width, RUN * WORD) as first:
        sums = _accumulator()
        with simd.loop(first, simd.smaller(first + RUN * WORD, width), LANES) as column:
            scaled = scratch.load(column, LANES) * scale
            code = scaled.apply("rint")
            _store(codes, stride, column, code.to(np.int32) + (128 if peak == ROW_PEAK else 0))
            lost = scaled - code
            residual.set(lost.apply("fmuladd", lost, residual))
            code_size.set(code.apply("fmuladd", code, code_size))
            sums.set(sums + code)
        if peak == QUERY_PEAK:  # Cancels the 128 that makes the rows' codes unsigned.
            seed = (_halves(sums).to(np.int32) * -128).to(np.int16)
            seeds[(first >> 7) * stride] = seed.view(np.int32)
    facts[SIZE] = size.reduce(simd.add).to(np.float64)
    facts[STEP] = step.to(np.float64)
    facts[RESIDUAL] = residual.fold(simd.add).to(np.float64)
    facts[CODE_SIZE] = code_size.fold(simd.add).to(np.float64)


@routine
def widen_box(points: Doubles, count: Value, width: Value, box: Doubles) -> None:
    """Take some points into a box's lowest values, highest values and sums, which lie in turn."""
    with simd.loop(0, width, LANES) as column:
        sides = [Variable(box.load(side * width + column, LANES)) for side in range(3)]
        with simd.loop(0, count) as row:
            values = points.load(row * width + column, LANES)
            for side, combine in zip(sides, (simd.smaller, simd.larger, simd.add), strict=True):
                side.set(combine(values, side))
        for number, side in enumerate(sides):
            box[number * width + column] = side
