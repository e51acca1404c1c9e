import errno
import os
import shutil
import signal
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nearkin import storage
from nearkin.errors import InputError

STATE = {
    "scalars": [1, 2.5, None, True, "é\x1b", float("inf")],
    "rows": np.arange(60, dtype=np.float32).reshape(6, 10).T,
    "nested": [{"empty": np.empty((0, 3)), "single": np.array(7), "text": np.array(["a", "bc"])}],
    "dates": np.array(["2020-01-01"], "datetime64[s]"),
}


@pytest.fixture
def path(tmp_path):
    storage.save(tmp_path / "m.knn", "model", STATE)
    return tmp_path / "m.knn"


@pytest.mark.parametrize("limit", [0, storage.CHECKED_BYTES])
def test_a_state_comes_back_aligned_and_read_only(path, monkeypatch, limit):
    monkeypatch.setattr(storage, "CHECKED_BYTES", limit)
    state = storage.load(path, "model")
    np.testing.assert_equal(state, STATE)
    assert state["rows"].dtype == np.float32
    assert state["rows"].ctypes.data % 64 == 0
    assert not state["rows"].flags.writeable


@pytest.mark.parametrize("state", [{1: "a"}, [np.array([None])]])
def test_what_would_not_come_back_is_refused(path, state):
    with pytest.raises(TypeError):
        storage.save(path, "model", state)
    np.testing.assert_equal(storage.load(path, "model"), STATE)


def test_damage_anywhere_gives_an_error_or_the_same_state(path):
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in range(len(whole)):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << rng.integers(8)
        path.write_bytes(flipped)
        try:
            np.testing.assert_equal(storage.load(path, "model"), STATE)
        except InputError:
            refused += 1
    assert refused > 0.8 * len(whole)  # The rest is padding.
    for resized in [whole[:length] for length in range(0, len(whole), 7)] + [whole + b"\n"]:
        path.write_bytes(resized)
        with pytest.raises(InputError, match=r"m\.knn is (damaged|not a nearkin model)"):
            storage.load(path, "model")


@pytest.fixture
def large(path, monkeypatch):
    monkeypatch.setattr(storage, "CHECKED_BYTES", 100)
    storage.save(path, "model", {"rows": np.ones(1000)})
    return path


def test_a_large_file_is_checked_whole_only_once_where_it_lies(large, monkeypatch):
    checked, crc32 = [], zlib.crc32
    monkeypatch.setattr(zlib, "crc32", lambda data: checked.append(len(data)) or crc32(data))

    def reads_the_rows(path, **options):
        checked.clear()
        assert storage.load(path, "model", **options)["rows"].sum() == 1000
        return 8000 in checked

    copy = shutil.copy2(large, large.with_name("copy.knn"))
    shutil.copy2(large.with_name(".m.knn.checked"), large.with_name(".copy.knn.checked"))
    assert [reads_the_rows(path) for path in (large, copy, copy)] == [False, True, False]
    assert reads_the_rows(large, verify=True)
    large.with_name(".m.knn.checked").unlink()
    large.with_name(".m.knn.checked").mkdir()  # No receipt can be written.
    assert [reads_the_rows(large), reads_the_rows(large)] == [True, True]


def test_damage_to_a_large_file_is_an_error_even_with_its_time_put_back(large):
    before, damaged = large.stat(), bytearray(large.read_bytes())
    damaged[4000] ^= 1
    while large.stat().st_ctime_ns == before.st_ctime_ns:  # File clocks tick coarsely.
        large.write_bytes(damaged)
    os.utime(large, ns=(before.st_atime_ns, before.st_mtime_ns))
    for _ in range(2):
        with pytest.raises(InputError, match="damaged"):
            storage.load(large, "model")


def test_other_kinds_and_newer_versions_are_named(path, monkeypatch):
    with pytest.raises(InputError, match="not a nearkin gallery: it is marked 'model'"):
        storage.load(path, "gallery")
    with monkeypatch.context() as newer:
        newer.setattr(storage, "FORMAT_VERSION", 99)
        storage.save(path, "model", STATE)
    with pytest.raises(InputError, match=r"version 99.*upgrade"):
        storage.load(path, "model")


def test_only_a_file_of_the_same_kind_is_replaced(path, tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n")
    for other in (path, tmp_path / "data.csv", tmp_path):
        with pytest.raises(InputError, match="will not be replaced"):
            storage.save(other, "gallery", {})
    assert (tmp_path / "data.csv").read_text() == "a,b\n"
    with pytest.raises(InputError, match="no folder"):
        storage.save(tmp_path / "absent" / "m.knn", "model", {})


def test_links_and_permissions_survive(path, tmp_path):
    path.chmod(0o640)
    (tmp_path / "link").symlink_to(path)
    storage.save(tmp_path / "link", "model", [1])
    assert storage.load(path, "model") == [1]
    assert path.stat().st_mode & 0o777 == 0o640
    storage.save(path, "model", [2], private=True)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        storage.save(path, "model", [1])
    np.testing.assert_equal(storage.load(path, "model"), STATE)
    assert not list(path.parent.glob("*.draft"))


@pytest.mark.parametrize("step", ["zlib.crc32", "os.replace"])
def test_a_kill_leaves_the_old_file_and_no_stale_lock(path, step):
    script = (
        "import os, sys, zlib, numpy; from nearkin import storage;"
        f"{step} = lambda *_: os.kill(os.getpid(), 9);"
        "storage.save(sys.argv[1], 'model', [numpy.ones(9)])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    np.testing.assert_equal(storage.load(path, "model"), STATE)
    storage.save(path, "model", [1])
    assert not list(path.parent.glob("*.draft"))


def test_writers_take_turns(path):
    def count(_):
        with storage.locked(path):
            storage.save(path, "model", storage.load(path, "model") + 1)

    storage.save(path, "model", 0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(20)))
    assert storage.load(path, "model") == 20
