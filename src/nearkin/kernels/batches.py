"""The screen's steps for a whole batch of queries at once, as a matrix product needs them."""

import numpy as np

from nearkin.kernels.bounds import Reach, ceiling
from nearkin.kernels.cells import PER_UNIT, Cells
from nearkin.kernels.jit import kernel
from nearkin.kernels.screen import Guests, admit
from nearkin.kernels.tile import CEILING
from nearkin.kernels.topk import Found, limit

admit_batch = kernel(admit.py_func)  # type: ignore[attr-defined]


@kernel
def lower_ceilings(
    guests: Guests,
    listed: np.ndarray,
    cells: Cells,
    cell: int,
    errors: np.ndarray,
    reach: Reach,
    found: Found,
) -> None:
    for guest, query in enumerate(listed):
        frame = (
            cells.errors[cell] + errors[query],
            cells.frames[cell, PER_UNIT],
            guests.offsets[guest],
        )
        guests.terms[guest, CEILING] = ceiling(reach, limit(found, query), *frame)
