"""Exact distances from one query to a list of stored rows. Every engine ends here.

The order of summation is fixed. Column j of the first 8 * (width // 8) goes to partial sum j % 8;
the eight sums are added in pairs, ((0+1)+(2+3))+((4+5)+(6+7)); the last columns follow one by one.
Zeros change no sum, so sparse rows get the bits that dense rows get.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.kernels import simd
from nearkin.kernels.formulas import Formula, formula, haversine
from nearkin.kernels.jit import inline
from nearkin.kernels.routines import call, routine
from nearkin.kernels.simd import Bytes, Doubles, Int32s, Int64s, Pointer, Value, Variable

LANES = 8
_ROWS_AHEAD = 3
WIDEST_BYTE_ROW = 2**15
"""Up to this width, products of bytes add up within int32."""


class Rows(NamedTuple):
    """Rows of any dtype, as bytes. Dense rows have no `columns` or `starts`; CSR rows have both."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


class Ruler(NamedTuple):
    """What it takes to measure from a batch of queries to a set of rows."""

    address: int
    width: int
    parameters: np.ndarray  # The formula's number, then column weights or a matrix.
    rows: Rows
    queries: Rows


@inline
def measure(ruler: Ruler, query: int, rows: np.ndarray, count: int, out: np.ndarray) -> None:
    """Write the distances from a query to `rows[:count]`."""
    stored, asked = ruler.rows, ruler.queries
    call(
        ruler.address,
        (
            *(stored.values, stored.columns, stored.starts),
            *(asked.values, asked.columns, asked.starts),
            *(ruler.width, ruler.parameters, query, rows, count, out),
        ),
    )


def _totals(
    terms: Callable[[Value, int], list[Value]],
    combine: Callable[[Value, Value], Value],
    width: Value,
    tail: int,
    narrow: bool,
) -> list[Value]:
    """Total `terms(column, lanes)` in the fixed order, where `tail` is width % 8."""
    body = width - tail
    count = len(terms(width.like(0), 1))  # LLVM drops these loads, as nothing uses them.
    totals = [simd.constant(0.0, np.float64)] * count
    if not narrow:
        partial = [Variable(total.spread(LANES)) for total in totals]
        with simd.loop(0, body, LANES) as column:
            for running, term in zip(partial, terms(column, LANES), strict=True):
                running.set(combine(running, term))
        totals = [running.reduce(combine) for running in partial]
    for offset in range(tail):
        totals = list(map(combine, totals, terms(body + offset, 1)))
    return totals


def _byte_terms(name: str, query: Value, row: Value) -> list[Value]:
    """A formula's terms for bytes, added up four at a time to int32."""

    def halves(values: Value) -> tuple[Value, Value]:
        return values.view(np.uint16) & 255, values.view(np.uint16) >> 8

    def products(left: Value, right: Value) -> Value:
        pairs = zip(halves(left), halves(right), strict=True)
        return simd.add(*(simd.add(*(a.to("i4") * b.to("i4")).pairs()) for a, b in pairs))

    if name == "cosine":
        return [products(query, row), products(query, query), products(row, row)]
    gaps = simd.larger(query, row) - simd.smaller(query, row)
    if name != "manhattan":
        return [products(gaps, gaps)]
    words = simd.add(*halves(gaps)).view(np.int32)
    return [(words & 0xFFFF) + (words >> 16)]


def _byte_totals(
    name: str, query: Pointer, row: Pointer, ahead: Pointer, width: Value
) -> list[Value]:
    """Sums of bytes are exact in any order, so integers give the same bits, and sooner."""
    totals = [Variable(simd.constant(0, np.int32)) for _ in range(3 if name == "cosine" else 1)]
    for lanes, below in ((32, WIDEST_BYTE_ROW + 1), (16, 32), (LANES, 16)):
        with simd.only_if((width >= lanes) & (width < below)):
            # The last load ends with the row, and leaves out what the others cover.
            body = (width - 1) & -lanes
            fresh = simd.vector(range(lanes), np.uint8) >= (body + lanes - width).to(np.uint8)
            ends = (simd.where(fresh, side.load(width - lanes, lanes), 0) for side in (query, row))
            partial = list(map(Variable, _byte_terms(name, *ends)))
            with simd.loop(0, body, lanes) as column:
                (ahead + column).prefetch()
                terms = _byte_terms(name, query.load(column, lanes), row.load(column, lanes))
                for running, term in zip(partial, terms, strict=True):
                    running.set(running + term)
            for total, running in zip(totals, partial, strict=True):
                total.set(running.fold(simd.add))
    return [total.to(np.float64) for total in totals]


def _weighted(terms: list[Value], parameters: Pointer, column: Value) -> list[Value]:
    return [term * parameters.load(column + 1, term.lanes) for term in terms]


@routine
def dense_distances(
    values: Bytes,
    _columns: Int32s,
    _starts: Int64s,
    query_values: Bytes,
    _query_columns: Int32s,
    _query_starts: Int64s,
    width: Value,
    parameters: Doubles,
    query_number: Value,
    rows: Int32s,
    count: Value,
    out: Doubles,
    *,
    name: str,
    whole_power: int,
    weighted: bool,
    dtype: str,
    query_dtype: str,
    tail: int,
    narrow: bool,
) -> None:
    query = query_values.view(query_dtype) + query_number * width
    number = parameters[0]

    def row_at(position: Value) -> Pointer:
        return values.view(dtype) + rows[position].to(np.int64) * width

    def distance(row: Pointer, ahead: Pointer) -> Value:
        def load(column: Value, lanes: int) -> list[Value]:
            if lanes > 1:
                (ahead + column).prefetch()
            return [side.load(column, lanes).to(np.float64) for side in (query, row)]

        if name == "haversine":
            latitudes, longitudes = load(width.like(0), 1), load(width.like(1), 1)
            return haversine([latitudes[0], longitudes[0]], [latitudes[1], longitudes[1]])
        if name == "mahalanobis":
            total = Variable(number.like(0.0))
            with simd.loop(0, width) as axis:

                def products(column: Value, lanes: int) -> list[Value]:
                    gap = Value.__sub__(*load(column, lanes))
                    return _weighted([gap], parameters + axis * width, column)

                (along,) = _totals(products, simd.add, width, tail, narrow)
                total.set(total + along * along)
            return total.apply("sqrt")

        rule = formula(name, whole_power, number)
        if query_dtype == "uint8":
            return rule.finish(*_byte_totals(name, query, row, ahead, width))

        def terms(column: Value, lanes: int) -> list[Value]:
            plain = rule.terms(*load(column, lanes))
            return _weighted(plain, parameters, column) if weighted else plain

        return rule.finish(*_totals(terms, rule.combine, width, tail, narrow))

    with simd.loop(0, count) as position:
        ahead = row_at(simd.smaller(position + _ROWS_AHEAD, count - 1))
        out[position] = distance(row_at(position), ahead)


class _Cursor:
    """Walks the entries of one CSR row."""

    def __init__(self, values: Pointer, columns: Pointer, starts: Pointer, row: Value):
        self.values, self.columns = values, columns
        self.at, self.end = Variable(starts[row]), starts[row + 1]

    def column(self, past_end: Value) -> Value:
        column = Variable(past_end)
        with simd.only_if(self.at < self.end):
            column.set(self.columns[self.at].to(np.int64))
        return column

    def take(self, here: Value) -> Value:
        value = Variable(simd.constant(0.0, np.float64))
        with simd.only_if(self.at < self.end):
            value.set(simd.where(here, self.values[self.at].to(np.float64), 0.0))
        self.at.set(self.at + here.to(np.int64))
        return value


def _sparse_distance(
    rule: Formula, query: _Cursor, row: _Cursor, width: Value, weights: Pointer | None
) -> Value:
    zero = simd.constant(0.0, np.float64)
    # Eight partial sums, then a place for each of the last columns.
    sums = [simd.stack_zeros(np.float64, 2 * LANES) for _ in rule.terms(zero, zero)]
    body = width & -LANES
    with simd.loop_while(lambda: (query.at < query.end) | (row.at < row.end)):
        in_query, in_row = query.column(width), row.column(width)
        column = simd.smaller(in_query, in_row)
        terms = rule.terms(query.take(in_query.equals(column)), row.take(in_row.equals(column)))
        place = (column & (LANES - 1)) + (column >= body).to(np.int64) * LANES
        terms = terms if weights is None else _weighted(terms, weights, column)
        for partial, term in zip(sums, terms, strict=True):
            partial[place] = rule.combine(partial[place], term)
    totals = [partial.load(0, LANES).reduce(rule.combine) for partial in sums]
    for offset in range(LANES, 2 * LANES - 1):
        totals = list(map(rule.combine, totals, [partial[offset] for partial in sums]))
    return rule.finish(*totals)


@routine
def sparse_distances(
    values: Bytes,
    columns: Int32s,
    starts: Int64s,
    query_values: Doubles,
    query_columns: Int32s,
    query_starts: Int64s,
    width: Value,
    parameters: Doubles,
    query_number: Value,
    rows: Int32s,
    count: Value,
    out: Doubles,
    *,
    name: str,
    whole_power: int,
    weighted: bool,
    dtype: str,
) -> None:
    rule = formula(name, whole_power, parameters[0])
    with simd.loop(0, count) as position:
        ahead = starts[rows[simd.smaller(position + _ROWS_AHEAD, count - 1)]]
        (values.view(dtype) + ahead).prefetch()
        (columns + ahead).prefetch()
        query = _Cursor(query_values, query_columns, query_starts, query_number)
        row = _Cursor(values.view(dtype), columns, starts, rows[position])
        out[position] = _sparse_distance(rule, query, row, width, parameters if weighted else None)
