"""What classifiers and regressors share: their targets, and who gets to vote."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from nearkin.errors import InputError
from nearkin.estimators import targets, voting
from nearkin.estimators.ballots import FALLOFFS, Outcome, Weighting
from nearkin.estimators.base import KQueries, NeighborsBase, RadiusQueries
from nearkin.estimators.canvass import Within
from nearkin.estimators.targets import Growing, Output
from nearkin.estimators.voting import Electorate
from nearkin.search.index import check_k


class Supervised(MultiOutputMixin, NeighborsBase):
    weights: Any
    outputs_2d_: bool
    _classifies: bool
    _outputs: list[Output]
    _weights: Growing | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A whole `sample_weight` acts as that many copies of its row, and 0 leaves the row out."""
        return self._fit(X, y, sample_weight, None)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        names = [*FALLOFFS, "auto"] if isinstance(self, KQueries) else [*FALLOFFS]
        if not (self.weights is None or callable(self.weights) or self.weights in names):
            raise InputError(f"weights must be a function or one of {names}, not {self.weights!r}")

    def _take_labels(self, rows: int, extending: bool, *labels: Any) -> Any:
        y, given, declared = labels
        columns, two_dimensional = targets.columns_of(y, rows, squeeze=self._classifies)
        known: list[Any] = self._outputs if extending else [None] * len(columns)
        if len(known) != len(columns):
            raise InputError(f"y has {len(columns)} columns, but was fitted with {len(known)}")
        weights = None if given is None else targets.check_weights(given, rows)
        if not extending:
            if weights is not None and not weights.any():
                raise InputError("sample_weight is zero for every row")
            self.outputs_2d_ = two_dimensional
            self._weights = None if weights is None else Growing.of(weights)
        elif weights is not None or self._weights is not None:
            earlier = self._weights or Growing.of(np.ones(self.n_samples_fit_))
            self._weights = earlier.extended(np.ones(rows) if weights is None else weights)
        if self._classifies:
            declared = (
                declared if two_dimensional and declared is not None else [declared] * len(known)
            )
            self._outputs = [
                targets.with_labels(output, column, weights, classes)
                for output, column, classes in zip(known, columns, declared, strict=True)
            ]
        else:
            self._outputs = list(map(targets.with_values, known, columns))
        self._class_weights: list[Any] = [None] * len(known)
        return () if weights is None else np.flatnonzero(weights == 0)

    def _finish_fit(self, partial: bool) -> None:
        self._electorates = [
            Electorate(
                self.index_,
                output.targets.values,
                len(output.classes) if self._classifies else None,
                None if self._weights is None else self._weights.values,
                class_weights,
                output.frequencies,
            )
            for output, class_weights in zip(self._outputs, self._class_weights, strict=True)
        ]

    def _rule(self) -> tuple[int | Within, Weighting]:
        """Who votes, and how distance weighs on the votes."""
        raise NotImplementedError

    def _outcomes(self, X: Any) -> list[Outcome]:
        queries = self._queries(X)
        return voting.predict(self._electorates, queries, *self._rule())


class KVotes(KQueries, Supervised):
    max_neighbors: int

    def _finish_fit(self, partial: bool) -> None:
        super()._finish_fit(partial)
        rows, automatic = len(self.index_), "auto" in (self.n_neighbors, self.weights)
        if self.n_neighbors != "auto" and not partial:
            check_k(self.n_neighbors, rows)
        if automatic and partial and hasattr(self, "loo_scores_"):
            return  # Choosing again would cost a search over every row.
        self.__dict__.pop("loo_scores_", None)
        self.n_neighbors_ = 1 if self.n_neighbors == "auto" else self.n_neighbors
        self.weights_ = "uniform" if self.weights in (None, "auto") else self.weights
        if automatic and rows > self.n_neighbors_:
            self._choose(rows)

    def _choose(self, rows: int) -> None:
        """Score every k and weighting, and take the best of those left open."""
        open_k = self.n_neighbors == "auto"
        largest = min(check_k(self.max_neighbors, np.inf), rows - 1) if open_k else self.n_neighbors
        weightings = list(dict.fromkeys(["uniform", "distance", self.weights_]))
        errors = voting.leave_one_out_errors(self._electorates, largest, weightings)
        scores = 1 - errors if self._classifies else -errors
        self.loo_scores_ = dict(zip(weightings, scores, strict=True))
        allowed = weightings if self.weights == "auto" else [self.weights_]
        ks = range(1, largest + 1) if open_k else [largest]
        self.weights_, self.n_neighbors_ = max(
            ((weighting, k) for weighting in allowed for k in ks),
            key=lambda choice: self.loo_scores_[choice[0]][choice[1] - 1],
        )

    def _k(self) -> Any:
        return self.n_neighbors_ if self.n_neighbors == "auto" else self.n_neighbors

    def _rule(self) -> tuple[int | Within, Weighting]:
        return self._k(), self.weights_ if self.weights == "auto" else self.weights or "uniform"


class RadiusVotes(RadiusQueries, Supervised):
    def _rule(self) -> tuple[int | Within, Weighting]:
        return Within(self.radius), self.weights or "uniform"
