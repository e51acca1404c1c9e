"""The one definition of each distance, for dense and sparse rows alike.

A distance is `finish` applied to the totals of its per-column `terms`, all in float64. distances.py
fixes the order in which terms are totalled.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from nearkin.kernels.simd import Value, Variable, add, larger, only_if, smaller, where


class Formula(NamedTuple):
    terms: Callable[[Value, Value], list[Value]]
    finish: Callable[..., Value]
    combine: Callable[[Value, Value], Value] = add


def _square(value: Value) -> Value:
    return value * value


def _root(value: Value) -> Value:
    return value.apply("sqrt")


def _gap(query: Value, row: Value) -> Value:
    return (query - row).apply("fabs")


def _count(condition: Value) -> Value:
    return where(condition, condition.to(np.float64).like(1.0), 0.0)


def _cosine(product: Value, query_size: Value, row_size: Value) -> Value:
    """1 - q.x / sqrt(q.q * x.x). One root, so that a row is at exactly 0 from itself."""
    sizes = query_size * row_size
    norms = Variable(_root(sizes))
    with only_if((sizes <= 1e-300) | (sizes >= 1e300)):
        norms.set(_root(query_size) * _root(row_size))
    similarity = where(norms > 0.0, product / norms, 0.0)
    return smaller(larger(similarity.like(1.0) - similarity, 0.0), 2.0)


def _jaccard_terms(query: Value, row: Value) -> list[Value]:
    in_query, in_row = _count(query.differs(0.0)), _count(row.differs(0.0))
    return [_gap(in_query, in_row), larger(in_query, in_row)]


def _present_terms(query: Value, row: Value) -> list[Value]:
    square = _square(query - row)
    present = square.equals(square)
    return [where(present, square, 0.0), _count(present)]


def haversine(query: list[Value], row: list[Value]) -> Value:
    """The angle between two (latitude, longitude) points, all in radians."""
    across = [_square(((a - b) * 0.5).apply("sin")) for a, b in zip(query, row, strict=True)]
    half_chord = across[0] + query[0].apply("cos") * row[0].apply("cos") * across[1]
    return _root(smaller(larger(half_chord, 0.0), 1.0)).apply("asin") * 2.0


def formula(name: str, whole_power: int, number: Value) -> Formula:
    """`number` is Minkowski's power, or what Hamming and NaN-aware sums are a share of."""

    def power(value: Value) -> Value:
        if whole_power:
            return reduce(Value.__mul__, [value] * whole_power)
        return value.apply("pow", number)

    def squares(query: Value, row: Value) -> list[Value]:
        return [_square(query - row)]

    def gaps(query: Value, row: Value) -> list[Value]:
        return [_gap(query, row)]

    def unchanged(total: Value) -> Value:
        return total

    return {
        "euclidean": Formula(squares, _root),
        "sqeuclidean": Formula(squares, unchanged),
        "manhattan": Formula(gaps, unchanged),
        "chebyshev": Formula(gaps, unchanged, larger),
        "minkowski": Formula(
            lambda query, row: [power(_gap(query, row))],
            lambda total: total.apply("pow", number.like(1.0) / number),
        ),
        "cosine": Formula(lambda query, row: [query * row, query * query, row * row], _cosine),
        "hamming": Formula(
            lambda query, row: [_count(query.differs(row))], lambda total: total / number
        ),
        "jaccard": Formula(
            _jaccard_terms, lambda unshared, either: where(either > 0.0, unshared / either, 0.0)
        ),
        "nan_euclidean": Formula(
            _present_terms,
            lambda total, present: where(present > 0.0, _root(total / present * number), np.inf),
        ),
    }[name]
