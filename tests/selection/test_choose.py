import numpy as np
import pytest
from scipy import sparse

from nearkin.estimators.voting import Electorate
from nearkin.features.features import Features
from nearkin.search.index import Index
from nearkin.selection.choose import choose


def table(rows, text=None):
    return Features(np.asarray(rows, float), text, ("number",) * np.shape(rows)[1])


def hold_out(features, targets, n_classes, n_train, **options):
    """Choose and fit on the first rows, and vote on the rest."""
    seen, known = features[:n_train], targets[:n_train]
    choice = choose(seen, known, n_classes, **options)
    transform = choice.recipe.fit(seen, known, n_classes).transform
    electorate = Electorate(Index(transform(seen), choice.metric), known, n_classes)
    ballots = electorate.poll(transform(features[n_train:]), choice.k)
    return choice, ballots.vote(choice.k, choice.weighting), targets[n_train:]


def words(labels, random):
    """Ten common words a row, and three that belong to its class."""
    own = 200 + 10 * labels[:, None] + random.integers(10, size=(len(labels), 3))
    columns = np.hstack([random.integers(200, size=(len(labels), 10)), own]).ravel()
    rows = np.repeat(np.arange(len(labels)), 13)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)))


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_an_interaction_is_found_among_useless_columns(random):
    rows = random.normal(size=(1200, 20)) * 10.0 ** random.integers(-3, 4, 20)
    labels = ((rows[:, 3] > 0) ^ (rows[:, 7] > 0)).astype(int)
    choice, outcome, truth = hold_out(table(rows), labels, 2, 800)
    assert np.mean(outcome.prediction == truth) > 0.92
    assert choice.candidates[0].score < 0.7  # Standardising alone is not enough.


def test_shuffled_labels_score_at_chance_and_get_low_confidence(random):
    labels = random.integers(2, size=1000)
    choice, outcome, _ = hold_out(table(random.normal(size=(1000, 30))), labels, 2, 400)
    assert max(candidate.score for candidate in choice.candidates) < 0.6
    assert choice.calibration(outcome).mean() < 0.6


def test_confidence_is_calibrated_on_noisy_labels(random):
    rows = random.normal(size=(9000, 3))
    labels = (rows[:, 0] + random.logistic(size=9000) / 2 > 0).astype(int)
    choice, outcome, truth = hold_out(table(rows), labels, 2, 5000, k=3)
    right, confidence = outcome.prediction == truth, choice.calibration(outcome)
    bins = (confidence * 10).astype(int)
    assert np.abs(np.bincount(bins, confidence - right)).sum() / len(right) < 0.04
    assert outcome.share.mean() - right.mean() > 0.06


def test_regression_follows_a_curved_target(random):
    rows = random.uniform(-2, 2, size=(900, 8))
    values = 1000 + np.sin(2 * rows[:, 0]) + rows[:, 1] * rows[:, 2]
    choice, outcome, truth = hold_out(table(rows), values, None, 600)
    error = np.sqrt(np.mean((outcome.prediction - truth) ** 2))
    assert error < 0.4 * values.std()
    assert choice.curve[choice.k] == pytest.approx(error, rel=0.5)


def test_text_and_columns_are_both_used(random):
    in_text, rows = random.integers(2, size=700), random.normal(size=(700, 3))
    labels = 2 * in_text + (rows[:, 0] > 0)
    _, outcome, truth = hold_out(table(rows, words(in_text, random)), labels, 4, 500)
    assert np.mean(outcome.prediction == truth) > 0.9


def test_text_alone(random):
    labels = random.integers(5, size=600)
    _, outcome, truth = hold_out(table(np.zeros((600, 0)), words(labels, random)), labels, 5, 400)
    assert np.mean(outcome.prediction == truth) > 0.97


def test_shifted_stripes_are_told_apart_by_their_gradients(random):
    labels = np.arange(160) % 4
    y, x = np.mgrid[:24, :20]
    angles = labels[:, None, None] * np.pi / 4
    waves = np.sin(x * np.cos(angles) + y * np.sin(angles) + random.uniform(0, 7, (160, 1, 1)))
    pixels = (random.uniform(40, 200, (160, 1, 1)) + 15 * waves).astype(np.uint8)
    features = Features(pixels.reshape(160, -1), image_shape=(24, 20))
    choice, outcome, truth = hold_out(features, labels, 4, 40)
    assert np.array_equal(outcome.prediction, truth)
    assert choice.candidates[0].score < 0.8


def test_the_simplest_candidate_wins_when_all_are_perfect(random):
    labels = np.arange(300) % 2
    choice = choose(table(random.normal(size=(300, 3)) + 50 * labels[:, None]), labels, 2)
    assert choice.recipe.description == "standardised columns"


def test_row_order_and_class_names_change_nothing(random):
    rows = random.normal(size=(300, 5))
    labels = np.digitize(rows[:, 0] * rows[:, 1] + random.normal(size=300) / 4, [-0.3, 0.3])
    order = random.permutation(300)
    one = choose(table(rows), labels, 3)
    other = choose(table(rows[order]), 2 - labels[order], 3)
    assert (one.recipe, one.k, one.weighting) == (other.recipe, other.k, other.weighting)
    losses = [[candidate.loss for candidate in choice.candidates] for choice in (one, other)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-9)


def test_plain_scores_the_given_validation_rows_as_textbook_knn_does(random):
    rows, labels = random.normal(size=(120, 2)) * [1, 50], random.integers(2, size=120)
    choice = choose(table(rows), labels, 2, validation=np.arange(90, 120), plain=True)
    nearest = np.linalg.norm(rows[90:, None] - rows[:90], axis=2).argsort(axis=1)
    for k in (1, 3, 9):
        votes = labels[nearest[:, :k]].mean(axis=1) > 0.5
        assert choice.curve[k] == pytest.approx(np.mean(votes == labels[90:]))
    assert (choice.recipe.parts, choice.metric, choice.weighting) == ((), "euclidean", "uniform")
    assert choice.calibration.coefficients is None


@pytest.mark.parametrize(("metric", "scaled"), [("manhattan", True), ("hamming", False)])
def test_a_given_k_and_metric_are_kept(random, metric, scaled):
    rows = random.integers(3, size=(100, 4))
    choice = choose(table(rows), rows[:, 0], 3, k=7, metric=metric)
    assert {(each.k, each.metric) for each in choice.candidates} == {(7, metric)}
    assert (choice.k, choice.metric, bool(choice.recipe.parts)) == (7, metric, scaled)


def test_one_row_a_class_gets_the_nearest_neighbour(random):
    choice = choose(table(random.normal(size=(30, 3))), np.arange(30), 30)
    assert (choice.k, choice.curve) == (1, {})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [2, 3, 5, 170])
@pytest.mark.parametrize("n_classes", [2, None])
@pytest.mark.parametrize("scale", [[0, 0], [1e300, 1e-300], [1]])
def test_degenerate_tables_give_finite_vectors(random, n_rows, n_classes, scale):
    features = table(random.normal(size=(n_rows, len(scale))) * scale)
    targets = np.arange(n_rows) % 2 * (1 if n_classes else 1.5)
    choice = choose(features, targets, n_classes)
    vectors = choice.recipe.fit(features, targets, n_classes).transform(features)
    assert 1 <= choice.k <= n_rows
    assert np.isfinite(vectors).all()
    assert np.isfinite([candidate.loss for candidate in choice.candidates]).all()


def test_past_the_row_budget_k_is_settled_with_every_voter(random, monkeypatch):
    monkeypatch.setattr("nearkin.selection.sample._MOST_ROWS", 100)
    labels = np.arange(2000) % 400
    rows = random.normal(size=(400, 4))[labels] + random.normal(size=(2000, 4)) / 100
    choice = choose(table(rows), labels, 400)
    assert choice.candidates[0].score < 0.3  # Most classes had no voter in the comparison.
    assert choice.curve[choice.k] > 0.95
