"""Shortening points before the screen, where a trial on a sample says that it pays.

In L2, a point becomes its leading principal coordinates and the length of what they leave out. In
L1, it becomes sums of neighbouring columns. Neither makes any distance longer.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.bounds import L1, L2
from nearkin.kernels.centring import centre_rows, centring, finish_projection
from nearkin.kernels.jit import frozen
from nearkin.search import embedding, matrices, threads
from nearkin.search.embedding import Points
from nearkin.search.metrics import Metric

SAMPLE_SIZE = 1536
_PROBES = 48
_WIDTHS = (32, 64, 96, 128, 192, 256)

# Rough costs in cycles, for the trial.
_SCAN_PER_COLUMN = 1 / 38
_PROJECT_PER_PRODUCT = 1 / 13
_REFINE_PER_BYTE, _REFINE_PER_ROW = 1 / 7, 200


class Projection(NamedTuple):
    norm: int
    centre: np.ndarray  # float32
    scale: np.ndarray  # One float32 power of two, which brings typical points near 1.
    matrix: np.ndarray  # float32. In L2 its last column is zero, to make room for the length.
    skew: float  # In L2, a bound on how far the other columns are from orthonormal.

    @property
    def stretch(self) -> float:
        """What distances are multiplied by, at most."""
        return float(self.scale[0])

    def _centre(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = matrices.as_stored(values)
        centred, sizes = np.empty(values.shape, np.float32), np.empty(len(values))
        source, address = matrices.for_kernels(values).values, centring(dtype=values.dtype.char)
        centre_rows(address, source, self.centre, self.scale, centred, sizes)
        return centred, sizes

    def rough(self, values: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """A few coordinates, good enough to sort by."""
        return self._centre(values)[0] @ self.matrix[:, axes]

    def apply(self, points: Points) -> Points:
        centred, errors = self._centre(points.values)
        short = centred @ self.matrix
        finish_projection(short, errors, self.norm, len(self.matrix), self.skew)
        if len(points.errors):
            errors += points.errors * self.stretch
        return Points(short, errors)


def choose(
    metric: Metric, stored: np.ndarray, members: np.ndarray, queries: int, k: int, workers: int
) -> Projection | None:
    """The cheapest projection for this job, or None if whole points are cheaper still."""
    width, norm, rows = metric.width, embedding.reach(metric).norm, len(members)
    size, row_bytes = min(rows, SAMPLE_SIZE), stored[0].nbytes
    widths = [kept for kept in _WIDTHS if 3 * kept <= 2 * width]
    whole_cost = queries * rows * width * _SCAN_PER_COLUMN
    trial_cost = 6 * size * width * max(widths, default=0) * _PROJECT_PER_PRODUCT
    if not widths or norm not in (L1, L2) or whole_cost < 8 * trial_cost + 3e7:
        return None
    chosen = np.random.default_rng(0).choice(members, size, replace=False)
    sample = embedding.embed(metric, stored[chosen]).values
    centre = np.median(sample[:: len(sample) // 32], axis=0)
    spread = np.median(np.abs(sample[:: len(sample) // 32] - centre).max(axis=1))
    if not (1e-36 < spread < 1e36 and np.abs(centre).max() < 1e37):
        return None
    centre = frozen(centre.astype(np.float32))
    scale = frozen(np.full(1, 2.0 ** -np.round(np.log2(spread)), np.float32))
    centred = np.clip((sample - centre) * scale, -1e6, 1e6).astype(np.float32)
    if norm == L2:
        options = _principal_options(centred, widths, workers)
    else:
        options = _grouping_options(centred)
    # The sample's nearest row is further than the whole set's k-th, which lets fewer through.
    thinning = min(k * len(sample) / rows, 1.0) ** 0.6 * max(k * len(sample) / rows, 1.0)
    best, best_cost = None, whole_cost
    for matrix, passing, scanned in options:
        kept = matrix.shape[1]
        refined = 2 * passing * rows * thinning
        cost = queries * rows * scanned * kept * _SCAN_PER_COLUMN
        cost += queries * refined * (row_bytes * _REFINE_PER_BYTE + _REFINE_PER_ROW)
        cost += (rows + queries) * width * kept * _PROJECT_PER_PRODUCT
        if cost < best_cost:
            best, best_cost = matrix, cost
    if best is None:
        return None
    if norm == L1:
        return Projection(norm, centre, scale, best, 0.0)
    best = np.ascontiguousarray(best)
    best[:, -1] = 0
    axes = best[:, :-1].astype(np.float64)
    skew = float(np.linalg.norm(axes.T @ axes - np.eye(axes.shape[1]))) + 1e-9
    return Projection(norm, centre, scale, best, skew) if skew < 1e-3 else None


def _passing(bounds: np.ndarray, distances: np.ndarray) -> float:
    """The share of the sample that a bound cannot tell from each probe's nearest row."""
    return float(np.mean(bounds <= distances.min(axis=1, keepdims=True)))


def _principal_options(centred: np.ndarray, widths: list[int], workers: int) -> list[Any]:
    probes, rest = centred[:_PROBES], centred[_PROBES:]
    axes = _principal_axes(rest, widths[-1], workers)
    sizes, coordinates = embedding.squared_norms(centred), centred @ axes
    both = sizes[:_PROBES, None] + sizes[_PROBES:]
    squares, options = both - 2 * probes @ rest.T, []
    # Boxes on the leading axes rule out more cells, the more of the spread those hold.
    scanned = 1 - 0.75 * np.median(embedding.squared_norms(coordinates[:, :16]) / (sizes + 1e-30))
    for kept in widths:
        short = coordinates[:, :kept].copy()
        short[:, -1] = np.sqrt(np.maximum(sizes - embedding.squared_norms(short[:, :-1]), 0))
        bounds = both * (1 - 2e-3) - 2 * short[:_PROBES] @ short[_PROBES:].T
        options.append((axes[:, :kept], _passing(bounds, squares), scanned))
    return options


def _principal_axes(centred: np.ndarray, count: int, workers: int) -> np.ndarray:
    """One step of subspace iteration from sample rows. Rough axes cost speed, not exactness."""
    units = centred / (np.sqrt(embedding.squared_norms(centred)) + 1e-20)[:, None]

    def spread_along(basis: np.ndarray) -> np.ndarray:
        parts = threads.slices(len(units), -(-len(units) // workers))
        return np.sum(
            threads.run(lambda part: units[part].T @ (units[part] @ basis), parts, workers), axis=0
        )

    def orthonormal(basis: np.ndarray) -> np.ndarray:
        basis = basis.astype(np.float64)
        basis /= np.sqrt(embedding.squared_norms(basis.T)) + 1e-30
        basis += noise * 1e-5  # Keeps the columns independent when the data has low rank.
        return basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T

    noise = (
        np.random.default_rng(0).standard_normal((units.shape[1], count)) / units.shape[1] ** 0.5
    )
    start = units[np.arange(count) % len(units)].T
    basis = orthonormal(spread_along(start)).astype(np.float32)
    turned = units @ basis
    return basis @ np.linalg.eigh(turned.T @ turned)[1][:, ::-1]


def _grouping_options(centred: np.ndarray) -> list[Any]:
    def distances(points: np.ndarray) -> np.ndarray:
        return np.array([np.abs(points[12:512] - probe).sum(axis=1) for probe in points[:12]])

    width, exact, options = centred.shape[1], distances(centred), []
    for size in (3, 4, 6, 8):
        if width <= 256 * size:
            matrix = np.eye(-(-width // size), dtype=np.float32)[np.arange(width) // size]
            options.append((matrix, _passing(distances(centred[:512] @ matrix), exact), 1.0))
    return options
