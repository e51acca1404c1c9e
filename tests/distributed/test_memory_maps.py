import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index, storage
from nearkin.search import planner


@pytest.fixture(scope="module")
def rows():
    rows = np.random.default_rng(0).standard_normal((40_000, 128), np.float32)
    rows[-50:] = rows[:50]  # Ties, in different segments.
    return rows


@pytest.fixture
def expected(rows, monkeypatch):
    monkeypatch.setattr(planner, "largest_segment", lambda metric, rows: 4000)
    return Index(rows).search(rows[:50], 5)


def search_and_peak(open_index, queries):
    open_index().search(queries, 5)  # Loading the kernels is not what is measured.
    tracemalloc.start()
    try:
        return open_index().search(queries, 5), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_mapped_npy_is_searched_in_place(rows, expected, tmp_path):
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    found, peak = search_and_peak(lambda: Index(mapped, n_jobs=1), rows[:50])
    assert_array_equal(found, expected)
    assert peak < 0.75 * rows.nbytes


def test_a_large_saved_index_is_neither_copied_nor_rebuilt(rows, expected, tmp_path, monkeypatch):
    Index(rows).prepare().save(tmp_path / "rows.index")
    monkeypatch.setattr(storage, "CHECKED_BYTES", 2**20)
    monkeypatch.setattr(planner, "prepare", lambda *_: pytest.fail("an engine was rebuilt"))
    found, peak = search_and_peak(lambda: Index.load(tmp_path / "rows.index", 1), rows[:50])
    assert_array_equal(found, expected)
    assert peak < 0.15 * rows.nbytes
