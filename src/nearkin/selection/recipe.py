"""Recipes for the space in which neighbours are found, and what fitting one gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from nearkin.features.features import Features


@dataclass(frozen=True)
class Representation:
    """A fitted map from features to the rows that an index stores."""

    description: str
    scale: np.ndarray | None = None

    def transform(self, features: Features) -> Any:
        dense = features.dense if self.scale is None else features.dense * self.scale
        if features.text is None:
            return dense
        return sparse.hstack([sparse.csr_array(dense), features.text], format="csr")

    def state(self) -> dict[str, Any]:
        return {"description": self.description, "scale": self.scale}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Representation:
        return cls(**state)


@dataclass(frozen=True)
class Recipe:
    """How to build a representation from training rows."""

    description: str

    def fit(self, features: Features, targets: np.ndarray, n_classes: int | None) -> Representation:
        if self.description == "features as they are":
            return Representation(self.description)
        spread = features.dense.std(axis=0)
        return Representation(self.description, 1 / np.where(spread > 0, spread, 1))
