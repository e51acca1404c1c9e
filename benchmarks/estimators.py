"""Time through the estimators and `pairwise_distances`. Run `python -m benchmarks.estimators`."""

import numpy as np
import sklearn.metrics
from sklearn import neighbors
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV

import nearkin
from benchmarks import datasets, workloads
from benchmarks.timing import duration, machine, measure, print_header, print_row


def side_by_side(name, ours, other_name, other, calls=1, agree=None):
    ours()  # Loads the compiled kernels.
    (mine, _, my_result), (theirs, _, their_result) = measure(ours, 4), measure(other, 4)
    assert agree is None or agree(my_result, their_result), f"{name}: the answers differ"
    print_row(
        name, duration(mine / calls), other_name, duration(theirs / calls), f"{theirs / mine:.2f}x"
    )


def overhead():
    data = workloads.gaussian(128)
    rows, queries = data[10_000:], data[:10_000]
    for classes in (2, 10_000):
        labels = np.random.default_rng(0).integers(0, classes, len(rows))
        side_by_side(
            f"`fit` + `predict`, 100k x 128, {classes:,} classes",
            lambda labels=labels: (
                nearkin.KNeighborsClassifier(10).fit(rows, labels).predict(queries)
            ),
            "bare `Index`",
            lambda: nearkin.Index(rows).search(queries, 10),
        )


def choosing_k():
    rows, labels = datasets.letters()
    grid = GridSearchCV(neighbors.KNeighborsClassifier(), {"n_neighbors": range(1, 31)}, n_jobs=-1)
    side_by_side(
        "Choosing k from 1 to 30, letters",
        lambda: nearkin.KNeighborsClassifier("auto").fit(rows, labels),
        "`GridSearchCV`, 5 folds",
        lambda: grid.fit(rows, labels),
        agree=lambda ours, theirs: (
            abs(max(ours.loo_scores_["uniform"]) - theirs.best_score_) < 0.02
        ),
    )


def against_scikit_learn(name, work, calls=1):
    side_by_side(
        name,
        lambda: work(nearkin),
        "scikit-learn",
        lambda: work(neighbors),
        calls,
        lambda ours, theirs: np.isclose(ours, theirs, atol=1e-6).mean() > 0.98,
    )


def one_row():
    rows, labels = load_iris(return_X_y=True)
    models = {side: side.KNeighborsClassifier().fit(rows, labels) for side in (nearkin, neighbors)}
    against_scikit_learn(
        "Predicting one iris row",
        lambda side: [models[side].predict(row[None]) for row in rows],
        calls=len(rows),
    )


def other_features():
    data = workloads.gaussian(20, 55_000).astype(np.float64)
    rows, queries, values = data[5000:], data[:5000], data[5000:, :3]
    labels = values.argmax(axis=1)
    for name, work in {
        "`predict_proba`, distance weights": lambda side: (
            side.KNeighborsClassifier(weights="distance").fit(rows, labels).predict_proba(queries)
        ),
        "Regression, 3 outputs": lambda side: (
            side.KNeighborsRegressor().fit(rows, values).predict(queries)
        ),
        "Radius classifier": lambda side: (
            side.RadiusNeighborsClassifier(3.6, outlier_label=0)
            .fit(rows, labels)
            .predict_proba(queries)
        ),
        "`KNeighborsTransformer`": lambda side: (
            side.KNeighborsTransformer().fit(rows).transform(queries).data
        ),
    }.items():
        against_scikit_learn(f"{name}, 50k x 20", work)


def other_metrics():
    data = workloads.gaussian(20, 21_000).astype(np.float64)
    for metric, values, options in [
        ("chebyshev", data, {}),
        ("minkowski", data, {"p": 3}),
        ("mahalanobis", data, {"metric_params": {"VI": np.eye(20) + 0.1}}),
        ("hamming", np.round(data), {}),
        ("jaccard", data > 0.5, {}),
        ("haversine", np.tanh(data[:, :2]), {}),
        ("nan_euclidean", np.where(data > 1.5, np.nan, data), {}),
    ]:

        def distances(side, metric=metric, values=values, options=options):
            model = side.NearestNeighbors(metric=metric, n_jobs=-1, **options)
            return model.fit(values[1000:]).kneighbors(values[:1000])[0]

        against_scikit_learn(f"`kneighbors`, {metric}, 20k rows", distances)


def pairwise():
    for width in (16, 784):
        rows = workloads.gaussian(width, 9000).astype(np.float64)
        side_by_side(
            f"`pairwise_distances`, 4k x 5k x {width}",
            lambda rows=rows: nearkin.pairwise_distances(rows[:4000], rows[4000:]),
            "scikit-learn",
            lambda rows=rows: sklearn.metrics.pairwise_distances(rows[:4000], rows[4000:]),
            agree=np.allclose,
        )


def growing():
    data = workloads.gaussian(16, 1_000_050)
    model = nearkin.KNeighborsClassifier().fit(data[50:], data[50:, 0] > 0)
    model.index_.prepare()

    def add_and_predict():
        return [model.partial_fit(row[None], [True]).predict(row[None]) for row in data[:50]]

    side_by_side(
        "Adding a row to 1M x 16, then predicting it",
        add_and_predict,
        "scikit-learn, refitting",
        lambda: [
            neighbors.KNeighborsClassifier().fit(data, data[:, 0] > 0).predict(data[:1])
            for _ in range(50)
        ],
        calls=50,
    )


if __name__ == "__main__":
    print(machine())
    print_header("job", "nearkin", "against", "its time", "ratio")
    for section in (
        overhead,
        one_row,
        other_features,
        other_metrics,
        pairwise,
        growing,
        choosing_k,
    ):
        section()
