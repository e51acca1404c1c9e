"""Work out whether flat rows of numbers are images, and of what shape."""

import math
import re
from collections.abc import Sequence

import numpy as np

from nearkin.errors import InputError

_SMALLEST_SIDE = 8
_SAMPLE_ROWS = 300


def find_image_shape(rows: np.ndarray, given: str | Sequence[int] | None) -> tuple[int, ...] | None:
    """The shape that makes each row, in its stored order, a picture.

    Two given sides may come in either order: the right one puts alike pixels above each other.
    """
    if given == "none":
        return None
    width = rows.shape[1]
    shapes: list[tuple[int, ...]]
    if given is None:
        sides = range(max(_SMALLEST_SIDE, math.isqrt(width // 2)), math.isqrt(2 * width) + 1)
        shapes = [(width // s, s) for s in sides if not width % s and width // s >= _SMALLEST_SIDE]
    else:
        shape = _parse(given, width)
        shapes = [shape, (shape[1], shape[0], *shape[2:])]
    if not shapes or (given is None and len(rows) < 10):
        return None
    sample = np.nan_to_num(
        rows[:: len(rows) // _SAMPLE_ROWS + 1].astype(np.float64), posinf=0, neginf=0
    )
    raw, sample = sample, sample - sample.mean(0)

    def roughness(step: int, pixels: np.ndarray = sample) -> float:
        return (
            float(np.abs(pixels[:, step:] - pixels[:, :-step]).mean()) if step < width else math.inf
        )

    best = min(shapes, key=lambda shape: roughness(math.prod(shape[1:]), raw))
    if given is not None:
        return best
    if np.median(np.ptp(raw, axis=0)) < 0.25 * np.ptp(raw):  # Pixels share one scale.
        return None
    # In a picture the pixels beside and below are alike, and one half a line away is not.
    # Spectra and series fail the second test, and unrelated columns both.
    far = roughness(best[1] // 2)
    return best if roughness(1) < 0.97 * far and roughness(best[1]) < 0.85 * far else None


def _parse(given: str | Sequence[int], width: int) -> tuple[int, ...]:
    text = given if isinstance(given, str) else "x".join(map(str, given))
    if not re.fullmatch(r"\d+[xX\u00d7,]\d+([xX\u00d7,][13])?", text.replace(" ", "")):
        raise InputError(f"an image shape looks like 28x28 or 32x32x3, not {text!r}")
    shape = tuple(map(int, re.findall(r"\d+", text)))
    if math.prod(shape) != width:
        raise InputError(f"{text} images have {math.prod(shape):,} values, but a row has {width:,}")
    return shape[:2] if shape[2:] == (1,) else shape
