"""The passes before and after a float32 projection. docs/exactness.md derives the errors."""

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import L2
from nearkin.kernels.jit import kernel
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Bytes, Doubles, Floats, Value, Variable

_ROUNDING = 2.0**-24


@routine
def centring(
    rows: Bytes,
    count: Value,
    width: Value,
    centre: Floats,
    scale: Floats,
    out: Floats,
    sizes: Doubles,
    *,
    dtype: str,
) -> None:
    """Write (row - centre) * scale as float32, and the sum of its squares."""
    exact = np.float64 if np.dtype(dtype) == np.float64 else np.float32
    with simd.loop(0, count) as row:
        source, target = rows.view(dtype) + row * width, out + row * width
        size = simd.constant(0.0, np.float32)
        for start, stop, lanes in simd.runs(width.like(0), width, 32):
            squares = Variable(size.like(0.0).spread(lanes))
            with simd.loop(start, stop, lanes) as column:
                gaps = source.load(column, lanes).to(exact) - centre.load(column, lanes).to(exact)
                target[column] = values = (gaps * scale[0].to(exact)).to(np.float32)
                squares.set(values.apply("fmuladd", values, squares))
            size = size + squares.reduce(simd.add)
        sizes[row] = size.to(np.float64)


@kernel
def centre_rows(
    address: int,
    rows: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """A point too large for float32 could be anywhere: it gets zeros, and an infinite size."""
    call(address, (rows, len(out), len(centre), centre, scale, out, sizes))
    for row in range(len(out)):
        if not sizes[row] < 1e30:
            sizes[row] = np.inf
            for column in range(len(centre)):
                out[row, column] = 0.0


@kernel
def finish_projection(
    short: np.ndarray, sizes: np.ndarray, norm: int, width: int, skew: float
) -> None:
    """Replace each size by the point's error. In L2, the length left out is the last coordinate."""
    kept = short.shape[1]
    each = 1.02 * (width + 8) * _ROUNDING
    together = each * np.sqrt(kept) + skew
    for row in range(len(short)):
        point, length = short[row], np.sqrt(sizes[row]) + 1e-15
        if norm != L2 or length == np.inf:
            sizes[row] = 2 * (width // kept + 4) * _ROUNDING * np.sqrt(width) * length
            continue
        total = squares = 0.0
        for value in point:
            total, squares = total + abs(value), squares + np.float64(value) * value
        doubt = (2 * each * total + (2 * each + 3 * skew + 3 * together**2) * length) * length
        point[kept - 1] = left_out = np.sqrt(max(sizes[row] - squares, 0.0))
        sizes[row] = together * length + doubt / max(left_out, np.sqrt(doubt))
