"""Scores and their 95% intervals, as plain dicts that can be saved and printed as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_Z = 1.959964  # Of a two-sided 95% interval.
_CONFIDENCE_BINS = 10

Scores = dict[str, Any]


def wilson_interval(share: float, count: float) -> list[float]:
    """Wilson's 95% interval, which stays honest near 0 and 1 and with few rows."""
    centre = share + _Z**2 / (2 * count)
    margin = _Z * np.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    low, high = (centre + np.array([-margin, margin])) / (1 + _Z**2 / count)
    return [float(np.clip(low, 0, share)), float(np.clip(high, share, 1))]


def accuracy_of(correct: np.ndarray) -> Scores:
    """The share of right answers, or nulls when there are no answers."""
    if not len(correct):
        return {"rows": 0, "accuracy": None, "interval": None}
    accuracy = float(correct.mean())
    interval = wilson_interval(accuracy, len(correct))
    return {"rows": len(correct), "accuracy": accuracy, "interval": interval}


def rmse_of(errors: np.ndarray) -> Scores:
    """The root mean squared error. Its interval is normal on the log scale, so stays above 0."""
    if not len(errors):
        return {"rows": 0, "rmse": None, "interval": None}
    squares = errors**2
    rmse, interval = float(np.sqrt(squares.mean())), None
    if len(errors) > 1 and rmse > 0:
        spread = (squares / rmse**2).std(ddof=1) / np.sqrt(len(errors))
        interval = [rmse * float(np.exp(side * _Z * spread / 2)) for side in (-1, 1)]
    return {"rows": len(errors), "rmse": rmse, "interval": interval}


def class_scores(
    truth: np.ndarray, predicted: np.ndarray, names: Sequence[str], majority: int
) -> Scores:
    """Score class codes. The baseline always answers `majority`, training's commonest class."""
    correct = truth == predicted
    actual, answered, hits = (
        np.bincount(codes, minlength=len(names)) for codes in (truth, predicted, truth[correct])
    )
    tested = actual > 0
    balanced = float((hits[tested] / actual[tested]).mean())
    # A mean of recalls varies like one accuracy over this many rows, at most.
    effective_rows = tested.sum() ** 2 / (1 / actual[tested]).sum()
    # Only the cells that occur: a dense matrix of 10,000 classes would take 800 MB.
    cells, counts = np.unique(truth.astype(np.int64) * len(names) + predicted, return_counts=True)
    return accuracy_of(correct) | {
        "baseline": float(actual[majority] / len(truth)),
        "baseline_label": names[majority],
        "balanced_accuracy": balanced,
        "balanced_interval": wilson_interval(balanced, effective_rows),
        "classes": [
            {
                "label": names[code],
                "rows": int(actual[code]),
                "precision": float(hits[code] / answered[code]) if answered[code] else None,
                "recall": float(hits[code] / actual[code]) if actual[code] else None,
            }
            for code in np.flatnonzero(actual + answered).tolist()
        ],
        "confusion": [
            {"true": names[cell // len(names)], "predicted": names[cell % len(names)], "rows": rows}
            for cell, rows in zip(cells.tolist(), counts.tolist(), strict=True)
        ],
    }


def confidence_scores(correct: np.ndarray, confidence: np.ndarray) -> Scores:
    """Accuracy in each tenth of the confidence scale, and the expected calibration error."""
    bins = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    reliability = [
        {"confidence": float(confidence[bins == tenth].mean())}
        | accuracy_of(correct[bins == tenth])
        for tenth in np.unique(bins)
    ]
    gaps = sum(abs(part["confidence"] - part["accuracy"]) * part["rows"] for part in reliability)
    return {"calibration_error": gaps / len(correct), "reliability": reliability}


def regression_scores(truth: np.ndarray, predicted: np.ndarray, mean: float) -> Scores:
    """Score numbers. The baseline always answers `mean`, the training rows' mean."""
    errors = predicted - truth
    return rmse_of(errors) | {
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - (errors**2).mean() / truth.var()) if np.ptp(truth) else None,
        "baseline": rmse_of(mean - truth)["rmse"],
    }


def mistakes_by_count(scores: Scores) -> list[Scores]:
    """The confusion matrix's cells off its diagonal, largest first."""
    cells = [cell for cell in scores["confusion"] if cell["true"] != cell["predicted"]]
    return sorted(cells, key=lambda cell: -cell["rows"])


def confusion_matrix(scores: Scores, limit: int) -> tuple[list[str], np.ndarray]:
    """Labels and counts (true by predicted), of the `limit` most confused classes if over that."""
    labels = [entry["label"] for entry in scores["classes"]]
    confused = [cell[side] for cell in mistakes_by_count(scores) for side in ("true", "predicted")]
    chosen = set(list(dict.fromkeys(confused + labels))[:limit])
    places = {label: place for place, label in enumerate(filter(chosen.__contains__, labels))}
    counts = np.zeros((len(places), len(places)), int)
    for cell in scores["confusion"]:
        if cell["true"] in chosen and cell["predicted"] in chosen:
            counts[places[cell["true"]], places[cell["predicted"]]] = cell["rows"]
    return list(places), counts


def weakest_classes(scores: Scores, limit: int) -> list[Scores]:
    """Every class's figures in label order, or past `limit` classes the worst ones, in order."""
    classes = scores["classes"]
    if len(classes) <= limit:
        return classes
    flawed = [entry for entry in classes if entry["recall"] != 1 or entry["precision"] != 1]
    flawed.sort(
        key=lambda entry: ((entry["recall"] or 0) + (entry["precision"] or 0), -entry["rows"])
    )
    return flawed[:limit]
