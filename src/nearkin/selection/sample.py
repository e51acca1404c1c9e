"""The labelled rows that a step learns from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.

from nearkin.features.features import Features
from nearkin.kernels.linear import project

_MOST_ROWS = 60_000
_MOST_CELLS = 50_000_000
_FEWEST_ROWS = 2_000
_TARGET_BANDS = 8
CHUNK_CELLS = 2_000_000
_SMALL_PRODUCT = 2_000_000  # Below this, a dense product is quicker than importing scipy.sparse.


@dataclass(frozen=True)
class Sample:
    """Rows in random order, so that the first few are a fair sample too."""

    features: Features
    targets: np.ndarray
    n_classes: int | None
    seed: int = 0

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Any) -> Sample:
        return replace(self, features=self.features[rows], targets=self.targets[rows])

    def shuffled_order(self) -> np.ndarray:
        """A seeded order that depends on what the rows hold, not on where they stand."""
        random = self.random()
        dense, text = self.features.dense, self.features.text
        keys = [self.targets]
        if dense.shape[1]:
            direction = random.random((dense.shape[1], 1)) / dense.shape[1]
            parts = chunks(len(dense), dense.shape[1])
            keys.append(np.concatenate([project(dense[part], direction)[:, 0] for part in parts]))
        if text is not None:
            keys.append(text @ random.random(text.shape[1]))
        return np.lexsort(keys)[random.permutation(len(self))]

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @property
    def row_budget(self) -> int:
        """The most rows of this width that are worth learning from."""
        affordable = _MOST_CELLS // max(1, self.features.dense.shape[1])
        return min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each row's class, or band of a continuous target, numbered by first appearance."""
        labels = self.targets
        if self.n_classes is None:
            edges = np.quantile(labels, np.linspace(0, 1, _TARGET_BANDS + 1)[1:-1])
            labels = np.searchsorted(edges, labels) + np.searchsorted(edges, labels, "right")
        _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[codes]

    @cached_property
    def group_sizes(self) -> np.ndarray:
        return np.bincount(self.groups)

    def group_means(self, rows: Any) -> Any:
        """The mean of the rows in each group; sparse if they are."""
        shares = (1 / self.group_sizes[self.groups]).astype(np.float32)
        if isinstance(rows, np.ndarray) and len(self.group_sizes) * rows.size < _SMALL_PRODUCT:
            return (shares * (self.groups == np.arange(len(self.group_sizes))[:, None])) @ rows
        return scipy.sparse.csr_array((shares, (self.groups, np.arange(len(self))))) @ rows

    @cached_property
    def responses(self) -> np.ndarray:
        """What to predict: the standardised target, or a 0/1 column a class (one for two)."""
        if self.n_classes is None:
            centred = self.targets - self.targets.mean()
            return (centred / (centred.std() or 1)).astype(np.float32)[:, None]
        n_groups = len(self.group_sizes)
        wanted = np.arange(n_groups if n_groups > 2 else 1)
        return (self.groups[:, None] == wanted).astype(np.float32)


def chunks(n_rows: int, width: int) -> list[slice]:
    """Slices that cover the rows a bounded number of cells at a time; always at least one."""
    size = max(1, CHUNK_CELLS // max(width, 1))
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]
