"""The slow, obvious implementation that everything is compared with."""

from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np


def total(terms):
    """Sum along the last axis in the documented order."""
    body = terms.shape[-1] // 8 * 8
    lanes = np.zeros((*terms.shape[:-1], 8))
    for start in range(0, body, 8):
        lanes = lanes + terms[..., start : start + 8]
    while lanes.shape[-1] > 1:
        lanes = lanes[..., 0::2] + lanes[..., 1::2]
    result = lanes[..., 0]
    for column in range(body, terms.shape[-1]):
        result = result + terms[..., column]
    return result


def distances_to(query, rows, metric="euclidean", p=2, w=1.0, VI=None):
    gaps = np.abs(query - rows)
    if metric == "euclidean":
        return np.sqrt(total(gaps * gaps * w))
    if metric == "sqeuclidean":
        return total(gaps * gaps * w)
    if metric == "manhattan":
        return total(gaps * w)
    if metric == "chebyshev":
        return gaps.max(axis=1)
    if metric == "minkowski":
        return total(gaps**p * w) ** (1 / p)
    if metric == "cosine":
        norms = np.sqrt(total(query * query) * total(rows * rows))
        return np.clip(1 - total(query * rows) / np.where(norms > 0, norms, np.inf), 0, 2)
    if metric == "hamming":
        return (gaps != 0).sum(axis=1) / len(query)
    if metric == "jaccard":
        either = ((query != 0) | (rows != 0)).sum(axis=1)
        return ((query != 0) ^ (rows != 0)).sum(axis=1) / np.maximum(either, 1)
    if metric == "mahalanobis":
        return np.sqrt(np.einsum("ij,jk,ik->i", query - rows, VI, query - rows))
    if metric == "haversine":
        across = np.sin(gaps / 2) ** 2
        half = across[:, 0] + np.cos(query[0]) * np.cos(rows[:, 0]) * across[:, 1]
        return 2 * np.arcsin(np.sqrt(half))
    assert metric == "nan_euclidean"
    present = (~np.isnan(gaps)).sum(axis=1)
    scaled = total(np.nan_to_num(gaps * gaps)) / np.maximum(present, 1) * len(query)
    return np.where(present > 0, np.sqrt(scaled), np.inf)


def distances(queries, rows, metric="euclidean", **options):
    queries, rows = (
        np.asarray(side.toarray() if hasattr(side, "toarray") else side, np.float64)
        for side in (queries, rows)
    )
    return np.array([distances_to(query, rows, metric, **options) for query in queries])


def nearest(matrix, k):
    ids = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, ids, axis=1), ids


def search(queries, rows, k, metric="euclidean", **options):
    return nearest(distances(queries, rows, metric, **options), k)


def shares(row_distances, k, weighting="uniform"):
    """Each row's part of the vote, as exact fractions."""
    last = np.sort(row_distances)[k - 1]
    nearer, tied = np.flatnonzero(row_distances < last), np.flatnonzero(row_distances == last)
    votes = dict.fromkeys(nearer, Fraction(1))
    votes |= dict.fromkeys(tied, Fraction(k - len(nearer), len(tied)))
    if weighting != "uniform":
        power = 1 if weighting == "distance" else 2
        exact = {row: vote for row, vote in votes.items() if row_distances[row] == 0}
        votes = exact or {
            row: vote / Fraction(row_distances[row]) ** power for row, vote in votes.items()
        }
    whole = sum(votes.values())
    return {row: vote / whole for row, vote in votes.items()}


def classify(row_distances, labels, k, weighting="uniform", counts=None):
    """The winner, and each label's share."""
    votes, reach = defaultdict(Fraction), defaultdict(Fraction)
    for row, share in shares(row_distances, k, weighting).items():
        votes[labels[row]] += share
        reach[labels[row]] += share * Fraction(row_distances[row])
    counts = counts or Counter(labels.tolist())

    def standing(label):
        return -round(votes[label], 11), round(reach[label], 11), -counts[label], label

    return min(votes, key=standing), {label: float(share) for label, share in votes.items()}
