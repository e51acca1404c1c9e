"""Searching without a bound: measure every listed row."""

import numpy as np

from nearkin.kernels.distances import Ruler, measure
from nearkin.kernels.jit import kernel
from nearkin.kernels.topk import Found, Roster, offer


@kernel
def scan(ruler: Ruler, rows: np.ndarray, roster: Roster, found: Found, block: np.ndarray) -> None:
    """Take `len(block)` rows at a time, so that they stay in cache for all the queries."""
    for start in range(0, len(rows), len(block)):
        if found.stop[0]:
            return
        some = rows[start : start + len(block)]
        for query in range(len(found.ids)):
            measure(ruler, query, some, len(some), block)
            offer(found, roster, query, some, block, len(some))


@kernel
def measure_lists(ruler: Ruler, offsets: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Measure from each query to its own list of rows."""
    for query in range(len(offsets) - 1):
        start = offsets[query]
        measure(ruler, query, rows[start:], offsets[query + 1] - start, out[start:])


@kernel
def measure_all(ruler: Ruler, rows: np.ndarray, out: np.ndarray, block: int) -> None:
    """Fill a matrix of queries by rows."""
    for start in range(0, len(rows), block):
        some = rows[start : start + block]
        for query in range(len(out)):
            measure(ruler, query, some, len(some), out[query, start:])


@kernel
def offer_lists(
    offsets: np.ndarray, rows: np.ndarray, distances: np.ndarray, roster: Roster, found: Found
) -> None:
    """Consider each query's own list of rows, whose distances are known."""
    for query in range(len(offsets) - 1):
        start = offsets[query]
        offer(found, roster, query, rows[start:], distances[start:], offsets[query + 1] - start)
