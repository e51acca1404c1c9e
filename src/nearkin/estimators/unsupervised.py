"""The estimators that need no labels."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.estimators.base import KQueries, RadiusQueries, check_mode


class NearestNeighbors(KQueries, RadiusQueries):
    """Exact neighbour queries, with the parameters of scikit-learn's class."""

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
    ):
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows. They are numbered on from the last."""
        return self._fit(X, partial=True)


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KQueries):
    """Turns rows into a sparse graph of their nearest fitted rows."""

    mode: str

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
    ):
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(X)

    def _finish_fit(self, partial: bool) -> None:
        check_mode(self.mode)
        self._n_features_out = self.n_samples_fit_

    def transform(self, X: Any) -> Any:
        """In distance mode each row gets one more neighbour, since a fitted row finds itself."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)
