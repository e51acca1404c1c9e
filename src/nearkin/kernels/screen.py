"""Searching the screen: near cells first, each with the queries that it could still matter to."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels.bounds import Reach, ceiling, radius
from nearkin.kernels.cells import PER_UNIT, Cells, query_terms
from nearkin.kernels.distances import Ruler
from nearkin.kernels.jit import inline, kernel
from nearkin.kernels.refine import Refiner, refine
from nearkin.kernels.routines import call
from nearkin.kernels.tile import CEILING, FACTOR, SLACK
from nearkin.kernels.topk import Found, Roster, limit
from nearkin.kernels.visits import ROUNDS


class Itinerary(NamedTuple):
    """The routines of visits.py, with their scratch space."""

    plan: int
    enlist: int
    gaps: np.ndarray  # (query, cell)
    rounds: np.ndarray
    nearness: np.ndarray
    radii: np.ndarray
    guests: np.ndarray  # (cell, place)
    counts: np.ndarray


class Guests(NamedTuple):
    """The queries at one cell, encoded in its frame and grouped into tiles."""

    encode: int
    codes: np.ndarray  # (tile, word, slot)
    seeds: np.ndarray  # (tile, run, slot)
    terms: np.ndarray  # (guest, TERMS)
    offsets: np.ndarray
    scratch: np.ndarray
    facts: np.ndarray


class Tile(NamedTuple):
    scan: int
    slab: int  # How many rows stay in cache while all the guests pass over them.
    ones: np.ndarray
    scores: np.ndarray  # (slot, hit, row in block)
    positions: np.ndarray
    counts: np.ndarray


@inline
def admit(
    guests: Guests,
    listed: np.ndarray,
    cells: Cells,
    cell: int,
    points: np.ndarray,
    errors: np.ndarray,
    reach: Reach,
    found: Found,
) -> int:
    """Encode the listed queries, and keep those that can reach the cell. Return how many."""
    frame, origin, width = cells.frames[cell], cells.origins[cell], points.shape[1]
    slots, count, tile, slot = guests.codes.shape[2], 0, 0, 0
    for query in listed:
        into = guests.codes[tile, 0, slot:], guests.seeds[tile, 0, slot:], slots
        call(
            guests.encode,
            (points[query], origin, frame, width, *into, guests.scratch, guests.facts),
        )
        factor, slack, offset, floor = query_terms(reach.norm, width, frame, guests.facts)
        error = cells.errors[cell] + errors[query]
        top = ceiling(reach, limit(found, query), error, frame[PER_UNIT], 0.0)
        if floor <= top:
            terms = guests.terms[count]
            # Rounding to float32 keeps order, and scores are float32 already.
            terms[FACTOR], terms[SLACK], terms[CEILING] = factor, slack, top - offset
            listed[count], guests.offsets[count] = query, offset
            count, slot = count + 1, slot + 1
            if slot == slots:
                tile, slot = tile + 1, 0
    for unused in range(count, count - slot + slots if slot else count):
        guests.terms[unused, CEILING] = np.nan
    return count


@kernel
def search_cells(
    cells: Cells,
    points: np.ndarray,
    errors: np.ndarray,
    route: Itinerary,
    guests: Guests,
    tile: Tile,
    work: Refiner,
    reach: Reach,
    ruler: Ruler,
    roster: Roster,
    found: Found,
) -> None:
    padded, slots = len(cells.errors), len(tile.counts)
    boxes = cells.boxes, padded, cells.guide_axes, len(cells.guide_axes)
    for query in range(len(points)):
        into = route.gaps[query], route.rounds[query], route.nearness
        call(route.plan, (*boxes, points[query], *into))
    for turn in range(ROUNDS):
        for query in range(len(points)):
            span = radius(reach, limit(found, query)) + errors[query]
            route.radii[query] = span * reach.growth
        known = route.gaps, route.rounds, cells.errors, padded, route.radii, len(points)
        call(route.enlist, (*known, turn, route.guests, route.counts))
        for cell in range(len(cells.frames)):
            listed = route.guests[cell, : route.counts[cell]]
            count = admit(guests, listed, cells, cell, points, errors, reach, found)
            end = cells.starts[cell + 1] if count else 0
            for start in range(cells.starts[cell], end, tile.slab):
                if found.stop[0]:
                    return
                rows = cells.codes, cells.bases, cells.steps, start, min(start + tile.slab, end)
                for group, first in enumerate(range(0, count, slots)):
                    asked = guests.codes[group], guests.seeds[group], guests.terms[first]
                    hits = tile.ones, tile.scores, tile.positions, tile.counts
                    if not call(tile.scan, (*rows, cells.codes.shape[1], *asked, *hits)):
                        continue
                    for slot in range(slots):
                        if tile.counts[slot]:
                            guest, query = first + slot, listed[first + slot]
                            blocks = tile.scores[slot], tile.positions[slot], tile.counts[slot]
                            error = cells.errors[cell] + errors[query]
                            frame = error, cells.frames[cell, PER_UNIT], guests.offsets[guest]
                            guests.terms[guest, CEILING] = refine(
                                work,
                                (*blocks, cells.members),
                                frame,
                                reach,
                                ruler,
                                roster,
                                found,
                                query,
                            )
