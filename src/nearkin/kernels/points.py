"""Reading stored rows as float64 points."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Bytes, Doubles, Int32s, Value, Variable

LANES = 8
SMALLEST_SIZE = 1e-280
"""Below this squared length, underflow may have taken a row's direction."""

_ROWS_AHEAD = 4


class Source(NamedTuple):
    read: int
    values: np.ndarray  # Bytes.
    width: int
    errors: np.ndarray  # For each row; empty if the rows are exact.


@routine
def read_rows(
    values: Bytes,
    width: Value,
    rows: Int32s,
    count: Value,
    out: Doubles,
    stride: Value,
    errors: Doubles,
    *,
    dtype: str,
    unit: bool,
) -> None:
    """Copy the listed rows. If they are to be `unit`, scale them and write their `errors`."""
    runs = simd.runs(width.like(0), width, LANES)

    def row_at(place: Value) -> simd.Pointer:
        return values.view(dtype) + rows[place].to(np.int64) * width

    with simd.loop(0, count) as place:
        row, point = row_at(place), out + place * stride
        ahead = row_at(simd.smaller(place + _ROWS_AHEAD, count - 1))
        size = largest = simd.constant(0.0, np.float64)
        scale = size.like(1.0)
        for start, stop, lanes in runs if unit else ():
            squares, peaks = (Variable(scale.like(0.0).spread(lanes)) for _ in range(2))
            with simd.loop(start, stop, lanes) as column:
                part = row.load(column, lanes).to(np.float64)
                squares.set(part.apply("fmuladd", part, squares))
                peaks.set(simd.larger(part.apply("fabs"), peaks))
            size, largest = size + squares.fold(simd.add), largest + peaks.fold(simd.larger)
        if unit:
            lost, rounding = size < SMALLEST_SIZE, (width + 1024).to(np.float64) * 2.0**-52
            scale = scale / simd.where(lost, scale, size).apply("sqrt")
            errors[place] = simd.where(lost, (largest > 0.0).to(np.float64) * 2.0, rounding)
        for start, stop, lanes in runs:
            with simd.loop(start, stop, lanes) as column:
                (ahead + column).prefetch()
                point[column] = row.load(column, lanes).to(np.float64) * scale


@inline
def read(source: Source, rows: np.ndarray, out: np.ndarray, errors: np.ndarray) -> None:
    """Write the points of these rows, and their errors. Columns past the width are left alone."""
    for place in range(len(rows)):
        errors[place] = source.errors[rows[place]] if len(source.errors) else 0.0
    call(source.read, (source.values, source.width, rows, len(rows), out, out.shape[1], errors))


read_points = kernel(read.py_func)  # type: ignore[attr-defined]
