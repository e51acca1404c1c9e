"""Ballots: the neighbours from one search, ready to vote for any k up to the one searched."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.kernels import votes
from nearkin.kernels.votes import Results, Voters
from nearkin.search import threads
from nearkin.search.found import running_totals
from nearkin.search.snapshot import Positions

Weighting = str | Callable[..., Any]

FALLOFFS = {"uniform": 0, "distance": 1, "squared": 2}
NO_FLOATS, NO_INTEGERS, _NO_MATRIX = np.empty(0), np.empty(0, np.int64), np.empty((0, 0))


class Outcome(NamedTuple):
    prediction: np.ndarray  # Class codes, or means. -1 or NaN where nobody voted.
    share: np.ndarray  # The winner's part of the vote.
    runner_up: np.ndarray


class Sweep(NamedTuple):
    """Losses by query and k. In regression, both are the squared error."""

    error: np.ndarray
    brier: np.ndarray


def count(
    voters: Voters,
    ks: np.ndarray,
    weighting: Weighting,
    rank: np.ndarray,
    truth: np.ndarray = NO_INTEGERS,
    probabilities: np.ndarray = _NO_MATRIX,
    shares: np.ndarray = NO_FLOATS,
) -> np.ndarray:
    """The figures of `votes.count`, by query and k. An infinite k lets everyone vote."""
    if callable(weighting):
        voters, weighting = _weighed_by(weighting, voters, ks[0]), "uniform"
    if weighting not in FALLOFFS:
        raise InputError(
            f"unknown weighting {weighting!r}: use {', '.join(FALLOFFS)} or a function"
        )
    figures = np.empty((len(voters.offsets) - 1, len(ks), votes.FIGURES))
    tally, listed = np.zeros((len(rank), votes.TALLY_COLUMNS)), np.empty(len(rank), np.int64)
    results = Results(figures, probabilities, shares)
    votes.count(voters, ks, FALLOFFS[weighting], rank, truth, results, tally, listed)
    return figures


def outcome(figures: np.ndarray, regression: bool) -> Outcome:
    """From the figures for one k."""
    prediction = figures[:, votes.PREDICTION]
    if regression:
        return Outcome(prediction, np.ones(len(figures)), np.zeros(len(figures)))
    codes = np.fmax(prediction, -1).astype(np.int64)
    return Outcome(codes, figures[:, votes.SHARE], figures[:, votes.RUNNER_UP])


def _weighed_by(function: Callable[..., Any], voters: Voters, k: float) -> Voters:
    """Fold a function's weights into the masses. It sees what scikit-learn would show it."""
    offsets, distances = voters.offsets, voters.distances
    seats = voters.seats if len(voters.seats) else np.ones(len(distances))
    masses = voters.masses if len(voters.masses) else seats
    queries, sizes = len(offsets) - 1, np.diff(offsets)
    if np.isinf(k):
        lists = np.fromiter(np.split(distances, offsets[1:-1]), object, queries)
        weights = np.concatenate([NO_FLOATS, *function(lists)])
    else:
        # The function weighs k seats. Rows at one distance share the mean over the seats they span.
        owner = np.repeat(np.arange(queries), sizes)
        filled = np.concatenate([[0], np.cumsum(seats)])
        before = filled[offsets[:-1]]
        sitting = np.searchsorted(filled, before[:, None] + np.arange(int(k)) + 0.5) - 1
        shown = distances[np.minimum(sitting, offsets[1:, None] - 1)]
        by_seat = np.broadcast_to(np.asarray(function(shown), np.float64), shown.shape)
        _check_weights(by_seat)
        opens = np.append(True, (distances[1:] != distances[:-1]) | (owner[1:] != owner[:-1]))
        level, edges = running_totals(opens)[1:] - 1, np.append(np.flatnonzero(opens), len(opens))
        first = np.minimum(np.floor(filled[edges[level]] - before[owner]), k - 1).astype(int)
        last = np.minimum(np.ceil(filled[edges[level + 1]] - before[owner]), k).astype(int)
        spans = (owner * int(k))[:, None] + np.stack([first, last], axis=1)
        weights = np.add.reduceat(np.append(by_seat, 0), spans.ravel())[::2] / (last - first)
    _check_weights(weights)
    return voters._replace(masses=masses * weights)


def _check_weights(weights: np.ndarray) -> None:
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("the weights function must return finite numbers, 0 or above")


class Ballots:
    def __init__(
        self,
        batches: list[tuple[Positions, Voters]],
        queries: int,
        k: int,
        rank: np.ndarray,
        n_jobs: int | None,
    ):
        self.k, self._batches, self._queries, self._rank = k, batches, queries, rank
        self._n_jobs = n_jobs

    def __len__(self) -> int:
        return self._queries

    def _each(self, work: Callable[[Positions, Voters], None]) -> None:
        workers = threads.thread_count(self._n_jobs) if self._queries * self.k > 20_000 else 1
        threads.run(lambda batch: work(*batch), self._batches, workers)

    def _one(self, k: int) -> np.ndarray:
        if not 1 <= k <= self.k:
            raise ValueError(f"these ballots serve k from 1 to {self.k}, not {k}")
        return np.array([k], np.float64)

    def vote(self, k: int, weighting: Weighting) -> Outcome:
        figures, ks = np.empty((self._queries, votes.FIGURES)), self._one(k)

        def work(positions: Positions, voters: Voters) -> None:
            figures[positions] = count(voters, ks, weighting, self._rank)[:, 0]

        self._each(work)
        return outcome(figures, regression=not len(self._rank))

    def probabilities(self, k: int, weighting: Weighting) -> np.ndarray:
        result, ks = np.empty((self._queries, len(self._rank))), self._one(k)

        def work(positions: Positions, voters: Voters) -> None:
            part = np.zeros((len(voters.offsets) - 1, len(self._rank)))
            count(voters, ks, weighting, self._rank, probabilities=part)
            result[positions] = part

        self._each(work)
        return result

    def sweep(self, truth: np.ndarray, weighting: Weighting) -> Sweep:
        """Score every k from 1 up, in one pass over the ballots."""
        error, brier = np.empty((2, self._queries, self.k))

        def work(positions: Positions, voters: Voters) -> None:
            answers = np.asarray(truth)[positions]
            figures = _every_k(voters, self.k, weighting, self._rank, answers)
            error[positions] = losses = _errors(figures, answers, not len(self._rank))
            if len(self._rank):
                losses = 1 - 2 * figures[..., votes.TRUE_SHARE] + figures[..., votes.SUM_OF_SQUARES]
            brier[positions] = losses

        self._each(work)
        return Sweep(error, brier)


def _every_k(
    voters: Voters, k: int, weighting: Weighting, rank: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    ks = np.arange(1.0, k + 1)
    codes = np.where(truth < len(rank), truth, -1).astype(np.int64) if len(rank) else NO_INTEGERS
    if not callable(weighting):
        return count(voters, ks, weighting, rank, codes)
    # A function may weigh each k anew.
    return np.concatenate(
        [count(voters, one, weighting, rank, codes) for one in ks[:, None]], axis=1
    )


def _errors(figures: np.ndarray, truth: np.ndarray, regression: bool) -> np.ndarray:
    predictions = figures[..., votes.PREDICTION]
    return (predictions - truth[:, None]) ** 2 if regression else predictions != truth[:, None]


def errors(
    voters: Voters, k: int, weighting: Weighting, rank: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """By query and k: whether the vote is wrong or, in regression, its squared error."""
    return _errors(_every_k(voters, k, weighting, rank, truth), truth, not len(rank))
