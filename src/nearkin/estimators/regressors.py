"""Regression: the weighted mean of the neighbours' values."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from nearkin.estimators.supervised import KVotes, RadiusVotes, Supervised


class _Regressor(RegressorMixin, Supervised):
    _classifies = False

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result equals a fit on all the rows so far."""
        return self._fit(X, y, sample_weight, None, partial=True)

    def predict(self, X: Any) -> np.ndarray:
        """With X=None, each fitted row is predicted from the others."""
        means = [outcome.prediction for outcome in self._outcomes(X)]
        return np.stack(means, axis=1) if self.outputs_2d_ else means[0].copy()


class KNeighborsRegressor(_Regressor, KVotes):
    """The mean of the k nearest rows. Rows tied for the last places share them.

    `n_neighbors="auto"` and `weights="auto"` work as in `KNeighborsClassifier`, with the negative
    mean squared error as the score.
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        max_neighbors: int = 30,
        device: str | None = None,
    ):
        self._keep_parameters(locals())


class RadiusNeighborsRegressor(_Regressor, RadiusVotes):
    """The mean of the rows within a radius; NaN, with a warning, where there are none."""

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
    ):
        self._keep_parameters(locals())

    def predict(self, X: Any) -> np.ndarray:
        means = super().predict(X)
        if np.isnan(means).any():
            message = "One or more samples have no neighbors within the radius; predicting NaN."
            warnings.warn(message, stacklevel=2)
        return means
