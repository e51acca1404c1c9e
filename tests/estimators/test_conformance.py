"""The estimators against scikit-learn's own checks, tools and results."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn import neighbors
from sklearn.base import clone
from sklearn.manifold import Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import nearkin
from tests import oracle

NAMES = [name for name in nearkin.__all__ if "Neighbors" in name]
RNG = np.random.default_rng(0)
X, QUERIES = RNG.normal(size=(150, 4)), RNG.normal(size=(30, 4))
LABELS = np.array(["no", "yes"])[(X[:, 0] + RNG.normal(size=150) > 0) * 1]
VALUES = RNG.normal(size=(150, 2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_checks(name):
    check_estimator(getattr(nearkin, name)())
    check_dataframe_column_names_consistency(name, getattr(nearkin, name)())


def both(name, *data, **options):
    return [getattr(library, name)(**options).fit(*data) for library in (nearkin, neighbors)]


@pytest.mark.filterwarnings("ignore:Parameter p is found")
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p": 1},
        {"p": 3, "metric_params": {"w": np.arange(1.0, 5)}},
        {"metric": "chebyshev", "algorithm": "kd_tree", "leaf_size": 3},
        {"metric": "cosine"},
        {"metric": "correlation"},
        {"metric": "seuclidean", "metric_params": {"V": np.arange(1.0, 5)}},
        {"metric": "mahalanobis", "metric_params": {"VI": np.eye(4) + 0.3}},
        {"metric": lambda a, b, scale: scale * abs(a - b).sum(), "metric_params": {"scale": 2}},
    ],
)
def test_results_equal_scikit_learns(options, weights):
    radius = np.quantile(neighbors.NearestNeighbors(**options).fit(X).kneighbors(QUERIES)[0], 1)
    for prefix, size in [("K", {"n_neighbors": 7}), ("Radius", {"radius": radius * 1.01})]:
        settings = {"weights": weights, **size, **options}
        ours, theirs = both(f"{prefix}NeighborsClassifier", X, LABELS, **settings)
        np.testing.assert_allclose(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES))
        assert ours.effective_metric_ == theirs.effective_metric_
        ours, theirs = both(f"{prefix}NeighborsRegressor", X, VALUES, **settings)
        np.testing.assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.coo_array])
@pytest.mark.parametrize("queries", [None, QUERIES])
def test_neighbours_and_graphs_equal_scikit_learns(form, queries):
    ours, theirs = both("NearestNeighbors", form(X), radius=1.2)
    np.testing.assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
    for mine, other in zip(
        ours.radius_neighbors(queries)[1],
        theirs.radius_neighbors(queries, sort_results=True)[1],
        strict=True,
    ):
        np.testing.assert_array_equal(mine, other)
    for graph in ("kneighbors_graph", "radius_neighbors_graph"):
        for mode in ("connectivity", "distance"):
            mine, other = (getattr(side, graph)(queries, mode=mode) for side in (ours, theirs))
            assert type(mine) is type(other)
            np.testing.assert_allclose(mine.toarray(), other.toarray())


@pytest.mark.parametrize("graph", [False, True])
def test_precomputed_distances(graph):
    square, asked = oracle.distances(X, X), oracle.distances(QUERIES, X)
    if graph:
        transformer = nearkin.KNeighborsTransformer(n_neighbors=6)
        square, asked = transformer.fit_transform(X), transformer.transform(QUERIES)
    ours = nearkin.KNeighborsClassifier(metric="precomputed").fit(square, LABELS)
    theirs = neighbors.KNeighborsClassifier().fit(X, LABELS)
    np.testing.assert_array_equal(ours.predict(asked), theirs.predict(QUERIES))
    np.testing.assert_array_equal(ours.predict(None), theirs.predict(None))
    if graph:
        with pytest.raises(ValueError, match="fewer than 9 neighbours"):
            ours.set_params(n_neighbors=9).predict(asked)


def test_transformer_feeds_scikit_learn():
    shapes = [
        make_pipeline(
            library.KNeighborsTransformer(n_neighbors=8),
            Isomap(n_neighbors=8, metric="precomputed", eigen_solver="dense"),
        ).fit_transform(X)
        for library in (nearkin, neighbors)
    ]
    np.testing.assert_allclose(*shapes, atol=1e-8)


def test_several_outputs_and_outliers():
    labels = np.stack([LABELS, LABELS[::-1]], axis=1)
    ours, theirs = both("KNeighborsClassifier", X, labels)
    np.testing.assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES))
    np.testing.assert_allclose(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES))
    options = {"radius": 0.7, "weights": "distance", "outlier_label": "most_frequent"}
    ours, theirs = both("RadiusNeighborsClassifier", X, labels, **options)
    np.testing.assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES))
    np.testing.assert_allclose(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES))
    ours.set_params(outlier_label="unknown").fit(X, LABELS)
    assert ours.predict([[9, 9, 9, 9]]).tolist() == ["unknown"]
    with pytest.raises(ValueError, match="No neighbors found"):
        ours.set_params(outlier_label=None).fit(X, LABELS).predict([[9, 9, 9, 9]])


def test_grid_search_in_worker_processes():
    scores = [
        GridSearchCV(
            make_pipeline(StandardScaler(), library.KNeighborsClassifier()),
            {"kneighborsclassifier__n_neighbors": [1, 5, 9]},
            n_jobs=2,
        )
        .fit(X, LABELS)
        .cv_results_["mean_test_score"]
        for library in (nearkin, neighbors)
    ]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_have_their_column_names_checked(frame):
    table = frame(dict(zip("abcd", X.T, strict=True)))
    model = pickle.loads(pickle.dumps(clone(nearkin.KNeighborsClassifier(1)).fit(table, LABELS)))
    np.testing.assert_array_equal(model.predict(table), LABELS)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["b", "a", "c", "d"]])


@pytest.mark.parametrize(
    ("rows", "labels", "options", "cause"),
    [
        (X[:0], LABELS[:0], {}, "0 sample"),
        ([[1, 2], [3]], [0, 1], {}, "inhomogeneous"),
        (np.where(X[7, 2] == X, np.nan, X)[:, 1:], LABELS, {}, "NaN in row 7, column 1"),
        (X, LABELS[1:], {}, "150 rows"),
        (X, [None, *LABELS[1:]], {}, "missing label"),
        (X[:3, :2], [4, 5, 6], {}, "5 neighbours.*3 rows"),
        (X, LABELS, {"metric": "euclid"}, "unknown metric 'euclid'"),
        (X, LABELS, {"class_weight": {"maybe": 2}}, "'maybe'"),
    ],
)
def test_bad_input_leaves_a_fitted_model_as_it_was(rows, labels, options, cause):
    model = nearkin.KNeighborsClassifier().fit(X, LABELS)
    before = model.predict_proba(QUERIES)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**options).fit(rows, labels)
    model.set_params(metric="minkowski", class_weight=None)
    with pytest.raises(ValueError, match="3 features"):
        model.partial_fit(X[:, 1:], LABELS)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, np.full(150, "a new class"))
    np.testing.assert_array_equal(model.predict_proba(QUERIES), before)
    assert (model.n_features_in_, model.classes_.tolist()) == (4, ["no", "yes"])
