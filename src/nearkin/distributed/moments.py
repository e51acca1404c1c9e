"""The variances and covariances that some metrics take from the rows, pooled over all shards."""

from functools import reduce
from typing import Any

import numpy as np
from distributed import Client, Future

from nearkin.distributed import cluster

Moments = tuple[int, np.ndarray, np.ndarray]
"""A count, the mean, and the sample variances or covariance matrix."""


def needed(metric: Any, options: dict[str, Any]) -> bool:
    given = options.get("V") is not None or options.get("VI") is not None
    return metric in ("seuclidean", "mahalanobis") and not given


def spread(client: Client, shards: list[Future], full: bool) -> np.ndarray:
    parts = ((None, cluster.submit(client, None, _measure, rows, full)) for rows in shards)
    window = 2 * sum(cluster.worker_threads(client).values())
    return reduce(_pool, (part for _, part in cluster.in_order(parts, window)))[2]


def _measure(rows: np.ndarray, full: bool) -> Moments:
    count, width = rows.shape
    ddof = min(count - 1, 1)
    if full:
        scatter = np.cov(rows.T, ddof=ddof).reshape(width, width)
    else:
        scatter = rows.var(0, np.float64, ddof=ddof)
    return count, rows.mean(0, np.float64), scatter


def _pool(one: Moments, other: Moments) -> Moments:
    """Chan's update, which unlike sums of squares stays accurate far from the origin."""
    count, gap = one[0] + other[0], other[1] - one[1]
    between = (np.outer(gap, gap) if one[2].ndim == 2 else gap * gap) * (one[0] * other[0] / count)
    scatter = (one[0] - 1) * one[2] + (other[0] - 1) * other[2] + between
    return count, one[1] + gap * (other[0] / count), scatter / (count - 1)
