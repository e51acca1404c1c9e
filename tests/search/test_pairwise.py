import numpy as np
import pytest
import scipy.sparse

from nearkin import InputError, pairwise_distances
from nearkin.search.pairwise import TOLERANCE
from tests import oracle
from tests.search.test_engines import SHAPES


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("shape", SHAPES)
def test_within_tolerance_and_exactly_zero_for_identical_rows(shape, metric):
    rows = SHAPES[shape](np.random.default_rng(0), 300, 31).astype("f4")
    rows[17] = rows[200]
    found = pairwise_distances(rows, metric=metric)
    np.testing.assert_allclose(found, oracle.distances(rows, rows, metric), rtol=TOLERANCE, atol=0)
    assert found[17, 200] == found.diagonal().max() == found.min() == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard"])
def test_sparse_rows(metric):
    rows = scipy.sparse.random_array((400, 90), density=0.03, rng=np.random.default_rng(1)).tocsr()
    expected = oracle.distances(rows[:150], rows, metric)
    np.testing.assert_allclose(pairwise_distances(rows[:150], rows, metric), expected, TOLERANCE)


def test_real_measurements_against_themselves(assets):
    rows = np.loadtxt(assets / "data/tables/wdbc.data", "f4", delimiter=",", usecols=range(2, 32))
    found = pairwise_distances(rows)
    assert found.diagonal().max() == found.min() == 0


def test_widths_must_match():
    with pytest.raises(InputError, match="X has 2 columns, but Z has 3"):
        pairwise_distances(np.ones((1, 2)), np.ones((1, 3)))
