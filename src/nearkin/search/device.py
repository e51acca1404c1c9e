"""The screen on a PyTorch device, with an int8 matrix product in place of the tile.

Integer products are exact on tensor cores too, so the CPU screen's codes and bound carry over
unchanged. Survivors are measured on the CPU, which gives the bits of every other engine.
"""

from typing import Any

import numpy as np

from nearkin.errors import InputError, import_extra
from nearkin.kernels import batches, codes, direct, tile
from nearkin.kernels.bounds import L2
from nearkin.kernels.distances import Ruler
from nearkin.kernels.jit import frozen
from nearkin.kernels.topk import WITHIN, Found, Roster
from nearkin.search import embedding, matrices
from nearkin.search.found import running_totals
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import Metric
from nearkin.search.screen import ScreenEngine, padded

CELL_SIZE = 2**15
_FEWEST_QUERIES = 32  # CUDA's int8 product wants more than 16.
_MOST_SURVIVORS = 2**21


def check_device(device: Any, metric: Metric, rows: Matrix) -> str:
    torch = import_extra("torch", "gpu")
    try:
        parsed = torch.device(device)
    except (RuntimeError, TypeError):
        parsed = None
    if parsed is None or parsed.type not in ("cuda", "cpu"):
        raise InputError(f'unknown device {device!r}: use "cuda", "cuda:N", "cpu" or None')
    if parsed.type == "cuda" and (parsed.index or 0) >= (present := torch.cuda.device_count()):
        raise InputError(f"there is no device {device!r}: PyTorch sees {present} CUDA devices")
    if matrices.is_sparse(rows):
        raise InputError("sparse rows cannot be searched on a device")
    if not embedding.has_bound(metric) or embedding.reach(metric).norm != L2:
        raise InputError(f"the {metric.name} metric cannot be searched on a device")
    return str(parsed)


class DeviceEngine(ScreenEngine):
    """Its parts are a screen's, so an index saved from a device opens anywhere."""

    def __init__(self, screen: ScreenEngine, device: str):
        super().__init__(screen.metric, screen.rows, screen.parts)
        self._torch, self._device = import_extra("torch", "gpu"), device
        cells = self._cells
        by_row = np.ascontiguousarray(cells.codes.transpose(0, 2, 1)).view(np.uint8)
        signed = (by_row.reshape(len(cells.members), -1) ^ 128).view(np.int8)
        self._codes, self._bases, self._steps = map(self._send, (signed, cells.bases, cells.steps))

    def _send(self, array: np.ndarray) -> Any:
        return self._torch.tensor(array, device=self._device)

    def search(self, queries: np.ndarray, roster: Roster, found: Found) -> None:
        cells, count, ruler = self._cells, len(queries), self.ruler(queries)
        points, errors = self._points(queries)
        points, errors = padded(points), errors if len(errors) else np.zeros(count)
        query_codes = np.zeros((max(_FEWEST_QUERIES, -(-count // 8) * 8), points.shape[1]), np.int8)
        terms, offsets = np.empty((count, tile.TERMS), np.float32), np.empty(count)
        address = codes.encode(norm=L2, peak=codes.QUERY_PEAK)
        scratch = np.empty((2, points.shape[1]), np.float32), np.empty(codes.FACTS)

        def under_ceiling(scores: Any, cell: int) -> Any:
            batches.set_ceilings(cells.frames[cell], errors, offsets, self._reach, found, terms)
            return scores <= self._send(terms[:, tile.CEILING, None])

        guides, means = points[:, cells.guide_axes].mean(axis=0), cells.boxes[:, -1].T
        for cell in np.argsort(np.abs(means - guides).sum(axis=1)):
            if found.stop[0]:
                return
            batches.encode_batch(
                cells, cell, points, address, query_codes, terms, offsets, *scratch
            )
            span = slice(cells.starts[cell], cells.starts[cell + 1])
            scores, members = self._scores(query_codes, terms, span), cells.members[span]
            if found.mode != WITHIN and np.isinf(found.distances[:, 0]).any():
                # No standard to beat yet: set one with the most promising rows.
                wanted = min(2 * found.ids.shape[1], scores.shape[1])
                best = scores.nan_to_num(np.inf).topk(wanted, largest=False).indices
                first = self._torch.zeros_like(scores, dtype=self._torch.bool).scatter_(
                    1, best, True
                )
                self._refine(first & under_ceiling(scores, cell), members, ruler, roster, found)
                scores.masked_fill_(first, np.nan)
            self._refine(under_ceiling(scores, cell), members, ruler, roster, found)

    def _scores(self, query_codes: np.ndarray, terms: np.ndarray, span: slice) -> Any:
        """What the tile computes, for every query and every row of a cell."""
        torch, sent = self._torch, self._send(terms)
        products = torch._int_mm(self._send(query_codes), self._codes[span].T)[: len(terms)]
        inner = torch.addcmul(sent[:, tile.SLACK, None], products, sent[:, tile.FACTOR, None])
        return torch.addcmul(self._bases[span], inner, self._steps[span], out=inner)

    def _refine(
        self, passing: Any, members: np.ndarray, ruler: Ruler, roster: Roster, found: Found
    ) -> None:
        crowded = int(passing.count_nonzero()) > _MOST_SURVIVORS
        step = _MOST_SURVIVORS // len(passing) if crowded else len(members)
        for start in range(0, len(members), step):
            askers, places = passing[:, start : start + step].nonzero().cpu().numpy().T
            offsets = frozen(running_totals(np.bincount(askers, minlength=len(passing))))
            rows, distances = frozen(members[start + places]), np.empty(len(places))
            direct.measure_lists(ruler, offsets, rows, distances)
            direct.offer_lists(offsets, rows, frozen(distances), roster, found)
