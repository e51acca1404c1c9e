import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import metrics

from nearkin.features.features import Features
from nearkin.workflow import scores
from nearkin.workflow.twins import fingerprints


@pytest.mark.parametrize(("right", "rows"), [(0, 7), (15, 15), (115, 120), (1, 2)])
def test_wilson_interval_matches_scipy(right, rows):
    expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
    assert scores.wilson_interval(right / rows, rows) == pytest.approx(expected, abs=1e-6)


def test_class_scores_match_scikit_learn():
    truth, predicted = np.random.default_rng(0).choice(4, (2, 300), p=[0.5, 0.3, 0.15, 0.05])
    result = scores.class_scores(truth, predicted, "abcd", majority=1)
    precision, recall, _, rows = metrics.precision_recall_fscore_support(truth, predicted)
    for name, expected in {"precision": precision, "recall": recall, "rows": rows}.items():
        assert [entry[name] for entry in result["classes"]] == pytest.approx(expected)
    balanced = metrics.balanced_accuracy_score(truth, predicted)
    assert result["balanced_accuracy"] == pytest.approx(balanced)
    assert result["baseline"] == (truth == 1).mean()
    matrix = scores.confusion_matrix(result, 10)[1]
    np.testing.assert_array_equal(matrix, metrics.confusion_matrix(truth, predicted))


def test_of_many_classes_the_confused_ones_are_shown():
    truth = np.arange(10_000)
    predicted = np.where(truth == 7000, 9000, truth)
    result = scores.class_scores(truth, predicted, [f"c{code}" for code in truth], 0)
    labels, counts = scores.confusion_matrix(result, 3)
    assert labels == ["c0", "c7000", "c9000"]
    assert counts.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 1]]
    assert scores.weakest_classes(result, 5)[0]["label"] == "c7000"


def test_regression_scores_match_scikit_learn_and_the_interval_covers():
    rng = np.random.default_rng(0)
    truth, predicted = rng.normal(size=(2, 50))
    result = scores.regression_scores(truth, predicted, 0.0)
    assert result["r2"] == pytest.approx(metrics.r2_score(truth, predicted))
    assert result["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, predicted))
    intervals = [scores.rmse_of(errors)["interval"] for errors in rng.normal(0, 3, (1000, 200))]
    assert 0.92 < np.mean([low < 3 < high for low, high in intervals]) < 0.98


def test_calibration_error_weighs_bins_by_their_rows():
    result = scores.confidence_scores(np.array([1, 1, 0, 1], bool), np.array([1, 1, 1, 0.5]))
    assert result["calibration_error"] == pytest.approx(0.75 / 3 + 0.25 * 0.5)


def test_fingerprints_are_equal_just_when_rows_are():
    rows = np.random.default_rng(0).integers(0, 3, (3000, 7))
    prints = fingerprints(Features(rows.astype(np.uint8)))
    distinct = len(np.unique(rows, axis=0))
    assert len(set(prints)) == distinct
    split = Features(np.where(rows, rows, -0.0)[:, :3], sparse.csr_array(rows[:, 3:]))
    np.testing.assert_array_equal(fingerprints(split), prints)
