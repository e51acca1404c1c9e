"""Learning from sparse columns, such as the words of a text."""

from typing import Any

import numpy as np

from nearkin.selection.sample import Sample
from nearkin.selection.steps import Terms, TermScores

MOST_CLASSES = 64  # Each class costs a coordinate, and a number for every term.
_RIDGE = 1.0
_SOLVER_STEPS = 25
_PRIOR_ROWS = 2.0


def unit_terms(rows: Any, sample: Sample) -> Terms:
    """Rows of unit length, which Euclidean distance ranks as cosine distance does."""
    return Terms(np.ones(rows.shape[1], np.float32))


def weigh_terms(rows: Any, sample: Sample) -> Terms:
    """Weight each term by how far the groups of the rows that hold it depart from chance."""
    holds = (rows != 0).astype(np.float32)
    holders = np.asarray(holds.sum(axis=0)).ravel()
    rates = sample.group_means(holds).tocoo()  # The part of each group that holds each term.
    sizes = sample.group_sizes[rates.row]
    counts = rates.data * sizes
    evidence = counts * np.log(rates.data * len(sample) / holders[rates.col])
    divergence = np.bincount(rates.col, evidence, rows.shape[1]) / (holders + _PRIOR_ROWS)
    divergence = np.maximum(divergence, 0)
    return Terms(np.sqrt(divergence + (divergence.mean() or 1) / 10).astype(np.float32))


def score_terms(rows: Any, sample: Sample) -> TermScores:
    """Ridge regression from the terms to each response, by conjugate gradients."""
    mean = np.asarray(rows.mean(axis=0), np.float32).reshape(-1, 1)
    residual = rows.T @ (sample.responses - sample.responses.mean(axis=0))
    solution, direction = np.zeros_like(residual), residual.copy()
    size = (residual**2).sum(axis=0) + 1e-20
    for _ in range(_SOLVER_STEPS):
        image = rows.T @ (rows @ direction - mean.T @ direction) + _RIDGE * direction
        stride = size / ((direction * image).sum(axis=0) + 1e-20)
        solution += stride * direction
        residual -= stride * image
        previous, size = size, (residual**2).sum(axis=0) + 1e-20
        direction = residual + size / previous * direction
    return TermScores(solution)
