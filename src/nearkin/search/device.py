"""The screen on a PyTorch device, with an int8 matrix product in place of the tile.

Integer products are exact on tensor cores too, so the CPU screen's codes and bound carry over
unchanged. Survivors are measured on the CPU, which gives the bits of every other engine.
"""

from typing import Any

import numpy as np

from nearkin.errors import InputError, import_extra
from nearkin.kernels import batches, direct, tile, visits
from nearkin.kernels.bounds import L2
from nearkin.kernels.distances import Ruler
from nearkin.kernels.jit import frozen
from nearkin.kernels.screen import Guests
from nearkin.kernels.topk import WITHIN, Found, Roster
from nearkin.search import embedding, matrices
from nearkin.search.found import running_totals
from nearkin.search.matrices import Matrix
from nearkin.search.metrics import Metric
from nearkin.search.screen import ScreenEngine

CELL_SIZE = 2**15
_QUERY_STEP = 32  # CUDA's int8 product wants over 16 rows, and other sizes in multiples of 8.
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

    def __init__(self, metric: Metric, rows: Matrix, parts: dict[str, Any], device: str):
        super().__init__(metric, rows, parts)
        self._torch, self._device = import_extra("torch", "gpu"), device
        cells = self._cells
        by_row = np.ascontiguousarray(cells.codes.transpose(0, 2, 1)).view(np.uint8)
        signed = (by_row.reshape(len(cells.members), -1) ^ 128).view(np.int8)
        self._codes, self._bases, self._steps = map(self._send, (signed, cells.bases, cells.steps))

    def _send(self, array: np.ndarray) -> Any:
        return self._torch.tensor(array, device=self._device)

    def search(self, queries: np.ndarray, roster: Roster, found: Found) -> None:
        cells, reach, ruler, torch = self._cells, self._reach, self.ruler(queries), self._torch
        points, errors = self._ready(queries)
        guests = self._guests(-(-len(queries) // _QUERY_STEP) * _QUERY_STEP, slots=1)
        centre, means = points[:, cells.guide_axes].mean(axis=0), cells.boxes[:, visits.MEAN].T
        for cell in np.argsort(np.abs(means - centre).sum(axis=1)[: len(cells.frames)]):
            if found.stop[0]:
                return
            listed = np.arange(len(queries), dtype=np.int32)
            count = batches.admit_batch(guests, listed, cells, cell, points, errors, reach, found)
            if not count:
                continue
            span, listed = slice(cells.starts[cell], cells.starts[cell + 1]), listed[:count]
            ceilings = guests.terms[:count, tile.CEILING, None]
            scores, task = self._scores(guests, count, span), (listed, cells.members[span], ruler)
            if found.mode != WITHIN and np.isinf(ceilings).any():
                # No standard to beat yet: set one with the most promising rows.
                wanted = min(2 * found.ids.shape[1], scores.shape[1])
                best = scores.nan_to_num(np.inf).topk(wanted, largest=False).indices
                first = torch.zeros_like(scores, dtype=torch.bool).scatter_(1, best, True)
                self._refine(first & (scores <= self._send(ceilings)), *task, roster, found)
                scores.masked_fill_(first, np.nan)
                batches.lower_ceilings(guests, listed, cells, cell, errors, reach, found)
            self._refine(scores <= self._send(ceilings), *task, roster, found)

    def _scores(self, guests: Guests, count: int, span: slice) -> Any:
        """What the tile computes, for every guest and every row of a cell."""
        torch, terms = self._torch, self._send(guests.terms[:count])
        asked = self._send(guests.codes[:, :, 0].view(np.int8))
        products = torch._int_mm(asked, self._codes[span].T)[:count]
        inner = torch.addcmul(terms[:, tile.SLACK, None], products, terms[:, tile.FACTOR, None])
        return torch.addcmul(self._bases[span], inner, self._steps[span], out=inner)

    def _refine(
        self,
        passing: Any,
        listed: np.ndarray,
        members: np.ndarray,
        ruler: Ruler,
        roster: Roster,
        found: Found,
    ) -> None:
        crowded = int(passing.count_nonzero()) > _MOST_SURVIVORS
        step = _MOST_SURVIVORS // len(passing) if crowded else len(members)
        for start in range(0, len(members), step):
            askers, places = passing[:, start : start + step].nonzero().cpu().numpy().T
            offsets = frozen(running_totals(np.bincount(listed[askers], minlength=len(found.ids))))
            rows, distances = frozen(members[start + places]), np.empty(len(places))
            direct.measure_lists(ruler, offsets, rows, distances)
            direct.offer_lists(offsets, rows, frozen(distances), roster, found)
