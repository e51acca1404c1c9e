"""Building the screen: shortening the points, grouping them into cells and encoding each cell."""

from typing import Any

import numpy as np

from nearkin.kernels import codes, tile, visits
from nearkin.kernels.cells import CHUNK, FRAME_COLUMNS, Cells, Workbench, fill_cells
from nearkin.kernels.partition import CHILD, START
from nearkin.kernels.points import Source
from nearkin.search import embedding, matrices, projection, splits, threads
from nearkin.search.embedding import EXACT, Points
from nearkin.search.engine import screening_cost
from nearkin.search.found import running_totals
from nearkin.search.metrics import Metric
from nearkin.search.projection import Projection

_GUIDES = 16
_BLOCK_VALUES = 2**17
_GROUPING_PER_ROW, _GROUPING_PER_VALUE = 200, 10  # Cycles.
_LEAST_CLUMPING = 0.3  # Clusters can be too many for a sample to show.
_GOLDEN_SAMPLE = np.arange(64) * (5**0.5 - 1) / 2 % 1  # Spread out, and in step with no period.


def lay_out(
    metric: Metric,
    rows: np.ndarray,
    members: np.ndarray,
    queries: int,
    k: int,
    workers: int,
    cell_size: int | None = None,
) -> dict[str, Any]:
    """The parts of a screen that suits this many queries."""
    shortener = projection.choose(metric, rows, members, queries, k, workers)
    points, count = _Points(metric, rows, members, shortener, workers), len(members)
    parts: dict[str, Any] = {"projection": shortener and shortener._asdict()}
    # What grouping saves at best, and what it costs, for each row.
    saving = queries * screening_cost(points.width)
    cost = _GROUPING_PER_ROW + _GROUPING_PER_VALUE * points.width
    always = bool(cell_size) or queries >= count > 600
    grouped = always or (count > 600 and saving > cost)
    if grouped:
        sample = points.take((_GOLDEN_SAMPLE * count).astype(np.int32)).values
        spreads = np.clip(sample.var(axis=0, dtype=np.float64), 1e-300, 1e300)
        axes = np.sort(np.argsort(-spreads)[:_GUIDES])
        guided = spreads[axes].sum() / spreads.sum()
        grouped = always or saving * guided * _clumping(sample) > cost
    if grouped:
        size = (256 + 2 * count**0.5) * (1 + 8 * (1 - guided) ** 2)
        size = cell_size or int(max(size, min(8 * count / queries, count / 16)))
        order, parts["nodes"], parts["cuts"] = splits.grow(points.columns(axes), size, workers)
        leaves = parts["nodes"][parts["nodes"][:, CHILD] == 0]
        ends = np.append(np.sort(leaves[:, START]), count).astype(np.int64)
    else:
        runs = max(1, count // 8192) * workers if count * points.width > _BLOCK_VALUES else 1
        order, axes = np.arange(count, dtype=np.int32), np.empty(0, np.int64)
        ends = np.arange(runs + 1) * count // runs
    cells = _empty_cells(np.diff(ends), points.width, axes)
    _fill(cells, points, order, ends, embedding.reach(metric).norm)
    return parts | {"cells": cells._asdict()}


def _clumping(sample: np.ndarray) -> float:
    """1 if a point's nearest is far closer than the rest, and less if all are about as far."""
    centred = sample.astype(np.float64) - sample[0]
    products = centred @ centred.T
    sizes = products.diagonal()
    squares = np.sort(sizes + sizes[:, None] - 2 * products)
    middle = len(sample) // 2
    nearest, typical = np.sort(squares[:, [1, middle]], axis=0)[middle]
    return max(1 - 2 * nearest / typical, _LEAST_CLUMPING) if typical > 0 else 1.0


class _Points:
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

    def source(self, which: np.ndarray) -> tuple[Source, np.ndarray, np.ndarray]:
        """Where a kernel can read these members' points, their places there, and their rows."""
        rows = which if len(self.members) == len(self.rows) else self.members.take(which)
        if self._kept:
            return embedding.source(self._kept), which, rows
        unit = self.metric.name == "cosine"
        if unit or embedding.is_plain(self.metric):
            return embedding.source(Points(self.rows, EXACT), unit), rows, rows
        return embedding.source(self.take(which)), np.arange(len(which), dtype=np.int32), rows

    def columns(self, axes: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.members), len(axes)))

        def copy(some: slice) -> None:
            values = self.take(some).values
            out[some] = values if len(axes) == self.width else values.take(axes, axis=1)

        threads.run(copy, threads.slices(len(out), _BLOCK_VALUES // self.width + 1), self.workers)
        return out


def _empty_cells(sizes: np.ndarray, width: int, axes: np.ndarray) -> Cells:
    width = -(-width // codes.LANES) * codes.LANES
    starts = running_totals(-(-sizes // tile.ROWS) * tile.ROWS)
    boxes = -(-len(sizes) // visits.LANES) * visits.LANES
    return Cells(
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


def _fill(cells: Cells, points: _Points, order: np.ndarray, ends: np.ndarray, norm: int) -> None:
    width, count = cells.origins.shape[1], len(ends) - 1

    def fill(some: slice) -> None:
        bench = Workbench(
            codes.widen_box(),
            codes.encode(norm=norm, peak=codes.ROW_PEAK),
            points=np.zeros((CHUNK, width)),
            errors=np.empty(CHUNK),
            sample=np.empty(CHUNK, np.int32),
            box=np.empty((visits.SIDES, width)),
            scratch=np.empty(width, np.float32),
            facts=np.zeros(codes.FACTS),
        )
        own = ends[some.start : some.stop + 1]
        listed = points.source(order[own[0] : own[-1]])
        fill_cells(cells, some.start, own - own[0], *listed, norm, bench)

    group = max(1, _BLOCK_VALUES * count // (width * len(order)))
    threads.run(fill, threads.slices(count, group), points.workers)
