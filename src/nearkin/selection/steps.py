"""Fitted maps from rows to rows, held as plain arrays.

A row must come out the same in any batch. So a step uses only correctly rounded arithmetic and
sums in a fixed order: no BLAS, and no vectorised logarithm or exponential.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.

from nearkin.features import images
from nearkin.kernels.linear import project
from nearkin.kernels.trees import Forest, add_leaves

_FARTHEST = 1e12  # In spreads from the centre. Keeps a wild value finite in float32.


@dataclass(frozen=True)
class Step:
    """The identity, and the base of every other step."""

    def __call__(self, rows: Any) -> Any:
        return rows

    def state(self) -> dict[str, Any]:
        return {"step": type(self).__name__, "fields": dict(vars(self))}

    @staticmethod
    def from_state(state: dict[str, Any]) -> Step:
        kinds: list[type[Step]] = [Step, *Step.__subclasses__()]
        return {kind.__name__: kind for kind in kinds}[state["step"]](**state["fields"])


@dataclass(frozen=True)
class Scale(Step):
    """Centre and scale each column. Where `softness` is not 0, tails grow as a square root."""

    centre: np.ndarray
    factor: np.ndarray
    softness: np.ndarray
    weight: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scores = np.clip((rows - self.centre) * self.factor, -_FARTHEST, _FARTHEST)
        if self.softness.any():
            scores /= 0.5 + np.sqrt(0.25 + self.softness * np.abs(scores))
        return (scores * self.weight).astype(np.float32)


@dataclass(frozen=True)
class Weights(Step):
    """Keep some columns, each times its weight."""

    columns: np.ndarray
    weight: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows[:, self.columns] * self.weight).astype(np.float32)


@dataclass(frozen=True)
class Linear(Step):
    """Centre, then project."""

    centre: np.ndarray
    matrix: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return project(rows - self.centre, self.matrix).astype(np.float32)


@dataclass(frozen=True)
class Network(Step):
    """A linear map plus one layer of rectified units."""

    direct: np.ndarray
    inward: np.ndarray
    bias: np.ndarray
    outward: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        hidden = np.maximum(project(rows, self.inward) + self.bias, 0)
        return (project(rows, self.direct) + project(hidden, self.outward)).astype(np.float32)


@dataclass(frozen=True)
class Trees(Step):
    """The summed leaves of boosted trees, laid out as `nearkin.kernels.trees` describes."""

    column: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    value: np.ndarray
    gains: np.ndarray  # What the splits on each column achieved.

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(rows), self.value.shape[2]), np.float32)
        add_leaves(Forest(self.column, self.threshold, self.child, self.value), rows, sums)
        return sums


@dataclass(frozen=True)
class Thumbnail(Step):
    """Images shrunk to about `side` x `side` pixels."""

    shape: tuple[int, ...]
    side: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        small = images.shrink(rows, self.shape, self.side)
        return small.reshape(len(rows), np.prod(small.shape[1:]))


@dataclass(frozen=True)
class Gradients(Step):
    """Gradient histograms on a grid of about `cells` x `cells`."""

    shape: tuple[int, ...]
    cells: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return images.gradient_histograms(rows, self.shape, self.cells)


@dataclass(frozen=True)
class Terms(Step):
    """Weight sparse columns, then give each row unit length.

    An empty row gets a last column of its own. Left at the origin, it would be nearer to every
    row than their true neighbours are.
    """

    weight: np.ndarray

    def __call__(self, rows: Any) -> Any:
        weighted = scipy.sparse.csr_array(rows, dtype=np.float64, copy=True)
        weighted.data *= self.weight[weighted.indices]
        lengths = np.sqrt(weighted.power(2) @ np.ones(rows.shape[1]))
        weighted.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(weighted.indptr))
        empty = scipy.sparse.csr_array((lengths == 0)[:, None].astype(np.float64))
        return scipy.sparse.hstack([weighted, empty], format="csr", dtype=np.float32)


@dataclass(frozen=True)
class TermScores(Step):
    """Sparse rows times a dense matrix."""

    matrix: np.ndarray

    def __call__(self, rows: Any) -> np.ndarray:
        return rows @ self.matrix
