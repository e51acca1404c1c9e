"""Building the screen: each cell's frame, and its rows as byte codes in that frame."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.bounds import L1, L2, LINF
from nearkin.kernels.codes import CODE_SIZE, RESIDUAL, SIZE, STEP
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.routines import call
from nearkin.kernels.tile import ROWS
from nearkin.kernels.visits import HIGH, LOW, MEAN, SIDES

PER_UNIT, RADIUS, WORST_RESIDUAL, LONGEST_CODE, FRAME_COLUMNS = range(5)


class Cells(NamedTuple):
    starts: np.ndarray  # Positions, in whole blocks of ROWS.
    members: np.ndarray  # The row at each position.
    codes: np.ndarray  # (block, word, row in block) of int32.
    bases: np.ndarray  # NaN at the padding, which then passes no test.
    steps: np.ndarray
    origins: np.ndarray
    frames: np.ndarray
    errors: np.ndarray  # The largest among each cell's points. Padded like the boxes.
    guide_axes: np.ndarray  # The axes that the cells were split along.
    boxes: np.ndarray  # (guide, LOW HIGH or MEAN, cell)


@inline
def rounding(width: int) -> float:
    """Covers every float32 rounding between a point and its score, relative to their sizes."""
    return (width + 64) * 2.0**-22


@kernel
def fill_cells(
    cells: Cells,
    first: int,
    sizes: np.ndarray,
    points: np.ndarray,
    errors: np.ndarray,
    norm: int,
    routines: tuple[int, int],
    box: np.ndarray,
    scratch: np.ndarray,
    facts: np.ndarray,
) -> None:
    """Fill the cells from `first` on, whose points follow one another in `points`."""
    frame_cell, encode = routines
    width, taken = points.shape[1], 0
    eta = rounding(width)
    for number in range(len(sizes)):
        cell, size = first + number, sizes[number]
        origin, frame = cells.origins[cell], cells.frames[cell]
        call(frame_cell, (points[taken], size, width, box[MEAN], box[LOW], box[HIGH]))
        extent = 1e-150
        for axis in range(width):
            low, high = box[LOW, axis], box[HIGH, axis]
            origin[axis] = min(max(box[MEAN, axis], low), high) if norm == L2 else low
            extent = max(extent, high - low)
        for guide in range(len(cells.guide_axes)):
            for side in range(SIDES):
                cells.boxes[guide, side, cell] = box[side, cells.guide_axes[guide]]
        frame[PER_UNIT] = (1.0 if norm == L2 else 255.0) / extent
        error = largest = worst = longest = 0.0
        for row in range(size):
            position = cells.starts[cell] + row
            codes = cells.codes[position // ROWS, 0, position % ROWS :]
            point = points[taken + row]
            call(encode, (point, origin, frame, width, codes, codes, ROWS, scratch, facts))
            if norm == L2:
                base, step = facts[SIZE] * (1 - eta), facts[STEP]
            else:
                lost = (facts[RESIDUAL] + facts[SIZE]) * (1 + eta)
                base, step = (facts[CODE_SIZE] if norm == L1 else 0.0) - lost, 1.0
            cells.bases[position], cells.steps[position] = base, step
            error = max(error, errors[taken + row] if len(errors) else 0.0)
            largest, worst = max(largest, facts[SIZE]), max(worst, facts[RESIDUAL])
            longest = max(longest, facts[CODE_SIZE])
        cells.errors[cell], frame[RADIUS] = error, np.sqrt(largest) * (1 + eta) + 1e-15
        frame[WORST_RESIDUAL], frame[LONGEST_CODE] = np.sqrt(worst), np.sqrt(longest)
        taken += size


@inline
def query_terms(
    norm: int, width: int, frame: np.ndarray, facts: np.ndarray
) -> tuple[float, float, float, float]:
    """For a query just encoded: the tile's factor and slack, an offset, and a floor.

    A row's score plus the offset is a lower bound on its distance in the cell's units (in L2, on
    the square). The floor is such a bound for the whole cell.
    """
    eta, size = rounding(width), facts[SIZE]
    if not size < 1e30:  # Too far out for float32: let every row through.
        return 0.0, 0.0, -np.inf, 0.0
    if norm == L2:
        length, step = np.sqrt(size) * (1 + eta) + 1e-15, facts[STEP]
        unknown = length * frame[WORST_RESIDUAL]
        unknown += step * np.sqrt(facts[RESIDUAL]) * frame[LONGEST_CODE]
        floor = max(np.sqrt(size) * (1 - eta) - frame[RADIUS], 0.0)
        return -2 * step, -2 * unknown * (1 + eta), size * (1 - eta) - 1e-30, floor * floor
    lost = facts[RESIDUAL] * (1 + eta) + (width if norm == L1 else 1) * 2.0**-11
    outside = size * (1 - eta) - width * 2.0**-11
    if norm == LINF:
        return 1.0, 0.0, -lost, outside
    return -2.0, 0.0, facts[CODE_SIZE] + outside - lost, outside
