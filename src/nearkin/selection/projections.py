"""Linear projections in closed form: principal axes and regularised Fisher axes."""

import numpy as np

from nearkin.selection.sample import Sample
from nearkin.selection.scaling import relevance
from nearkin.selection.steps import Linear, Step

WIDEST = 128  # Learners are given at most this many columns.
_SAMPLE_CELLS = 8_000_000
_POWER_STEPS = 2


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal columns along which the rows vary most, the widest first."""
    centred = centred[: max(4 * count, _SAMPLE_CELLS // centred.shape[1])]
    if centred.shape[1] <= 4 * count:
        return np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, : -count - 1 : -1]
    # Wide rows: find the subspace by power iteration, never forming the covariance.
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], count + 16), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return basis @ principal_axes(centred @ basis, max(count, 6))[:, :count]


def eigen(rows: np.ndarray, sample: Sample) -> Linear:
    """The leading principal axes (for faces, eigenfaces), with unit variance on average."""
    centre = rows.mean(axis=0)
    centred = rows[: _SAMPLE_CELLS // WIDEST // 4] - centre
    axes = principal_axes(centred, min(WIDEST, len(rows)))
    return Linear(centre, axes / ((centred @ axes).std() or 1))


def narrow(rows: np.ndarray, sample: Sample) -> Step:
    """Cut a wide table down to its most relevant columns and its leading principal axes."""
    if rows.shape[1] <= WIDEST:
        return Step()
    n_axes = WIDEST // 4
    best = np.argsort(-relevance(rows, sample), kind="stable")[: WIDEST - n_axes]
    picks = (np.arange(rows.shape[1])[:, None] == best).astype(np.float64)
    principal = eigen(rows, sample)
    return Linear(principal.centre, np.hstack([picks, principal.matrix[:, :n_axes]]))


def fisher(rows: np.ndarray, sample: Sample, shrinkage: float) -> Linear:
    """The axes that best separate the groups (for faces, Fisherfaces).

    `shrinkage` times the mean within-group variance is added in every direction. Without it,
    the axes chase directions in which a few rows happen to agree.
    """
    centre = rows.mean(axis=0)
    centred = (rows - centre).astype(np.float64)
    means = sample.group_means(centred)
    residuals = centred - means[sample.groups]
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(rows))
    whiten = directions / np.sqrt(np.abs(variances) + shrinkage * variances.mean() + 1e-6)
    between = means @ whiten * np.sqrt(sample.group_sizes)[:, None]
    count = max(1, min(len(means) - 1, rows.shape[1]))
    return Linear(centre, whiten @ np.linalg.svd(between, full_matrices=False)[2][:count].T)
