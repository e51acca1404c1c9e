"""The screen's inner loop: byte codes of 16 rows against a few queries, held in registers.

Rows sit in the lanes, four bytes each, and a query's four bytes are broadcast. The bound is tested
before anything leaves the registers, so no distance matrix is ever written. One definition serves
every CPU: only the number of queries that fit the registers differs. LLVM turns the generic
multiply-add into `pmaddubsw` and `pmaddwd` where those exist.
"""

import operator
from functools import reduce

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import L1, L2, LINF
from nearkin.kernels.routines import routine, target_has
from nearkin.kernels.simd import Bytes, Floats, Int32s, Int64s, Value, Variable

ROWS = 16
WORD = 4
RUN = 32
"""The words summed in int16 before the sums move to int32."""

SLAB = 2048
"""The most rows that one call scans."""

FACTOR, SLACK, CEILING, TERMS = range(4)

ONES = np.array([0x01010101, 0x00010001], np.int32)
"""As bytes and as int16. LLVM finds the multiply-add only if these look unknown and changing."""


def queries_in_registers() -> int:
    return 12 if target_has("avx512bw") else 6 if target_has("avx2") else 3


def _multiply_add(unsigned: Value, signed: Value) -> Value:
    """Products of neighbouring bytes, summed in pairs to int16. Our codes never saturate."""
    (even, odd), (signed_even, signed_odd) = unsigned.pairs(), signed.view(np.int8).pairs()
    wide = even.to(np.int32) * signed_even.to(np.int32) + odd.to(np.int32) * signed_odd.to(np.int32)
    return wide.apply("smin", 2**15 - 1).apply("smax", -(2**15)).to(np.int16)


def _fold(norm: int, running: Value, rows: Value, query: Value, ones: Value) -> Value:
    if norm == L2:
        return running + _multiply_add(rows, query)
    if norm == L1:  # The sum of |q - x| is the sum of q + x - 2 min(q, x).
        return running + _multiply_add(rows.apply("umin", query), ones)
    gaps = rows.apply("umax", query) - rows.apply("umin", query)
    return running.view(np.uint8).apply("umax", gaps).view(np.int16)


def _widen(norm: int, running: Value, ones: Value) -> Value:
    """One int32 for each row."""
    if norm != LINF:
        return simd.add(*(running.to(np.int32) * ones.to(np.int32)).pairs())
    words = running.view(np.int32)
    for shift in (16, 8):
        words = words.view(np.uint8).apply("umax", (words >> shift).view(np.uint8)).view(np.int32)
    return words & 255


@routine
def scan_rows(
    codes: Bytes,
    bases: Floats,
    steps: Floats,
    start: Value,
    stop: Value,
    words: Value,
    query_codes: Int32s,
    query_seeds: Int32s,
    query_terms: Floats,
    ones: Int32s,
    hit_scores: Floats,
    hit_positions: Int32s,
    hit_counts: Int64s,
    *,
    norm: int,
    queries: int,
    one_run: bool,
) -> Value:
    """Score `base + step * (FACTOR * fold + SLACK)`, for up to SLAB rows.

    Queries' codes and seeds are interleaved, word by word. For each query, list the blocks of rows
    that have a score at most CEILING, with all their scores. Return the number of such hits.
    """
    first_hits = [query * (SLAB // ROWS + 1) for query in range(queries)]
    hits = [Variable(start.like(first)) for first in first_hits]
    with simd.loop(start, stop, ROWS) as position:
        block = codes + position * words * WORD

        def run(first: Value, last: Value, number: Value | int) -> list[Value]:
            seeds = [query_seeds[number * queries + query] for query in range(queries)]
            sums = [Variable(seed.spread(ROWS).view(np.int16)) for seed in seeds]
            with simd.loop(first, last) as word:
                rows = block.load(word * (ROWS * WORD), ROWS * WORD)
                byte_ones = ones.reload(0).spread(ROWS).view(np.uint8)
                for query, running in enumerate(sums):
                    asked = query_codes[word * queries + query].spread(ROWS).view(np.uint8)
                    running.set(_fold(norm, running, rows, asked, byte_ones))
            short_ones = ones.reload(1).spread(ROWS).view(np.int16)
            return [_widen(norm, running, short_ones) for running in sums]

        if one_run or norm == LINF:
            folds = run(start.like(0), words, 0)
        else:
            totals = [Variable(simd.constant(0, np.int32, ROWS)) for _ in range(queries)]
            with simd.loop(0, words, RUN) as first:
                parts = run(first, simd.smaller(first + RUN, words), first >> 5)
                for total, part in zip(totals, parts, strict=True):
                    total.set(total + part)
            folds = list(totals)
        step, base = steps.load(position, ROWS), bases.load(position, ROWS)
        all_scores, passing = [], []
        for query, fold in enumerate(folds):
            terms = query_terms + query * TERMS
            inner = fold.to(np.float32).apply("fmuladd", terms[FACTOR], terms[SLACK])
            all_scores.append(scores := inner.apply("fmuladd", step, base))
            # Padding is NaN and comes last, so this way round it hides no real score.
            lowest = simd.smaller(scores.pick(range(8, ROWS)), scores.pick(range(8)))
            passing.append(lowest <= terms[CEILING])
        with simd.only_if(reduce(operator.or_, passing).view(np.uint8).differs(0)):
            # Store for every query, and keep only the hits: more branches would be mispredicted.
            for scores, passed, hit in zip(all_scores, passing, hits, strict=True):
                hit_scores[hit * ROWS], hit_positions[hit] = scores, position.to(np.int32)
                hit.set(hit + passed.view(np.uint8).differs(0).to(np.int64))
    counts = [hit - first for hit, first in zip(hits, first_hits, strict=True)]
    for query, count in enumerate(counts):
        hit_counts[query] = count
    return reduce(simd.add, counts)
