"""Plain passes over whole matrices."""

import numpy as np

from nearkin.kernels.jit import frozen, kernel


@kernel
def _multiply(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    whole = len(matrix) // 4 * 4
    for first in range(0, len(rows), 16):
        for inner in range(0, whole, 4):
            m0, m1, m2, m3 = matrix[inner], matrix[inner + 1], matrix[inner + 2], matrix[inner + 3]
            for row in range(first, min(first + 16, len(rows))):
                values, sums = rows[row, inner:], out[row]
                v0, v1, v2, v3 = values[0], values[1], values[2], values[3]
                for at in range(len(sums)):
                    sums[at] += (v0 * m0[at] + v1 * m1[at]) + (v2 * m2[at] + v3 * m3[at])
    for row in range(len(rows)):
        for inner in range(whole, len(matrix)):
            value, sums, line = rows[row, inner], out[row], matrix[inner]
            for at in range(len(sums)):
                sums[at] += value * line[at]


def project(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix` in float64 and a fixed order: unlike with BLAS, batch size changes no bit."""
    if rows.shape[1] != len(matrix):
        raise ValueError(f"cannot multiply shapes {rows.shape} and {matrix.shape}")
    out = np.zeros((len(rows), matrix.shape[1]))
    matrix = frozen(np.ascontiguousarray(matrix, np.float64))
    for start in range(0, len(rows), 4096):
        some = frozen(np.ascontiguousarray(rows[start : start + 4096], np.float64))
        _multiply(some, matrix, out[start : start + 4096])
    return out


@kernel
def copy_as_bytes(values: np.ndarray, out: np.ndarray) -> bool:
    """Convert to uint8, and say whether every value came through unchanged."""
    unchanged = True
    zero, top = values.dtype.type(0), values.dtype.type(255)
    for at in range(len(values)):
        value = values[at]
        whole = np.int32(value if (value >= zero) & (value <= top) else zero)
        out[at] = whole
        unchanged &= values.dtype.type(whole) == value
    return unchanged


@kernel
def gather_words(rows: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    for position in range(len(order)):
        row, target = rows[order[position]], out[position]
        for at in range(len(target)):
            target[at] = row[at]
