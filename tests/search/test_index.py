"""The index's promises: stable ids, errors, copies, files, threads, fork and Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from threadpoolctl import threadpool_info, threadpool_limits

from nearkin import Index, InputError
from nearkin.search import planner, threads
from tests import oracle

RNG = np.random.default_rng(0)
ROWS, QUERIES = RNG.normal(size=(6000, 24)).astype("f4"), RNG.normal(size=(700, 24))
FORMS = {
    "tree": lambda rng, rows: rng.integers(0, 12, (rows, 3)),
    "screen": lambda rng, rows: rng.normal(size=(rows, 12)).astype(rng.choice(["f4", "f8"])),
    "twins": lambda rng, rows: rng.integers(0, 2, (rows, 8)).astype("u1"),
    "sparse": lambda rng, rows: scipy.sparse.random_array((rows, 40), density=0.1, rng=rng).tocsr(),
}


def dense(rows):
    return rows.toarray() if scipy.sparse.issparse(rows) else rows


@pytest.mark.parametrize("form", FORMS)
def test_edits_equal_a_fresh_build_and_survive_saving(form, tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "largest_segment", lambda *_: 900)
    rng, make = np.random.default_rng(1), FORMS[form]
    first = make(rng, 2000)
    index, kept = Index(first), dict(enumerate(dense(first)))
    for step in range(14):
        rows = make(rng, rng.choice([1, 3, 400]))
        kept |= zip(index.add(rows).tolist(), dense(rows), strict=True)
        gone = rng.choice(list(kept), rng.choice([1, 5, 300]), replace=False)
        index.remove(gone)
        kept = {key: row for key, row in kept.items() if key not in set(gone)}
        if step % 5 == 4:
            index.prepare().save(tmp_path / "index")
            index = Index.load(tmp_path / "index")
        queries, ids = make(rng, 12), np.array(list(kept))
        distances, places = oracle.search(queries, np.array(list(kept.values())), 9)
        np.testing.assert_array_equal(index.search(queries, 9), (distances, ids[places]))
    np.testing.assert_array_equal(index.ids, ids)
    np.testing.assert_array_equal(dense(index.rows(ids[::-7])), [kept[key] for key in ids[::-7]])
    fresh = Index(index.rows(ids)).search(k=2)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(index)).search(k=2)[1], ids[fresh[1]])


def test_adding_and_removing_a_row_rebuilds_nothing():
    index = Index(ROWS).prepare()
    built = index.snapshot.segments[0]
    for query in QUERIES[:200]:
        index.remove(index.add([query]) - 6000)
    assert index.snapshot.segments[0] is built
    assert len(index.snapshot.segments) <= 4


def test_ids_are_never_reused_and_a_failed_edit_changes_nothing():
    index = Index(ROWS[:3])
    with pytest.raises(InputError, match="no row with id 3"):
        index.remove([0, 3])
    with pytest.raises(InputError, match="infinity"):
        index.add(ROWS[:2] * np.inf)
    index.remove([0, 1, 2])
    assert (len(index), index.add(ROWS[:1]).tolist()) == (0, [3])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Index(ROWS[:4]).search(QUERIES, 5), "5 neighbours.*4 rows"),
        (lambda: Index(ROWS[:4]).search(k=4), "leaves itself out"),
        (lambda: Index(ROWS).search(QUERIES, 2.5), "whole number"),
        (lambda: Index(ROWS).search(QUERIES[:, 1:]), "23 columns, but the index has 24"),
        (lambda: Index(ROWS).search(QUERIES[0]), "2D array"),
        (lambda: Index(ROWS).search_radius(QUERIES, np.nan), "radius"),
        (lambda: Index([[1, 2], [3]]), "one length"),
        (lambda: Index([["a"]]), "numbers"),
        (lambda: Index([[1j]]), "real numbers"),
        (lambda: Index([[0, 1e200]]), "1e\\+200 in row 0, column 1"),
        (lambda: Index(np.ma.masked_equal([[1, 2]], 2)), "NaN in row 0, column 1"),
        (lambda: Index(scipy.sparse.csr_array([[0, 0], [0, np.nan]])), "row 1, column 1"),
        (lambda: Index([[52.5, 13.4]], "haversine"), "radians"),
        (lambda: Index(ROWS, "cosine", metric_params={"w": np.ones(24)}), "no parameter 'w'"),
        (lambda: Index(ROWS, "minkowski", p=0), "above 0"),
        (lambda: Index(ROWS, "mahalanobis", metric_params={"VI": -np.eye(24)}), "semi-definite"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_located_in_large_input(value):
    rows = np.ones((30_000, 24), "f4")
    rows[29_000, 5] = value
    for call in (Index, Index(ROWS).search):
        with pytest.raises(InputError, match="row 29000, column 5"):
            call(rows)


def test_the_callers_array_can_be_edited_afterwards():
    rows = ROWS.copy()
    index = Index(rows)
    rows[:] = 0
    np.testing.assert_array_equal(index.search(QUERIES), Index(ROWS).search(QUERIES))


@pytest.mark.parametrize("odd_value", [7, 7.5, 256, -1])
def test_floats_are_kept_as_bytes_only_if_nothing_changes(odd_value):
    rows = np.random.default_rng(2).integers(0, 256, (9000, 70)).astype("f4")
    rows[-1, -1] = odd_value
    index = Index(rows)
    assert (index.snapshot.segments[0].rows.dtype == np.uint8) == (odd_value == 7)
    np.testing.assert_array_equal(index.rows(index.ids), rows, strict=True)


def test_bytes_are_saved_at_about_their_size(tmp_path):
    rows = np.random.default_rng(3).integers(0, 256, (3000, 200), np.uint8)
    Index(rows).prepare().save(tmp_path / "index")
    assert (tmp_path / "index").stat().st_size < 1.05 * rows.nbytes


def test_batch_size_and_threads_change_no_bit():
    expected = Index(ROWS, n_jobs=1).search(QUERIES)
    np.testing.assert_array_equal(Index(ROWS, n_jobs=5).search(QUERIES), expected)
    np.testing.assert_array_equal(Index(ROWS).search(QUERIES[9:10])[0], expected[0][9:10])


def test_working_memory_does_not_grow_with_the_queries():
    index = Index(ROWS[:1000]).prepare()
    index.search(QUERIES, 1)
    queries = np.tile(ROWS, (30, 1))
    tracemalloc.start()
    index.search(queries, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < queries.nbytes * 0.75


def test_concurrent_searches_and_edits():
    expected, index, blas = Index(ROWS).search(QUERIES), Index(ROWS), threadpool_info()

    def use(turn):
        index.remove(index.add(ROWS[:50] + 100 + turn))
        return index.search(QUERIES)

    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(use, range(12)):
            np.testing.assert_array_equal(result, expected)
    assert len(index) == len(ROWS)
    assert threadpool_info() == blas


def test_thread_limits_are_honoured():
    with threadpool_limits(1):
        assert threads.thread_count(None) == threads.thread_count(-1) == 1
        assert threads.thread_count(3) == 3


def search_in_child(_):
    return Index(ROWS).search(QUERIES)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_fork():
    expected = search_in_child(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.map_async(search_in_child, [0]).get(120)[0], expected)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_a_search_that_would_take_hours():
    script = """
import numpy as np, nearkin, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
rows = np.random.default_rng(0).random((60_000, 200))
index = nearkin.Index(rows, "minkowski", p=0.1)
index.search(rows[:1])
threading.Timer(0.5, lambda: print(flush=True)).start()
index.search(rows)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=-1, stderr=-1) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=20)[1]
        finally:
            child.kill()
