"""Searching sparse rows through the lists of rows that use each column."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.bounds import L2, Candidates, Reach, ceiling, refine
from nearkin.kernels.distances import Ruler
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.topk import Found, Roster

BLOCK = 64


class Postings(NamedTuple):
    """Points by column. A point's position is its rank by size."""

    starts: np.ndarray
    positions: np.ndarray
    values: np.ndarray
    sizes: np.ndarray  # Rounded down, and padded with NaN to whole blocks.
    members: np.ndarray


@inline
def _accumulate(
    postings: Postings, norm: int, columns: np.ndarray, values: np.ndarray, overlaps: np.ndarray
) -> int:
    """A distance (in L2, its square) is the two sizes less the overlap. Return the work done."""
    visited = 0
    for entry in range(len(columns)):
        start, stop = postings.starts[columns[entry]], postings.starts[columns[entry] + 1]
        positions, stored, value = (
            postings.positions[start:stop],
            postings.values[start:],
            values[entry],
        )
        visited += len(positions)
        if norm == L2:
            for at in range(len(positions)):
                overlaps[positions[at]] += 2 * value * stored[at]
        else:
            for at in range(len(positions)):
                overlaps[positions[at]] += abs(value) + abs(stored[at]) - abs(value - stored[at])
    return visited


@inline
def _collect_touched(
    postings: Postings, columns: np.ndarray, overlaps: np.ndarray, top: float, work: Candidates
) -> int:
    """List the rows that share a column with the query, marking each with -inf."""
    count = 0
    for column in columns:
        for position in postings.positions[postings.starts[column] : postings.starts[column + 1]]:
            score = postings.sizes[position] - overlaps[position]
            work.rows[count], work.scores[count] = postings.members[position], score
            count += (score <= top) & (score < np.inf)
            overlaps[position] = -np.inf
    return count


@inline
def _collect_block(
    postings: Postings, start: int, stop: int, overlaps: np.ndarray, top: float, work: Candidates
) -> int:
    count = 0
    for first in range(start, stop, BLOCK):
        sizes, some, passing = postings.sizes[first:], overlaps[first:], 0
        for at in range(BLOCK):
            passing += sizes[at] - some[at] <= top
        if passing:
            for at in range(BLOCK):
                score = sizes[at] - some[at]
                work.rows[count], work.scores[count] = postings.members[first + at], score
                count += (score <= top) & (score < np.inf)
    return count


@kernel
def search_postings(
    postings: Postings,
    query_starts: np.ndarray,
    query_columns: np.ndarray,
    query_values: np.ndarray,
    query_sizes: np.ndarray,
    errors: np.ndarray,
    overlaps: np.ndarray,
    work: Candidates,
    reach: Reach,
    ruler: Ruler,
    roster: Roster,
    found: Found,
) -> None:
    """`overlaps` comes zeroed."""
    total = len(postings.sizes)
    for query in range(len(query_sizes)):
        if found.stop[0]:
            return
        first, last = query_starts[query], query_starts[query + 1]
        columns = query_columns[first:last]
        visited = _accumulate(postings, reach.norm, columns, query_values[first:last], overlaps)
        few = 8 * visited < total
        frame = errors[query], 1.0, query_sizes[query]
        start, stride = -1 if few else 0, 16 * BLOCK
        while start < total:
            top = ceiling(reach, found.distances[query, 0], frame[0], frame[1], frame[2])
            if start < 0:
                count, start = _collect_touched(postings, columns, overlaps, top, work), 0
            elif few and postings.sizes[start] > top:  # The rest overlap nothing, and are larger.
                break
            else:
                stop = min(start + stride, total)
                count = _collect_block(postings, start, stop, overlaps, top, work)
                start, stride = stop, stride if few else 8 * stride
            refine(work, count, frame, reach, ruler, roster, found, query)
        if few:
            for column in columns:
                for at in range(postings.starts[column], postings.starts[column + 1]):
                    overlaps[postings.positions[at]] = 0.0
        else:
            for position in range(total):
                overlaps[position] = 0.0
