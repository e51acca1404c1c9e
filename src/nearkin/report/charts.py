"""Plots of scores. Each draws on the axes given, or on new ones, and returns them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nearkin.errors import InputError
from nearkin.report.style import ACCENT, ALERT, FAINT, INK, MUTED, as_percentages, literal, styled
from nearkin.workflow.scores import confusion_matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nearkin.workflow.evaluation import Evaluation
    from nearkin.workflow.model import Model

MOST_MATRIX_CLASSES = 12
_MOST_POINTS = 2000


def plot_k_curve(model: Model, ax: Axes | None = None) -> Axes:
    """The held-out score against k, with the model's k marked."""
    curve = dict(model.training["curve"])
    if not curve:
        raise InputError("this model was not scored against k")
    regression = model.classes is None
    ax = styled(ax, "neighbours (k)", "held-out RMSE" if regression else "held-out accuracy")
    ax.plot(list(curve), list(curve.values()), color=ACCENT, marker="o" * (len(curve) < 20), ms=3)
    if model.k in curve:
        ax.plot(model.k, curve[model.k], "o", color=ALERT, ms=7)
        ax.axvline(model.k, color=ALERT, linewidth=0.8, linestyle=":")
        top = ax.get_xaxis_transform()
        ax.text(model.k, 1.01, f"k = {model.k}", c=ALERT, ha="center", va="bottom", transform=top)
    ax.locator_params("x", integer=True)
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    if not regression:
        as_percentages(ax.yaxis)
    return ax


def plot_confusion(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """True against predicted classes. With many classes, only the most confused are shown."""
    _need_classes(evaluation)
    labels, counts = confusion_matrix(evaluation.scores, MOST_MATRIX_CLASSES)
    sizes = {entry["label"]: entry["rows"] for entry in evaluation.scores["classes"]}
    shares = counts / np.maximum([[sizes[label]] for label in labels], 1)
    depth = np.sqrt(shares)  # So that rare mistakes still show.
    right = np.eye(len(labels), dtype=bool)
    ax = styled(ax, "predicted", "true")
    for hidden, colours in ((~right, "Blues"), (right, "Oranges")):
        cells = np.ma.masked_where(hidden | (counts == 0), depth)
        ax.pcolormesh(cells, cmap=colours, vmin=0, vmax=1.25, edgecolors="white", linewidth=1)
    size = min(13.0, 330 / len(labels) / max(3, len(str(counts.max()))))
    for (row, column), rows in np.ndenumerate(counts):
        colour = "white" if depth[row, column] > 0.8 else INK if rows else FAINT
        ax.text(column + 0.5, row + 0.5, str(rows), ha="center", va="center", c=colour, size=size)
    names, centres = [literal(label, 14) for label in labels], np.arange(len(labels)) + 0.5
    ax.set_yticks(centres, names)
    if len(names) * (max(map(len, names)) + 1) > 42:
        ax.set_xticks(centres, names, rotation=45, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(centres, names)
    ax.set_ylim(len(labels), 0)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_calibration(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Accuracy against confidence, with 95% intervals. A dot's area follows its rows."""
    _need_classes(evaluation)
    bins = evaluation.scores["reliability"]
    confidence, accuracy, rows, intervals = (
        np.array([part[name] for part in bins])
        for name in ("confidence", "accuracy", "rows", "interval")
    )
    ax = styled(ax, "confidence", "accuracy")
    ax.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=1)
    ax.vlines(confidence, *intervals.T, color=ACCENT, alpha=0.35, linewidth=2)
    ax.scatter(confidence, accuracy, 14 + 130 * rows / rows.max(), ACCENT, zorder=3, clip_on=False)
    ax.set(xlim=(0, 1.03), ylim=(0, 1.03))
    as_percentages(ax.xaxis)
    as_percentages(ax.yaxis)
    return ax


def plot_fit(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """A regression model's predictions against the true values."""
    if evaluation.truth.classes is not None:
        raise InputError("this plot needs a regression model")
    step = -(-len(evaluation.rows) // _MOST_POINTS)
    truth, predicted = evaluation.truth.values[::step], evaluation.answers.prediction[::step]
    ax = styled(ax, "true", "predicted")
    ax.axline((truth.mean(), truth.mean()), slope=1, linestyle="--", color=MUTED, linewidth=1)
    ax.scatter(truth, predicted, 14, ACCENT, alpha=0.6, linewidths=0)
    return ax


def _need_classes(evaluation: Evaluation) -> None:
    if evaluation.truth.classes is None:
        raise InputError("this plot needs a model that predicts classes")
