"""What the six estimators share: fitting an `Index`, checking input, and neighbour queries."""

import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, validate_data

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.index import Index, check_k, check_radius

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_BY_POWER = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


class NeighborsBase(BaseEstimator):
    """`algorithm` and `leaf_size` are hints that change no result: the planner picks the engine."""

    algorithm: str
    leaf_size: int
    metric: Any
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    p: float | None
    index_: Index

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn's `clone` requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def _fit(self, X: Any, *labels: Any, partial: bool = False) -> Self:
        """Fit a copy and take it over, so that an error leaves this estimator as it was."""
        fitted = copy.copy(self)
        fitted._check_parameters()
        extending = partial and hasattr(self, "index_")
        rows = fitted._rows(X, reset=not extending)
        if not extending:
            options = {
                name: getattr(self, name) for name in ("p", "metric_params", "n_jobs", "device")
            }
            fitted.index_ = Index(rows, self.metric, **options)
            fitted._describe_metric()
        unwanted = fitted._take_labels(rows.shape[0], extending, *labels)
        first_id = fitted.index_.add(rows)[0] if extending else 0
        if len(unwanted):
            fitted.index_.remove(first_id + unwanted)
        fitted.n_samples_fit_ = fitted.index_.snapshot.next_id
        fitted._finish_fit(partial)
        self.__dict__ = fitted.__dict__
        return self

    def _check_parameters(self) -> None:
        if self.algorithm not in _ALGORITHMS:
            raise InputError(f"algorithm must be one of {_ALGORITHMS}, not {self.algorithm!r}")
        if not isinstance(self.leaf_size, int | np.integer) or self.leaf_size < 1:
            raise InputError(f"leaf_size must be a whole number above 0, not {self.leaf_size!r}")
        if getattr(self, "radius", None) is not None:
            check_radius(self.radius)
        if getattr(self, "n_neighbors", None) not in (None, "auto"):
            check_k(self.n_neighbors, np.inf)

    def _take_labels(self, rows: int, extending: bool, *labels: Any) -> Any:
        """Check and keep the labels of new rows. Return the positions of rows to leave out."""
        return ()

    def _finish_fit(self, partial: bool) -> None:
        pass

    def _describe_metric(self) -> None:
        self.effective_metric_ = self.metric
        self.effective_metric_params_ = options = dict(self.metric_params or {})
        if self.metric == "minkowski":
            power, weights = options.pop("p", self.p), options.pop("w", None)
            if weights is None and power in _BY_POWER:
                self.effective_metric_ = _BY_POWER[power]
            else:
                options.update(p=power, w=weights)

    def _rows(self, X: Any, reset: bool) -> Any:
        """Numbers in rows, under the right column names. `Index` checks the values."""
        rows = check_array(
            X, accept_sparse="csr", ensure_all_finite=False, estimator=self, input_name="X"
        )
        validate_data(self, X, reset=reset, skip_check_array=True)
        return rows

    def _queries(self, X: Any) -> Any:
        if "index_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first")
        if self.index_.n_jobs != self.n_jobs:
            threads.check_jobs(self.n_jobs)
            self.index_.n_jobs = self.n_jobs
        if X is None:
            if len(self.index_) != self.n_samples_fit_:
                raise InputError("X=None needs every fitted row, but some have weight 0")
            return None
        # scikit-learn's checks cost more than a small search, and a plain array needs none.
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu" and len(X)
        if plain and X.shape[1] == self.n_features_in_ and "feature_names_in_" not in self.__dict__:
            return X
        return self._rows(X, reset=False)

    def _graph(self, offsets: np.ndarray, distances: np.ndarray, ids: np.ndarray, mode: str) -> Any:
        values = distances if check_mode(mode) == "distance" else np.ones(len(ids))
        arrays = get_config().get("sparse_interface") == "sparray"
        shape = len(offsets) - 1, self.n_samples_fit_
        # Narrow indices where they fit, which scikit-learn's own estimators insist on.
        graph = sparse.csr_matrix((values, ids, offsets), shape=shape)
        return sparse.csr_array(graph) if arrays else graph


def check_mode(mode: str) -> str:
    if mode not in ("connectivity", "distance"):
        raise InputError(f'mode must be "connectivity" or "distance", not {mode!r}')
    return mode


class KQueries(NeighborsBase):
    n_neighbors: Any

    def _k(self) -> Any:
        return self.n_neighbors

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Distances and row numbers of the nearest rows. With no X, each row's, itself left out."""
        queries = self._queries(X)
        found = self.index_.search(queries, self._k() if n_neighbors is None else n_neighbors)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The same neighbours as a sparse matrix of ones, or of distances."""
        distances, ids = self.kneighbors(X, n_neighbors)
        offsets = np.arange(len(ids) + 1) * ids.shape[1]
        return self._graph(offsets, distances.ravel(), ids.ravel(), mode)


class RadiusQueries(NeighborsBase):
    radius: float

    def _within(self, X: Any, radius: float | None) -> Any:
        queries = self._queries(X)
        return self.index_.search_radius(queries, self.radius if radius is None else radius)

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each query, arrays of distances and row numbers. They are always sorted."""
        offsets, distances, ids = self._within(X, radius)
        edges = offsets.tolist()

        def ragged(values: np.ndarray) -> np.ndarray:
            parts = map(values.__getitem__, map(slice, edges, edges[1:]))
            return np.fromiter(parts, object, len(edges) - 1)

        return (ragged(distances), ragged(ids)) if return_distance else ragged(ids)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """The same neighbours as a sparse matrix of ones, or of distances."""
        offsets, distances, ids = self._within(X, radius)
        return self._graph(offsets, distances, ids, mode)
