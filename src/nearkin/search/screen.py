"""The engine for dense rows of many dimensions: screen with byte codes, then measure survivors."""

from typing import Any

import numpy as np

from nearkin.kernels import bounds, codes, screen, tile
from nearkin.kernels.cells import FRAME_COLUMNS, Cells, fill_cells
from nearkin.kernels.jit import frozen
from nearkin.kernels.partition import CHILD, START, STOP
from nearkin.kernels.topk import Found, Roster
from nearkin.search import embedding, projection, splits, threads
from nearkin.search.embedding import Points
from nearkin.search.engine import Engine
from nearkin.search.found import running_totals, spans
from nearkin.search.metrics import Metric
from nearkin.search.projection import Projection

_GUIDES = 16
_BLOCK_VALUES = 2**17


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
        axes = _guide_axes(source.take(np.searchsorted(members, chosen[:128])).values)
        guides = source.columns(axes)
        order, nodes, cuts = splits.grow(
            guides, cell_size or _cell_size(guides, source.width), workers
        )
        cells = _fill(source, order, nodes, axes, reach.norm, workers)
        parts = {"cells": cells._asdict(), "nodes": nodes, "cuts": cuts}
        return cls(metric, rows, {**parts, "projection": shortener and shortener._asdict()})

    def _adopt(self, parts: dict[str, Any]) -> None:
        self._cells = Cells(**{name: frozen(part) for name, part in parts["cells"].items()})
        self._projection = parts["projection"] and Projection(**parts["projection"])
        reach = embedding.reach(self.metric)
        stretch = self._projection.stretch if self._projection else 1.0
        self._reach = reach._replace(factor=reach.factor * stretch)
        self._largest_cell = int(np.diff(self._cells.starts).max())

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

    def search(self, queries: np.ndarray, roster: Roster, found: Found) -> None:
        cells, reach, count = self._cells, self._reach, len(queries)
        points, errors = self._points(queries)
        points, cell_count = padded(points), len(cells.frames)
        gaps, rounds = np.empty((count, cell_count)), np.empty((cell_count, count), np.uint8)
        scratch = np.empty(cell_count), np.empty(screen.ROUND_ENDS[-1], np.int64)
        guides = points.take(cells.guide_axes, axis=1)
        screen.plan_visits(cells.boxes, guides, reach.norm, gaps, rounds, *scratch)
        screen.search_cells(
            cells,
            points,
            errors if len(errors) else np.zeros(count),
            gaps,
            rounds,
            self._tile(1 if count < 3 else tile.queries_in_registers()),
            bounds.candidates(self._largest_cell),
            reach,
            self.ruler(queries),
            roster,
            found,
        )

    def _tile(self, queries: int) -> screen.Tile:
        norm, words = self._reach.norm, self._cells.codes.shape[1]
        blocks = self._largest_cell // tile.ROWS + 1
        return screen.Tile(
            encode=codes.encode(norm=norm, peak=codes.QUERY_PEAK),
            scan=tile.scan_cell(norm=norm, queries=queries, one_run=words <= tile.RUN),
            codes=np.zeros((words, queries), np.int32),
            seeds=np.zeros((words // tile.RUN + 1, queries), np.int32),
            terms=np.zeros((queries, tile.TERMS), np.float32),
            queries=np.empty(queries, np.int64),
            offsets=np.empty(queries),
            hit_scores=np.empty((queries * blocks, tile.ROWS), np.float32),
            hit_tags=np.empty(queries * blocks, np.int64),
            hit_lists=np.empty((queries, blocks), np.int64),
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
        rows = self.rows[which] if isinstance(which, slice) else self.rows.take(which, axis=0)
        return embedding.embed(self.metric, rows)

    def columns(self, axes: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.members), len(axes)))

        def copy(some: slice) -> None:
            values = self.take(some).values
            out[some] = values if len(axes) == self.width else values.take(axes, axis=1)

        threads.run(copy, threads.slices(len(out), _BLOCK_VALUES // self.width + 1), self.workers)
        return out


def _guide_axes(sample: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-sample.var(axis=0, dtype=np.float64))[:_GUIDES])


def _cell_size(guides: np.ndarray, width: int) -> int:
    return 1024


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
    cells = Cells(
        starts=starts,
        members=np.zeros(starts[-1], np.int32),
        codes=np.zeros((starts[-1] // tile.ROWS, width // tile.WORD, tile.ROWS), np.int32),
        bases=np.full(starts[-1], np.nan, np.float32),
        steps=np.zeros(starts[-1], np.float32),
        origins=np.empty((len(sizes), width)),
        frames=np.empty((len(sizes), FRAME_COLUMNS)),
        guide_axes=axes,
        boxes=np.empty((len(axes), 3, len(sizes))),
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
