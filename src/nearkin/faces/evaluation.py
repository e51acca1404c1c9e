"""How often a gallery names its people, and how often it takes a stranger for one of them."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from nearkin.faces.records import Records
from nearkin.workflow.scores import Scores, wilson_interval

_FOLDS = 10

# The right name, or None for a stranger, and the name that was given.
Trial = tuple[str | None, str | None]


def score(trials: Iterable[Trial]) -> Scores:
    """The share of each kind of answer, with its count and 95% interval."""
    known, strangers = [], []
    for truth, given in trials:
        if truth is None:
            strangers.append(given is not None)
        else:
            known.append("unknown" if given is None else "right" if given == truth else "wrong")
    return {
        "identified": _share(known.count("right"), len(known)),
        "misnamed": _share(known.count("wrong"), len(known)),
        "missed": _share(known.count("unknown"), len(known)),
        "strangers_accepted": _share(sum(strangers), len(strangers)),
    }


def held_out_trials(records: Records, rate: float) -> Iterator[Trial]:
    """Try each photo on galleries built and calibrated without it.

    Each fold hides a tenth of the people, who play strangers, and a tenth of everybody else's
    photos. So a photo is tried once as a stranger and, if its owner has another, once as known.
    """
    places = {name: place for place, name in enumerate(records.roster.names)}
    counts = Counter(row.name for row in records.rows)
    seen: Counter[str] = Counter()
    folds = []  # For each photo, the fold that hides its owner and the one that hides it alone.
    for row in records.rows:
        as_stranger = places[row.name] % _FOLDS
        as_known = (as_stranger + 1 + seen[row.name] % (_FOLDS - 1)) % _FOLDS
        folds.append((as_stranger, as_known if counts[row.name] > 1 else None))
        seen[row.name] += 1
    for fold in range(_FOLDS):
        kept = [row for row, hiding in zip(records.rows, folds, strict=True) if fold not in hiding]
        hidden = [row for row, hiding in zip(records.rows, folds, strict=True) if fold in hiding]
        if not kept or not hidden:
            continue
        roster = Records(records.embedder, kept).roster
        distances, people = roster.nearest(np.stack([row.vector for row in hidden]), 1)
        accepted = distances[:, 0] < roster.threshold(rate)
        for row, person, named in zip(hidden, people[:, 0], accepted, strict=True):
            truth = None if places[row.name] % _FOLDS == fold else row.name
            yield truth, roster.names[person] if named else None


def _share(count: int, photos: int) -> Scores:
    share = count / photos if photos else None
    interval = None if share is None else wilson_interval(share, photos)
    return {"count": count, "photos": photos, "share": share, "interval": interval}
