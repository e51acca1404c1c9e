"""Searching sparse rows through the lists of rows that use each column."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import L2, Reach, ceiling
from nearkin.kernels.distances import Ruler
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.refine import BLOCK, Refiner, refine
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Doubles, Int32s, Int64s, Value, Variable
from nearkin.kernels.topk import Found, Roster, limit


class Postings(NamedTuple):
    """Points by column. A point's position is its rank by size."""

    starts: np.ndarray
    positions: np.ndarray
    values: np.ndarray
    sizes: np.ndarray  # Rounded down, and padded with NaN to whole blocks.
    members: np.ndarray


class Survivors(NamedTuple):
    accumulate: int
    collect: int
    scores: np.ndarray
    positions: np.ndarray
    rows: np.ndarray


@routine
def accumulate(
    starts: Int64s,
    positions: Int32s,
    stored: Doubles,
    columns: Int32s,
    values: Doubles,
    entries: Value,
    overlaps: Doubles,
    *,
    norm: int,
) -> Value:
    """A distance (in L2, its square) is the two sizes less the overlap. Return the work done."""
    visited = Variable(entries.like(0))
    with simd.loop(0, entries) as entry:
        start, stop = starts[columns[entry]], (starts + 1)[columns[entry]]
        visited.set(visited + stop - start)
        value = values[entry]
        for first, last, lanes in simd.runs(start, stop, simd.LOADS_AHEAD):
            with simd.loop(first, last, lanes) as at:
                theirs = stored.load(at, lanes)
                if norm == L2:
                    terms = theirs * (value * 2.0)
                else:
                    terms = theirs.apply("fabs") + value.apply("fabs")
                    terms = terms - (theirs - value).apply("fabs")
                places = [(positions + at)[lane] for lane in range(lanes)]
                sums = [overlaps[place] + terms.pick([lane]) for lane, place in enumerate(places)]
                for place, total in zip(places, sums, strict=True):
                    overlaps[place] = total
    return visited


@inline
def _collect_touched(
    postings: Postings, columns: np.ndarray, overlaps: np.ndarray, top: float, kept: Survivors
) -> int:
    """List the rows that share a column with the query, marking each with -inf. Count blocks."""
    count = 0
    for column in columns:
        for position in postings.positions[postings.starts[column] : postings.starts[column + 1]]:
            score = postings.sizes[position] - overlaps[position]
            kept.rows[count], kept.scores[count] = postings.members[position], score
            count += (score <= top) & (score < np.inf)
            overlaps[position] = -np.inf
    blocks = (count + BLOCK - 1) // BLOCK
    for unused in range(count, blocks * BLOCK):
        kept.scores[unused] = np.nan
    for block in range(blocks):
        kept.positions[block] = block * BLOCK
    return blocks


@routine
def collect_blocks(
    sizes: Doubles,
    overlaps: Doubles,
    start: Value,
    stop: Value,
    top: Doubles,
    scores: Doubles,
    positions: Int32s,
) -> Value:
    """List the blocks of rows that have a score at most `top`, and zero their overlaps."""
    count = Variable(start.like(0))
    with simd.loop(start, stop, BLOCK) as position:
        values = sizes.load(position, BLOCK) - overlaps.load(position, BLOCK)
        overlaps[position] = values.like(0.0)
        with simd.only_if((values <= top[0]).view(np.uint16).differs(0)):
            scores[count * BLOCK] = simd.where(values < np.inf, values, np.nan)
            positions[count] = position.to(np.int32)
            count.set(count + 1)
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
    kept: Survivors,
    work: Refiner,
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
        lists = postings.starts, postings.positions, postings.values
        entries = columns, query_values[first:last], len(columns)
        visited = call(kept.accumulate, (*lists, *entries, overlaps))
        few = 8 * visited < total
        frame = errors[query], 1.0, query_sizes[query]
        start, stride = -1 if few else 0, 128 * BLOCK
        top = ceiling(reach, limit(found, query), *frame)
        while start < total:
            if start < 0:
                blocks, rows = _collect_touched(postings, columns, overlaps, top, kept), kept.rows
                start = 0
            elif few and postings.sizes[start] > top:  # The rest overlap nothing, and are larger.
                break
            else:
                stop, work.window[0], rows = min(start + stride, total), top, postings.members
                span = postings.sizes, overlaps, start, stop, work.window
                blocks = call(kept.collect, (*span, kept.scores, kept.positions))
                start, stride = stop, stride if few else 32 * stride
            survivors = kept.scores, kept.positions, blocks, rows
            top = refine(work, survivors, frame, reach, ruler, roster, found, query)
        for column in columns[: len(columns) if few else 0]:
            for at in range(postings.starts[column], postings.starts[column + 1]):
                overlaps[postings.positions[at]] = 0.0
