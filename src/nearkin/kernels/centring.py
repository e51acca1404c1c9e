"""The pass that readies rows for a float32 projection."""

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.jit import kernel
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Bytes, Doubles, Floats, Value, Variable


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
    body = width & -32
    with simd.loop(0, count) as row:
        source, target = rows.view(dtype) + row * width, out + row * width
        size = simd.constant(0.0, np.float32)
        for start, stop, lanes in ((0, body, 32), (body, width, 1)):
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
    call(address, (rows, len(out), len(centre), centre, scale, out, sizes))
