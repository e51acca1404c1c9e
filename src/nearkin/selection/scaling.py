"""Putting columns on one scale, and weighting them by what they say about the target."""

from dataclasses import replace

import numpy as np

from nearkin.selection.sample import Sample
from nearkin.selection.steps import Scale, Weights

_SAMPLE_CELLS = 4_000_000
_SOFTNESS = 1.0
_LEAST_WEIGHT = 0.05
_MOST_COLUMNS = 256


def standardise(rows: np.ndarray, sample: Sample) -> Scale:
    """Give numbers unit variance. Indicators stay 0 or 1, so a rare category is not magnified."""
    return _scale(rows, sample, softness=0.0)


def squash(rows: np.ndarray, sample: Sample) -> Scale:
    """Standardise after pulling in long tails, so that outliers do not flatten the rest."""
    return _scale(rows, sample, softness=_SOFTNESS)


def _scale(rows: np.ndarray, sample: Sample, softness: float) -> Scale:
    values = rows[: max(500, _SAMPLE_CELLS // rows.shape[1])].astype(np.float64)
    is_number = np.array(sample.features.kinds or ["number"] * rows.shape[1]) == "number"
    centre = np.where(is_number, np.median(values, axis=0), values.mean(axis=0))
    # The middle of the deviations that are not zero: proof against outliers and sparse columns.
    deviations = np.sort(np.abs(values - centre), axis=0)
    middle = np.minimum(((deviations == 0).sum(axis=0) + len(values)) // 2, len(values) - 1)
    typical = deviations[middle, np.arange(rows.shape[1])]
    varies = is_number & (typical > np.finfo(np.float64).tiny)
    rough = Scale(centre, 1 / np.where(varies, typical, 1), softness * is_number, np.ones(1))
    spread = rough(values).std(axis=0, dtype=np.float64)
    weight = 1 / np.where(varies, spread, 1)
    return replace(rough, weight=np.where(varies | ~is_number, weight, 0))


def relevance(rows: np.ndarray, sample: Sample) -> np.ndarray:
    """The part of each column's variance, in level or in spread, that the groups explain."""
    sizes = sample.group_sizes

    def explained(values: np.ndarray) -> np.ndarray:
        between = sizes @ sample.group_means(values) ** 2
        total = np.einsum("ij,ij->j", values, values)
        return between / np.where(total > 0, total, 1)

    centred = rows - rows.mean(axis=0)
    level = explained(centred)
    np.abs(centred, out=centred)
    centred -= centred.mean(axis=0)
    by_chance = (len(sizes) - 1) / len(rows)
    return np.maximum(np.maximum(level, explained(centred)) - by_chance, 0)


def weigh(rows: np.ndarray, sample: Sample) -> Weights:
    """Weight each column by its relevance, and drop those that have next to none."""
    return weights_from(relevance(rows, sample), _MOST_COLUMNS)


def weights_from(importance: np.ndarray, most_columns: int) -> Weights:
    """Make each column's part of the squared distance follow its importance."""
    weight = np.sqrt(importance / importance.max()) if importance.any() else importance + 1
    best = np.argsort(-weight, kind="stable")[:most_columns]
    kept = np.sort(best[weight[best] >= _LEAST_WEIGHT])
    return Weights(kept, weight[kept] / np.sqrt(np.mean(weight[kept] ** 2)))
