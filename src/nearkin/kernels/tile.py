"""The screen's inner loop: byte codes of 16 rows against a few queries, held in registers.

Rows sit in the lanes, four bytes each, and a query's four bytes are broadcast. The bound is tested
before anything leaves the registers, so no distance matrix is ever written. One definition serves
every CPU: only the number of queries that fit the registers differs. LLVM turns the generic
multiply-add into `pmaddubsw` and `pmaddwd` where those exist.
"""

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.bounds import L1, L2, LINF
from nearkin.kernels.routines import routine, target_has
from nearkin.kernels.simd import Bytes, Floats, Int32s, Int64s, Value, Variable

ROWS = 16
WORD = 4
RUN = 32
"""The words summed in int16 before the sums move to int32."""

FACTOR, SLACK, CEILING, TERMS = range(4)


def queries_in_registers() -> int:
    return 12 if target_has("avx512bw") else 6 if target_has("avx2") else 3


def _multiply_add(unsigned: Value, signed: Value) -> Value:
    """Products of neighbouring bytes, summed in pairs to int16. Our codes never saturate."""
    (even, odd), (signed_even, signed_odd) = unsigned.pairs(), signed.view(np.int8).pairs()
    wide = even.to(np.int32) * signed_even.to(np.int32) + odd.to(np.int32) * signed_odd.to(np.int32)
    return wide.apply("smin", 2**15 - 1).apply("smax", -(2**15)).to(np.int16)


def _fold(norm: int, running: Value, rows: Value, query: Value) -> Value:
    if norm == L2:
        return running + _multiply_add(rows, query)
    if norm == L1:  # The sum of |q - x| is the sum of q + x - 2 min(q, x).
        return running + _multiply_add(rows.apply("umin", query), rows.like(1))
    gaps = rows.apply("umax", query) - rows.apply("umin", query)
    return running.view(np.uint8).apply("umax", gaps).view(np.int16)


def _widen(norm: int, running: Value) -> Value:
    """One int32 for each row."""
    if norm == LINF:
        words = running.view(np.int32)
        for shift in (16, 8):
            words = words.view(np.uint8).apply("umax", (words >> shift).view(np.uint8))
            words = words.view(np.int32)
        return words & 255
    words = running.view(np.int32)
    return (words << 16).shift_keeping_sign(16) + words.shift_keeping_sign(16)


@routine
def scan_cell(
    codes: Bytes,
    bases: Floats,
    steps: Floats,
    size: Value,
    words: Value,
    query_codes: Int32s,
    query_seeds: Int32s,
    query_terms: Floats,
    hit_scores: Floats,
    hit_tags: Int64s,
    *,
    norm: int,
    queries: int,
    one_run: bool,
) -> Value:
    """Score `base + step * (FACTOR * fold + SLACK)` and keep what is at most CEILING.

    Queries' codes and seeds are interleaved, word by word. Each hit is 16 scores and a tag of
    `position << 32 | query << 16 | mask`. Return the number of hits.
    """
    hits = Variable(size.like(0))
    with simd.loop(0, size, ROWS) as position:
        block = codes + position * words * WORD

        def run(first: Value, last: Value, number: Value | int) -> list[Value]:
            seeds = [query_seeds[number * queries + query] for query in range(queries)]
            sums = [Variable(seed.spread(ROWS).view(np.int16)) for seed in seeds]
            with simd.loop(first, last) as word:
                rows = block.load(word * (ROWS * WORD), ROWS * WORD)
                for query, running in enumerate(sums):
                    asked = query_codes[word * queries + query].spread(ROWS).view(np.uint8)
                    running.set(_fold(norm, running, rows, asked))
            return [_widen(norm, running) for running in sums]

        if one_run or norm == LINF:
            folds = run(size.like(0), words, 0)
        else:
            totals = [Variable(simd.constant(0, np.int32, ROWS)) for _ in range(queries)]
            with simd.loop(0, words, RUN) as first:
                parts = run(first, simd.smaller(first + RUN, words), first >> 5)
                for total, part in zip(totals, parts, strict=True):
                    total.set(total + part)
            folds = list(totals)
        for query, fold in enumerate(folds):
            terms = query_terms + query * TERMS
            inner = fold.to(np.float32).apply("fmuladd", terms[FACTOR], terms[SLACK])
            scores = inner.apply("fmuladd", steps.load(position, ROWS), bases.load(position, ROWS))
            mask = (scores <= terms[CEILING]).view(np.uint16).to(np.int64)
            # Always store, and keep it only on a hit: a branch here would often be mispredicted.
            hit_scores[hits * ROWS] = scores
            hit_tags[hits] = (position << 32) | mask | query << 16
            hits.set(hits + mask.differs(0).to(np.int64))
    return hits
