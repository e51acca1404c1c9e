"""Each library's exact search, behind one interface: `build(rows)` returns `search(queries)`.

A search returns the neighbours' row numbers: k for each query, or a list for each in a radius.
"""

from functools import partial

import faiss
import numpy as np
import pykdtree.kdtree
import scipy.sparse
import scipy.spatial
import sklearn.neighbors
import sparse_dot_topn
from sklearn.preprocessing import normalize

import nearkin
from benchmarks.timing import THREADS

try:
    import sklearnex.neighbors
except ImportError:  # It has no wheels for Arm.
    sklearnex = None

_POWERS = {"euclidean": 2, "cosine": 2, "manhattan": 1, "chebyshev": np.inf}


class _Lists:
    """Lists of neighbours, cut from one array only when asked for."""

    def __init__(self, offsets, ids):
        self.offsets, self.ids = offsets, ids

    def __getitem__(self, query):
        return self.ids[self.offsets[query] : self.offsets[query + 1]]


def ours(job, rows):
    index = nearkin.Index(rows, job.metric)
    if job.one_at_a_time:
        index.prepare()
    if job.radius:
        return lambda queries: _Lists(*index.search_radius(queries, job.radius)[::2])
    if job.queries is None:
        return lambda queries: index.search(None, job.k)[1]
    return lambda queries: index.search(queries, job.k)[1]


def _unit_if_cosine(job, rows):
    """Euclidean search on unit rows is these libraries' quickest way to cosine neighbours."""
    return normalize(rows) if job.metric == "cosine" else rows


def _scikit_learn(module, algorithm, job, rows):
    metric = "euclidean" if job.metric == "cosine" else job.metric
    if scipy.sparse.issparse(rows):
        metric = job.metric
    # Brute force is threaded by OpenMP; a tree needs n_jobs, which costs small jobs dearly.
    n_jobs = THREADS if rows.shape[0] > 2000 and not job.one_at_a_time else None
    model = module.NearestNeighbors(algorithm=algorithm, metric=metric, n_jobs=n_jobs)
    model.fit(_unit_if_cosine(job, rows))
    if job.radius:
        return lambda queries: model.radius_neighbors(queries, job.radius)[1]
    return lambda queries: model.kneighbors(_unit_if_cosine(job, queries), job.wanted)[1]


def _faiss(panorama, job, rows):
    def ready(matrix):
        matrix = np.array(matrix, np.float32, copy=job.metric == "cosine" or None)
        if job.metric == "cosine":
            faiss.normalize_L2(matrix)
        return matrix

    rows, width = ready(rows), rows.shape[1]
    if panorama:  # It prunes only once the energy is in the leading coordinates.
        rotation = faiss.PCAMatrix(width, width)
        rotation.train(rows[:: len(rows) // 5000 + 1])
        index = faiss.IndexPreTransform(rotation, faiss.IndexFlatL2Panorama(width, 8, 512))
    else:
        kinds = {"manhattan": faiss.METRIC_L1, "chebyshev": faiss.METRIC_Linf}
        kinds["cosine"] = faiss.METRIC_INNER_PRODUCT
        index = faiss.IndexFlat(width, kinds.get(job.metric, faiss.METRIC_L2))
    index.add(rows)
    if job.radius:
        return lambda queries: _Lists(*index.range_search(ready(queries), job.radius**2)[::2])
    return lambda queries: index.search(ready(queries), job.wanted)[1]


def _scipy_tree(job, rows):
    tree = scipy.spatial.cKDTree(
        _unit_if_cosine(job, rows), balanced_tree=False, compact_nodes=False
    )
    options = {"p": _POWERS[job.metric], "workers": THREADS if len(rows) > 2000 else 1}
    if job.radius:
        return lambda queries: tree.query_ball_point(queries, job.radius, **options)
    return lambda queries: tree.query(_unit_if_cosine(job, queries), job.wanted, **options)[1]


def _pykdtree(job, rows):
    dtype = np.float64 if rows.dtype == np.float64 else np.float32
    tree = pykdtree.kdtree.KDTree(np.asarray(_unit_if_cosine(job, rows), dtype))
    return lambda queries: tree.query(np.asarray(_unit_if_cosine(job, queries), dtype), job.wanted)[
        1
    ]


def _sparse_dot_topn(job, rows):
    columns = rows.T.tocsr()  # TF-IDF rows are unit already.

    def search(queries):
        best = sparse_dot_topn.sp_matmul_topn(queries, columns, job.wanted, n_threads=THREADS)
        return _Lists(best.indptr, best.indices)

    return search


def for_job(job):
    """Every peer, and setting, that could be the fastest at this job."""
    peers = {"scikit-learn": partial(_scikit_learn, sklearn.neighbors, "brute")}
    if scipy.sparse.issparse(job.rows):
        return peers | {"sparse_dot_topn": _sparse_dot_topn}
    (count, width), straight = job.rows.shape, _POWERS[job.metric] == 2
    peers["FAISS Flat"] = partial(_faiss, False)
    if sklearnex and not job.radius:
        peers["intelex"] = partial(_scikit_learn, sklearnex.neighbors, "brute")
    if width >= 64 and count > 2000 and straight:
        peers["FAISS Panorama"] = partial(_faiss, True)
    if width <= 32:
        peers["scikit-learn k-d tree"] = partial(_scikit_learn, sklearn.neighbors, "kd_tree")
        peers["SciPy cKDTree"] = _scipy_tree
        if straight and not job.radius:
            peers["pykdtree"] = _pykdtree
        if straight and not job.radius and sklearnex:
            peers["intelex k-d tree"] = partial(_scikit_learn, sklearnex.neighbors, "kd_tree")
    return peers
