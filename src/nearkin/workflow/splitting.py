"""Seeded, stratified splits into training, validation and test rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.readers.dataset import listing
from nearkin.readers.labels import Targets

# Below this, a tenth of the rows is at most one row, and its score would say nothing.
MIN_ROWS_TO_SPLIT = 20
_ROWS_PER_BAND = 20


class Shares(NamedTuple):
    """The parts of the rows that train, validate and test. They add up to 1."""

    train: float = 0.8
    validation: float = 0.1
    test: float = 0.1

    @classmethod
    def parse(cls, split: str | Sequence[float]) -> "Shares":
        """Read "80/10/10" or (0.8, 0.1, 0.1). Two parts are training and test."""
        problem = InputError(
            f"the split must be training/validation/test parts that add up to 100, "
            f"such as 80/10/10, not {split!r}"
        )
        try:
            parts = [
                float(part) for part in (split.split("/") if isinstance(split, str) else split)
            ]
        except (TypeError, ValueError):
            raise problem from None
        if len(parts) == 2:
            parts.insert(1, 0.0)
        total = sum(parts)
        if len(parts) != 3 or parts[0] <= 0 or min(parts) < 0 or round(total, 6) not in (1, 100):
            raise problem
        return cls(*(part / total for part in parts))


class Split(NamedTuple):
    seen: np.ndarray  # Positions of the training and validation rows.
    validation: np.ndarray | None  # Positions within `seen`. None leaves it to selection.
    test: np.ndarray
    notes: tuple[str, ...]


def split_rows(
    targets: Targets, split: str | Sequence[float] | None, seed: int, *, has_test: bool
) -> Split:
    """Split as asked, or else hold out a tenth. With a test set at hand, no row is held for one."""
    shares = Shares() if split is None else Shares.parse(split)
    strata = _strata_of(targets.values, targets.n_classes)
    rng = np.random.default_rng(seed)
    test_share, notes = 0.0 if has_test else shares.test, []
    if test_share and split is None and len(strata) < MIN_ROWS_TO_SPLIT:
        test_share = 0.0
        notes.append(f"{len(strata)} rows are too few to split: all train, and none is a test.")
    seen, test = _hold_out(strata, test_share, rng)
    alone = np.bincount(strata) == 1
    if test_share and targets.classes is not None and alone.any():
        notes.append(
            "Classes with a single row stay in training, so the test does not cover them: "
            f"{listing(targets.classes[alone].tolist(), 5)}."
        )
    if split is None:
        return Split(seen, None, test, tuple(notes))
    _, validation = _hold_out(strata[seen], shares.validation / (1 - shares.test), rng)
    return Split(seen, validation if len(validation) else None, test, tuple(notes))


def _strata_of(targets: np.ndarray, n_classes: int | None) -> np.ndarray:
    """The groups that a split keeps in proportion: classes, or bands of a continuous target."""
    if n_classes is not None:
        return targets
    ranks = np.argsort(np.argsort(targets, kind="stable"))
    return ranks * max(1, len(targets) // _ROWS_PER_BAND) // len(targets)


def _hold_out(
    strata: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted positions of the rows kept, and of the `share` held out.

    Each stratum gives its share, to within a row, and always keeps a row: a class that
    training never saw could not be predicted.
    """
    sizes = np.bincount(strata)
    shuffled = rng.permutation(np.flatnonzero(sizes[strata] > 1))
    # Strata are lined up in random order, so that no class is always rounded the same way.
    lined_up = shuffled[np.argsort(rng.permutation(len(sizes))[strata[shuffled]], kind="stable")]
    held = np.zeros(len(strata), bool)
    if share > 0 and len(lined_up):
        count = max(1, round(share * len(lined_up)))
        steps = np.arange(count) * len(lined_up) + rng.integers(len(lined_up))
        held[lined_up[steps // count]] = True
    emptied = np.bincount(strata[held], minlength=len(sizes)) == sizes
    present, firsts = np.unique(strata[lined_up], return_index=True)
    held[lined_up[firsts[emptied[present]]]] = False
    return np.flatnonzero(~held), np.flatnonzero(held)
