"""`Electorate`: an index whose rows have labels or values, and the votes that it casts.

Imports no scikit-learn, so that the command line starts quickly.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.estimators import ballots
from nearkin.estimators.ballots import NO_FLOATS, NO_INTEGERS, Ballots, Outcome, Sweep, Weighting
from nearkin.estimators.canvass import Canvass, Neighbourhoods, Within
from nearkin.kernels import topk, votes
from nearkin.kernels.votes import Voters
from nearkin.search import found
from nearkin.search.found import Lists, Request
from nearkin.search.index import Index, check_k
from nearkin.search.snapshot import Batch, Positions, Twins

__all__ = ["Ballots", "Electorate", "Outcome", "Sweep"]


class _Blocs(NamedTuple):
    """Rows that vote alike: a class code or a weighted sum of values, with seats and weight."""

    targets: np.ndarray
    seats: np.ndarray
    weights: np.ndarray


class Electorate:
    """`targets[id]` is a class code below `n_classes` or, if that is None, a value to average.

    A row's weight scales its vote, and a weight above 1 also takes that many of the k seats, as
    copies of the row would. Weights must be above 0. `class_weights` scale votes alone.
    `frequencies` are the classes' total weights, for callers who keep count as they add rows.
    """

    def __init__(
        self,
        index: Index,
        targets: np.ndarray,
        n_classes: int | None,
        weights: np.ndarray | None = None,
        class_weights: np.ndarray | None = None,
        frequencies: np.ndarray | None = None,
    ):
        self.index, self.n_classes = index, n_classes
        self.targets = np.asarray(targets, np.float64 if n_classes is None else np.int64)
        self.weights, self.class_weights = weights, class_weights
        self.rank = NO_INTEGERS
        if n_classes is not None:
            if frequencies is None:
                live = index.ids
                counted = None if weights is None else weights[live]
                frequencies = np.bincount(self.targets[live], counted, n_classes)
            if len(frequencies) != n_classes:
                raise ValueError(f"class codes must be below {n_classes}")
            self.rank = np.argsort(np.argsort(-frequencies, kind="stable"))

    def poll(self, queries: Any, k: int) -> Ballots:
        """Search once, keeping ties. `queries=None` is leave-one-out over `index.ids`."""
        batches: list[tuple[Positions, Voters]] = []
        canvass = Canvass(self.index, queries, k)
        canvass.run(lambda positions, near: batches.append((positions, self.voters_in(near))))
        return Ballots(batches, canvass.count, k, self.rank, self.index.n_jobs)

    def predict(self, queries: Any, k: int | Within, weighting: Weighting) -> Outcome:
        return predict([self], queries, k, weighting)[0]

    def voters(
        self, query: Any, k: int, weighting: str
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids, distances and shares of the rows that vote on one query, ties included."""
        snapshot = self.index.snapshot
        batches: list[Batch] = []
        query = snapshot.check_queries(query if np.ndim(query) == 2 else np.reshape(query, (1, -1)))
        request = Request(topk.WITH_TIES, check_k(k, snapshot.size))
        snapshot.visit(query[:1], request, batches.append, self.index.n_jobs)
        lists = found.as_lists(batches[0].found)
        voters, shares = self.voters_in(Neighbourhoods(lists, None, None)), np.zeros(len(lists.ids))
        ballots.count(voters, _seat_count(k), weighting, self.rank, shares=shares)
        shares = shares * voters.masses if len(voters.masses) else shares
        voted = shares > 0
        return lists.ids[voted], lists.distances[voted], shares[voted] / shares.sum()

    def voters_in(self, near: Neighbourhoods) -> Voters:
        lists, twins, own = near
        if twins is not None:
            offsets, distances, (targets, seats, masses) = self._with_twins(lists, twins, own)
            targets = targets / masses if self.n_classes is None else targets
        else:
            offsets, distances, ids = lists if own is None else found.without(lists, own)
            targets, seats, masses = self.targets[ids], NO_FLOATS, NO_FLOATS
            if self.weights is not None:
                masses = self.weights[ids]
                seats = np.maximum(masses, 1.0)
        if self.n_classes is None:
            return Voters(offsets, distances, NO_INTEGERS, targets, seats, masses)
        if self.class_weights is not None:
            masses = self.class_weights[targets] * (masses if len(masses) else 1.0)
        return Voters(offsets, distances, targets, NO_FLOATS, seats, masses)

    def importance(self, ids: np.ndarray) -> np.ndarray:
        """How much these rows count in a score."""
        weights = np.ones(len(ids)) if self.weights is None else self.weights[ids]
        if self.class_weights is None:
            return weights
        return weights * self.class_weights[self.targets[ids]]

    def _singles(self, ids: np.ndarray) -> _Blocs:
        weights = np.ones(len(ids)) if self.weights is None else self.weights[ids]
        targets = self.targets[ids] * weights if self.n_classes is None else self.targets[ids]
        return _Blocs(targets, np.maximum(weights, 1.0), weights)

    def _with_twins(
        self, lists: Lists, twins: Twins, own: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, _Blocs]:
        """Each set of identical rows votes as one bloc a class, however many rows it has."""
        classes, members = self.n_classes or 1, self._singles(twins.ids)
        member_sets = np.repeat(np.arange(len(twins.offsets) - 1), np.diff(twins.offsets))
        member_keys = member_sets * classes + (members.targets if self.n_classes else 0)
        keys, member_blocs = np.unique(member_keys, return_inverse=True)
        totals = _Blocs(*(np.bincount(member_blocs, column) for column in members))
        blocs = totals._replace(targets=keys % classes) if self.n_classes else totals
        first_bloc = np.searchsorted(keys, np.arange(len(twins.offsets)) * classes)

        # One table: the blocs, then every found row on its own.
        alone = twins.sets < 0
        table = map(np.concatenate, zip(blocs, self._singles(lists.ids), strict=True))
        starts = np.where(alone, len(keys) + np.arange(len(alone)), first_bloc[twins.sets])
        sizes = np.where(alone, 1, np.diff(first_bloc)[twins.sets])
        picks = found.spans(starts, sizes)
        offsets = found.running_totals(sizes)[lists.offsets]
        distances = np.repeat(lists.distances, sizes)
        voters = _Blocs(*(column[picks] for column in table))
        if own is None:
            return offsets, distances, voters

        owner = np.repeat(np.arange(len(own)), np.diff(offsets))
        by_id = np.argsort(twins.ids)
        member = by_id[np.searchsorted(twins.ids, own, sorter=by_id).clip(max=len(by_id) - 1)]
        own_bloc = np.where(twins.ids[member] == own, member_blocs[member], -1)
        is_own = np.where(
            picks < len(keys), picks == own_bloc[owner], np.repeat(lists.ids, sizes) == own[owner]
        )
        mine = self._singles(own[owner[is_own]])
        for column, part in list(zip(voters, mine, strict=True))[self.n_classes is not None :]:
            column[is_own] -= part
        keep = voters.seats > 0.5
        kept = _Blocs(*(column[keep] for column in voters))
        return found.running_totals(keep)[offsets], distances[keep], kept


def predict(
    outputs: list[Electorate], queries: Any, k: int | Within, weighting: Weighting
) -> list[Outcome]:
    """One search, and a vote by each of some electorates that share an index."""
    canvass, ks = Canvass(outputs[0].index, queries, k), _seat_count(k)
    figures = np.empty((len(outputs), canvass.count, 1, votes.FIGURES))

    def tally(positions: Positions, near: Neighbourhoods) -> None:
        for number, output in enumerate(outputs):
            voters = output.voters_in(near)
            figures[number, positions] = ballots.count(voters, ks, weighting, output.rank)

    canvass.run(tally)
    regression = outputs[0].n_classes is None
    return [ballots.outcome(figures[number, :, 0], regression) for number in range(len(outputs))]


def probabilities(
    outputs: list[Electorate], queries: Any, k: int | Within, weighting: Weighting
) -> list[np.ndarray]:
    """For each electorate, each class's part of the vote; all 0 where nobody voted."""
    canvass, ks = Canvass(outputs[0].index, queries, k), _seat_count(k)
    results = [np.empty((canvass.count, len(output.rank))) for output in outputs]

    def tally(positions: Positions, near: Neighbourhoods) -> None:
        for output, result in zip(outputs, results, strict=True):
            part = np.zeros((len(near.lists.offsets) - 1, len(output.rank)))
            ballots.count(output.voters_in(near), ks, weighting, output.rank, probabilities=part)
            result[positions] = part

    canvass.run(tally)
    return results


def leave_one_out_errors(
    outputs: list[Electorate], largest_k: int, weightings: list[Weighting]
) -> np.ndarray:
    """The mean error by weighting and k, from one search. It is squared error in regression."""
    canvass, sums = Canvass(outputs[0].index, None, largest_k), {}

    def score(_: Positions, near: Neighbourhoods) -> None:
        assert near.own is not None
        total = np.zeros((len(weightings), largest_k))
        for output in outputs:
            voters, truth = output.voters_in(near), output.targets[near.own]
            importance = output.importance(near.own)
            for row, weighting in zip(total, weightings, strict=True):
                row += importance @ ballots.errors(voters, largest_k, weighting, output.rank, truth)
        sums[near.own[0]] = total

    canvass.run(score)
    whole = sum(output.importance(canvass.queries).sum() for output in outputs)
    return np.sum([sums[batch] for batch in sorted(sums)], axis=0) / whole


def _seat_count(k: int | Within) -> np.ndarray:
    return np.array([np.inf if isinstance(k, Within) else k], np.float64)
