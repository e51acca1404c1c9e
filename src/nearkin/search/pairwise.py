"""All distances between two sets of rows."""

from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.kernels import direct
from nearkin.kernels.gram import finish_gram
from nearkin.kernels.jit import frozen
from nearkin.search import matrices, metrics, planner, threads
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import Metric

TOLERANCE = 1e-10
"""No entry is further than this, relatively, from the distance that `Index` gives."""

_ROUNDING = 2.0**-53
_NARROWEST_FOR_BLAS = 8


def pairwise_distances(
    X: Any,
    Z: Any = None,
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """The float64 matrix of distances from each row of X to each row of Z, or of X itself.

    Euclidean and cosine distances come from D^2 = S + R - 2G, with G from BLAS. An entry whose
    rounding error could pass `TOLERANCE` is measured directly, so none is negative and identical
    rows are at exactly 0. Other metrics are always measured directly.
    """
    threads.check_jobs(n_jobs)
    queries = matrices.as_matrix(X, "X")
    rows = queries if Z is None else matrices.as_matrix(Z, "Z")
    if rows.shape[1] != queries.shape[1]:
        raise InputError(f"X has {queries.shape[1]} columns, but Z has {rows.shape[1]}")
    if metric == "precomputed":
        raise InputError("precomputed is not a metric that can be computed")
    rule = metrics.resolve(metric, rows, p, metric_params)
    rule.check_rows(queries, "X")
    matrices.check_values(queries, "X", rule.allows_nan)
    rule.check_rows(rows, "Z")
    rows = matrices.store(rows, "Z", rule.allows_nan, False, n_jobs)
    out = np.empty((queries.shape[0], rows.shape[0]))
    if not out.size:
        return out
    if rule.name not in metrics.COMPILED:
        return rule.in_python(matrices.like(queries, rows), rows)
    small = len(out) * planner.direct_cost(rule, rows) < 2**21
    workers = 1 if small else threads.thread_count(n_jobs)
    fill = _direct(rule, rows) if small else _matrix_form(rule, rows) or _direct(rule, rows)
    size = min(-(-len(out) // workers), max(128, 2**20 // max(out.shape[1], rule.width)))
    if matrices.is_sparse(rows):
        size = min(size, max(1, 2**21 // out.shape[1]))
    threads.run(
        lambda some: fill(queries[some], out[some]), threads.slices(len(out), size), workers
    )
    return out


def _direct(metric: Metric, rows: Matrix) -> Any:
    stored, everyone = matrices.for_kernels(rows), frozen(np.arange(rows.shape[0], dtype=np.int32))
    block = max(8, 2**14 // matrices.row_size(rows))

    def fill(queries: Matrix, out: np.ndarray) -> None:
        ruler = metric.ruler(rows, stored, metric.as_queries(queries, rows))
        direct.measure_all(ruler, everyone, out, block)

    return fill


def _matrix_form(metric: Metric, rows: Matrix) -> Any:
    sparse, cosine = matrices.is_sparse(rows), metric.name == "cosine"
    terms = int(np.diff(rows.indptr).max()) if sparse else metric.width
    # S + R - 2G is within this share of S + R of the square that `Index` would find.
    error = 4 * (terms + 8) * _ROUNDING
    if (
        metric.name not in ("euclidean", "sqeuclidean", "cosine")
        or metric.weights is not None
        or (not sparse and terms < _NARROWEST_FOR_BLAS)
        or error > TOLERANCE / 2
    ):
        return None
    # Moving the origin to the data changes no Euclidean distance, and shrinks S + R.
    centre = None if sparse or cosine else np.median(rows[:: len(rows) // 64 + 1], axis=0)

    def with_sizes(matrix: Matrix) -> tuple[Matrix, np.ndarray]:
        matrix = matrix.astype(np.float64)
        if sparse:
            return matrix, matrix.multiply(matrix).sum(axis=1)
        if centre is not None:
            matrix -= centre
        return matrix, np.einsum("ij,ij->i", matrix, matrix)

    points, sizes = with_sizes(rows)
    columns, stored = points.T.tocsr() if sparse else points.T, matrices.for_kernels(rows)
    if cosine:
        sizes = _inverse_norms(sizes)

    def fill(queries: Matrix, out: np.ndarray) -> None:
        queries = metric.as_queries(queries, rows)
        asked, asked_sizes = with_sizes(queries)
        doubt = error / TOLERANCE
        if sparse:
            (asked @ columns).toarray(out=out)
            doubt += 4 * np.diff(asked.indptr).max() * _ROUNDING / TOLERANCE
        else:
            np.matmul(asked, columns, out=out)
        asked_sizes = _inverse_norms(asked_sizes) if cosine else asked_sizes
        scratch = np.empty(len(sizes), np.int32), np.empty(len(sizes))
        ruler, root = metric.ruler(rows, stored, queries), metric.name == "euclidean"
        finish_gram(out, asked_sizes, sizes, cosine, root, doubt, ruler, *scratch)

    return fill


def _inverse_norms(sizes: np.ndarray) -> np.ndarray:
    """NaN where squares may have underflowed, which sends the entry to be measured."""
    return 1 / np.sqrt(np.where(sizes > 1e-280, sizes, np.nan))
