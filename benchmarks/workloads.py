"""The search benchmark's jobs, each made on demand."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.io
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import datasets


class Job(NamedTuple):
    rows: Any
    queries: Any  # None for a self-join.
    metric: str = "euclidean"
    k: int = 10
    radius: float | None = None
    one_at_a_time: bool = False

    @property
    def wanted(self):
        """In a self-join, a peer finds the row itself too."""
        return self.k + (self.queries is None)


def _split(data, queries, **options):
    return Job(data[queries:], data[:queries], **options)


def fashion(dtype, queries=10_000, **options):
    rows, _, asked, _ = datasets.fashion_mnist()
    return Job(rows.astype(dtype), asked[:queries].astype(dtype), **options)


def gaussian(width, rows=110_000):
    return np.random.default_rng(width).standard_normal((rows, width), np.float32)


def tf_idf():
    texts = datasets.definitions()
    documents = [" ".join(pair) for pair in zip(texts[:55_000], texts[55_000:], strict=False)]
    return _split(TfidfVectorizer(dtype=np.float32).fit_transform(documents), 5000, metric="cosine")


def faces():
    content = scipy.io.loadmat(datasets.data_path("faces/faces.mat"))
    return Job(*(np.ascontiguousarray(content[name].T) for name in ("xTr", "xTe")))


def wdbc():
    table = np.loadtxt(datasets.data_path("tables/wdbc.data"), delimiter=",", usecols=range(2, 32))
    return _split(table, 114)


def _scaled(job, factor):
    return job._replace(rows=job.rows * factor, queries=job.queries * factor)


MAIN = {
    "Fashion-MNIST, float32": partial(fashion, "f4"),
    "Fashion-MNIST, float32 from 0 to 1": lambda: _scaled(fashion("f4"), np.float32(1 / 255)),
    "Fashion-MNIST, uint8": partial(fashion, "u1"),
    "Fashion-MNIST, Manhattan": partial(fashion, "f4", metric="manhattan"),
    "Fashion-MNIST, one query at a time": partial(fashion, "f4", 200, one_at_a_time=True),
    **{
        f"Gaussian 100k x {width}": lambda width=width: _split(gaussian(width), 10_000)
        for width in (8, 16, 32, 128, 768)
    },
    "Text embeddings 30k x 384, cosine": lambda: _split(
        datasets.sentence_embeddings(35_000), 5000, metric="cosine"
    ),
    "Uniform 1M x 3, 200k queries": lambda: _split(
        np.random.default_rng(0).random((1_200_000, 3)), 200_000
    ),
    "TF-IDF 50k documents, cosine": tf_idf,
    "Letters, self-join": lambda: Job(datasets.letters()[0], None),
    "Letters, self-join, k=1": lambda: Job(datasets.letters()[0], None, k=1),
    "Letters, self-join, k=100": lambda: Job(datasets.letters()[0], None, k=100),
    "Letters, radius 4.5": lambda: Job(*[datasets.letters()[0]] * 2, radius=4.5),
    "Tiny: faces.mat": faces,
    "Tiny: wdbc": wdbc,
    "Tiny: iris": lambda: _split(np.random.default_rng(0).permutation(load_iris().data), 30),
}


def _clusters(rng, rows, width, count, spread):
    centres = rng.standard_normal((count, width))[np.sort(rng.integers(0, count, rows))]
    return centres + spread * rng.standard_normal((rows, width))


def _hostile(kind):
    rng, data = np.random.default_rng(0), gaussian(96, 52_000)
    if kind == "One huge outlier":
        data[30_000] *= 1e15
    elif kind == "Column scales from 1e-6 to 1e6":
        data *= np.logspace(-6, 6, 96, dtype=np.float32)
    else:
        spread = 1e-6 if kind == "Near-duplicates of 5 rows" else 0.5
        data = _clusters(rng, *data.shape, 5, spread).astype(np.float32)
    return Job(np.delete(data, np.s_[::26], axis=0), data[::26].copy())


CLIFFS = {
    kind: partial(_hostile, kind)
    for kind in (
        "One huge outlier",
        "Column scales from 1e-6 to 1e6",
        "Near-duplicates of 5 rows",
        "Rows sorted by class",
    )
}

DISTRIBUTIONS = {
    "Gaussian": lambda rng, *shape: rng.standard_normal(shape),
    "uniform": lambda rng, *shape: rng.random(shape),
    "clustered": lambda rng, *shape: rng.permutation(_clusters(rng, *shape, 50, 0.3)),
    "log-normal": lambda rng, *shape: rng.lognormal(0, 1.5, shape),
    "low rank": lambda rng, rows, width: (
        rng.standard_normal((rows, 8)) @ rng.standard_normal((8, width))
        + 0.2 * rng.standard_normal((rows, width))
    ),
    "counts": lambda rng, *shape: rng.poisson(1.0, shape),
}


def _drawn(seed, rows, width, queries, dtype, distribution, **options):
    data = DISTRIBUTIONS[distribution](np.random.default_rng(seed), rows + queries, width)
    if dtype == "uint8" and distribution != "counts":
        data = np.interp(data, np.quantile(data[:2000], [0.001, 0.999]), [0, 255])
    return _split(data.astype(dtype), queries, **options)


def random_shapes(seed, count=20):
    rng, jobs = np.random.default_rng(seed), {}
    while len(jobs) < count:
        rows, width, queries = np.exp(rng.uniform(*np.log([[1e3, 2, 10], [5e5, 1e3, 2e4]]))).astype(
            int
        )
        k, dtype = int(rng.choice([1, 5, 10, 30, 100])), rng.choice(["float32", "float64", "uint8"])
        metric = str(rng.choice(["euclidean", "euclidean", "cosine", "manhattan"]))
        distribution = rng.choice(list(DISTRIBUTIONS))
        if rows * width <= 4e7 and rows * queries * (width + 30) <= 6e10:
            name = (
                f"{rows:,} x {width} {dtype} {distribution}, {queries:,} queries, {metric}, k={k}"
            )
            shape = rows, width, queries, dtype, distribution
            jobs[name] = partial(_drawn, len(jobs), *shape, metric=metric, k=k)
    return jobs
