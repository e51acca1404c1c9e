"""Which rows vote and which are judged."""

from typing import NamedTuple

import numpy as np

from nearkin.selection.sample import Sample

_FOLDS = 5
_ROWS_TO_DEAL = 7_000  # Over all folds. Small tables need every fold, and can afford them.
_MOST_JUDGED = 5_000


class Fold(NamedTuple):
    """Row positions, each list in random order."""

    voters: np.ndarray
    judged: np.ndarray


def make_folds(sample: Sample, validation: np.ndarray | None) -> list[Fold]:
    """The given validation rows, or as many stratified fifths as the budget allows.

    A row is judged only if its class has a voter. Otherwise the best score would go to whichever
    model spreads its vote most thinly.
    """
    order = sample.shuffled_order()
    if validation is not None:
        held = np.isin(order, validation)
        voters, judged = order[~held], order[held]
        if sample.n_classes is not None:
            judged = judged[np.isin(sample.targets[judged], sample.targets[voters])]
        return [Fold(voters, judged)] if len(judged) and len(voters) else []

    groups = Sample(sample.features, sample.targets[order], sample.n_classes).groups
    has_company = np.bincount(groups)[groups] > 1
    if sample.n_classes is None:
        has_company[:] = len(order) > 1
    dealt = np.flatnonzero(has_company)[np.argsort(groups[has_company], kind="stable")]
    wanted = max(1, _ROWS_TO_DEAL // len(order))
    folds = []
    for start in range(min(_FOLDS, len(dealt), wanted)):
        judged = np.sort(dealt[start::_FOLDS])[:_MOST_JUDGED]
        folds.append(Fold(np.delete(order, judged), order[judged]))
    return folds
