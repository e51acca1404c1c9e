"""Metrics by name: their arguments, and which exact formula measures them."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.kernels import distances
from nearkin.kernels.distances import Rows, Ruler
from nearkin.kernels.jit import frozen
from nearkin.search import matrices
from nearkin.search.matrices import Matrix

_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "matching": "hamming",
}
_POWERS = {1.0: "manhattan", 2.0: "euclidean", np.inf: "chebyshev"}
_WEIGHTABLE = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "hamming")
COMPILED = (*_WEIGHTABLE, "cosine", "jaccard", "mahalanobis", "haversine", "nan_euclidean")
_FROM_SCIPY = (
    *("braycurtis", "canberra", "correlation", "dice", "jensenshannon"),
    *("rogerstanimoto", "russellrao", "sokalsneath", "yule"),
)
_DENSE_ONLY = ("mahalanobis", "haversine", "nan_euclidean", *_FROM_SCIPY)
NAMES = (*COMPILED, "seuclidean", *_FROM_SCIPY, "precomputed")


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    width: int
    power: float = 2.0
    weights: np.ndarray | None = None  # One for each column or, for Mahalanobis, U in VI = U'U.
    function: Callable[..., float] | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def allows_nan(self) -> bool:
        return self.name in ("nan_euclidean", "callable")

    @cached_property
    def _parameters(self) -> np.ndarray:
        weights = np.empty(0) if self.weights is None else self.weights.ravel()
        number = self.power if self.name == "minkowski" else self.width
        if self.name == "hamming" and len(weights):
            number = weights.sum()
        return frozen(np.concatenate([[number], weights], dtype=np.float64))

    def measures_bytes(self, stored: Matrix) -> bool:
        """Whether queries that are bytes too can be measured in integers."""
        return (
            stored.dtype == np.uint8
            and self.name in ("euclidean", "sqeuclidean", "manhattan", "cosine")
            and self.weights is None
            and distances.LANES <= self.width <= distances.WIDEST_BYTE_ROW
        )

    def as_queries(self, queries: Matrix, stored: Matrix) -> Matrix:
        """Queries in the form that `ruler` takes for these stored rows."""
        if self.name != "precomputed":  # There, an absent entry is not a zero.
            queries = matrices.like(queries, stored)
        if not isinstance(queries, np.ndarray):
            return queries.astype(np.float64, copy=False)
        if self.measures_bytes(stored) and (narrow := matrices.exact_bytes(queries)) is not None:
            return narrow
        return np.ascontiguousarray(queries, np.float64)

    @cached_property
    def _addresses(self) -> dict[Any, int]:
        return {}

    def ruler(self, stored: Matrix, rows: Rows, queries: Matrix) -> Ruler:
        """`rows` is `stored` as kernels take it, and `queries` come from `as_queries`."""
        dense = isinstance(stored, np.ndarray)
        key = (dense, stored.dtype, queries.dtype)
        if key not in self._addresses:
            whole = self.name == "minkowski" and self.power.is_integer() and self.power <= 16
            variant = {
                "name": self.name,
                "whole_power": int(self.power) if whole else 0,
                "weighted": self.weights is not None,
                "dtype": stored.dtype.name,
            }
            self._addresses[key] = (
                distances.dense_distances(
                    **variant,
                    query_dtype=queries.dtype.name,
                    tail=self.width % distances.LANES,
                    narrow=self.width < distances.LANES,
                )
                if dense
                else distances.sparse_distances(**variant)
            )
        asked = matrices.for_kernels(queries)
        return Ruler(self._addresses[key], self.width, self._parameters, rows, asked)

    def in_python(self, queries: Matrix, rows: Matrix) -> np.ndarray:
        """Every distance, for the metrics that have no kernel."""
        from scipy.spatial.distance import cdist

        if matrices.is_sparse(rows) and self.function:
            asked, stored = (
                [side[row : row + 1] for row in range(side.shape[0])] for side in (queries, rows)
            )
            found = [
                [self.function(one, other, **self.options) for other in stored] for one in asked
            ]
        else:
            pair = np.asarray(queries, np.float64), np.asarray(rows, np.float64)
            found = cdist(*pair, self.function or self.name, **self.options)
        result = np.asarray(found, np.float64).reshape(queries.shape[0], rows.shape[0])
        if np.isnan(result).any():
            raise InputError(f"the {self.name} metric gave NaN for a pair of rows")
        return result

    def check_rows(self, rows: Matrix, name: str) -> None:
        if rows.shape[1] != self.width:
            raise InputError(f"{name} has {rows.shape[1]} columns, but the index has {self.width}")
        if self.name == "precomputed" and rows.shape[0] and rows.min() < 0:
            raise InputError(f"Negative values in data: {name} must hold distances")
        if self.name == "haversine" and rows.shape[0]:
            latitudes = np.abs(matrices.like(rows, np.empty(0))[:, 0])
            if latitudes.max() > np.pi / 2 + 1e-6:
                raise InputError(
                    f"{name} has a latitude beyond ±π/2 in row {latitudes.argmax()}: haversine "
                    "takes (latitude, longitude) in radians, which numpy.radians gives"
                )

    def state(self) -> dict[str, Any]:
        names = ("name", "width", "power", "weights", "function", "options")
        return {name: getattr(self, name) for name in names}


def resolve(metric: Any, rows: Matrix, p: float | None, options: dict[str, Any] | None) -> Metric:
    """Check a metric's arguments, and reduce it to the simplest that gives its distances."""
    options, width = dict(options or {}), rows.shape[1]
    if callable(metric):
        return Metric("callable", width, function=metric, options=options)
    name = _ALIASES.get(metric, metric) if isinstance(metric, str) else None
    if name not in NAMES:
        raise InputError(f"unknown metric {metric!r}: use a function, or one of {', '.join(NAMES)}")
    if name in _DENSE_ONLY and matrices.is_sparse(rows):
        raise InputError(f"the {name} metric needs dense rows, not sparse ones")
    if name in _FROM_SCIPY:
        return Metric(name, width, options=options)
    if name == "haversine" and width != 2:
        raise InputError(f"haversine needs 2 columns, latitude and longitude, not {width}")
    if name == "precomputed" and rows.shape[0] != width:
        raise InputError(f"precomputed distances must be square, not {rows.shape[0]} x {width}")
    power, weights = 2.0, None
    if name in _WEIGHTABLE and (given := options.pop("w", None)) is not None:
        weights = _column_numbers(given, "w", width)
    if name == "minkowski":
        power = options.pop("p", 2.0 if p is None else p)
        if not isinstance(power, numbers.Real) or not float(power) > 0:
            raise InputError(f"p must be a number above 0, not {power!r}")
        name = _POWERS.get(float(power), name)
    elif name == "seuclidean":
        given = options.pop("V", None)
        given = _variances(rows) if given is None else given
        name, weights = "euclidean", 1 / _column_numbers(given, "V", width, zero_allowed=False)
    elif name == "mahalanobis":
        weights = _whitening(rows, options.pop("VI", None), options.pop("V", None))
    if options:
        raise InputError(f"the {metric} metric takes no parameter {next(iter(options))!r}")
    if name == "chebyshev" and weights is not None:
        weights = (weights > 0).astype(np.float64)  # The limit of weighted Minkowski.
    return Metric(name, width, float(power), weights)


def _variances(rows: Matrix) -> np.ndarray:
    if matrices.is_sparse(rows) or len(rows) < 2:
        raise InputError("seuclidean needs the columns' variances: pass metric_params={'V': ...}")
    return rows.var(0, np.float64, ddof=1)


def _column_numbers(given: Any, name: str, width: int, zero_allowed: bool = True) -> np.ndarray:
    values = np.array(given, np.float64)
    if values.shape != (width,):
        raise InputError(f"{name} needs one number for each of {width} columns, not {values.shape}")
    fine = ((values >= 1e-50) & (values <= 1e50)) | (zero_allowed & (values == 0))
    if not fine.all():
        raise InputError(
            f"{name} is {values[~fine][0]:g} for column {fine.argmin()}: "
            f"it must be {'0 or ' * zero_allowed}from 1e-50 to 1e50"
        )
    if not values.any():
        raise InputError(f"{name} is 0 for every column")
    return values


def _whitening(rows: np.ndarray, inverse: Any, covariance: Any) -> np.ndarray:
    """U with VI = U'U. Given neither VI nor V, V is the covariance of the rows."""
    width = rows.shape[1]
    if inverse is None and covariance is None:
        if len(rows) < 2:
            raise InputError("mahalanobis needs two rows, or metric_params={'VI': ...}")
        matrices.check_values(rows, "X", allow_nan=False)
        covariance = np.cov(rows, rowvar=False).reshape(width, width)
    matrix = np.array(covariance if inverse is None else inverse, np.float64)
    if matrix.shape != (width, width) or not (np.abs(matrix) <= 1e50).all():
        raise InputError(f"VI or V must be a {width} x {width} matrix of numbers within ±1e50")
    # Dividing out the columns' units keeps small eigenvalues accurate.
    scales = np.sqrt(np.abs(np.diag(matrix)))
    scales[scales == 0] = 1
    values, axes = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(scales, scales))
    noise = width * 1e-14 * np.abs(values).max()
    if values[0] < -noise:
        raise InputError("VI or V is not positive semi-definite, so it gives no distance")
    if inverse is not None:
        return np.sqrt(np.maximum(values, 0))[:, None] * axes.T * scales
    if values[0] <= noise:
        raise InputError(
            "the covariance is singular: drop constant or redundant columns, or pass "
            "metric_params={'VI': ...}"
        )
    return axes.T / np.sqrt(values)[:, None] / scales
