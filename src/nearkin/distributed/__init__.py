"""Exact search over rows that are spread across a Dask cluster. Names load on first use."""

from importlib import import_module
from typing import Any

from nearkin.errors import import_extra

import_extra("distributed", "dask")

_HOMES = {"DistributedIndex": "index", "DistributedKNeighborsClassifier": "classifier"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
