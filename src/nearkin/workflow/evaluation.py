"""Scoring a model on labelled rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nearkin.features.encoder import Overrides
from nearkin.features.features import Features
from nearkin.readers.dataset import Dataset
from nearkin.readers.labels import Targets
from nearkin.workflow import scores, wording
from nearkin.workflow.twins import fingerprints

if TYPE_CHECKING:
    from nearkin.workflow.model import Answers, Model


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's answers on labelled rows, and their `scores`."""

    model: Model  # After `train`, this is the model that had not yet seen the test rows.
    rows: Dataset
    features: Features
    truth: Targets
    answers: Answers
    scores: scores.Scores

    def worst_rows(self, count: int) -> np.ndarray:
        """The positions of the most confident mistakes, or of the largest errors."""
        prediction, confidence = self.answers
        wrong = np.flatnonzero(prediction != self.truth.values)
        regression = self.truth.classes is None
        badness = np.abs(prediction - self.truth.values) if regression else confidence
        return wrong[np.argsort(-badness[wrong], kind="stable")[:count]]

    def true_label(self, row: int) -> object:
        target, classes = self.truth.values[row], self.truth.classes
        return (target if classes is None else classes[target]).item()

    def __repr__(self) -> str:
        return f"<nearkin.Evaluation: {wording.findings(self.scores)[0]}>"

    def _repr_html_(self) -> str:
        return wording.as_html(wording.findings(self.scores), {})


def evaluate(
    model: Model, rows: Dataset, truth: Targets, spelling: Overrides, min_confidence: float
) -> Evaluation:
    """Score every row, then the rows with no twin in training, then the rows answered."""
    features = model.encoder.transform(rows, spelling)
    answers = prediction, confidence = model.answer(features)
    fresh = ~model.has_twin(fingerprints(features))
    known = model.targets[model.index.ids]
    if truth.classes is None:
        result = scores.regression_scores(truth.values, prediction, float(known.mean()))
        result["without_twins"] = scores.rmse_of((prediction - truth.values)[fresh])
    else:
        names = [str(label) for label in truth.classes]
        correct = prediction == truth.values
        majority = int(np.bincount(known).argmax())
        result = scores.class_scores(truth.values, prediction, names, majority)
        result |= scores.confidence_scores(correct, confidence)
        result["without_twins"] = scores.accuracy_of(correct[fresh])
        if min_confidence:
            answered = scores.accuracy_of(correct[confidence >= min_confidence])
            result["answered"] = answered | {"min_confidence": min_confidence}
    result["twins"] = int((~fresh).sum())
    return Evaluation(model, rows, features, truth, answers, result)
