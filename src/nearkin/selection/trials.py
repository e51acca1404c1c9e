"""Scoring options on rows that neither they nor their voters have seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearkin.estimators.voting import Ballots, Electorate
from nearkin.search.index import Index
from nearkin.selection.candidates import Option
from nearkin.selection.folds import Fold
from nearkin.selection.sample import Sample
from nearkin.selection.workshop import Outputs, Workshop

WEIGHTINGS = ("uniform", "distance", "squared")
_NOISE = 0.5  # In standard errors of the paired difference.


@dataclass
class Trial:
    """One option's held-out ballots, fold by fold."""

    option: Option
    by_class: bool
    polls: list[tuple[Ballots, np.ndarray]] = field(default_factory=list)  # With the true targets.

    def poll(self, voters: Any, targets: np.ndarray, judged: Any, sample: Sample, k: int) -> None:
        """Find the neighbours of `sample`'s rows, whose vectors are `judged`."""
        electorate = Electorate(Index(voters, self.option.metric), targets, sample.n_classes)
        self.polls.append((electorate.poll(judged, k), sample.targets))

    def settle(self, weightings: tuple[str, ...], k: int | None) -> Verdict:
        """Find the vote weighting, and k unless it is given, with the least loss."""
        verdicts = []
        for weighting in weightings:
            sweeps = [ballots.sweep(truth, weighting) for ballots, truth in self.polls]
            errors = np.vstack([sweep.error for sweep in sweeps]).mean(axis=0)
            losses = np.vstack([sweep.brier for sweep in sweeps])
            if self.by_class:
                losses = losses.round(12)  # Perfect votes must tie, whatever the rounding.
            means = losses.mean(axis=0)
            tied = np.flatnonzero(means == means.min())
            best = k or int(tied[(len(tied) - 1) // 2]) + 1
            curve = dict(enumerate(errors.tolist(), 1))
            verdicts.append(Verdict(self, weighting, best, losses[:, best - 1].copy(), curve))
        return min(verdicts, key=lambda verdict: verdict.loss)


@dataclass(frozen=True)
class Verdict:
    """A trial at its best weighting and k."""

    trial: Trial
    weighting: str
    k: int
    losses: np.ndarray  # For each judged row: the Brier loss, or the squared error.
    errors: dict[int, float]  # For each k: the error rate, or the mean squared error.

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


def compare(
    options: list[Option], sample: Sample, folds: list[Fold], k: int, advance: Callable[[int], Any]
) -> list[Trial]:
    """Poll every option on every fold. Within a fold, options share the blocks that they fit."""
    trials = [Trial(option, sample.n_classes is not None) for option in options]
    settings = options[0].recipe
    for fold in folds:
        workshop = Workshop(sample[fold.voters], settings.image_shape, settings.width)
        workshop.fit(name for option in options for name, _ in option.recipe.parts)
        judged = sample[fold.judged]
        outputs = Outputs(judged.features, workshop.steps)
        for trial in trials:
            representation = trial.option.recipe.build(workshop)
            voters = representation.assemble(workshop.outputs)
            trial.poll(voters, workshop.sample.targets, representation.assemble(outputs), judged, k)
            advance(1)
    return trials


def retry(option: Option, sample: Sample, fold: Fold, k: int) -> Trial:
    """Poll one option, with more voters than a workshop could hold."""
    voters, judged = sample[fold.voters], sample[fold.judged]
    transform = option.recipe.fit(voters.features, voters.targets, voters.n_classes).transform
    trial = Trial(option, sample.n_classes is not None)
    trial.poll(transform(voters.features), voters.targets, transform(judged.features), judged, k)
    return trial


def simplest_good(verdicts: list[Verdict]) -> Verdict:
    """The best of the lowest tier that comes within noise of the best of all."""
    best = min(verdicts, key=lambda verdict: verdict.loss)

    def is_close(verdict: Verdict) -> bool:
        gaps = verdict.losses - best.losses
        return bool(gaps.mean() <= _NOISE * gaps.std() / np.sqrt(len(gaps)))

    close = [best, *filter(is_close, verdicts)]
    return min(close, key=lambda verdict: (verdict.trial.option.tier, verdict.loss))
