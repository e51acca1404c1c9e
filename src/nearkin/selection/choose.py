"""Choosing the representation, distance, vote weighting and k."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nearkin.selection.calibration import Calibration
from nearkin.selection.recipe import Recipe

if TYPE_CHECKING:
    from nearkin.features.features import Features


@dataclass(frozen=True)
class Candidate:
    """One thing that was tried. `score` is held-out accuracy, or RMSE for regression."""

    description: str
    metric: str
    k: int
    weighting: str
    score: float
    loss: float  # Brier loss, or mean squared error.


@dataclass(frozen=True)
class Choice:
    """The winner. `curve` maps k to its held-out score; it is empty if nothing could be held out."""

    recipe: Recipe
    metric: str
    k: int
    weighting: str
    curve: dict[int, float]
    calibration: Calibration  # calibration(outcome) -> confidences
    candidates: tuple[Candidate, ...]


def choose(
    features: Features,
    targets: np.ndarray,
    n_classes: int | None,
    *,
    validation: np.ndarray | None = None,
    k: int | None = None,
    metric: str | None = None,
    plain: bool = False,
    seed: int = 0,
) -> Choice:
    """Choose a model. `validation` holds the positions of the rows to judge on."""
    recipe = Recipe("features as they are" if plain else "standardised columns")
    k = k or min(5, len(targets))
    return Choice(recipe, metric or "euclidean", k, "uniform", {}, Calibration(), ())
