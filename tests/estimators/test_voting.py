"""The tie rules, the k sweep, weights and partial_fit."""

import enum
from collections import Counter

import numpy as np
import pytest

from nearkin import Index, KNeighborsClassifier, KNeighborsRegressor
from nearkin.estimators.voting import Electorate
from nearkin.search import found
from tests import oracle


def discrete(seed, rows=400, width=4, values=4):
    """Ties and identical rows everywhere."""
    rng = np.random.default_rng(seed)
    data = rng.integers(0, values, (rows, width))
    return data, (data[:, 0] + rng.integers(0, 3, rows)) % 4, rng


@pytest.mark.parametrize("weighting", ["uniform", "distance", "squared"])
@pytest.mark.parametrize("k", [1, 2, 6, 25])
@pytest.mark.parametrize(("prepared", "heap"), [(False, False), (True, False), (True, True)])
def test_votes_equal_the_oracles(prepared, heap, k, weighting, monkeypatch):
    monkeypatch.setattr(found, "_LONGEST_MERGED", k - 1 if heap else 1000)
    data, labels, rng = discrete(k, rows=600)
    queries = rng.integers(0, 9, (20, 4)) / 2
    model = KNeighborsClassifier(k, weights=weighting).fit(data, labels)
    means = KNeighborsRegressor(k, weights=weighting).fit(data, labels)
    if prepared:
        model.index_.prepare(), means.index_.prepare()
    predicted, probabilities = model.predict(queries), model.predict_proba(queries)
    np.testing.assert_array_equal(predicted, probabilities.argmax(axis=1))
    for number, distances in enumerate(oracle.distances(queries, data)):
        winner, shares = oracle.classify(distances, labels, k, weighting)
        assert predicted[number] == winner
        expected = [shares.get(label, 0) for label in range(4)]
        np.testing.assert_allclose(probabilities[number], expected)
        np.testing.assert_allclose(means.predict(queries)[number], np.dot(expected, range(4)))


@pytest.mark.parametrize("rows", [120, 700])
def test_leave_one_out_among_twins(rows):
    data, labels, _ = discrete(1, rows)
    matrix = oracle.distances(data[:60], data)
    np.fill_diagonal(matrix, np.inf)
    counts = Counter(labels.tolist())
    expected = [oracle.classify(row, labels, 4, counts=counts) for row in matrix]
    predicted = KNeighborsClassifier(4).fit(data, labels).predict(None)
    assert predicted[:60].tolist() == [winner for winner, _ in expected]
    means = [sum(label * share for label, share in shares.items()) for _, shares in expected]
    np.testing.assert_allclose(KNeighborsRegressor(4).fit(data, labels).predict(None)[:60], means)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
def test_row_order_names_and_threads_change_nothing(weights):
    data, labels, rng = discrete(2, rows=3001, width=6)
    queries = rng.integers(0, 4, (900, 6))
    expected = KNeighborsClassifier(4, weights=weights).fit(data, labels).predict(queries)
    names = np.array(["z", "y", "x", "w"])
    for order, n_jobs in [(rng.permutation(len(data)), 1), (np.argsort(labels), 3)]:
        model = KNeighborsClassifier(4, weights=weights, n_jobs=n_jobs)
        model.fit(data[order], names[labels[order]])
        np.testing.assert_array_equal(model.predict(queries), names[expected])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("classes", [4, 60])
def test_row_order_changes_no_bit_of_a_probability(classes, weights):
    data, _, rng = discrete(4, rows=400, width=6, values=4 if classes == 4 else 2)
    labels = rng.integers(0, classes, len(data))
    model, order = KNeighborsClassifier(7, weights=weights), rng.permutation(len(data))
    expected = model.fit(data, labels).predict_proba(data + 0.5)
    shuffled = model.fit(data[order], labels[order]).predict_proba(data + 0.5)
    np.testing.assert_array_equal(shuffled, expected)


def test_a_function_of_distance_shares_tied_places_like_the_built_in_weighting():
    data, labels, _ = discrete(3)
    built_in, function = (
        KNeighborsClassifier(9, weights=weights).fit(data, labels).predict_proba(data + 0.5)
        for weights in ("distance", lambda distances: 1 / distances)
    )
    np.testing.assert_allclose(function, built_in)


def test_a_tie_goes_to_nearer_voters_then_the_commoner_class_then_label_order():
    def winner(positions, labels):
        return KNeighborsClassifier(2).fit(np.c_[positions], list(labels)).predict([[0]])[0]

    assert winner([-2, 1, 9], "aba") == "b"
    assert winner([-1, 1, 9], "abb") == "b"
    assert winner([-1, 1], "ba") == "a"


def test_half_a_million_identical_rows_vote_as_blocs():
    data = np.zeros((500_000, 8), np.uint8)
    labels = np.arange(len(data)) % 4 == 0
    queries = np.random.default_rng(4).normal(size=(5000, 8))
    electorate = Electorate(Index(data), labels, 2)
    ballots = electorate.poll(queries, 3)
    assert sum(len(voters.distances) for _, voters in ballots._batches) == 2 * len(queries)
    np.testing.assert_allclose(ballots.vote(3, "uniform").share, 0.75)


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
def test_the_curve_equals_refitting_for_each_k(estimator, monkeypatch):
    data, labels, _ = discrete(5, rows=700, width=5)
    searches, visit = [], type(Index(data).snapshot).visit
    with monkeypatch.context() as patch:
        patch.setattr(
            type(Index(data).snapshot), "visit", lambda *given: searches.append(visit(*given))
        )
        model = estimator("auto", weights="auto").fit(data, labels)
    assert len(searches) == 1
    for weights, curve in model.loo_scores_.items():
        refits = np.array(
            [estimator(k, weights=weights).fit(data, labels).predict(None) for k in range(1, 31)]
        )
        scores = (
            refits == labels if estimator is KNeighborsClassifier else -((refits - labels) ** 2)
        )
        np.testing.assert_allclose(curve, scores.mean(axis=1))
    best = max(map(max, model.loo_scores_.values()))
    assert model.loo_scores_[model.weights_][model.n_neighbors_ - 1] == best
    refit = estimator(model.n_neighbors_, weights=model.weights_).fit(data, labels)
    np.testing.assert_array_equal(model.predict(data + 0.3), refit.predict(data + 0.3))


def test_whole_sample_weights_equal_copies_of_rows():
    data, labels, rng = discrete(6, rows=900)
    weights = rng.integers(0, 4, len(data))
    weighted = KNeighborsClassifier(12).fit(data, labels, sample_weight=weights)
    copied = KNeighborsClassifier(12).fit(data.repeat(weights, axis=0), labels.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(data + 0.5), copied.predict_proba(data + 0.5))


def test_small_weights_and_class_weights_scale_votes():
    data, labels = [[0], [1], [2], [9]], ["a", "a", "b", "a"]
    light = KNeighborsClassifier(3).fit(data, labels, sample_weight=[0.1, 0.1, 0.8, 1])
    np.testing.assert_allclose(light.predict_proba([[0]]), [[0.2, 0.8]])
    balanced = KNeighborsClassifier(3, class_weight="balanced").fit(data, labels)
    np.testing.assert_allclose(balanced.predict_proba([[0]]), [[0.4, 0.6]])


def test_partial_fit_equals_a_fresh_fit_as_new_classes_arrive():
    data, labels, _ = discrete(7, rows=900)
    order = np.argsort(-labels, kind="stable")
    data, labels = data[order], np.array(["a", "bb", "ccc", "d"])[labels[order]]
    grown = KNeighborsClassifier(6, class_weight="balanced")
    for part in np.split(np.arange(900), [1, 2, 100, 101, 500, 890]):
        grown.partial_fit(data[part], labels[part].tolist())
    fresh = KNeighborsClassifier(6, class_weight="balanced").fit(data, labels)
    np.testing.assert_array_equal(grown.classes_, fresh.classes_)
    np.testing.assert_allclose(grown.predict_proba(data + 0.5), fresh.predict_proba(data + 0.5))
    np.testing.assert_array_equal(grown.predict(None), fresh.predict(None))


Colour = enum.Enum("Colour", "RED GREEN")


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [2.0, -1.0],
        np.array([7, "seven"], object),
        [Colour.RED, Colour.GREEN],
        np.array(["2027-01-01", "2026-01-01"], "datetime64[D]"),
    ],
)
def test_any_label_type(labels):
    predicted = KNeighborsClassifier(1).fit([[0], [1]], labels).predict([[0], [1]])
    assert list(predicted) == list(labels)


def test_listed_voters_include_ties_and_add_up():
    data, labels, _ = discrete(8)
    ids, _, shares = Electorate(Index(data), labels, 4).voters(data[0] + 0.5, 5, "distance")
    expected = oracle.shares(oracle.distances(data[:1] + 0.5, data)[0], 5, "distance")
    assert dict(zip(ids, shares, strict=True)) == pytest.approx(
        {row: float(share) for row, share in expected.items()}
    )
