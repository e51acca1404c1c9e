import os
import signal
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nearkin import Index, InputError
from nearkin.distributed import DistributedIndex, cluster, layout

UNEVEN = (0, 3, 500, 0, 1, 396)


def grid(count, width=8, seed=0):
    """Few distinct values, so that distances tie and rows repeat."""
    return np.random.default_rng(seed).integers(0, 3, (count, width)) / 2 + 0.25


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("shard_bytes", [1, 30_000, 2**28])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_same_bits_with_ties_and_tiny_shards(client, metric, shard_bytes):
    X, Q = grid(900), grid(600, seed=1)
    index = DistributedIndex(da.from_array(X, (UNEVEN, 3)), metric, shard_bytes=shard_bytes)
    whole = Index(X, metric)
    assert len(index) == 900
    assert_same(index.search(Q, 7), whole.search(Q, 7))
    assert_same(index.search(Q[:2], 900), whole.search(Q[:2], 900))
    assert_same(index.search(Q[:0], 3), whole.search(Q[:0], 3))
    radius = whole.search(Q[:1], 5)[0][0, -1]
    assert_same(index.search_radius(Q, radius), whole.search_radius(Q, radius))


def test_more_shards_than_one_merge_takes(client):
    X = grid(200, 2)
    index = DistributedIndex(da.from_array(X, (10, 2)), shard_bytes=1)
    assert len(index.parts) == 20
    assert_same(index.search(X, 40), Index(X).search(X, 40))


def test_unknown_chunk_sizes_in_rows_and_queries(client):
    X = grid(400)
    lazy = da.from_array(X, (90, 5))
    kept = lazy[lazy[:, 0] > 0.5]
    assert np.isnan(kept.shape[0])
    X = X[X[:, 0] > 0.5]
    assert_same(DistributedIndex(kept, shard_bytes=1).search(kept, 4), Index(X).search(X, 4))


def test_sparse_chunks(client):
    X = sparse.csr_array(grid(300) - 0.25)
    lazy = da.from_array(X.toarray(), (100, 4)).map_blocks(sparse.csr_array)
    assert_same(DistributedIndex(lazy, shard_bytes=1).search(X, 4), Index(X).search(X, 4))


def test_parquet_in_natural_order_without_the_pandas_index(client, tmp_path):
    X = grid(120, 3)
    frame = pd.DataFrame(X, np.arange(120) ** 2, ["a", "b", "c"])
    for part in range(12):
        frame.iloc[10 * part : 10 * part + 10].to_parquet(tmp_path / f"part.{part}.parquet")
    frame.iloc[:0].to_parquet(tmp_path / "part.12.parquet")
    for source in (tmp_path, str(tmp_path / "*.parquet")):
        assert_same(DistributedIndex(source).search(X, 5), Index(X).search(X, 5))


def test_parquet_embeddings_and_bad_columns(client, tmp_path):
    X, path = grid(50).astype(np.float32), tmp_path / "rows.parquet"
    pq.write_table(pa.table({"name": ["x"] * 50, "vector": list(X)}), path, row_group_size=20)
    index = DistributedIndex(path, columns=["vector"], shard_bytes=1)
    assert_same(index.search(X, 5), Index(X).search(X, 5))
    with pytest.raises(InputError, match=r"'name' .* not numbers"):
        DistributedIndex(path)
    with pytest.raises(InputError, match="no column 'vectors'"):
        DistributedIndex(path, columns=["vectors"])
    with pytest.raises(InputError, match="no Parquet files"):
        DistributedIndex(tmp_path / "absent")


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_statistics_come_from_all_the_rows(client, metric):
    X = np.random.default_rng(0).normal(size=(900, 4)) + 1e4
    X[500:, 0] += np.arange(400)  # The last shard alone would scale this column otherwise.
    lazy, Q = da.from_array(X, (UNEVEN, 4)), X[::20] + 0.1
    index = DistributedIndex(lazy, metric, shard_bytes=1)
    found, expected = index.search(Q, 5), Index(X, metric).search(Q, 5)
    assert_allclose(found[0], expected[0], rtol=1e-9)
    assert_array_equal(found[1], expected[1])
    assert_same(found, Index(X, metric, metric_params=index.metric_params).search(Q, 5))
    assert_same(DistributedIndex(lazy, metric).search(Q, 5), expected)


def test_errors_give_row_numbers_in_the_whole(client):
    X = grid(900)
    index = DistributedIndex(da.from_array(X, (UNEVEN, 8)), shard_bytes=1)
    with pytest.raises(InputError, match=r"901 neighbours.* 900 rows"):
        index.search(X, 901)
    with pytest.raises(InputError, match="7 columns, but the index has 8"):
        index.search(X[:, :7])
    bad = X.copy()
    bad[777, 5] = np.nan
    for work in (index.search, lambda rows: DistributedIndex(rows, shard_bytes=1)):
        with pytest.raises(InputError, match="NaN in row 777, column 5"):
            work(da.from_array(bad, (UNEVEN, 3)))
    bad[777, 0] = 45
    with pytest.raises(InputError, match=r"latitude .* in row 777"):
        DistributedIndex(da.from_array(bad[:, :2], (UNEVEN, 2)), "haversine", shard_bytes=1)
    with pytest.raises(InputError, match="no rows"):
        DistributedIndex(da.zeros((0, 3)))


def test_each_shard_is_read_and_indexed_once_and_spread_out(client, tmp_path):
    def read(number):
        with open(tmp_path / "reads", "a") as log:
            log.write(f"{number}\n")
        return grid(300, seed=number)

    chunks = [da.from_delayed(dask.delayed(read)(n), (300, 8), float) for n in range(4)]
    index = DistributedIndex(da.concatenate(chunks), shard_bytes=1)
    shards = [part.copies[0] for part in index.parts]
    assert len(set(cluster.holders(client, shards))) == 2

    def builds(dask_scheduler):
        keys = set(names)
        log = dask_scheduler.transition_log
        return sum(entry[0] in keys and entry[1:3] == ("processing", "memory") for entry in log)

    names = [future.key for future in shards]
    for seed in range(3):
        index.search(grid(600, seed=seed), 3)
    assert client.run_on_scheduler(builds) == 4
    assert sorted((tmp_path / "reads").read_text().split()) == list("0123")


def test_copies_share_the_queries(client, monkeypatch):
    index, places, submit = DistributedIndex(grid(300)), [], cluster.submit
    monkeypatch.setattr(cluster, "submit", lambda *given: places.append(given[1]) or submit(*given))
    index.search(grid(2000), 3)
    assert sorted(places) == sorted(2 * list(client.nthreads()))


def test_queries_are_sent_only_a_little_ahead(client, monkeypatch):
    X, Q = grid(300), grid(3000, seed=1)
    index, sent, submit = DistributedIndex(X), [], cluster.submit
    monkeypatch.setattr(cluster, "BATCH_BYTES", 10_000)
    monkeypatch.setattr(cluster, "submit", lambda *given: sent.append(1) or submit(*given))
    batches = []
    for batch in index.search_batches(Q, 3):
        batches.append(batch)
        assert len(sent) - len(batches) <= 4
    assert len(batches) > 30
    assert_same(map(np.concatenate, zip(*batches, strict=True)), Index(X).search(Q, 3))


@pytest.mark.parametrize("shard_bytes", [1, 2**28])
def test_a_worker_killed_in_mid_search_changes_nothing(client, monkeypatch, shard_bytes):
    X, Q = grid(900), grid(1500, seed=1)
    index = DistributedIndex(da.from_array(X, (UNEVEN, 8)), shard_bytes=shard_bytes)
    monkeypatch.setattr(cluster, "BATCH_BYTES", 10_000)
    (victim,) = cluster.holders(client, index.parts[0].copies[:1])
    process = client.run(os.getpid)[victim]
    batches = index.search_batches(Q, 5)
    first = next(batches)
    os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM))
    found = map(np.concatenate, zip(first, *batches, strict=True))
    assert_same(found, Index(X).search(Q, 5))
    assert victim not in client.nthreads()


def test_layout_copies_small_data_and_balances_large():
    assert [len(chunks) for chunks in layout.group(np.full(12, 10), 4, 1000)] == [12]
    assert [len(chunks) for chunks in layout.group(np.full(12, 10), 4, 45)] == [3] * 4
    assert sorted(layout.place([120], ["b"], list("abcd"))[0]) == list("abcd")
    homes = layout.place([10] * 8, ["a"] * 8, list("abcd"))
    assert sorted(worker for (worker,) in homes) == list("aabbccdd")


def test_no_cluster_is_a_clear_error():
    with pytest.raises(InputError, match="no Dask cluster"):
        DistributedIndex(grid(5))


def test_a_missing_extra_names_itself():
    code = "import sys; sys.modules['distributed'] = None; import nearkin.distributed"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "nearkin's 'dask' extra" in result.stderr
