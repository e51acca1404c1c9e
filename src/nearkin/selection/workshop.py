"""Fitting and applying blocks, each once however many recipes use it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from nearkin.features.features import Features
from nearkin.search.matrices import is_sparse
from nearkin.selection.blocks import BLOCKS
from nearkin.selection.projections import WIDEST
from nearkin.selection.sample import Sample, chunks
from nearkin.selection.steps import Step

_SPREAD_ROWS = 5_000
_ROWS_FOR_THREADS = 2_000  # On fewer, threads only queue for the interpreter.
_THREADS = 2


class _Once:
    """Values by name, each made once, even if several threads ask for it together."""

    def __init__(self) -> None:
        self.made: dict[str, Any] = {}
        self._locks: dict[str, Lock] = {}

    def get(self, name: str, make: Callable[[str], Any]) -> Any:
        with self._locks.setdefault(name, Lock()):
            if name not in self.made:
                self.made[name] = make(name)
            return self.made[name]


class Outputs:
    """What each block makes of some rows, computed only when asked for."""

    def __init__(self, features: Features, steps: dict[str, Step]) -> None:
        self._steps, self._outputs = steps, _Once()
        self._outputs.made.update(dense=features.dense, text=features.text)

    def __getitem__(self, name: str) -> Any:
        return self._outputs.get(name, self._apply)

    def _apply(self, name: str) -> Any:
        step, rows = self._steps[name], self[BLOCKS[name].source]
        if is_sparse(rows):
            return step(rows)
        parts = chunks(len(rows), max(rows.shape[1], WIDEST))
        return np.concatenate([step(rows[part]) for part in parts])


class Workshop:
    """Fits blocks to one sample."""

    def __init__(self, sample: Sample, image_shape: tuple[int, ...] | None, width: int) -> None:
        self.sample, self.image_shape, self.width = sample, image_shape, width
        self._steps = _Once()
        self.steps: dict[str, Step] = self._steps.made
        self.outputs = Outputs(sample.features, self.steps)

    def fit(self, names: Iterable[str]) -> None:
        """Fit these blocks and their sources. Each has its own seed, so order does not matter."""
        missing = [name for name in dict.fromkeys(names) if name not in self.steps]
        if not missing:
            return
        threads = _THREADS if len(self.sample) >= _ROWS_FOR_THREADS else 1
        # BLAS rounds differently on more threads, and training would magnify that.
        with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
            list(pool.map(self.step, missing))

    def step(self, name: str) -> Step:
        return self._steps.get(name, self._learn)

    def _learn(self, name: str) -> Step:
        block = BLOCKS[name]
        if block.source in BLOCKS:
            self.step(block.source)
        return block.learn(self.outputs[block.source], self)

    def spread(self, name: str) -> float:
        """The root mean square distance of a block's rows from their centre."""
        rows = self.steps[name](self.outputs[BLOCKS[name].source][:_SPREAD_ROWS])
        if is_sparse(rows):
            return 1.0  # Term rows have unit length.
        return float(np.sqrt(rows.var(axis=0, dtype=np.float64).sum())) or 1.0


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
