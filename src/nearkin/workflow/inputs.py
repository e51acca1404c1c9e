"""Reading later data for a model, and telling the user what was done with it."""

import logging
from collections.abc import Iterable
from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.errors import InputError
from nearkin.features.encoder import Overrides
from nearkin.readers.dataset import Dataset, ReadOptions, listing
from nearkin.readers.read import read
from nearkin.readers.schema import Schema
from nearkin.readers.target import labelled_rows

_log = logging.getLogger("nearkin")


def tell(notes: Iterable[str]) -> None:
    """Notes are warnings of the "nearkin" logger, which reach standard error by default."""
    for note in notes:
        _log.warning("%s", note)


def sort_options(options: dict[str, Any]) -> tuple[ReadOptions, Overrides]:
    """Part a caller's keywords into those for the reader and those for the encoder."""
    names = [field.name for field in fields(ReadOptions)]
    known = [*names, *(field.name for field in fields(Overrides))]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"unknown keyword {listing(unknown)}: use {listing(known, len(known))}")
    reading = {name: value for name, value in options.items() if name in names}
    overrides = {name: value for name, value in options.items() if name not in names}
    return ReadOptions(**reading), Overrides(**overrides)


def rows_to_query(data: Dataset) -> Dataset:
    """A file that holds a test set beside its training set is queried on the test set."""
    if data.test is None:
        return data
    return data.test.noting(*data.notes, f"Using the test set, {data.test.source}.")


def read_labelled(source: Any, options: ReadOptions, schema: Schema) -> Dataset:
    """Labelled rows to score a model on."""
    return labelled_rows(rows_to_query(read_with_labels(source, options, schema)))


def read_with_labels(source: Any, options: ReadOptions, schema: Schema) -> Dataset:
    """Read rows that hold their labels, or a pair of rows and labels."""
    if isinstance(source, tuple) and len(source) == 2 and np.ndim(source[0]) >= 2:
        return with_labels(read(source[0], options, like=schema), source[1])
    return read(source, options, like=schema)


def position_of(column: Any, source: Any) -> Any:
    """In a frame whose columns are numbered, a number is a name, as it is to pandas."""
    if isinstance(column, Integral) and hasattr(source, "iloc"):
        names = list(getattr(source, "columns", ()))
        return names.index(column) + 1 if column in names else column
    return column


def check_whole_number(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")


def with_labels(data: Dataset, labels: Any) -> Dataset:
    """Attach labels that were given as an array beside the rows."""
    if np.shape(labels)[1:] == (1,):  # As frame[["label"]] gives them.
        labels = labels.iloc[:, 0] if hasattr(labels, "iloc") else np.ravel(labels)
    if np.ndim(labels) != 1:
        raise InputError(f"the labels must be one column, and their shape is {np.shape(labels)}")
    if len(labels) != len(data):
        raise InputError(f"there are {len(data):,} rows and {len(labels):,} labels")
    try:
        column = pa.chunked_array([pa.array(labels, from_pandas=True)])
    except pa.ArrowException as error:
        raise InputError(f"the labels must be one column of one type: {error}") from error
    name = str(getattr(labels, "name", None) or "label")
    if name in data.columns:
        raise InputError(f"the labels are also the column {name!r}: pass target={name!r}")
    return replace(data, labels=column, target=name)
