"""The labels, values and weights of fitted rows, in arrays that grow at amortised cost."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import DataConversionWarning

from nearkin.errors import InputError
from nearkin.search.matrices import is_sparse


class Growing(NamedTuple):
    """The first `size` entries of `room`. Extending it never changes those."""

    room: np.ndarray
    size: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Growing":
        return cls(values, len(values))

    @property
    def values(self) -> np.ndarray:
        return self.room[: self.size]

    def extended(self, more: np.ndarray) -> "Growing":
        room, size = self.room, self.size + len(more)
        if size > len(room) or not room.flags.writeable:
            room = np.concatenate([self.values, np.zeros(len(more) + self.size // 2, more.dtype)])
        room[self.size : size] = more
        return Growing(room, size)


class Output(NamedTuple):
    """One column of y. In regression it has no classes or frequencies."""

    targets: Growing
    classes: Any = None
    frequencies: Any = None


def columns_of(y: Any, rows: int, squeeze: bool) -> tuple[list[np.ndarray], bool]:
    """The columns of y, and whether it has two dimensions."""
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    y = y.toarray() if is_sparse(y) else np.asarray(y)
    if y.ndim not in (1, 2) or len(y) != rows or not y.size:
        raise InputError(
            f"inconsistent numbers of samples: X has {rows} rows, y has shape {y.shape}"
        )
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if squeeze and y.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        y = y[:, 0]
    return list(y.T) if y.ndim == 2 else [y], y.ndim == 2


def check_weights(weights: Any, rows: int) -> np.ndarray:
    weights = np.array(weights, np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    fine = np.isfinite(weights) & (weights >= 0)
    if not fine.all():
        raise InputError(f"sample_weight is {weights[~fine][0]} in row {fine.argmin()}")
    return weights


def _check_finite(column: np.ndarray) -> None:
    if not (finite := np.isfinite(column)).all():
        found = "NaN" if np.isnan(column[finite.argmin()]) else "infinity"
        raise InputError(f"Input y contains {found} in row {finite.argmin()}")


def with_values(output: Output | None, column: np.ndarray) -> Output:
    values = column.astype(np.float64)
    _check_finite(values)
    return Output(Growing.of(values) if output is None else output.targets.extended(values))


def _encode(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them."""
    if labels.dtype.kind == "f":
        _check_finite(labels)
        if (labels != np.floor(labels)).any():
            raise InputError("Unknown label type: continuous. Use a regressor for such a target")
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)
    distinct = list(dict.fromkeys(labels))
    for label in distinct:
        if label is None or str(label == label) != "True":  # NaN, NaT and pandas' NA all fail.
            row = next(row for row, other in enumerate(labels) if other is label)
            raise InputError(f"Input y contains a missing label ({label}) in row {row}")
    try:
        distinct.sort()
    except TypeError:  # Labels need not be comparable.
        distinct.sort(key=repr)
    places = {label: place for place, label in enumerate(distinct)}
    codes = np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
    return np.fromiter(distinct, object, len(distinct)), codes


def _union(known: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the classes, and the places of the known and the new ones among them."""
    if isinstance(known[0], str) != isinstance(new[0], str) and object not in (
        known.dtype,
        new.dtype,
    ):
        raise InputError(f"the new labels, such as {new[0]!r}, are not like {known[0]!r}")
    classes, places = _encode(np.concatenate([known, new]))
    return classes, places[: len(known)], places[len(known) :]


def with_labels(
    output: Output | None, column: np.ndarray, weights: np.ndarray | None, declared: Any
) -> Output:
    classes, codes = _encode(column)
    if declared is not None:
        classes, _, places = _union(np.asarray(declared), classes)
        codes = places[codes]
    if output is None:
        return Output(Growing.of(codes), classes, np.bincount(codes, weights, len(classes)))
    classes, old_places, places = _union(output.classes, classes)
    frequencies = np.bincount(places[codes], weights, len(classes)).astype(np.float64)
    frequencies[old_places] += output.frequencies
    targets = output.targets
    if (old_places != np.arange(len(old_places))).any():
        targets = Growing.of(old_places[targets.values])
    return Output(targets.extended(places[codes]), classes, frequencies)


def class_weights(choice: Any, output: Output) -> np.ndarray | None:
    if choice is None:
        return None
    if isinstance(choice, str) and choice == "balanced":
        present = output.frequencies > 0
        mean = output.frequencies.sum() / present.sum()
        return mean / np.where(present, output.frequencies, mean)
    if not isinstance(choice, dict):
        raise InputError(f'class_weight must be None, "balanced" or a dict, not {choice!r}')
    classes = output.classes.tolist()
    strays = choice.keys() - set(classes)
    if strays and set(classes) - choice.keys():
        raise InputError(f"class_weight names {strays.pop()!r}, which is not one of the classes")
    weights = np.array([choice.get(label, 1.0) for label in classes], np.float64)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError("class weights must be finite and above 0")
    return weights
