"""The engine for dense rows of many dimensions: screen with byte codes, then measure survivors."""

from typing import Any

import numpy as np

from nearkin.kernels import codes, refine, screen, tile, visits
from nearkin.kernels.cells import FRAME_COLUMNS, Cells, fill_cells
from nearkin.kernels.jit import frozen
from nearkin.kernels.partition import CHILD, START, STOP
from nearkin.kernels.topk import Found, Roster
from nearkin.search import embedding, matrices, projection, splits, threads
from nearkin.search.embedding import Points
from nearkin.search.engine import Engine
from nearkin.search.found import running_totals, spans
from nearkin.search.metrics import Metric
from nearkin.search.projection import Projection

_GUIDES = 16
_BLOCK_VALUES = 2**17
_CACHED_WORDS = 2**15


class ScreenEngine(Engine):
    name = "screen"

    @classmethod
    def build(
        cls,
        metric: Metric,
        rows: np.ndarray,
        members: np.ndarray,
        queries: int,
        k: int,
        workers: int,
        cell_size: int | None = None,
    ) -> "ScreenEngine":
        reach = embedding.reach(metric)
        size = min(len(members), projection.SAMPLE_SIZE)
        chosen = np.random.default_rng(0).choice(members, size, replace=False)
        sample = embedding.embed(metric, rows[chosen]).values
        shortener = projection.choose(
            sample, reach.norm, len(members), queries, k, rows[0].nbytes, workers
        )
        source = _Source(metric, rows, members, shortener, workers)
        spreads = _spreads(source.take(np.searchsorted(members, chosen[:64])).values)
        axes = np.sort(np.argsort(-spreads)[:_GUIDES])
        # Small cells pay only where the guides hold enough of the spread to rule cells out.
        unguided = 1 - spreads[axes].sum() / spreads.sum()
        cell_size = cell_size or int((256 + 2 * len(members) ** 0.5) * (1 + 8 * unguided**2))
        order, nodes, cuts = splits.grow(source.columns(axes), cell_size, workers)
        cells = _fill(source, order, nodes, axes, reach.norm, workers)
        parts = {"cells": cells._asdict(), "nodes": nodes, "cuts": cuts}
        return cls(metric, rows, {**parts, "projection": shortener and shortener._asdict()})

    def _adopt(self, parts: dict[str, Any]) -> None:
        self._cells = Cells(**{name: frozen(part) for name, part in parts["cells"].items()})
        self._projection = parts["projection"] and Projection(**parts["projection"])
        reach = embedding.reach(self.metric)
        stretch = self._projection.stretch if self._projection else 1.0
        self._reach = reach._replace(factor=reach.factor * stretch)

    def _points(self, queries: np.ndarray) -> Points:
        points = embedding.embed(self.metric, queries)
        return self._projection.apply(points) if self._projection else points

    def places(self, queries: np.ndarray) -> np.ndarray:
        axes = self._cells.guide_axes
        if self._projection:
            guides = self._projection.rough(embedding.embed(self.metric, queries).values, axes)
        else:
            guides = self._points(queries).values[:, axes]
        return splits.places(guides, self.parts["nodes"], self.parts["cuts"])

    def _ready(self, queries: np.ndarray) -> Points:
        points, errors = self._points(queries)
        return Points(padded(points), errors if len(errors) else np.zeros(len(queries)))

    def search(self, queries: np.ndarray, roster: Roster, found: Found) -> None:
        count, norm, words = len(queries), self._reach.norm, self._cells.codes.shape[1]
        slots, cells = 1 if count < 3 else tile.queries_in_registers(), len(self._cells.errors)
        route = screen.Itinerary(
            visits.plan(norm=norm),
            visits.enlist(),
            gaps=np.empty((count, cells)),
            rounds=np.empty((count, cells), np.uint8),
            nearness=np.empty(cells),
            radii=np.empty(count),
            guests=np.empty((cells, count), np.int32),
            counts=np.empty(cells, np.int64),
        )
        blocks = tile.SLAB // tile.ROWS + 1
        scanner = screen.Tile(
            tile.scan_rows(norm=norm, queries=slots, one_run=words <= tile.RUN),
            slab=min(tile.SLAB, (_CACHED_WORDS // words // tile.ROWS + 1) * tile.ROWS),
            ones=tile.ONES,
            scores=np.empty((slots, blocks, tile.ROWS), np.float32),
            positions=np.empty((slots, blocks), np.int32),
            counts=np.empty(slots, np.int64),
        )
        screen.search_cells(
            self._cells,
            *self._ready(queries),
            route,
            self._guests(count, slots),
            scanner,
            refine.refiner(tile.SLAB, "f4"),
            self._reach,
            self.ruler(queries),
            roster,
            found,
        )

    def _guests(self, count: int, slots: int) -> screen.Guests:
        tiles, words = -(-count // slots), self._cells.codes.shape[1]
        return screen.Guests(
            codes.encode(norm=self._reach.norm, peak=codes.QUERY_PEAK),
            codes=np.zeros((tiles, words, slots), np.int32),
            seeds=np.zeros((tiles, words // tile.RUN + 1, slots), np.int32),
            terms=np.zeros((tiles * slots, tile.TERMS), np.float32),
            offsets=np.empty(count),
            scratch=np.empty(words * tile.WORD, np.float32),
            facts=np.zeros(codes.FACTS),
        )


class _Source:
    """The members' points. Projected ones are kept; others are cheap to make again."""

    def __init__(
        self,
        metric: Metric,
        rows: np.ndarray,
        members: np.ndarray,
        shortener: Projection | None,
        workers: int,
    ):
        self.metric, self.rows, self.members, self.workers = metric, rows, members, workers
        self.width, self._kept = rows.shape[1], None
        if shortener:
            self.width = shortener.matrix.shape[1]
            kept = Points(np.empty((len(members), self.width), np.float32), np.empty(len(members)))

            def shorten(some: slice) -> None:
                kept.values[some], kept.errors[some] = shortener.apply(self.take(some))

            threads.run(shorten, threads.slices(len(members), 384), workers)
            self._kept = kept

    def take(self, which: Any) -> Points:
        if self._kept:
            return Points(self._kept.values[which], self._kept.errors[which])
        which = which if len(self.members) == len(self.rows) else self.members[which]
        rows = self.rows[which] if isinstance(which, slice) else matrices.gather(self.rows, which)
        return embedding.embed(self.metric, rows)

    def columns(self, axes: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.members), len(axes)))

        def copy(some: slice) -> None:
            values = self.take(some).values
            out[some] = values if len(axes) == self.width else values.take(axes, axis=1)

        threads.run(copy, threads.slices(len(out), _BLOCK_VALUES // self.width + 1), self.workers)
        return out


def _spreads(sample: np.ndarray) -> np.ndarray:
    return np.clip(sample.var(axis=0, dtype=np.float64), 1e-300, 1e300)


def padded(points: np.ndarray) -> np.ndarray:
    if points.shape[1] % codes.LANES == 0:
        return frozen(np.ascontiguousarray(points, np.float64))
    padded = np.zeros((len(points), -(-points.shape[1] // codes.LANES) * codes.LANES))
    padded[:, : points.shape[1]] = points
    return frozen(padded)


def _fill(
    source: _Source, order: np.ndarray, nodes: np.ndarray, axes: np.ndarray, norm: int, workers: int
) -> Cells:
    leaves = nodes[nodes[:, CHILD] == 0]
    leaves = leaves[np.argsort(leaves[:, START])].astype(np.int64)
    sizes, width = leaves[:, STOP] - leaves[:, START], -(-source.width // codes.LANES) * codes.LANES
    starts = running_totals(-(-sizes // tile.ROWS) * tile.ROWS)
    boxes = -(-len(sizes) // visits.LANES) * visits.LANES
    cells = Cells(
        starts=starts,
        members=np.zeros(starts[-1], np.int32),
        codes=np.zeros((starts[-1] // tile.ROWS, width // tile.WORD, tile.ROWS), np.int32),
        bases=np.full(starts[-1], np.nan, np.float32),
        steps=np.zeros(starts[-1], np.float32),
        origins=np.empty((len(sizes), width)),
        frames=np.empty((len(sizes), FRAME_COLUMNS)),
        errors=np.zeros(boxes),
        guide_axes=axes,
        boxes=np.full((len(axes), visits.SIDES, boxes), np.inf),
    )
    cells.members[spans(starts[:-1], sizes)] = source.members[order]
    routines = codes.frame_cell(), codes.encode(norm=norm, peak=codes.ROW_PEAK)

    def fill(some: slice) -> None:
        points, errors = source.take(order[leaves[some.start, START] : leaves[some.stop - 1, STOP]])
        scratch = np.empty((3, width)), np.empty(width, np.float32), np.zeros(codes.FACTS)
        fill_cells(cells, some.start, sizes[some], padded(points), errors, norm, routines, *scratch)

    group = max(1, _BLOCK_VALUES // (width * int(sizes.mean())))
    threads.run(
        fill, threads.slices(len(sizes), group), workers if len(order) * width > 2**17 else 1
    )
    return cells
