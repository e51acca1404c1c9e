"""Exact k-nearest neighbours. Names load on first use, so importing nearkin is instant."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Index": "search.index",
    "InputError": "errors",
    "KNeighborsClassifier": "estimators.classifiers",
    "KNeighborsRegressor": "estimators.regressors",
    "KNeighborsTransformer": "estimators.unsupervised",
    "Model": "workflow.model",
    "NearestNeighbors": "estimators.unsupervised",
    "RadiusNeighborsClassifier": "estimators.classifiers",
    "RadiusNeighborsRegressor": "estimators.regressors",
    "load": "workflow.model",
    "pairwise_distances": "search.pairwise",
    "train": "workflow.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"nearkin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
