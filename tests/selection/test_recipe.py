import numpy as np
import pytest
from scipy import sparse

from nearkin import storage
from nearkin.features.features import Features
from nearkin.selection.blocks import BLOCKS
from nearkin.selection.recipe import Recipe, Representation

SHAPE = (9, 7, 3)


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    dense = random.lognormal(size=(90, np.prod(SHAPE)))
    text = sparse.random_array((90, 40), density=0.05, rng=random, format="csr")
    return Features(dense, text), np.arange(90) % 3


def as_array(vectors):
    return vectors.toarray() if sparse.issparse(vectors) else vectors


@pytest.mark.parametrize("name", BLOCKS)
def test_a_row_gets_the_same_bits_alone_in_a_batch_and_after_saving(data, name, tmp_path):
    features, labels = data
    fitted = Recipe(((name, 1.0),), SHAPE).fit(features, labels, 3)
    storage.save(tmp_path / "file", "model", fitted.state())
    loaded = Representation.from_state(storage.load(tmp_path / "file", "model"))
    whole = as_array(fitted.transform(features))
    assert len(np.unique(whole, axis=0)) > 45
    for rows in (slice(0, 1), slice(89, 90), slice(5, 42), slice(0, 0)):
        assert np.array_equal(as_array(loaded.transform(features[rows])), whole[rows])


def test_blocks_count_by_their_weights_whatever_their_widths(data):
    features, labels = data
    vectors = Recipe((("fisher", 2.0), ("standard", 1.0))).fit(features, labels, 3)
    variances = vectors.transform(features).var(axis=0)
    assert [variances[:2].sum(), variances[2:].sum()] == pytest.approx([4, 1], rel=1e-4)


def test_standardising_matches_the_textbook_and_spares_indicators():
    rows = np.column_stack([1e9 + np.arange(50.0) ** 2, np.arange(50) == 0, np.full(50, 7)])
    features = Features(rows, kinds=("number", "indicator", "number"))
    vectors = Recipe((("standard", 1.0),)).fit(features, np.arange(50) % 2, 2).transform(features)
    expected = (rows - rows[1]) / [rows[:, 0].std(), 1, 1]
    np.testing.assert_allclose(vectors - vectors[1], expected, atol=1e-5)


def test_no_blocks_leave_bytes_as_bytes():
    features = Features(np.arange(12, dtype=np.uint8).reshape(4, 3))
    vectors = Recipe().fit(features, np.arange(4), 4).transform(features)
    assert vectors.dtype == np.uint8
    assert np.array_equal(vectors, features.dense)


def test_an_empty_text_is_no_nearer_than_an_unrelated_one():
    features = Features(np.zeros((3, 0)), sparse.csr_array([[3.0, 0], [0, 5], [0, 0]]))
    vectors = Recipe((("terms", 1.0),)).fit(features, np.arange(3), 3).transform(features)
    assert np.array_equal(vectors.toarray(), np.eye(3))


def test_threads_change_no_bit(data, monkeypatch):
    features, labels = data
    recipe = Recipe((("trees", 1.0), ("focused network", 1.0), ("linear", 1.0)))
    alone = recipe.fit(features, labels, 3).transform(features)
    monkeypatch.setattr("nearkin.selection.workshop._ROWS_FOR_THREADS", 0)
    assert np.array_equal(recipe.fit(features, labels, 3).transform(features), alone)
