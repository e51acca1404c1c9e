"""The screen's steps for a whole batch of queries at once, as a matrix product needs them."""

import numpy as np

from nearkin.kernels.bounds import L2, Reach, ceiling
from nearkin.kernels.cells import ERROR, PER_UNIT, Cells, query_terms
from nearkin.kernels.jit import kernel
from nearkin.kernels.routines import call
from nearkin.kernels.tile import CEILING, FACTOR, SLACK
from nearkin.kernels.topk import Found


@kernel
def encode_batch(
    cells: Cells,
    cell: int,
    points: np.ndarray,
    encode: int,
    codes: np.ndarray,
    terms: np.ndarray,
    offsets: np.ndarray,
    scratch: np.ndarray,
    facts: np.ndarray,
) -> None:
    origin, frame, width = cells.origins[cell], cells.frames[cell], points.shape[1]
    for query in range(len(points)):
        seeds, point = scratch[1], points[query]
        call(encode, (point, origin, frame, width, codes[query], seeds, 1, scratch[0], facts))
        factor, slack, offset, _ = query_terms(L2, width, frame, facts)
        terms[query, FACTOR], terms[query, SLACK], offsets[query] = factor, slack, offset


@kernel
def set_ceilings(
    frame: np.ndarray,
    errors: np.ndarray,
    offsets: np.ndarray,
    reach: Reach,
    found: Found,
    terms: np.ndarray,
) -> None:
    for query in range(len(offsets)):
        limit, error = found.distances[query, 0], frame[ERROR] + errors[query]
        terms[query, CEILING] = ceiling(reach, limit, error, frame[PER_UNIT], offsets[query])
