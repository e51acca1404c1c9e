"""From the distance that a row must beat to the bound that its point must meet."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.jit import inline
from nearkin.kernels.simd import Value

L2, L1, LINF = range(3)


class Reach(NamedTuple):
    """How far apart, in which norm, the points of two rows can be, given the rows' distance."""

    norm: int
    factor: float
    rooted: bool  # The metric is like a square of that norm.
    bend: float
    growth: float  # One plus the relative rounding error of the metric and of the bound.
    slack: float  # The metric's absolute rounding error.


def add_gap(norm: int, total: Value, value: Value, low: Value, high: Value) -> Value:
    """Add one axis to the distances from a point to some boxes. In L2, to their squares."""
    gap = simd.larger(simd.larger(low - value, value - high), 0.0)
    if norm == L2:
        return gap.apply("fmuladd", gap, total)
    return total + gap if norm == L1 else simd.larger(total, gap)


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
