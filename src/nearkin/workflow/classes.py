"""Predictions as a pandas column of the same type as the labels that were trained on."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def label_type_of(source: Any, target: Any, name: str) -> dict[str, Any] | None:
    """Describe the dtype of labels that came from pandas, in a form that a model can save."""
    if "pandas" not in sys.modules:  # Then nothing came from it, and it is slow to import.
        return None
    import pandas as pd

    if isinstance(target, pd.Series):
        dtype = target.dtype
    elif isinstance(source, pd.DataFrame):
        dtype = {str(column).strip(): dtype for column, dtype in source.dtypes.items()}.get(name)
    else:
        return None
    if isinstance(dtype, pd.CategoricalDtype):
        return {"order": list(map(str, dtype.categories)), "ordered": dtype.ordered}
    return None if dtype is None else {"name": str(dtype)}


def label_column(
    codes: np.ndarray, classes: np.ndarray, label_type: dict[str, Any] | None, nullable: bool
) -> pd.Series:
    """The labels for class codes. Where a code is -1, which needs `nullable`, none is given."""
    import pandas as pd

    labels = pd.Series(classes)
    if label_type and "order" in label_type:
        places = {label: place for place, label in enumerate(label_type["order"])}
        order = sorted(classes.tolist(), key=lambda label: places.get(str(label), len(places)))
        labels = labels.astype(pd.CategoricalDtype(order, label_type["ordered"]))
    elif label_type:
        labels = labels.astype(label_type["name"])
    if nullable and labels.dtype.kind in "biu":
        labels = labels.convert_dtypes()
    return pd.Series(labels.array.take(codes, allow_fill=nullable), dtype=labels.dtype)
