"""Search at ten times the size, beyond memory and beyond one process. Linux only.

Run `python -m benchmarks.scale [SECTION...]`. It needs 6 GB free in the temporary folder, which
must be on a disk. FASHION_MNIST names the folder of the four IDX files.
"""

import argparse
import logging
import multiprocessing
import re
import tempfile
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import nearkin
from benchmarks import datasets
from benchmarks.timing import duration, measure, print_header, print_row, status_bytes
from nearkin.search.segment import state_bytes

WIDTH, K, QUERIES, BLOCK = 128, 10, 500, 100_000


def gaussian(count, seed):
    """Rows with no structure, so that the index can skip none of them."""
    return np.random.default_rng(seed).standard_normal((count, WIDTH), np.float32)


def in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def growth(folder, scale):
    usual = {"rows": 100_000, "columns": 64, "queries": 10_000, "k": K}
    jobs = {"100k x 64 float32, 10k queries": usual}
    jobs |= {f"10x the {name}": usual | {name: 10 * size} for name, size in usual.items()}
    jobs["uint8"] = usual | {"dtype": np.uint8}
    print_header("Gaussian rows", "build + search", "index / data", "working memory")
    for name, job in jobs.items():
        rows, queries = (int(job[part] * scale) for part in ("rows", "queries"))
        data = np.random.default_rng(0).standard_normal((rows + queries, job["columns"]), "f4")
        data = (data * 30 + 128).clip(0, 255).astype(job.get("dtype", np.float32))

        def search(data=data, rows=rows, k=job["k"]):
            index = nearkin.Index(data[:rows])
            return index, index.search(data[rows:], k)

        search(data[:22_000], 20_000)  # Loads the kernels.
        took, peak, (index, found) = measure(search, budget=0)
        held = sum(
            state_bytes([part.state(compact=False), part.ids]) for part in index.snapshot.segments
        )
        working = peak - held - sum(part.nbytes for part in found)
        ratio = held / data[:rows].nbytes
        print_row(name, duration(took), f"{ratio:.2f}x", f"{working / 1e6:.0f} MB")
        del index, found


def search_mapped(path, count):
    """Seconds to build, seconds a query, and peak private bytes."""
    peak, queries = [0], gaussian(QUERIES, 2**31)

    def watch():
        while True:
            peak[0] = max(peak[0], status_bytes("RssAnon"))
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    nearkin.Index(gaussian(5000, 0)).search(queries, K)  # Loads the kernels.
    start = time.perf_counter()
    index = nearkin.Index(np.load(path, mmap_mode="r")[:count]).prepare(K)
    built = time.perf_counter() - start
    return built, min(seconds(index.search, queries, K) for _ in range(2)) / QUERIES, peak[0]


def mapped(folder, scale):
    total, path = int(10_000_000 * scale), folder / "rows.npy"
    rows = np.lib.format.open_memmap(path, "w+", np.float32, (total, WIDTH))
    for start in range(0, total, BLOCK):
        rows[start : start + BLOCK] = gaussian(min(BLOCK, total - start), start)
    rows.flush()
    del rows
    print_header("mapped rows", "size", "build", "a query", "a pair", "peak private memory")
    for count in (total // 100, total // 10, total):
        built, each, peak = in_new_process(search_mapped, path, count)
        print(
            f"| {count:,} | {count * WIDTH * 4 / 1e9:.2f} GB | {built:.1f} s | {each * 1e3:.3f} ms "
            f"| {each / count * 1e9:.2f} ns | {peak / 1e9:.2f} GB |",
            flush=True,
        )


def workers(folder, scale):
    import dask.array as da
    from distributed import Client, LocalCluster

    from nearkin.distributed import DistributedIndex

    warnings.filterwarnings("ignore", "Sending large graph")
    rows, queries = (part[: int(len(part) * scale)] for part in datasets.fashion_mnist()[::2])
    alone = nearkin.Index(rows, n_jobs=2).prepare(K)
    expected = alone.search(queries, K)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster),
    ):
        halves = da.from_array(rows, (-(-len(rows) // 2), -1))
        indexes = {
            "one process, two threads": alone,
            "two workers, a copy each (the default at this size)": DistributedIndex(halves),
            "two workers, half the rows each": DistributedIndex(halves, shard_bytes=1),
        }
        for index in indexes.values():
            np.testing.assert_array_equal(index.search(queries, K), expected)
        rounds = [[seconds(one.search, queries, K) for one in indexes.values()] for _ in range(7)]
    print_header(f"Fashion-MNIST, {len(queries):,} queries", "time", "queries a second", "share")
    times = np.median(rounds, axis=0)
    for name, took in zip(indexes, times, strict=True):
        print(f"| {name} | {took:.3f} s | {len(queries) / took:,.0f} | {times[0] / took:.0%} |")


def save_model(path, count):
    """A model trained on a few rows, with the rest added."""

    def labelled(size, seed):
        import pandas as pd

        rows = gaussian(size, seed)
        return pd.DataFrame(rows).add_prefix("x").assign(label=np.where(rows[:, 0] > 0, "a", "b"))

    logging.getLogger("nearkin").setLevel(logging.ERROR)
    model = nearkin.train(labelled(2000, 2**31), "label", plain=True, k=K)
    for start in range(0, count, 5 * BLOCK):
        model.add(labelled(min(5 * BLOCK, count - start), start))
    model.save(path)


def first_query(path):
    """Seconds to load and to answer, the file's bytes in memory after each, and private bytes."""
    query, load = gaussian(1, 2**31 + 1), nearkin.load
    mapping = rf"{re.escape(str(path))}\n(?:.*\n)*?Rss:\s*(\d+)"

    def touched():
        sizes = re.findall(mapping, Path("/proc/self/smaps").read_text())
        return 1024 * sum(map(int, sizes)) if sizes else path.stat().st_size  # Else read whole.

    start = time.perf_counter()
    model = load(path)
    loading, after_loading = time.perf_counter() - start, touched()
    first, after_first = seconds(model.predict, query), touched()
    return (
        loading,
        first,
        seconds(model.predict, query),
        after_loading,
        after_first,
        status_bytes("RssAnon"),
    )


def saved(folder, scale):
    path = (folder / "model.knn").resolve()
    in_new_process(save_model, path, int(600_000 * scale))
    in_new_process(first_query, path)  # Compiles any kernel that is not cached yet.
    *times, after_loading, after_first, private = in_new_process(first_query, path)
    print_header(
        *("saved model", "load", "first query", "second query"),
        *("touched by loading", "and by the first query", "private memory"),
    )
    cells = [f"{path.stat().st_size / 1e9:.2f} GB", *(f"{took:.3f} s" for took in times)]
    cells += [f"{size / 1e9:.2f} GB" for size in (after_loading, after_first, private)]
    print("| " + " | ".join(cells) + " |")


def main():
    sections = {run.__name__: run for run in (growth, mapped, workers, saved)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--scale", type=float, default=1.0, help="use this share of the rows")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for name in arguments.sections or sections:
        with tempfile.TemporaryDirectory() as folder:
            sections[name](Path(folder), arguments.scale)


if __name__ == "__main__":
    main()
