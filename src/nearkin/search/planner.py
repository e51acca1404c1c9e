"""Choosing an engine. The choice changes the time a search takes, never its result."""

from importlib import import_module
from typing import Any

import numpy as np

from nearkin.kernels.bounds import LINF
from nearkin.search import embedding, matrices, threads
from nearkin.search.engine import Engine, PythonEngine, screening_cost
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import COMPILED, Metric

# Imported on demand: a small job needs none of the others.
_HOMES = {
    "direct": ("engine", "Engine"),
    "python": ("engine", "PythonEngine"),
    "tree": ("tree", "TreeEngine"),
    "screen": ("screen", "ScreenEngine"),
    "inverted": ("inverted", "InvertedEngine"),
}
_PAIR_OVERHEAD = 12  # What measuring a row costs before its first column.
_SETTING_UP = 600_000
_TREE_WIDTH = 4
_WIDEST_SCREEN = 2**16  # Up to here, sums of codes are exact in float32.


def engine_class(name: str) -> Any:
    module, class_name = _HOMES[name]
    return getattr(import_module(f"nearkin.search.{module}"), class_name)


def direct_cost(metric: Metric, rows: Matrix) -> int:
    """The work for one query without preparation, in cycles, roughly."""
    per_row = matrices.row_size(rows)
    if metric.name == "precomputed":
        per_row = 1
    elif metric.name == "mahalanobis":
        per_row *= per_row
    elif metric.function:
        per_row += 10_000
    elif not isinstance(rows, np.ndarray) or metric.name in ("minkowski", "haversine"):
        per_row *= 30
    else:
        per_row //= 5 if metric.measures_bytes(rows) else 1
        per_row = 2 * per_row + 30 if metric.name == "cosine" else per_row
    return rows.shape[0] * (per_row + _PAIR_OVERHEAD)


def worth_preparing(metric: Metric, rows: Matrix, queries: int, k: int) -> bool:
    count, values = rows.shape[0], matrices.row_size(rows) * (8 if matrices.is_sparse(rows) else 1)
    building = _SETTING_UP + count * (6 * values + 150)
    saved = direct_cost(metric, rows) * (1 - 3 * k / count) - count * screening_cost(values)
    return count >= 200 and queries * saved >= building


def largest_segment(metric: Metric, rows: Matrix) -> int:
    if metric.name == "precomputed":
        return 2**31
    if matrices.is_sparse(rows):
        return max(1024, min(2**18, 2**23 // matrices.row_size(rows)))
    sizes = (_TREE_WIDTH, 2**21), (64, 2**19), (256, 2**18), (np.inf, 2**17)
    return next(size for width, size in sizes if metric.width <= width)


def unprepared(metric: Metric, rows: Matrix, members: np.ndarray) -> Engine:
    kind = Engine if metric.name in COMPILED else PythonEngine
    return kind(metric, rows, {"members": members})


def prepare(
    metric: Metric,
    rows: Matrix,
    members: np.ndarray,
    queries: int,
    k: int,
    n_jobs: int | None,
    device: str | None,
) -> Engine:
    workers = threads.thread_count(n_jobs)
    if not embedding.has_bound(metric) or len(members) < 100:
        return unprepared(metric, rows, members)
    with threads.serial_blas():
        if matrices.is_sparse(rows):
            if embedding.reach(metric).norm != LINF:
                return engine_class("inverted").build(metric, rows, members)
        elif device and metric.width <= _WIDEST_SCREEN:
            from nearkin.search.device import CELL_SIZE, DeviceEngine
            from nearkin.search.layout import lay_out

            parts = lay_out(metric, rows, members, queries, k, workers, CELL_SIZE)
            return DeviceEngine(metric, rows, parts, device)
        elif metric.name == "hamming" and not np.isin(rows[:: len(rows) // 64], (0, 1)).all():
            pass  # The bound sees only which values are zero.
        elif metric.width <= _TREE_WIDTH:
            return engine_class("tree").build(metric, rows, members, queries, k, workers)
        elif metric.width <= _WIDEST_SCREEN:
            from nearkin.search.layout import lay_out

            parts = lay_out(metric, rows, members, queries, k, workers)
            return engine_class("screen")(metric, rows, parts)
    return unprepared(metric, rows, members)
