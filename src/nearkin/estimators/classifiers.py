"""Classification: a vote among the neighbours."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from nearkin.errors import InputError
from nearkin.estimators import targets, voting
from nearkin.estimators.supervised import KVotes, RadiusVotes, Supervised


class _Classifier(ClassifierMixin, Supervised):
    _classifies = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, of new classes too. `classes` may name some ahead of their rows."""
        return self._fit(X, y, sample_weight, classes, partial=True)

    def _take_labels(self, rows: int, extending: bool, *labels: Any) -> Any:
        unwanted = super()._take_labels(rows, extending, *labels)
        self.classes_ = self._per_output([output.classes for output in self._outputs])
        return unwanted

    def _per_output(self, results: list[Any]) -> Any:
        return results if self.outputs_2d_ else results[0]

    def _labels(self, number: int, codes: np.ndarray) -> np.ndarray:
        return self._outputs[number].classes[codes]

    def _probabilities(self, X: Any) -> list[np.ndarray]:
        queries = self._queries(X)
        return voting.probabilities(self._electorates, queries, *self._rule())

    def predict(self, X: Any) -> np.ndarray:
        """With X=None, each fitted row is predicted from the others."""
        outcomes = enumerate(self._outcomes(X))
        labels = [self._labels(number, outcome.prediction) for number, outcome in outcomes]
        return np.stack(labels, axis=1) if self.outputs_2d_ else labels[0]

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote. Its argmax is always what `predict` gives."""
        return self._per_output(self._probabilities(X))


class KNeighborsClassifier(_Classifier, KVotes):
    """A vote among the k nearest rows, which never depends on their order.

    `n_neighbors="auto"` scores each k up to `max_neighbors`, and each weighting, by leave-one-out
    accuracy from one search. `loo_scores_[weighting][k - 1]` keeps the scores and `n_neighbors_`
    the best k. With `weights="auto"`, `weights_` is the best weighting.
    """

    class_weight: Any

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
        class_weight: Any = None,
        max_neighbors: int = 30,
        device: str | None = None,
    ):
        self._keep_parameters(locals())

    def _take_labels(self, rows: int, extending: bool, *labels: Any) -> Any:
        unwanted, choices = super()._take_labels(rows, extending, *labels), self.class_weight
        choices = choices if isinstance(choices, list) else [choices] * len(self._outputs)
        if len(choices) != len(self._outputs):
            raise InputError(
                f"class_weight has {len(choices)} entries, not one for each column of y"
            )
        self._class_weights = list(map(targets.class_weights, choices, self._outputs))
        return unwanted


class RadiusNeighborsClassifier(_Classifier, RadiusVotes):
    """A vote among the rows within a radius.

    A query with none gets `outlier_label`, which may be "most_frequent". With None, it is an error.
    """

    outlier_label: Any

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
        outlier_label: Any = None,
        device: str | None = None,
    ):
        self._keep_parameters(locals())

    # No weights: a row of weight 0 would be an outlier, an error that scikit-learn's checks forbid.
    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        return super().fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:  # type: ignore[override]
        return super().partial_fit(X, y, classes)

    def _take_labels(self, rows: int, extending: bool, *labels: Any) -> Any:
        unwanted, choice = super()._take_labels(rows, extending, *labels), self.outlier_label
        if isinstance(choice, str) and choice == "most_frequent":
            choice = [output.classes[output.frequencies.argmax()] for output in self._outputs]
        elif choice is not None:
            choice = list(choice) if np.ndim(choice) else [choice] * len(self._outputs)
            if len(choice) != len(self._outputs):
                raise InputError("outlier_label needs one label for each column of y")
            for label, output in zip(choice, self._outputs, strict=True):
                if np.ndim(label) or isinstance(label, str) != isinstance(output.classes[0], str):
                    raise TypeError(f"outlier_label {label!r} is not like the classes of y")
        self.outlier_label_ = choice
        return unwanted

    def _outlier_label(self, number: int, outliers: Any) -> Any:
        if self.outlier_label_ is None:
            raise InputError(
                f"No neighbors found for {outliers.sum()} test samples, such as row "
                f"{outliers.argmax()}: use a larger radius, or set outlier_label"
            )
        return self.outlier_label_[number]

    def _labels(self, number: int, codes: np.ndarray) -> np.ndarray:
        labels, outliers = super()._labels(number, codes), codes < 0
        if not outliers.any():
            return labels
        return np.where(outliers, self._outlier_label(number, outliers), labels)

    def _probabilities(self, X: Any) -> list[np.ndarray]:
        results = super()._probabilities(X)
        for number, result in enumerate(results):
            if (outliers := ~result.any(axis=1)).any():
                label = self._outlier_label(number, outliers)
                result[outliers] = is_label = self._outputs[number].classes == label
                if not is_label.any():
                    message = f"Outlier label {label} is not a class, so outliers get all zeros."
                    warnings.warn(message, stacklevel=2)
        return results
