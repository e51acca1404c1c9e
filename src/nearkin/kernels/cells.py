"""Building the screen: each cell's frame, and its rows as byte codes in that frame."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.bounds import L1, L2, LINF
from nearkin.kernels.codes import CODE_SIZE, RESIDUAL, SIZE, STEP
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.points import Source, read
from nearkin.kernels.routines import call
from nearkin.kernels.tile import ROWS
from nearkin.kernels.visits import HIGH, LOW, MEAN, SIDES

PER_UNIT, RADIUS, WORST_RESIDUAL, LONGEST_CODE, FRAME_COLUMNS = range(5)
_MOST_HALVINGS = 16
CHUNK = 32
"""The rows read at a time, and the size of a frame's sample."""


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


class Workbench(NamedTuple):
    """The routines that fill cells, and room for CHUNK points."""

    widen_box: int
    encode: int
    points: np.ndarray  # Padded with zeros.
    errors: np.ndarray
    sample: np.ndarray
    box: np.ndarray
    scratch: np.ndarray
    facts: np.ndarray


@inline
def _frame(
    cells: Cells, cell: int, rows: np.ndarray, source: Source, norm: int, bench: Workbench
) -> None:
    """Give a cell the origin and the unit that suit these of its rows."""
    box, width = bench.box, bench.points.shape[1]
    for axis in range(width):
        box[LOW, axis], box[HIGH, axis], box[MEAN, axis] = np.inf, -np.inf, 0.0
    for start in range(0, len(rows), CHUNK):
        some = rows[start : start + CHUNK]
        read(source, some, bench.points, bench.errors)
        call(bench.widen_box, (bench.points, len(some), width, box))
    extent = 1e-150
    for axis in range(width):
        low, high = box[LOW, axis], box[HIGH, axis]
        box[MEAN, axis] = min(max(box[MEAN, axis] / len(rows), low), high)
        cells.origins[cell, axis] = box[MEAN, axis] if norm == L2 else low
        extent = max(extent, high - low)
    cells.frames[cell, PER_UNIT] = (1.0 if norm == L2 else 255.0) / extent
    for guide, axis in enumerate(cells.guide_axes):
        for side in range(SIDES):
            cells.boxes[guide, side, cell] = box[side, axis]


@inline
def _corner(box: np.ndarray, axis: int, side: float) -> float:
    """Where a cube starts that is centred on the mean, as far as the box allows."""
    return max(box[LOW, axis], min(box[MEAN, axis] - side / 2, box[HIGH, axis] - side))


@inline
def _trim(cells: Cells, cell: int, source: Source, bench: Workbench) -> None:
    """Halve an L1 cube while it keeps all but a thousandth of the sample's values.

    Up to there, finer steps tighten the bound by more than the values left outside loosen it.
    """
    box, origin, width = bench.box, cells.origins[cell], source.width
    read(source, bench.sample, bench.points, bench.errors)
    for _ in range(_MOST_HALVINGS if CHUNK * width >= 1024 else 0):
        side, outside = 127.5 / cells.frames[cell, PER_UNIT], 0
        for axis in range(width):
            corner = _corner(box, axis, side)
            for place in range(CHUNK):
                value = bench.points[place, axis]
                outside += (value < corner) | (value > corner + side)
        if outside > CHUNK * width // 1024:
            return
        cells.frames[cell, PER_UNIT] *= 2
        for axis in range(width):
            origin[axis] = _corner(box, axis, side)


@inline
def _encode_rows(
    cells: Cells, cell: int, rows: np.ndarray, source: Source, norm: int, bench: Workbench
) -> bool:
    """Return whether every row was within float32's reach of the frame."""
    origin, frame, facts = cells.origins[cell], cells.frames[cell], bench.facts
    eta, position, fits = rounding(len(origin)), cells.starts[cell], True
    error = largest = worst = longest = 0.0
    for start in range(0, len(rows), CHUNK):
        some = rows[start : start + CHUNK]
        read(source, some, bench.points, bench.errors)
        for guide, axis in enumerate(cells.guide_axes):
            low, high = cells.boxes[guide, LOW, cell], cells.boxes[guide, HIGH, cell]
            for place in range(len(some)):
                value = bench.points[place, axis]
                low, high = value if value < low else low, value if value > high else high
            cells.boxes[guide, LOW, cell], cells.boxes[guide, HIGH, cell] = low, high
        for place in range(len(some)):
            codes = cells.codes[position // ROWS, 0, position % ROWS :]
            into = codes, codes, ROWS, bench.scratch, facts
            call(bench.encode, (bench.points[place], origin, frame, len(origin), *into))
            if norm == L2:
                base, step = facts[SIZE] * (1 - eta), facts[STEP]
            else:
                lost = (facts[RESIDUAL] + facts[SIZE]) * (1 + eta)
                base, step = (facts[CODE_SIZE] if norm == L1 else 0.0) - lost, 1.0
            cells.bases[position], cells.steps[position] = base, step
            position, fits = position + 1, fits & (facts[SIZE] < 1e20)
            error, largest = max(error, bench.errors[place]), max(largest, facts[SIZE])
            worst, longest = max(worst, facts[RESIDUAL]), max(longest, facts[CODE_SIZE])
    cells.errors[cell] = error
    frame[RADIUS] = (np.sqrt(largest) if norm == L2 else largest) * (1 + eta) + 1e-15
    frame[WORST_RESIDUAL], frame[LONGEST_CODE] = np.sqrt(worst), np.sqrt(longest)
    return fits


@kernel
def fill_cells(
    cells: Cells,
    first: int,
    ends: np.ndarray,
    source: Source,
    places: np.ndarray,
    members: np.ndarray,
    norm: int,
    bench: Workbench,
) -> None:
    """Fill the cells from `first` on. The nth has `members[ends[n]:ends[n + 1]]`.

    `places` says where each member's point is in the source.
    """
    for number in range(len(ends) - 1):
        cell, rows = first + number, places[ends[number] : ends[number + 1]]
        own, names = cells.members[cells.starts[cell] :], members[ends[number] :]
        for place in range(len(rows)):
            own[place] = names[place]
        for place in range(CHUNK):
            bench.sample[place] = rows[place * len(rows) // CHUNK]
        # Any frame is right that does not overflow, so one that suits most rows is tried first.
        for again in range(2):
            _frame(cells, cell, rows if again or norm != L2 else bench.sample, source, norm, bench)
            if norm == L1 and not again:
                _trim(cells, cell, source, bench)
            if _encode_rows(cells, cell, rows, source, norm, bench):
                break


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
        return 1.0, 0.0, -lost, outside - frame[RADIUS]
    return -2.0, 0.0, facts[CODE_SIZE] + outside - lost, outside - frame[RADIUS]
