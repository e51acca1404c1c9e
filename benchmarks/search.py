"""Build + search time and peak memory, beside the fastest exact peer, with answers checked.

Run `python -m benchmarks.search [main] [cliffs] [random] [--only TEXT] [--chart FILE]`.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import cosine_distances

from benchmarks import peers, workloads
from benchmarks.timing import duration, machine, measure, print_header, print_row

CHECKED_QUERIES = 12
LONGEST_RUN = 12.0
"""A peer that would take longer gets fewer queries, and its time is scaled up."""


class Result(NamedTuple):
    name: str
    seconds: float
    memory: int
    right: float
    scaled: bool = False


def true_distances(job):
    queries = (job.rows if job.queries is None else job.queries)[:CHECKED_QUERIES]
    if scipy.sparse.issparse(queries):
        return cosine_distances(queries.astype("f8"), job.rows.astype("f8"))
    metric = job.metric.replace("manhattan", "cityblock")
    parts = np.array_split(job.rows, len(job.rows) // 2000 + 1)
    return np.nan_to_num(np.hstack([cdist(queries, part, metric) for part in parts]), nan=1.0)


def share_right(job, truth, answers, tolerance):
    """How many of the checked queries got rows at the right distances."""
    right = []
    for query, distances in enumerate(truth):
        ids, order = np.atleast_1d(answers[query]).astype(int), np.sort(distances)
        if job.radius:
            expected = order[order <= job.radius]
        else:  # Our self-join leaves the row itself out.
            expected = order[job.wanted - len(ids) if job.queries is None else 0 : job.wanted]
        found = np.sort(distances[ids])
        right.append(len(found) == len(expected) and np.allclose(found, expected, tolerance, 1e-14))
    return np.mean(right)


def estimate(build, job, queries):
    """Warm the library up, and guess its times to build and to answer a query."""
    probe = queries[: 12 if job.one_at_a_time else max(48, queries.shape[0] // 40)]
    build(job, job.rows[:2000])(probe[:24])
    start = time.perf_counter()
    search = build(job, job.rows)
    built = time.perf_counter()
    ask(job, search, probe)
    return 0 if job.one_at_a_time else built - start, (time.perf_counter() - built) / probe.shape[0]


def ask(job, search, queries):
    if job.one_at_a_time:
        return [search(query[None])[0] for query in queries]
    return search(queries)


def run(name, build, job, queries, truth, tolerance):
    built = build(job, job.rows) if job.one_at_a_time else None
    seconds, memory, answers = measure(lambda: ask(job, built or build(job, job.rows), queries))
    return Result(name, seconds, memory, share_right(job, truth, answers, tolerance))


def compare(job, only_peer=None):
    """Our result, and that of each peer that a short trial does not show to be far behind."""
    truth, queries = true_distances(job), job.rows if job.queries is None else job.queries
    count = queries.shape[0]
    ask(job, peers.ours(job, job.rows), queries)  # Loads the compiled kernels.
    ours = run("nearkin", peers.ours, job, queries, truth, 1e-12)
    assert ours.right == 1, "nearkin gave a wrong answer"
    rivals = {n: b for n, b in peers.for_job(job).items() if only_peer in (None, n)}
    guesses = {name: estimate(build, job, queries) for name, build in rivals.items()}
    totals = {name: fixed + each * count for name, (fixed, each) in guesses.items()}
    results = []
    for name in sorted(totals, key=totals.get):
        if results and totals[name] > 2.5 * min(result.seconds for result in results) + 0.3:
            break
        fixed, each = guesses[name]
        asked = (
            count if each * count < LONGEST_RUN else int(LONGEST_RUN / 3 / each) + CHECKED_QUERIES
        )
        result = run(name, rivals[name], job, queries[:asked], truth, 1e-5)
        if asked < count:
            seconds = fixed + (result.seconds - fixed) * count / asked
            result = result._replace(seconds=seconds, scaled=True)
        results.append(result)
    return ours, sorted(results, key=lambda result: result.seconds)


def report(jobs, arguments, only_peer=None):
    print_header("workload", "nearkin", "memory", "fastest peer", "its time", "its memory", "ratio")
    ratios = {}
    for name, make in jobs.items():
        if arguments.only.lower() not in name.lower():
            continue
        job = make()
        ours, results = compare(job, only_peer)
        peer, calls = results[0], len(job.queries) if job.one_at_a_time else 1
        ratios[name] = peer.seconds / ours.seconds
        print_row(
            name,
            duration(ours.seconds / calls),
            f"{ours.memory / 1e6:.0f} MB",
            peer.name + (f" ({1 - peer.right:.0%} wrong)" if peer.right < 1 else ""),
            "≈ " * peer.scaled + duration(peer.seconds / calls),
            f"{peer.memory / 1e6:.0f} MB",
            f"{ratios[name]:.1f}x",
        )
        if arguments.all_peers:
            print("   ", ", ".join(f"{peer.name} {duration(peer.seconds)}" for peer in results))
    if ratios:
        mean = np.exp(np.mean(np.log(list(ratios.values()))))
        print_row("**Geometric mean**", "", "", "", "", "", f"**{mean:.1f}x**")
    return ratios


def draw(ratios, file):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(8, 0.28 * len(ratios) + 1), layout="constrained")
    colours = ["#2a6f97" if ratio >= 2 else "#b5651d" for ratio in ratios.values()]
    bars = axes.barh(list(ratios), np.array(list(ratios.values())) - 1, left=1, color=colours)
    axes.bar_label(
        bars,
        [f"{ratio:.1f}x" for ratio in ratios.values()],
        padding=3,
        backgroundcolor="white",
        zorder=0.5,
    )
    axes.axvline(2, color="grey", linestyle=":", zorder=0)
    axes.set(xscale="log", xlabel=f"Speed against the fastest exact peer, on {machine()}")
    axes.set_xticks(
        [0.2, 0.5, 1, 2, 5, 10, 20, 50], ["0.2x", "0.5x", "1x", "2x", "5x", "10x", "20x", "50x"]
    )
    axes.set_xlim(min(1, *ratios.values()) * 0.6, max(ratios.values()) * 1.5)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["main", "cliffs", "random"])
    parser.add_argument("--only", default="", help="run the workloads whose name has this text")
    parser.add_argument("--seed", type=int, default=2028, help="for the random shapes")
    parser.add_argument("--chart", help="draw the main ratios in this image file")
    parser.add_argument("--all-peers", action="store_true", help="print the slower peers too")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    if "main" in arguments.sections:
        ratios = report(workloads.MAIN, arguments)
        if arguments.chart:
            draw(ratios, arguments.chart)
    if "cliffs" in arguments.sections:
        report(workloads.CLIFFS, arguments, only_peer="scikit-learn")
    if "random" in arguments.sections:
        report(workloads.random_shapes(arguments.seed), arguments)


if __name__ == "__main__":
    main()
