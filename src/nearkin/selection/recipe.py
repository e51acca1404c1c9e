"""Recipes for the space in which neighbours are found, and what fitting one gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.

from nearkin import progress
from nearkin.features.features import Features
from nearkin.search.matrices import is_sparse
from nearkin.selection.blocks import BLOCKS
from nearkin.selection.sample import Sample, chunks
from nearkin.selection.steps import Step
from nearkin.selection.workshop import Outputs, Workshop

_PASS_WIDTH = 32  # Narrow rows widen on their way through the blocks.


@dataclass(frozen=True)
class Representation:
    """A fitted map from features to the rows that an index stores.

    It sets blocks side by side, each times its factor. With none, features pass as they are.
    """

    description: str
    factors: dict[str, float]
    steps: dict[str, Step]

    def transform(self, features: Features) -> Any:
        """A dense or CSR matrix. A row's result does not depend on the rest of the batch."""
        if not self.factors:
            return self.assemble(Outputs(features, self.steps))
        parts = []
        batches = chunks(len(features), max(features.dense.shape[1], _PASS_WIDTH))
        with progress.bar("Transforming", len(batches)) as advance:
            for batch in batches:
                parts.append(self.assemble(Outputs(features[batch], self.steps)))
                advance(1)
        return scipy.sparse.vstack(parts, format="csr") if is_sparse(parts[0]) else np.vstack(parts)

    def assemble(self, outputs: Outputs) -> Any:
        """Put the blocks together, from outputs that other representations may share."""
        if self.factors:
            parts = [outputs[name] * factor for name, factor in self.factors.items()]
        else:
            parts = [part for part in (outputs["dense"], outputs["text"]) if part is not None]
        if any(is_sparse(part) for part in parts):
            return scipy.sparse.hstack(
                [scipy.sparse.csr_array(part) for part in parts], format="csr"
            )
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def state(self) -> dict[str, Any]:
        return {
            "description": self.description,
            "factors": [[name, factor] for name, factor in self.factors.items()],
            "steps": {name: step.state() for name, step in self.steps.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Representation:
        steps = {name: Step.from_state(step) for name, step in state["steps"].items()}
        return cls(state["description"], dict(state["factors"]), steps)


@dataclass(frozen=True)
class Recipe:
    """Which blocks to set side by side, and how much each counts once all have unit spread."""

    parts: tuple[tuple[str, float], ...] = ()
    image_shape: tuple[int, ...] | None = None
    width: int = 32  # The most columns that a learned metric may have.
    seed: int = 0

    @property
    def description(self) -> str:
        names = [
            BLOCKS[name].description + ("" if weight == 1 else f" (x{weight:g})")
            for name, weight in self.parts
        ]
        return " + ".join(names) or "features as they are"

    def fit(self, features: Features, targets: np.ndarray, n_classes: int | None) -> Representation:
        """Learn from these rows, or from a seeded sample if there are very many."""
        sample = Sample(features, targets, n_classes, self.seed)
        if self.parts:
            sample = sample[sample.shuffled_order()[: sample.row_budget]]
        return self.build(Workshop(sample, self.image_shape, self.width))

    def build(self, workshop: Workshop) -> Representation:
        """Fit with a workshop, whose blocks other recipes may share."""
        workshop.fit(name for name, _ in self.parts)
        steps, factors = {}, {}
        for name, weight in self.parts:
            factors[name] = weight / workshop.spread(name) if len(self.parts) > 1 else 1.0
            while name in BLOCKS:
                steps[name] = workshop.steps[name]
                name = BLOCKS[name].source
        return Representation(self.description, factors, steps)
