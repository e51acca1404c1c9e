"""Measuring a bound's survivors, best first, so that each result rules out more of the rest."""

from typing import NamedTuple

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import Reach, ceiling
from nearkin.kernels.distances import Ruler, measure
from nearkin.kernels.jit import inline
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Bytes, Doubles, Int32s, Value, Variable
from nearkin.kernels.topk import WITHIN, Found, Roster, limit, offer

BLOCK = 16
"""Survivors come in blocks of this many scores, for consecutive positions. NaN is no row."""


class Refiner(NamedTuple):
    select: int
    window: np.ndarray
    chosen: np.ndarray
    distances: np.ndarray


def refiner(rows: int, score_type: str) -> Refiner:
    return Refiner(select(dtype=score_type), np.empty(2), np.empty(rows, np.int32), np.empty(rows))


@routine
def select(
    scores: Bytes,
    positions: Int32s,
    blocks: Value,
    members: Int32s,
    window: Doubles,
    wanted: Value,
    chosen: Int32s,
    *,
    dtype: str,
) -> Value:
    """List rows with window[0] < score <= window[1]: the best `wanted` or so, if there are many.

    Raise window[0] past them, to infinity if none is left, and return how many they are. The cut is
    found by counting, which vectorises where sorting does not.
    """
    floor, top = window[0].to(dtype), window[1].to(dtype)

    def within(block: Value, cut: Value) -> tuple[Value, Value]:
        values = scores.view(dtype).load(block * BLOCK, BLOCK)
        return values, (values > floor) & (values <= cut)

    def count_under(cut: Value) -> Value:
        counts = Variable(simd.constant(0, f"i{floor.dtype.itemsize}", BLOCK))
        with simd.loop(0, blocks) as block:
            counts.set(counts + within(block, cut)[1].to(counts.dtype))
        return counts.reduce(simd.add).to(np.int64)

    cut = Variable(top)
    with simd.only_if(blocks * BLOCK > wanted * 2), simd.only_if(count_under(top) > wanted * 2):
        lowest = Variable(top.like(np.inf).spread(BLOCK))
        with simd.loop(0, blocks) as block:
            values, inside = within(block, top)
            lowest.set(simd.smaller(simd.where(inside, values, np.inf), lowest))
        best = lowest.reduce(simd.smaller)
        cut.set(simd.where(lowest < np.inf, lowest, best).reduce(simd.larger))
        low, high, tries = Variable(best), Variable(top), Variable(blocks.like(6))

        def off_target() -> Value:
            under = count_under(cut)
            low.set(simd.where(under < wanted, cut, low))
            high.set(simd.where(under < wanted, high, cut))
            tries.set(tries - 1)
            return (tries > 0) & ((under < wanted) | (under * 2 > wanted * 3))

        with simd.loop_while(off_target):
            cut.set(simd.smaller(low * 0.5 + high * 0.5, cut + (cut - best)))
        cut.set(simd.smaller(simd.larger(cut, best), top))

    count = Variable(blocks.like(0))
    with simd.loop(0, blocks) as block:
        mask = Variable(within(block, cut)[1].view(np.uint16).to(np.int64))
        with simd.loop_while(lambda: mask.differs(0)):
            chosen[count] = (members + positions[block])[mask.lowest_bit()]
            count.set(count + 1)
            mask.set(mask & (mask - 1))
    window[0] = simd.where(cut < top, cut, np.inf).to(np.float64)
    return count


@inline
def refine(
    work: Refiner,
    survivors: tuple[np.ndarray, np.ndarray, int, np.ndarray],
    frame: tuple[float, float, float],
    reach: Reach,
    ruler: Ruler,
    roster: Roster,
    found: Found,
    query: int,
) -> float:
    """`survivors` begin the arguments of `select`, and `frame` ends those of `ceiling`.

    Return the new ceiling.
    """
    wanted = 2**40 if found.mode == WITHIN else found.ids.shape[1] + 1
    work.window[0] = -np.inf
    while True:
        work.window[1] = top = ceiling(reach, limit(found, query), *frame)
        if work.window[0] > top or work.window[0] == np.inf:
            return top
        count = call(work.select, (*survivors, work.window, wanted, work.chosen))
        measure(ruler, query, work.chosen, count, work.distances)
        offer(found, roster, query, work.chosen, work.distances, count)
        wanted *= 3
