"""Training rows whose neighbours disagree with their label.

A stored row finds itself first, so each vote here has one seat more than its jury.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from nearkin.workflow.model import Model

_JURY = 10
_CELLS_PER_BLOCK = 2**22


class Suspects(NamedTuple):
    """Row ids, most suspect first, with the target that their neighbours vote for."""

    ids: np.ndarray
    suggested: np.ndarray
    strength: np.ndarray  # That target's share of the vote, or for regression the size of the gap.
    checked: int


def find_suspects(model: Model, most_checked: int | None = None) -> Suspects:
    """Put each row to its neighbours' vote. `most_checked` limits that to a seeded sample."""
    ids, jury = model.index.ids, _jury_size(model)
    if most_checked is not None and most_checked < len(ids):
        ids = np.sort(np.random.default_rng(0).choice(ids, most_checked, replace=False))
    own, seats = model.targets[ids], min(jury + 1, len(model))
    outcome = model.electorate.predict(model.index.rows(ids), seats, "uniform")
    if model.classes is None:
        gap = (outcome.prediction - own) * seats / jury
        suggested, strength = own + gap, np.abs(gap)
        ranked = np.argsort(-strength, kind="stable")[: np.count_nonzero(gap)]
    else:
        suggested, strength = outcome.prediction, np.minimum(outcome.share * seats / jury, 1)
        outvoted = np.flatnonzero(suggested != own)
        support, vouched = _backing(model, ids[outvoted], seats)
        order = np.lexsort((-strength[outvoted], support))
        ranked = outvoted[order[~vouched[order]]]
    return Suspects(ids[ranked], suggested[ranked], strength[ranked], len(ids))


def _jury_size(model: Model) -> int:
    """The model's own k may be 1, when one wrong label would make its neighbours suspects."""
    rows = len(model)
    if model.classes is not None:
        sizes = np.bincount(model.targets[model.index.ids])
        rows = int(np.median(sizes[sizes > 0]))
    return max(1, min(_JURY, rows - 1))


def _backing(model: Model, ids: np.ndarray, seats: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's own label's share of the vote, and whether it wins among the nearer half.

    A small, tight group is outvoted by the whole jury, but its members vouch for each other.
    """
    assert model.classes is not None
    support, vouched = np.empty(len(ids)), np.empty(len(ids), bool)
    step = max(1, _CELLS_PER_BLOCK // max(len(model.classes), seats))
    for start in range(0, len(ids), step):
        block = slice(start, start + step)
        own = model.targets[ids[block]]
        ballots = model.electorate.poll(model.index.rows(ids[block]), seats)
        support[block] = ballots.probabilities(seats, "uniform")[np.arange(len(own)), own]
        nearer = ballots.vote(min(seats, max(3, seats // 2 + 1)), "uniform")
        vouched[block] = nearer.prediction == own
    return support, vouched
