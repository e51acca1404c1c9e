"""Every engine against the oracle, bit for bit, on inputs meant to break its bounds."""

import numpy as np
import pytest
import scipy.sparse

from nearkin import Index
from nearkin.search import found, segment
from tests import oracle


@pytest.fixture(autouse=True)
def small_searches_use_the_engines_too(monkeypatch):
    monkeypatch.setattr(segment, "_SMALL_JOB", 0)


def low_rank(rng, rows, width):
    spread = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, width))
    return spread + 0.05 * rng.normal(size=(rows, width))


def with_outliers(rng, rows, width):
    data = rng.normal(size=(rows, width))
    data[rng.choice(rows, 12)] *= 10.0 ** rng.integers(3, 30, (12, 1))
    data[3, 0] = 1e30
    return data


def near_duplicates(rng, rows, width):
    centres = rng.normal(size=(7, width))[rng.integers(0, 7, rows)]
    return centres + 1e-6 * rng.normal(size=(rows, width))


SHAPES = {
    "gaussian": lambda rng, *shape: rng.normal(size=shape),
    "low rank": low_rank,
    "offset": lambda rng, *shape: low_rank(rng, *shape) + 1000,
    "unix time": lambda rng, *shape: rng.normal(size=shape) + 1.7e9 * (np.arange(shape[1]) == 1),
    "tiny": lambda rng, *shape: low_rank(rng, *shape) * 1e-30,
    "huge": lambda rng, *shape: low_rank(rng, *shape) * 1e30,
    "mixed magnitudes": lambda rng, *shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-30, 31, (shape[0], 1))
    ),
    "unequal columns": lambda rng, *shape: rng.normal(size=shape) * np.logspace(-6, 6, shape[1]),
    "heavy tails": lambda rng, *shape: rng.standard_cauchy(shape),
    "outliers": with_outliers,
    "near duplicates": near_duplicates,
    "few values": lambda rng, *shape: rng.integers(0, 3 if shape[1] > 3 else 6, shape) * 1.0,
    "two opposite rows": lambda rng, *shape: (
        rng.choice([-1.0, 1.0], (shape[0], 1)) + 1e-3 * rng.normal(size=shape)
    ),
}


def engines(index):
    return {segment._plan.engine.name for segment in index.snapshot.segments}


def assert_exact(rows, queries, engine, metric="euclidean", k=7, **options):
    index = Index(rows, metric, metric_params=options).prepare()
    distances, ids = index.search(queries, k)
    assert engines(index) == {engine}
    expected_distances, expected_ids = oracle.search(queries, rows, k, metric, **options)
    np.testing.assert_array_equal(ids, expected_ids)
    np.testing.assert_array_equal(distances, expected_distances)
    np.testing.assert_array_equal(index.search(queries[:1], k)[0], distances[:1])
    return index


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
@pytest.mark.parametrize("shape", SHAPES)
def test_dense_engines_give_the_oracles_bits(shape, metric):
    rng = np.random.default_rng(list(SHAPES).index(shape))
    for width, dtype, engine in [(3, "f4", "tree"), (13, "f8", "screen"), (141, "f4", "screen")]:
        data = SHAPES[shape](rng, 2520, width).astype(dtype)
        assert_exact(data[20:], data[:20], engine, metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_screen_for_few_queries_groups_nothing_and_gives_the_same_bits(shape, metric):
    data = SHAPES[shape](np.random.default_rng(0), 6040, 27)
    index = Index(data[40:], metric)
    answers = index.search(data[:40], 7)
    assert engines(index) == {"screen"}
    assert not index.snapshot.segments[0]._plan.engine.groups_queries
    np.testing.assert_array_equal(answers, oracle.search(data[:40], data[40:], 7, metric))


@pytest.mark.parametrize(("shape", "grouped"), [("gaussian", False), ("near duplicates", True)])
def test_a_few_hundred_queries_repay_grouping_only_where_rows_clump(shape, grouped):
    data = SHAPES[shape](np.random.default_rng(0), 3000, 24)
    index = Index(data)
    np.testing.assert_array_equal(index.search(data[:400], 1)[1].ravel(), np.arange(400))
    assert index.snapshot.segments[0]._plan.engine.groups_queries == grouped


@pytest.mark.parametrize("size", [30, 1e4, 1e9, 1e12, 1e25, 1e90])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_outliers_that_a_frames_sample_misses(metric, size):
    data = np.random.default_rng(0).normal(size=(3000, 40))
    data[1::401] *= size
    assert_exact(data, np.vstack([data[:20], data[1::401] * 0.9]), "screen", metric, k=1)


def test_an_index_that_keeps_getting_queries_prepares_for_good():
    data = low_rank(np.random.default_rng(0), 20_000, 40)
    index, plans = Index(data), []
    for query in data[:10, None]:
        np.testing.assert_array_equal(index.search(query, 3), oracle.search(query, data, 3))
        plans.append(index.snapshot.segments[0]._plan)
    assert plans[0] is None
    assert plans[-1].engine.groups_queries
    assert plans[-1] is plans[5]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_bytes_of_every_small_width(metric):
    rng = np.random.default_rng(0)
    for width in range(1, 70):
        data = rng.integers(0, 256, (40, width), np.uint8)
        expected = oracle.search(data[:3], data, 40, metric)
        np.testing.assert_array_equal(Index(data, metric).search(data[:3], 40), expected)


def test_a_radius_that_takes_in_thousands_of_rows():
    data = np.random.default_rng(0).integers(0, 9, (12_000, 6))
    for radius in (9, 100):
        _, distances, ids = Index(data).search_radius(data[:1], radius)
        every_distance, every_id = oracle.search(data[:1], data, len(data))
        np.testing.assert_array_equal(ids, every_id[every_distance <= radius])
        np.testing.assert_array_equal(distances, every_distance[every_distance <= radius])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("shape", ["low rank", "tiny", "huge"])
def test_projected_screen_gives_the_oracles_bits(shape, metric):
    rng = np.random.default_rng(1)
    data = SHAPES[shape](rng, 12_010, 50).repeat(4, axis=1)[:, :197]
    data += np.ptp(data, axis=0) * 1e-3 * rng.normal(size=data.shape)
    data[5] *= 1e20
    data[100] *= -1e25
    data[101] = 0
    index = assert_exact(data[10:], data[:10], "screen", metric)
    assert index.snapshot.segments[0]._plan.engine.parts["projection"]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("width", [9, 130, 515])
def test_saturated_bytes(width, metric):
    rng = np.random.default_rng(width)
    data = rng.choice(np.array([0, 255], np.uint8), (1220, width), p=[0.3, 0.7])
    data[::50], data[1::50] = 255, 0
    assert_exact(data[20:], data[:20], "screen", metric)
    assert_exact(data[20:], data[:20] + 0.25, "screen", metric)


@pytest.mark.parametrize("width", [4, 40])
@pytest.mark.parametrize("scale", [1e-200, 1e-158, 1e-140, 1e98])
def test_magnitudes_at_the_edge_of_float64(scale, width):
    data = np.random.default_rng(2).normal(size=(1510, width)) * scale
    for metric in ("euclidean", "manhattan", "cosine"):
        unprepared = Index(data[10:], metric).search(data[:10], 3)
        prepared = Index(data[10:], metric).prepare().search(data[:10], 3)
        np.testing.assert_array_equal(prepared, unprepared)


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_binary_metrics(metric):
    data = np.random.default_rng(3).random((2030, 45)) < 0.15
    data[[2, 40, 41]] = False
    assert_exact(data[30:], data[:30], "screen", metric)
    assert_exact(scipy.sparse.csr_array(data[30:]), data[:30], "inverted", metric)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize(("width", "engine"), [(3, "tree"), (19, "screen")])
def test_column_weights_are_used(width, engine, metric):
    rng = np.random.default_rng(4)
    data, weights = rng.normal(size=(2020, width)) + 1e7, rng.random(width) * 9
    weights[0] = 0
    assert_exact(data[20:], data[:20], engine, metric, w=weights)


@pytest.mark.parametrize("width", [2, 17])
@pytest.mark.parametrize(
    ("metric", "p"),
    [*(("minkowski", p) for p in (0.5, 1.2, 1.5, 3, 7.5)), ("mahalanobis", 2), ("haversine", 2)],
)
def test_metrics_with_transcendental_or_factored_formulas(metric, p, width):
    rng = np.random.default_rng(5)
    data = rng.uniform(-1.5, 1.5, (2020, 2 if metric == "haversine" else width))
    data[:, 1] *= 2
    mixing = rng.normal(size=(width, width))
    options = {
        "minkowski": {"p": p, "w": rng.random(width)},
        "mahalanobis": {"VI": mixing @ mixing.T},
        "haversine": {},
    }[metric]
    index = Index(data[20:], metric, metric_params=options)
    unprepared = index.search(data[:5], 6)
    distances, ids = index.prepare().search(data[:20], 6)
    assert engines(index) <= {"tree", "screen"}
    expected_distances, expected_ids = oracle.search(data[:20], data[20:], 6, metric, **options)
    np.testing.assert_array_equal(ids, expected_ids)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-11)
    np.testing.assert_array_equal(distances[:5], unprepared[0])


def test_missing_values():
    rng = np.random.default_rng(6)
    data = np.where(rng.random((620, 11)) < 0.3, np.nan, rng.normal(size=(620, 11)))
    data[[0, 30]] = np.nan
    assert_exact(data[20:], data[:20], "direct", "nan_euclidean")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
@pytest.mark.parametrize("density", [0.004, 0.2])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sparse_rows_give_the_bits_of_dense_ones(dtype, density, metric):
    rng = np.random.default_rng(7)
    data = (rng.random((1530, 301)) < density) * rng.standard_cauchy((1530, 301))
    data[[1, 60, 61]], data[70:90] = 0, data[2]
    sparse = scipy.sparse.csr_matrix(data.astype(dtype))
    assert_exact(
        sparse[30:], sparse[:30], "direct" if metric == "chebyshev" else "inverted", metric
    )


def test_a_billion_sparse_columns():
    rng = np.random.default_rng(8)
    narrow = scipy.sparse.random_array((900, 400), density=0.03, rng=rng, format="csr")
    parts = narrow.data, narrow.indices * 2_000_000, narrow.indptr
    wide = scipy.sparse.csr_array(parts, shape=(900, 10**9))
    _, ids = Index(wide[20:], "cosine").prepare().search(wide[:20], 4)
    np.testing.assert_array_equal(ids, oracle.search(narrow[:20], narrow[20:], 4, "cosine")[1])


@pytest.mark.parametrize("k", [1, 2, 42, 43, 128, 129, 700, 1500])
@pytest.mark.parametrize(("width", "engine"), [(4, "tree"), (10, "screen")])
@pytest.mark.parametrize("heap", [False, True])
def test_any_k_among_ties_and_twins(heap, width, engine, k, monkeypatch):
    monkeypatch.setattr(found, "_LONGEST_MERGED", k - heap)
    data = np.random.default_rng(9).integers(0, 5 if width == 4 else 2, (1510, width))
    assert_exact(data[10:], data[:10], engine, k=k)


@pytest.mark.parametrize("k", [5000, 12_000])
def test_a_k_in_the_thousands_over_several_segments(k):
    data = np.random.default_rng(11).normal(size=(12_000, 6)).round(1)
    index = Index(data[:11_000])
    index.add(data[11_000:])
    np.testing.assert_array_equal(index.search(data[:3], k), oracle.search(data[:3], data, k))


@pytest.mark.parametrize("form", ["tree", "screen", "inverted"])
def test_radius_search_and_self_join(form):
    rng = np.random.default_rng(10)
    data = rng.integers(0, 7, (900, 3)) if form == "tree" else rng.random((900, 12)) < 0.3
    index = Index(scipy.sparse.csr_array(data) if form == "inverted" else data)
    matrix = oracle.distances(data, data)
    np.fill_diagonal(matrix, np.inf)
    np.testing.assert_array_equal(index.search(k=3), oracle.nearest(matrix, 3))
    assert engines(index) == {form}
    for radius in (0, 2, 100):
        offsets, distances, ids = index.search_radius(None, radius)
        every_distance, every_id = oracle.nearest(matrix, len(data))
        inside = every_distance <= radius
        np.testing.assert_array_equal(np.diff(offsets), inside.sum(axis=1))
        np.testing.assert_array_equal(ids, every_id[inside])
        np.testing.assert_array_equal(distances, every_distance[inside])
