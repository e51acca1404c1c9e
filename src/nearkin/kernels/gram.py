"""From a matrix of inner products to a matrix of distances."""

import numpy as np

from nearkin.kernels.distances import Ruler, measure
from nearkin.kernels.jit import kernel


@kernel
def finish_gram(
    products: np.ndarray,
    query_sizes: np.ndarray,
    row_sizes: np.ndarray,
    cosine: bool,
    root: bool,
    doubt: float,
    ruler: Ruler,
    rows: np.ndarray,
    measured: np.ndarray,
) -> None:
    """Convert in place, and measure entries that are under `doubt` times what they cancelled from.

    Sizes are squared norms or, for cosine, inverse norms.
    """
    for query in range(len(products)):
        line, size, doubted = products[query], query_sizes[query], 0
        for row in range(len(line)):
            scale = 1.0 if cosine else size + row_sizes[row]
            value = scale - line[row] * (size * row_sizes[row] if cosine else 2.0)
            trusted = value > doubt * scale + 1e-280
            line[row] = (np.sqrt(value) if root else value) if trusted else -1.0
            doubted += not trusted
        count = row = 0
        while count < doubted:
            if line[row] < 0:
                rows[count] = row
                count += 1
            row += 1
        measure(ruler, query, rows, count, measured)
        for position in range(count):
            line[rows[position]] = measured[position]
