"""Counting votes. Every prediction, probability and k sweep comes from `count`.

There are k seats. Rows take them nearest first, and rows at the same distance form a level. A level
that does not fit shares the seats that are left, so row order never matters.
"""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.jit import inline, kernel

_TIED = 1e-12
"""Tallies this close, relative to their size, differ by rounding alone."""

PREDICTION, SHARE, RUNNER_UP, TRUE_SHARE, SUM_OF_SQUARES, FIGURES = range(6)
_SETTLED, _SETTLED_REACH, _LEVEL, _VOTES, _LISTED, TALLY_COLUMNS = range(6)


class Voters(NamedTuple):
    """Each query's voters, nearest first. One voter can stand for many identical rows."""

    offsets: np.ndarray
    distances: np.ndarray
    classes: np.ndarray  # Empty in regression.
    values: np.ndarray  # Empty in classification.
    seats: np.ndarray  # Empty if each takes one.
    masses: np.ndarray  # How much each counts; empty if as much as its seats.


class Results(NamedTuple):
    """What `count` writes. An array that is not wanted is empty."""

    figures: np.ndarray  # (queries, values of k, PREDICTION...); NaN where nobody voted.
    probabilities: np.ndarray  # (queries, classes), zeroed, for the last k.
    shares: np.ndarray  # Each voter's weight for the last k, zeroed.


@inline
def _sort(labels: np.ndarray) -> None:
    """Shell's sort, as NumPy's would allocate."""
    gap = len(labels)
    while gap > 1:
        gap = gap // 3 + 1
        for last in range(gap, len(labels)):
            label, hole = labels[last], last
            while hole >= gap and labels[hole - gap] > label:
                labels[hole] = labels[hole - gap]
                hole -= gap
            labels[hole] = label


@inline
def _elect(
    tally: np.ndarray, listed: np.ndarray, weight: float, distance: float, rank: np.ndarray
) -> tuple[int, float]:
    """Add an open level to the settled votes. Return the winner and the sum of the votes."""
    most = total = 0.0
    for label in listed:
        votes = tally[label, _SETTLED] + weight * tally[label, _LEVEL]
        tally[label, _VOTES] = votes
        most = votes if votes > most else most
        total += votes
    winner, nearest = -1, 0.0
    for label in listed:
        if tally[label, _VOTES] >= most * (1 - _TIED):
            open_votes = weight * tally[label, _LEVEL]
            reach = tally[label, _SETTLED_REACH] + (open_votes * distance if open_votes else 0.0)
            if (
                winner < 0
                or reach < nearest * (1 - _TIED)
                or (reach <= nearest * (1 + _TIED) and rank[label] < rank[winner])
            ):
                winner, nearest = label, reach
    return winner, total


@inline
def _report(
    tally: np.ndarray, listed: np.ndarray, winner: int, total: float, truth: int, out: np.ndarray
) -> None:
    second = squares = 0.0
    for label in listed:
        votes = tally[label, _VOTES]
        squares += votes * votes
        second = votes if label != winner and votes > second else second
    out[PREDICTION], out[SHARE] = winner, tally[winner, _VOTES] / total
    out[RUNNER_UP], out[SUM_OF_SQUARES] = second / total, squares / (total * total)
    out[TRUE_SHARE] = tally[truth, _VOTES] / total if truth >= 0 else 0.0


@inline
def _write_probabilities(
    tally: np.ndarray, listed: np.ndarray, winner: int, total: float, out: np.ndarray
) -> None:
    rival = 0.0
    for label in listed:
        out[label] = tally[label, _VOTES] / total
        rival = out[label] if label != winner and out[label] > rival else rival
    if rival >= out[winner]:  # Lift a tie's winner by the last bit, so that argmax agrees.
        out[winner] = rival * (1 + 2.0**-52)


@kernel
def count(
    voters: Voters,
    ks: np.ndarray,
    falloff: int,
    rank: np.ndarray,
    truth: np.ndarray,
    results: Results,
    tally: np.ndarray,
    listed: np.ndarray,
) -> None:
    """Hold the vote for each of the ascending `ks`, with weights of 1 / distance ** falloff.

    A tie goes to the class whose voters are nearer on average, then to the lower `rank`. `tally`
    comes zeroed, with a line for each class.
    """
    regression = len(rank) == 0
    for query in range(len(voters.offsets) - 1):
        at, end = voters.offsets[query], voters.offsets[query + 1]
        level_start, known, step = at, 0, 0
        taken = level_seats = distance = nearest = closeness = 0.0
        mass = level_mass = value_sum = level_sum = 0.0
        while step < len(ks):
            k = ks[step]
            settling = taken + level_seats < k and at < end
            room = k - taken
            weight = closeness * (room / level_seats if room < level_seats else 1.0)
            if len(results.shares):
                for voter in range(level_start, at):
                    results.shares[voter] = weight
            if settling:  # The open level fits whole: settle it, and open the next.
                for voter in range(level_start, level_start if regression else at):
                    label = voters.classes[voter]
                    tally[label, _SETTLED] += weight * tally[label, _LEVEL]
                    tally[label, _SETTLED_REACH] += weight * tally[label, _LEVEL] * distance
                    tally[label, _LEVEL] = 0.0
                mass, value_sum = mass + weight * level_mass, value_sum + weight * level_sum
                taken += level_seats
                level_start, distance, known_before = at, voters.distances[at], known
                level_seats = level_mass = level_sum = 0.0
                while at < end and voters.distances[at] == distance:
                    seats = voters.seats[at] if len(voters.seats) else 1.0
                    counts_for = voters.masses[at] if len(voters.masses) else seats
                    level_seats, level_mass = level_seats + seats, level_mass + counts_for
                    if regression:
                        level_sum += counts_for * voters.values[at]
                    else:
                        label = voters.classes[at]
                        if not tally[label, _LISTED]:
                            tally[label, _LISTED], listed[known] = 1.0, label
                            known += 1
                        tally[label, _LEVEL] += counts_for
                    at += 1
                _sort(listed[known_before:known])  # Row order must not change the order of a sum.
                # Relative to the nearest voter, so that exact matches take the whole vote.
                nearest = nearest if mass else distance
                closeness = nearest / distance if falloff and distance > nearest else 1.0
                closeness *= closeness if falloff == 2 else 1.0
                continue
            out, total = results.figures[query, step], mass + weight * level_mass
            step += 1
            if not total > 0:
                for figure in range(len(out)):
                    out[figure] = np.nan
            elif regression:
                out[PREDICTION] = (value_sum + weight * level_sum) / total
            else:
                winner, total = _elect(tally, listed[:known], weight, distance, rank)
                _report(
                    tally, listed[:known], winner, total, truth[query] if len(truth) else -1, out
                )
                if step == len(ks) and len(results.probabilities):
                    _write_probabilities(
                        tally, listed[:known], winner, total, results.probabilities[query]
                    )
        for label in listed[:known]:
            for column in range(TALLY_COLUMNS):
                tally[label, column] = 0.0
