"""Each learner against the slow, obvious form of its mathematics."""

import numpy as np
import pytest
from scipy import linalg, sparse

from nearkin.features.features import Features
from nearkin.kernels.trees import CUTS, Forest, add_leaves, grow_tree
from nearkin.selection import nca, projections, terms
from nearkin.selection.calibration import Calibration
from nearkin.selection.folds import make_folds
from nearkin.selection.sample import Sample


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("by_class", [True, False])
def test_the_neighbourhood_gradient_matches_finite_differences(random, by_class):
    points = random.normal(size=(12, 3))
    targets = np.arange(12) % 3 if by_class else random.normal(size=12)

    def loss(points):
        picks = np.exp(-np.linalg.norm(points[:, None] - points, axis=2)) - np.eye(12)
        picks /= picks.sum(axis=1, keepdims=True)
        if by_class:
            return -np.log((picks * (targets[:, None] == targets)).sum(axis=1) + 0.02).mean()
        return np.mean((picks @ targets - targets) ** 2)

    nudges = 1e-6 * np.eye(36).reshape(36, 12, 3)
    expected = [(loss(points + nudge) - loss(points - nudge)) / 2e-6 for nudge in nudges]
    gradient = nca.loss_gradient(points, targets, by_class)
    np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-7)


def test_every_node_of_a_tree_holds_the_newton_step_of_its_rows(random):
    rows = random.integers(6, size=(300, 4)).astype(np.float32)
    slopes = random.normal(size=(300, 3)) / 10 + (rows[:, [2]] > 2)
    curvatures = random.uniform(0.1, 1, (300, 3))
    links = np.zeros((2, 1, 31), np.uint16)
    forest = Forest(links[0], np.zeros((1, 31), np.float32), links[1], np.zeros((1, 31, 3), "f4"))
    columns, draws = random.integers(4, size=(31, CUTS)), random.random((31, CUTS, 2), np.float32)
    gains, sums = np.zeros(4), np.zeros((300, 3), np.float32)
    grow_tree(forest, 0, rows, slopes, curvatures, columns, draws, gains)
    add_leaves(forest, rows, sums)
    column, threshold, child, value = (part[0] for part in forest)

    def check(node, members):
        expected = slopes[members].sum(axis=0) / (curvatures[members].sum(axis=0) + 2)
        np.testing.assert_allclose(value[node], expected, atol=1e-4)
        if child[node] == node:
            assert len(members) >= 4
            assert (sums[members] == value[node]).all()
        else:
            right = rows[members, column[node]] > threshold[node]
            check(child[node], members[~right])
            check(child[node] + 1, members[right])

    check(0, np.arange(300))
    assert gains.argmax() == column[0] == 2


@pytest.mark.parametrize("n_columns", [10, 300])
def test_principal_axes_match_the_singular_vectors(random, n_columns):
    strong = random.normal(size=(200, 3)) * [30, 20, 10] @ random.normal(size=(3, n_columns))
    rows = strong + random.normal(size=(200, n_columns))
    overlap = np.linalg.svd(rows)[2][:3] @ projections.principal_axes(rows, 3)
    np.testing.assert_allclose(np.abs(overlap), np.eye(3), atol=1e-4)


def test_fisher_axes_solve_the_generalised_eigenproblem(random):
    labels = np.arange(300) % 3
    rows = random.normal(size=(300, 5)) @ random.normal(size=(5, 5)) + 3 * np.eye(5)[labels]
    means = np.array([rows[labels == label].mean(axis=0) for label in range(3)])[labels]
    within = np.cov((rows - means).T, bias=True)
    within += 0.1 * np.trace(within) / 5 * np.eye(5)
    expected = linalg.eigh(np.cov(means.T), within)[1][:, :-3:-1]
    fitted = projections.fisher(rows, Sample(Features(rows), labels, 3), shrinkage=0.1)
    np.testing.assert_allclose(np.abs(fitted.matrix), np.abs(expected), atol=1e-4)


def test_term_scores_are_the_ridge_solution(random):
    text = sparse.random_array((80, 30), density=0.2, rng=random, format="csr", dtype=np.float32)
    sample = Sample(Features(np.zeros((80, 0)), text), np.arange(80) % 3, 3)
    centred = text.toarray() - text.toarray().mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + np.eye(30), centred.T @ sample.responses)
    np.testing.assert_allclose(terms.score_terms(text, sample).matrix, expected, atol=1e-4)


def test_calibration_recovers_the_true_chance_and_survives_saving(random):
    class Votes:
        share = random.uniform(0.5, 1, 20_000)
        runner_up = 1 - share

    chance = 0.5 + 0.6 * (Votes.share - 0.5)
    fitted = Calibration.fit(Votes.share, Votes.runner_up, random.random(20_000) < chance)
    assert np.abs(Calibration.from_state(fitted.state())(Votes) - chance).max() < 0.03
    assert np.array_equal(Calibration.from_state(Calibration().state())(Votes), Votes.share)


def test_folds_judge_each_row_once_and_never_one_without_a_classmate(random):
    labels = np.repeat(np.arange(5), [50, 20, 2, 1, 1])
    folds = make_folds(Sample(Features(random.normal(size=(74, 3))), labels, 5), None)
    assert sorted(np.concatenate([fold.judged for fold in folds])) == list(range(72))
    for voters, judged in folds:
        assert sorted([*voters, *judged]) == list(range(74))
        assert set(labels[voters]) == set(range(5))
        assert np.bincount(labels[judged])[:2].tolist() == [10, 4]
