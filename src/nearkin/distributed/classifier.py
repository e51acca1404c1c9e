"""A vote among neighbours on many machines. Shards name the voters, and `ballots` counts them."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, Self

import dask
import numpy as np
from distributed import Client
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.distributed import cluster, shard, sources
from nearkin.distributed.index import SHARD_BYTES, DistributedIndex, finish
from nearkin.distributed.shard import Runs, Shard
from nearkin.errors import InputError
from nearkin.estimators import ballots, targets
from nearkin.estimators.ballots import NO_FLOATS, NO_INTEGERS
from nearkin.estimators.canvass import Canvass, Neighbourhoods
from nearkin.estimators.targets import Growing, Output
from nearkin.estimators.voting import Electorate
from nearkin.kernels.votes import Voters
from nearkin.search import found
from nearkin.search.index import check_k
from nearkin.search.matrices import Matrix
from nearkin.search.snapshot import Positions


class DistributedKNeighborsClassifier(ClassifierMixin, BaseEstimator):
    """`KNeighborsClassifier` on a `DistributedIndex`, whose arguments it also takes."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        class_weight: Any = None,
        columns: list[str] | None = None,
        shard_bytes: int = SHARD_BYTES,
        client: Client | None = None,
    ):
        self.n_neighbors, self.weights, self.class_weight = n_neighbors, weights, class_weight
        self.p, self.metric, self.metric_params = p, metric, metric_params
        self.columns, self.shard_bytes, self.client = columns, shard_bytes, client

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # A client cannot be copied.

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is an array, Dask or not and chunked in any way, or the name of a Parquet column."""
        check_k(self.n_neighbors, np.inf)
        if not (self.weights is None or callable(self.weights) or self.weights in ballots.FALLOFFS):
            raise InputError(
                f"weights must be a function or one of {[*ballots.FALLOFFS]}, not {self.weights!r}"
            )
        chunks, columns = sources.label_chunks(y, X), self.columns
        if isinstance(y, str) and columns is None:
            columns = [name for name in sources.parquet_columns(X) if name != y]
        options: dict[str, Any] = {"p": self.p, "metric_params": self.metric_params}
        options |= {"columns": columns, "shard_bytes": self.shard_bytes, "client": self.client}
        index = DistributedIndex(X, self.metric, **options)
        check_k(self.n_neighbors, len(index))
        labels = _labels_by_shard(index, chunks)
        client = index.client
        tallies = client.gather([cluster.submit(client, None, _tally, *some) for some in labels])
        whole = reduce(_pool, tallies, None)
        assert whole is not None
        class_weights = targets.class_weights(self.class_weight, whole)
        codes = [
            [cluster.submit(client, worker, _codes, whole.classes, *some) for worker in part.homes]
            for part, some in zip(index.parts, labels, strict=True)
        ]
        finish([future for copies in codes for future in copies])
        self.index_, self.classes_, self.n_features_in_ = index, whole.classes, index.width
        self._codes, self._class_weights = codes, class_weights
        no_rows: Any = None  # Given the frequencies, an electorate ranks classes without rows.
        self._rank = Electorate(
            no_rows, NO_INTEGERS, len(whole.classes), frequencies=whole.frequencies
        ).rank
        return self

    def _ballots(self, queries: Any) -> Iterator[ballots.Ballots]:
        check_is_fitted(self)
        k = check_k(self.n_neighbors, len(self.index_))
        rule = k, len(self.classes_)
        for offsets, distances, classes, seats in self.index_.visit(
            queries, _voters, rule, k, with_ties=True, extras=self._codes
        ):
            masses = seats if self._class_weights is None else seats * self._class_weights[classes]
            # Copied, as what comes off the network may be read-only or unaligned.
            columns = map(np.array, (offsets, distances, classes, NO_FLOATS, seats, masses))
            batches: Any = [(slice(None), Voters(*columns))]
            yield ballots.Ballots(batches, len(offsets) - 1, k, self._rank, n_jobs=1)

    def predict(self, X: Any) -> np.ndarray:
        rule = self.n_neighbors, self.weights or "uniform"
        codes = [batch.vote(*rule).prediction for batch in self._ballots(X)]
        return self.classes_[np.concatenate([NO_INTEGERS, *codes])]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the vote. Its argmax is always what `predict` gives."""
        rule = self.n_neighbors, self.weights or "uniform"
        shares = [batch.probabilities(*rule) for batch in self._ballots(X)]
        return np.concatenate([np.empty((0, len(self.classes_))), *shares])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, *dask.compute(y, sample_weight, traverse=False))

    def kneighbors(
        self, X: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        check_is_fitted(self)
        near = self.index_.search(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        return near if return_distance else near[1]


def _labels_by_shard(index: DistributedIndex, lazy: list[Any]) -> list[tuple[Any, ...]]:
    """For each shard, the arguments of `_encoded`."""
    client = index.client
    chunks = client.compute(lazy)
    sizes = client.gather([cluster.submit(client, None, len, chunk) for chunk in chunks])
    starts = found.running_totals(np.array(sizes, np.int64))
    if starts[-1] != len(index):
        raise InputError(f"X has {len(index):,} rows, but y has {starts[-1]:,} labels")
    labels = []
    for rows, *_ in index.parts:
        first = np.searchsorted(starts, rows.start, "right") - 1
        some = chunks[first : np.searchsorted(starts, rows.stop)]
        labels.append((rows.start, rows.stop, int(starts[first]), *some))
    return labels


def _encoded(classes: Any, start: int, stop: int, chunks_start: int, *chunks: Any) -> Output:
    labels = np.concatenate([chunk for chunk in chunks if len(chunk)])
    with shard.rows_counted_from(start):
        return targets.with_labels(
            None, labels[start - chunks_start : stop - chunks_start], None, classes
        )


def _tally(*labels: Any) -> tuple[np.ndarray, np.ndarray]:
    output = _encoded(None, *labels)
    return output.classes, output.frequencies


def _pool(whole: Output | None, tally: tuple[np.ndarray, np.ndarray]) -> Output:
    pooled = targets.with_labels(whole, *tally, None)
    return pooled._replace(targets=Growing.of(np.empty(0, np.int64)))


def _codes(classes: np.ndarray, *labels: Any) -> np.ndarray:
    return _encoded(classes, *labels).targets.values


def _voters(held: Shard, queries: Matrix, rule: tuple[int, int], codes: np.ndarray) -> Runs:
    """Those who could take one of k seats, ties included, with their classes and seats."""
    k, n_classes = rule
    electorate = Electorate(held.index, codes, n_classes, frequencies=np.zeros(n_classes))
    batches: list[tuple[Positions, Voters]] = []

    def receive(positions: Positions, near: Neighbourhoods) -> None:
        batches.append((positions, electorate.voters_in(near)))

    Canvass(held.index, queries, min(k, len(held.index))).run(receive)
    # The voters are numbered, so that one pass puts all their columns in the queries' order.
    voters = [batch for _, batch in batches]
    starts = found.running_totals(np.array([len(batch.distances) for batch in voters]))
    numbered = [
        (positions, found.Lists(batch.offsets, batch.distances, np.arange(start, stop)))
        for (positions, batch), start, stop in zip(batches, starts, starts[1:], strict=False)
    ]
    offsets, distances, order = found.join(numbered, queries.shape[0])
    classes = np.concatenate([batch.classes for batch in voters])
    seats = [batch.seats if len(batch.seats) else np.ones(len(batch.classes)) for batch in voters]
    return offsets, distances, classes[order], np.concatenate(seats)[order]
