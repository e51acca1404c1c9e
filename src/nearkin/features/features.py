"""What the encoder makes of a data set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Features:
    """Rows as numbers, not yet scaled. `dense` and `text` stand side by side."""

    dense: np.ndarray  # (rows, columns), finite; may have no columns. uint8 pixels stay uint8.
    text: Any = None  # CSR: TF-IDF with rows of unit length, or sparse input as it came.
    kinds: tuple[str, ...] = ()  # For each dense column, "number" or "indicator" (0 or 1).
    sources: tuple[str, ...] = ()  # For each dense column, the name of the column it came from.
    image_shape: tuple[int, ...] | None = None  # `dense[i].reshape(image_shape)` is the image.
    notes: tuple[str, ...] = ()  # Such as categories that training did not have.

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Any) -> Features:
        """Select rows by positions, a mask or a slice."""
        text = None if self.text is None else self.text[rows]
        return replace(self, dense=self.dense[rows], text=text)
