"""Training rows whose neighbours disagree with their label."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from nearkin.workflow.model import Model

_JURY = 10


class Suspects(NamedTuple):
    """Row ids, most suspect first, with the target that their neighbours vote for."""

    ids: np.ndarray
    suggested: np.ndarray
    strength: np.ndarray  # That target's share of the vote, or for regression the size of the gap.
    checked: int


def _jury_size(model: Model) -> int:
    """The model's own k may be 1, when one wrong label would make its neighbours suspects."""
    rows = len(model)
    if model.classes is not None:
        sizes = np.bincount(model.targets[model.index.ids])
        rows = int(np.median(sizes[sizes > 0]))
    return max(1, min(_JURY, rows - 1))


def find_suspects(model: Model, most_checked: int | None = None) -> Suspects:
    """Let each row's neighbours vote without it. `most_checked` limits that to a seeded sample."""
    ids, jury = model.index.ids, _jury_size(model)
    if most_checked is not None and most_checked < len(ids):
        ids = np.sort(np.random.default_rng(0).choice(ids, most_checked, replace=False))
    own = model.targets[ids]
    # Each row finds itself too, so ask for one more voter and take its vote back out.
    voters = min(jury + 1, len(model))
    outcome = model.electorate.predict(model.index.rows(ids), voters, "uniform")
    if model.classes is None:
        suggested = own + (outcome.prediction - own) * voters / jury
        strength = np.abs(suggested - own)
    else:
        suggested, strength = outcome.prediction, np.minimum(outcome.share * voters / jury, 1)
    outvoted = np.flatnonzero(suggested != own)
    if model.classes is not None and len(outvoted):
        # A small, tight group is outvoted by the wide jury, but its members vouch for each other.
        inner_voters = min(voters, max(3, voters // 2 + 1))
        inner = model.electorate.predict(model.index.rows(ids[outvoted]), inner_voters, "uniform")
        outvoted = outvoted[inner.prediction != own[outvoted]]
    ranked = outvoted[np.argsort(-strength[outvoted], kind="stable")]
    return Suspects(ids[ranked], suggested[ranked], strength[ranked], len(ids))
