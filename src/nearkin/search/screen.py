"""The engine for dense rows of many dimensions: screen with byte codes, then measure survivors."""

from typing import Any

import numpy as np

from nearkin.kernels import codes, refine, screen, tile, visits
from nearkin.kernels.cells import Cells
from nearkin.kernels.jit import frozen
from nearkin.kernels.topk import Found, Roster
from nearkin.search import embedding, splits
from nearkin.search.embedding import Points
from nearkin.search.engine import Engine
from nearkin.search.projection import Projection

_CACHED_WORDS = 2**15

Scratch = tuple[screen.Itinerary, screen.Guests, screen.Tile, refine.Refiner]


class ScreenEngine(Engine):
    """Its parts come from `layout.lay_out`."""

    name = "screen"

    def _adopt(self, parts: dict[str, Any]) -> None:
        self._cells = Cells(**{name: frozen(part) for name, part in parts["cells"].items()})
        self._projection = parts["projection"] and Projection(**parts["projection"])
        reach = embedding.reach(self.metric)
        stretch = self._projection.stretch if self._projection else 1.0
        self._reach = reach._replace(factor=reach.factor * stretch)
        self.groups_queries = len(self._cells.guide_axes) > 0
        self._spare: dict[tuple[int, int], Scratch] = {}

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
        if points.shape[1] != (width := self._cells.origins.shape[1]):
            points, unpadded = np.zeros((len(points), width)), points
            points[:, : unpadded.shape[1]] = unpadded
        errors = errors if len(errors) else np.zeros(len(queries))
        return Points(frozen(np.ascontiguousarray(points, np.float64)), errors)

    def search(self, queries: np.ndarray, roster: Roster, found: Found) -> None:
        # A lone query is so quick that it pays to keep its scratch space. `pop` is atomic.
        shape = len(queries), found.ids.shape[1]
        scratch = self._spare.pop(shape, None) or self._scratch(*shape)
        (points, errors), ruler = self._ready(queries), self.ruler(queries)
        screen.search_cells(
            self._cells, points, errors, *scratch, self._reach, ruler, roster, found
        )
        if len(queries) == 1:
            self._spare = {shape: scratch}

    def _scratch(self, count: int, k: int) -> Scratch:
        norm, words = self._reach.norm, self._cells.codes.shape[1]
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
        # A first slab with too few rows to choose k from would leave the standard loose.
        slab = max(_CACHED_WORDS // words, 24 * k)
        blocks = tile.SLAB // tile.ROWS + 1
        scanner = screen.Tile(
            tile.scan_rows(norm=norm, queries=slots, one_run=words <= tile.RUN),
            slab=min(tile.SLAB, (slab // tile.ROWS + 1) * tile.ROWS),
            ones=tile.ONES,
            scores=np.empty((slots, blocks, tile.ROWS), np.float32),
            positions=np.empty((slots, blocks), np.int32),
            counts=np.empty(slots, np.int64),
        )
        return route, self._guests(count, slots), scanner, refine.refiner(tile.SLAB, "f4")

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
