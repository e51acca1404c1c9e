"""Fingerprints of rows, which find the test rows that have an exact twin in training."""

import numpy as np

from nearkin.features.features import Features

_CELLS_PER_BLOCK = 2**17


def fingerprints(features: Features) -> np.ndarray:
    """A 64-bit hash of each row's values, whatever type they are stored in."""
    dense, text = features.dense, features.text
    hashes = np.zeros(len(dense), np.uint64)
    width = dense.shape[1]
    step = max(1, _CELLS_PER_BLOCK // max(1, width))
    for start in range(0, len(dense), step):
        cells = _hash_cells(dense[start : start + step], np.arange(width))
        hashes[start : start + step] = cells.sum(axis=1)
    if text is not None:
        running = np.zeros(len(text.data) + 1, np.uint64)
        np.cumsum(_hash_cells(text.data, text.indices.astype(np.int64) + width), out=running[1:])
        hashes += np.diff(running[text.indptr])
    return hashes


def _hash_cells(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    bits = values.astype(np.float64, order="C").view(np.uint64)
    mixed = _scrambled(bits ^ _scrambled((columns + 1).astype(np.uint64)))
    return mixed * (values != 0)  # So that 0, -0 and an absent sparse entry are all alike.


def _scrambled(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. Models store its results, so it must not change with a library."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * factor
    return bits ^ (bits >> 31)
