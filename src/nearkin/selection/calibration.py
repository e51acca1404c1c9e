"""Turning a vote into a confidence: 0.9 should be right nine times in ten."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from nearkin.estimators.voting import Outcome

_NEWTON_STEPS = 25
_PRIOR_STRENGTH = 1.0
_EDGE = 0.01  # Keeps the log-odds of a unanimous vote finite.


@dataclass(frozen=True)
class Calibration:
    """A logistic curve over the winner's and the runner-up's shares of the vote.

    Without coefficients, the confidence is the winner's share as it stands.
    """

    coefficients: tuple[float, ...] | None = None

    @classmethod
    def fit(cls, share: np.ndarray, runner_up: np.ndarray, correct: np.ndarray) -> Calibration:
        """Fit on held-out votes. With few of them, the curve stays near the vote share."""
        terms = _terms(share, runner_up)
        prior = np.array([0.0, 1.0, 0.0])
        coefficients = np.zeros(3)
        for _ in range(_NEWTON_STEPS):
            chance = _logistic(terms @ coefficients)
            slope = terms.T @ (chance - correct) + _PRIOR_STRENGTH * (coefficients - prior)
            curvature = (terms.T * (chance * (1 - chance))) @ terms + _PRIOR_STRENGTH * np.eye(3)
            coefficients -= np.linalg.solve(curvature, slope)
        return cls(tuple(coefficients.tolist()))

    def __call__(self, outcome: Outcome) -> np.ndarray:
        """The chance that each prediction is right."""
        if self.coefficients is None:
            return np.asarray(outcome.share, dtype=np.float64)
        terms = _terms(outcome.share, outcome.runner_up)
        return _logistic((terms * self.coefficients).sum(axis=1))

    def state(self) -> dict[str, Any]:
        return {"coefficients": self.coefficients and list(self.coefficients)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Calibration:
        return cls(state["coefficients"] and tuple(state["coefficients"]))


def _terms(share: np.ndarray, runner_up: np.ndarray) -> np.ndarray:
    log_odds = np.log((share + _EDGE) / (1 - share + _EDGE))
    return np.column_stack([np.ones(len(share)), log_odds, share - runner_up])


def _logistic(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)
