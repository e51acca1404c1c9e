"""Choosing the representation, distance, vote weighting and k.

The work is fixed by the shape of the data, never by a clock, so a seed gives one answer.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from nearkin import progress
from nearkin.features.features import Features
from nearkin.selection.calibration import Calibration
from nearkin.selection.candidates import options_for
from nearkin.selection.folds import Fold, make_folds
from nearkin.selection.recipe import Recipe
from nearkin.selection.sample import Sample
from nearkin.selection.trials import WEIGHTINGS, Verdict, compare, retry, simplest_good

_LARGEST_K = 64
_JUDGED_TO_COMPARE = 5_000
_MOST_BALLOTS = 1_280_000  # Judged rows times k: 20,000 rows at the usual depth.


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
    """The winner. `curve` maps k to its held-out score, and is empty if no row was held out."""

    recipe: Recipe
    metric: str
    k: int
    weighting: str
    curve: dict[int, float]
    calibration: Calibration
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
    """Choose a model. `validation` holds the positions of the rows to judge on.

    `targets` are class codes, or numbers if `n_classes` is None. `k` and `metric` fix those
    choices; `plain` fixes everything but k.
    """
    sample = Sample(features, targets, n_classes, seed)
    options = options_for(sample, metric, plain)
    folds = make_folds(sample, validation)
    fewest_voters = min((len(fold.voters) for fold in folds), default=0)
    if fewest_voters < (k or 1):
        first = options[0]
        return Choice(first.recipe, first.metric, k or 1, "uniform", {}, Calibration(), ())

    deepest = max(k or 1, min(_LARGEST_K, (fewest_voters + 1) // 2))
    folds = [Fold(fold.voters, fold.judged[: _MOST_BALLOTS // deepest + 1]) for fold in folds]
    weightings = ("uniform",) if plain else WEIGHTINGS
    most_voters = max(sample.row_budget, deepest)
    trimmed = [Fold(fold.voters[:most_voters], fold.judged[:_JUDGED_TO_COMPARE]) for fold in folds]
    with progress.bar("Choosing", len(options) * len(folds)) as advance:
        trials = compare(options, sample, trimmed, deepest, advance)
    verdicts = [trial.settle(weightings, k) for trial in trials]
    winner = simplest_good(verdicts)
    option = winner.trial.option
    if len(folds[0].voters) > most_voters or len(folds[0].judged) > _JUDGED_TO_COMPARE:
        # The best k and the meaning of a vote share both depend on how dense the voters are.
        winner = retry(option, sample, folds[0], deepest).settle(weightings, k)

    def score(error: float) -> float:
        return math.sqrt(error) if n_classes is None else 1 - error

    candidates = tuple(
        Candidate(
            verdict.trial.option.recipe.description,
            verdict.trial.option.metric,
            verdict.k,
            verdict.weighting,
            score(verdict.errors[verdict.k]),
            verdict.loss,
        )
        for verdict in verdicts
    )
    return Choice(
        option.recipe,
        option.metric,
        winner.k,
        winner.weighting,
        {each: score(error) for each, error in winner.errors.items()},
        Calibration() if plain or n_classes is None else _calibrate(winner),
        candidates,
    )


def _calibrate(verdict: Verdict) -> Calibration:
    parts = []
    for ballots, truth in verdict.trial.polls:
        outcome = ballots.vote(verdict.k, verdict.weighting)
        parts.append([outcome.share, outcome.runner_up, outcome.prediction == truth])
    return Calibration.fit(*np.hstack(parts))
