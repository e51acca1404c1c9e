"""The engine for few dimensions: a k-d tree."""

from typing import Any

import numpy as np

from nearkin.kernels import kdtree, partition
from nearkin.kernels.jit import frozen
from nearkin.kernels.topk import Found, Roster
from nearkin.search import embedding, matrices, splits, threads
from nearkin.search.engine import Engine
from nearkin.search.metrics import Metric

_LEAF_SIZE = 24


class TreeEngine(Engine):
    name = "tree"
    groups_queries = True

    @classmethod
    def build(
        cls,
        metric: Metric,
        rows: np.ndarray,
        members: np.ndarray,
        queries: int,
        k: int,
        workers: int,
    ) -> "TreeEngine":
        points, errors = embedding.embed(
            metric, rows if len(members) == len(rows) else rows[members]
        )
        # Halving a leaf pays only if enough queries will visit it.
        leaf_size = min(max(_LEAF_SIZE, k, len(members) // queries), 4096)
        order, nodes, cuts = splits.grow(points, leaf_size, workers)
        members = order if len(members) == len(rows) else members[order]
        in_order = _gather(rows, members, workers)
        points = in_order if embedding.is_plain(metric) else _gather(points, order, workers)
        errors = errors[order] if len(errors) else errors
        boxes = np.zeros((len(nodes) // 2 + 1, points.shape[1], 2, 2))
        kdtree.draw_boxes(frozen(points), errors, nodes, boxes)
        parts = {"members": members, "nodes": nodes, "cuts": cuts, "boxes": boxes}
        return cls(metric, rows, {**parts, "in_order": in_order, "leaf_size": leaf_size})

    def _adopt(self, parts: dict[str, Any]) -> None:
        self._tree = kdtree.Tree(*(frozen(parts[name]) for name in kdtree.Tree._fields))
        self._kernel_rows = matrices.for_kernels(parts["in_order"])  # A leaf's rows lie together.
        self._positions = frozen(np.arange(len(parts["members"]), dtype=np.int32))
        self._reach = embedding.reach(self.metric)

    def places(self, queries: np.ndarray) -> np.ndarray:
        points = embedding.embed(self.metric, queries).values
        return splits.places(points, self.parts["nodes"], self.parts["cuts"])

    def search(self, queries: np.ndarray, roster: Roster, found: Found) -> None:
        points, errors = embedding.embed(self.metric, queries)
        kdtree.search_tree(
            self._tree,
            frozen(np.ascontiguousarray(points, np.float64)),
            errors,
            kdtree.Walk(
                kdtree.next_leaf(norm=self._reach.norm, width=points.shape[1]),
                np.empty(partition.DEEPEST, np.int64),
                np.empty(partition.DEEPEST),
            ),
            self._reach,
            self.ruler(queries),
            roster,
            found,
            self._positions,
            np.empty(self.parts["leaf_size"]),
        )


def _gather(rows: np.ndarray, order: np.ndarray, workers: int) -> np.ndarray:
    out = np.empty((len(order), rows.shape[1]), rows.dtype)

    def take(some: slice) -> None:
        out[some] = matrices.gather(rows, order[some])

    threads.run(take, threads.slices(len(order), 2**14), workers)
    return out
