"""From a distance to beat to a bound, and from a bound's survivors to exact neighbours."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.distances import Ruler, measure
from nearkin.kernels.jit import inline
from nearkin.kernels.topk import WITHIN, Found, Roster, offer

L2, L1, LINF = range(3)


class Reach(NamedTuple):
    """How far apart, in which norm, the points of two rows can be, given the rows' distance."""

    norm: int
    factor: float
    rooted: bool  # The metric is like a square of that norm.
    bend: float
    growth: float  # One plus the relative rounding error of the metric and of the bound.
    slack: float  # The metric's absolute rounding error.


class Candidates(NamedTuple):
    """Scratch space for rows that a bound let through. Lower scores are more promising."""

    rows: np.ndarray
    scores: np.ndarray
    chosen: np.ndarray
    distances: np.ndarray


def candidates(size: int) -> Candidates:
    rows, numbers = np.empty((2, size + 1), np.int32), np.empty((2, size + 1))
    return Candidates(rows[0], numbers[0], rows[1], numbers[1])


@inline
def radius(reach: Reach, distance: float) -> float:
    """No row within `distance` of a query has its point further than this from the query's."""
    distance = distance * reach.growth + reach.slack
    if reach.rooted and distance < np.inf:
        straightened = 1.0 - reach.bend * distance
        distance = np.sqrt(distance / straightened) if straightened > 0.25 else np.inf
    return distance * reach.factor * reach.growth


@inline
def ceiling(reach: Reach, distance: float, error: float, per_unit: float, offset: float) -> float:
    """The highest score that a row within `distance` can have. See docs/exactness.md."""
    span = (radius(reach, distance) + error) * per_unit
    return (span * span if reach.norm == L2 else span) * reach.growth - offset


@inline
def _cut(scores: np.ndarray, wanted: int) -> float:
    """A score that lets a little over `wanted` through. Counting vectorises; selecting does not."""
    low = high = scores[0]
    for at in range(0, len(scores), 1 + len(scores) // 32):
        low = scores[at] if scores[at] < low else low
        high = scores[at] if scores[at] > high else high
    low -= high - low
    for _ in range(8):
        middle, under = 0.625 * low + 0.375 * high, 0
        for at in range(len(scores)):
            under += scores[at] <= middle
        if under < wanted:
            low = middle
        elif 2 * under <= 3 * wanted:
            return middle
        else:
            high = middle
    return high


@inline
def refine(
    work: Candidates,
    count: int,
    frame: tuple[float, float, float],
    reach: Reach,
    ruler: Ruler,
    roster: Roster,
    found: Found,
    query: int,
) -> None:
    """Measure candidates, best first, dropping those that the rising standard rules out.

    `frame` holds the last three arguments of `ceiling`.
    """
    wanted = found.ids.shape[1] + 2
    while count:
        top = ceiling(reach, found.distances[query, 0], frame[0], frame[1], frame[2])
        cut = top
        if count > 2 * wanted and found.mode != WITHIN:
            cut = _cut(work.scores[:count], wanted)
            cut = cut if cut < top else top
        chosen = left = 0
        for at in range(count):
            row, score = work.rows[at], work.scores[at]
            work.chosen[chosen], work.rows[left], work.scores[left] = row, row, score
            chosen += not score > cut
            left += (score > cut) & (score <= top)
        measure(ruler, query, work.chosen, chosen, work.distances)
        offer(found, roster, query, work.chosen, work.distances, chosen)
        count, wanted = left, 3 * wanted
