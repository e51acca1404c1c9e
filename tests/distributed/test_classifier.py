import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from nearkin import InputError, KNeighborsClassifier
from nearkin.distributed import DistributedKNeighborsClassifier


def tied(count, width, seed=0):
    random = np.random.default_rng(seed)
    return random.integers(0, 3, (count, width)) * 0.7, random.choice(list("wxyz"), count)


@pytest.mark.parametrize(
    ("width", "shard_bytes", "options"),
    [
        (2, 1, {}),
        (7, 1, {"class_weight": "balanced"}),
        (7, 2**28, {}),
    ],
)
def test_votes_equal_the_in_memory_classifier(client, width, shard_bytes, options):
    (X, y), (Q, _) = tied(4000, width), tied(600, width, seed=1)
    y[-1], Q[::2] = "a", Q[::2] + 0.35  # A class that one shard alone has, and queries in between.
    ours = DistributedKNeighborsClassifier(shard_bytes=shard_bytes, **options)
    ours.fit(da.from_array(X, ((2, 0, 3500, 498), -1)), da.from_array(y, 1100))
    for k, weights in [(1, "uniform"), (6, "uniform"), (9, "distance"), (4, lambda d: 1 / (1 + d))]:
        theirs = KNeighborsClassifier(k, weights=weights, **options).fit(X, y)
        ours.set_params(n_neighbors=k, weights=weights)
        assert_array_equal(ours.classes_, theirs.classes_)
        assert_array_equal(ours.predict(Q), theirs.predict(Q))
        # Identical rows are weighed as one bloc within a shard, and one by one across shards.
        rounding = 1e-13 if options or callable(weights) else 0
        assert_allclose(ours.predict_proba(Q), theirs.predict_proba(Q), rtol=rounding)
    assert_array_equal(ours.kneighbors(Q), theirs.kneighbors(Q))


def test_probabilities_have_the_same_bits_where_no_distances_tie(client):
    random = np.random.default_rng(0)
    X, y, Q = random.normal(size=(900, 8)), random.integers(0, 5, 900), random.normal(size=(600, 8))
    ours = DistributedKNeighborsClassifier(9, weights="distance", shard_bytes=1)
    ours.fit(da.from_array(X, (200, 8)), y)
    theirs = KNeighborsClassifier(9, weights="distance").fit(X, y)
    assert_array_equal(ours.predict_proba(Q), theirs.predict_proba(Q))


def test_a_tied_vote_goes_to_the_class_more_frequent_overall(client):
    X, y = np.array([[-1.0], [9], [1], [9], [9], [9]]), list("aabbbb")
    ours = DistributedKNeighborsClassifier(2, shard_bytes=1).fit(da.from_array(X, 2), y)
    assert ours.predict([[0.0]]).tolist() == ["b"]
    assert_allclose(ours.predict_proba([[0.0]]), [[0.5, 0.5]])


def test_labels_from_a_parquet_column(client, tmp_path):
    X, y = tied(200, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=pd.Categorical(y))
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=70)
    ours = clone(DistributedKNeighborsClassifier(shard_bytes=1, client=client))
    theirs = KNeighborsClassifier().fit(X, y)
    assert_array_equal(ours.fit(tmp_path, "kind").predict(X), theirs.predict(X))
    assert ours.score(da.from_array(X, (90, 3)), da.from_array(y)) == theirs.score(X, y)


def test_bad_labels_and_k(client):
    X, y = tied(100, 2)
    lazy, ours = da.from_array(X, (30, 2)), DistributedKNeighborsClassifier(shard_bytes=1)
    with pytest.raises(NotFittedError):
        ours.predict(X)
    with pytest.raises(InputError, match="100 rows, but y has 99"):
        ours.fit(lazy, y[1:])
    with pytest.raises(InputError, match="NaN in row 71"):
        ours.fit(lazy, np.where(np.arange(100) == 71, np.nan, 1))
    with pytest.raises(InputError, match="101 neighbours"):
        ours.set_params(n_neighbors=101).fit(lazy, y)
