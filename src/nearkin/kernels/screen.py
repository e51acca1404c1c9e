"""Searching the screen: near cells first, each with the queries that it could still matter to."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.bounds import Candidates, Reach, ceiling, refine
from nearkin.kernels.cells import ERROR, HIGH, LOW, MEAN, PER_UNIT, Cells, query_terms
from nearkin.kernels.distances import Ruler
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.kdtree import add_gap
from nearkin.kernels.routines import call, lowest_bit
from nearkin.kernels.tile import CEILING, FACTOR, ROWS, SLACK
from nearkin.kernels.topk import Found, Roster

ROUND_ENDS = (1, 4, 16)
"""A query visits its nearest cell, then those up to the 4th and the 16th, then the rest."""


class Tile(NamedTuple):
    """A compiled tile, with scratch space for its queries and hits."""

    encode: int
    scan: int
    codes: np.ndarray  # (word, query)
    seeds: np.ndarray  # (run, query)
    terms: np.ndarray
    queries: np.ndarray
    offsets: np.ndarray
    hit_scores: np.ndarray
    hit_tags: np.ndarray
    hit_lists: np.ndarray  # (query, a count and then its hits)
    scratch: np.ndarray
    facts: np.ndarray


@kernel
def plan_visits(
    boxes: np.ndarray,
    guides: np.ndarray,
    norm: int,
    gaps: np.ndarray,
    rounds: np.ndarray,
    nearness: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """For each query and cell, the distance to the cell's box and the round of the visit."""
    count = boxes.shape[2]
    for query in range(len(guides)):
        gap = gaps[query]
        for cell in range(count):
            gap[cell] = nearness[cell] = 0.0
        for guide in range(len(boxes)):
            value, box = guides[query, guide], boxes[guide]
            lows, highs, means = box[LOW], box[HIGH], box[MEAN]
            for cell in range(count):
                gap[cell] = add_gap(norm, gap[cell], value, lows[cell], highs[cell])
                nearness[cell] += (value - means[cell]) * (value - means[cell])
        known = 0
        for cell in range(count):
            rounds[cell, query] = len(ROUND_ENDS)
            if known < len(nearest) or nearness[cell] < nearness[nearest[known - 1]]:
                known += known < len(nearest)
                at = known - 1
                while at and nearness[nearest[at - 1]] > nearness[cell]:
                    nearest[at] = nearest[at - 1]
                    at -= 1
                nearest[at] = cell
        turn = 0
        for place in range(known):
            turn += place == ROUND_ENDS[turn]
            rounds[nearest[place], query] = turn


@inline
def _load(
    tile: Tile, slot: int, cells: Cells, cell: int, point: np.ndarray, norm: int
) -> tuple[float, float]:
    frame, width = cells.frames[cell], len(point)
    codes, seeds, stride = tile.codes[0, slot:], tile.seeds[0, slot:], len(tile.queries)
    origin = cells.origins[cell]
    call(tile.encode, (point, origin, frame, width, codes, seeds, stride, tile.scratch, tile.facts))
    factor, slack, offset, floor = query_terms(norm, width, frame, tile.facts)
    tile.terms[slot, FACTOR], tile.terms[slot, SLACK] = factor, slack
    return offset, floor


@inline
def _scan(tile: Tile, loaded: int, cells: Cells, cell: int) -> None:
    """Run the tile over a cell, and sort its hits by query."""
    for slot in range(len(tile.queries)):
        tile.hit_lists[slot, 0] = 0
        if slot >= loaded:
            tile.terms[slot, CEILING] = np.nan
    start = cells.starts[cell]
    rows = cells.codes[start // ROWS], cells.bases[start:], cells.steps[start:]
    shape = cells.starts[cell + 1] - start, len(tile.codes)
    queries = tile.codes, tile.seeds, tile.terms
    for hit in range(call(tile.scan, (*rows, *shape, *queries, tile.hit_scores, tile.hit_tags))):
        hits = tile.hit_lists[(tile.hit_tags[hit] >> 16) & 0xFFFF]
        hits[0] += 1
        hits[hits[0]] = hit


@inline
def _unpack(tile: Tile, slot: int, members: np.ndarray, work: Candidates) -> int:
    hits, count = tile.hit_lists[slot], 0
    for hit in hits[1 : 1 + hits[0]]:
        mask, position = tile.hit_tags[hit] & 0xFFFF, tile.hit_tags[hit] >> 32
        rows, scores = members[position:], tile.hit_scores[hit]
        while mask:
            lane = lowest_bit(mask)
            work.rows[count], work.scores[count] = rows[lane], scores[lane]
            count += 1
            mask &= mask - 1
    return count


@kernel
def search_cells(
    cells: Cells,
    points: np.ndarray,
    errors: np.ndarray,
    gaps: np.ndarray,
    rounds: np.ndarray,
    tile: Tile,
    work: Candidates,
    reach: Reach,
    ruler: Ruler,
    roster: Roster,
    found: Found,
) -> None:
    for visit in range((len(ROUND_ENDS) + 1) * len(rounds)):
        if found.stop[0]:
            return
        turn, cell = divmod(visit, len(rounds))
        per_unit, cell_error = cells.frames[cell, PER_UNIT], cells.frames[cell, ERROR]
        turns, query = rounds[cell], 0
        while query < len(points):
            loaded = 0
            while query < len(points) and loaded < len(tile.queries):
                if turns[query] == turn:
                    limit, error = found.distances[query, 0], cell_error + errors[query]
                    if gaps[query, cell] <= ceiling(reach, limit, error, 1.0, 0.0):
                        offset, floor = _load(tile, loaded, cells, cell, points[query], reach.norm)
                        top = ceiling(reach, limit, error, per_unit, 0.0)
                        tile.queries[loaded], tile.offsets[loaded] = query, offset
                        # Rounding to float32 keeps order, and scores are float32 already.
                        tile.terms[loaded, CEILING] = top - offset
                        loaded += floor <= top
                query += 1
            if loaded:
                _scan(tile, loaded, cells, cell)
            for slot in range(loaded):
                asker = tile.queries[slot]
                count = _unpack(tile, slot, cells.members[cells.starts[cell] :], work)
                frame = cell_error + errors[asker], per_unit, tile.offsets[slot]
                refine(work, count, frame, reach, ruler, roster, found, asker)
