"""Finding identical rows, so that a search measures each set of them once."""

import numpy as np

from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.topk import Roster, is_live

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@inline
def _span(starts: np.ndarray, width: int, row: int) -> tuple[int, int]:
    return (starts[row], starts[row + 1]) if len(starts) else (row * width, (row + 1) * width)


@inline
def _hash(words: np.ndarray) -> np.uint64:
    total = np.uint64(len(words))
    for position in range(len(words)):
        mixed = (np.uint64(words[position]) + np.uint64(position) * _MIXER) * _MIXER
        total += (mixed ^ (mixed >> np.uint64(29))) * _MIXER
    return total ^ (total >> np.uint64(32))


@inline
def _same(words: np.ndarray, start: int, other_start: int, size: int) -> bool:
    at = 0
    while at < size and words[start + at] == words[other_start + at]:
        at += 1
    return at == size


@kernel
def link_twins(
    words: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    width: int,
    rows: np.ndarray,
    table: np.ndarray,
    next_twin: np.ndarray,
) -> None:
    """Chain each of `rows` to the next with the same bits, by position in `rows`.

    `table` is a hash table full of -1, with a power of two of places. It ends up holding the first
    row of each chain.
    """
    mask = len(table) - 1
    for position in range(len(rows) - 1, -1, -1):
        start, stop = _span(starts, width, rows[position])
        key = _hash(words[start:stop]) + _hash(columns[start:stop]) * _MIXER
        place = np.int64(key >> np.uint64(20)) & mask
        while table[place] >= 0:
            other, other_stop = _span(starts, width, rows[table[place]])
            size = stop - start
            if (
                other_stop - other == size
                and _same(words, start, other, size)
                and _same(columns, start, other, size if len(starts) else 0)
            ):
                break
            place = (place + 1) & mask
        next_twin[position] = table[place]
        table[place] = position


@kernel
def list_twins(roster: Roster, firsts: np.ndarray, sizes: np.ndarray, ids: np.ndarray) -> int:
    """Write the live ids of each chain, one chain after another. Return how many in all."""
    total = 0
    for chain in range(len(firsts)):
        row, start = firsts[chain], total
        while row >= 0:
            if is_live(roster, row):
                ids[total] = roster.ids[row]
                total += 1
            row = roster.next_twin[row]
        sizes[chain] = total - start
    return total
