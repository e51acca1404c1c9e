"""Reducing each metric to a norm between points, which is all that the engines' bounds know.

docs/exactness.md proves each reduction.
"""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.bounds import L1, L2, LINF, Reach
from nearkin.kernels.points import SMALLEST_SIZE, Source, read_points, read_rows
from nearkin.search import matrices
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import COMPILED, Metric

EXACT = np.empty(0)
_ROUNDING = 2.0**-52


class Points(NamedTuple):
    values: Matrix
    errors: np.ndarray  # How far rounding may have moved each point; empty if not at all.


def has_bound(metric: Metric) -> bool:
    return metric.name in COMPILED and metric.name != "nan_euclidean" and metric.power >= 0.25


def reach(metric: Metric) -> Reach:
    """For a metric that `has_bound`."""
    width, name = metric.width, metric.name
    weight = 1.0 if metric.weights is None else max(1.0, np.abs(metric.weights).max())
    growth, underflow = 1 + (width + 1024) * 4 * _ROUNDING, width * weight * 1e-307
    if name in ("euclidean", "mahalanobis", "haversine"):
        return Reach(L2, 1.0, False, 0.0, growth, 1e-7 if name == "haversine" else underflow**0.5)
    if name == "sqeuclidean":
        return Reach(L2, 1.0, True, 0.0, growth, underflow)
    if name == "cosine":
        return Reach(L2, 2**0.5, True, 0.0, growth, (width + 8) * 4 * _ROUNDING)
    if name == "jaccard":
        return Reach(L2, 1.0, True, 0.5, growth, 0.0)
    if name == "hamming":
        total = width if metric.weights is None else metric.weights.sum()
        return Reach(L2, float(total) ** 0.5, True, 0.0, growth, 0.0)
    if name in ("manhattan", "chebyshev"):
        return Reach(L1 if name == "manhattan" else LINF, 1.0, False, 0.0, growth, underflow)
    power = metric.power
    norm, order = (L1, 1) if power < 4 / 3 else (L2, 2) if power < 5 else (LINF, np.inf)
    factor = float(width) ** max(0.0, 1 / order - 1 / power)
    return Reach(norm, factor, False, 0.0, growth**4, underflow ** (1 / power) + 1e-300)


def is_plain(metric: Metric) -> bool:
    """Whether rows are their own points."""
    plain = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")
    return metric.name in plain and metric.weights is None


def embed(metric: Metric, rows: Matrix) -> Points:
    """Dense rows give dense points, and sparse rows sparse ones."""
    if is_plain(metric):
        return Points(rows, EXACT)
    name, relative = metric.name, (metric.width + 1024) * _ROUNDING
    rows = rows != 0 if name in ("jaccard", "hamming") else rows
    if name in ("cosine", "jaccard") and not matrices.is_sparse(rows):
        return _unit_points(rows)
    points = rows.astype(np.float64)
    if name == "haversine":
        (latitude, longitude), across = points.T, np.cos(points[:, 0])
        unit = [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
        return Points(np.stack(unit, axis=1), (np.abs(longitude) + 8) * 4 * _ROUNDING)
    if name in ("cosine", "jaccard"):
        sizes = squared_norms(points)
        lost = sizes < SMALLEST_SIZE
        errors = np.full(len(sizes), relative)
        if lost.any():
            errors[lost] = 2.0 * ((points[np.flatnonzero(lost)] != 0).sum(axis=1) > 0)
        points.data *= np.repeat(1 / np.sqrt(np.where(lost, 1.0, sizes)), np.diff(points.indptr))
        return Points(points, errors)
    weights = metric.weights
    if weights is None:
        return Points(points, EXACT)
    if name == "mahalanobis":
        bound = np.abs(points) @ np.abs(weights).sum(axis=0)
        return Points(points @ weights.T, 4 * relative * bound + 1e-300)
    scales = weights ** (1 / {"manhattan": 1, "minkowski": metric.power}.get(name, 2))
    if matrices.is_sparse(points):
        points.data *= scales[points.indices]
    else:
        points *= scales
    return Points(points, relative * abs(points).sum(axis=1) + 1e-300)


def source(points: Points, unit: bool = False) -> Source:
    """Dense points as kernels read them, scaled to length 1 on the way if `unit`."""
    values = matrices.as_stored(points.values)
    address = read_rows(dtype=values.dtype.char, unit=unit)
    return Source(address, matrices.for_kernels(values).values, values.shape[1], points.errors)


def _unit_points(rows: np.ndarray) -> Points:
    out = Points(np.empty(rows.shape), np.empty(len(rows)))
    read_points(source(Points(rows, EXACT), unit=True), np.arange(len(rows), dtype=np.int32), *out)
    return out


def squared_norms(points: Matrix) -> np.ndarray:
    if not matrices.is_sparse(points):
        return np.einsum("ij,ij->i", points, points)
    return row_sums(points, np.square(points.data, dtype=np.float64))


def row_sums(sparse: Matrix, values: np.ndarray) -> np.ndarray:
    """The sum, by row, of one value for each stored entry."""
    sums, used = np.zeros(sparse.shape[0]), np.flatnonzero(np.diff(sparse.indptr))
    sums[used] = np.add.reduceat(values, sparse.indptr[used], dtype=np.float64)
    return sums
