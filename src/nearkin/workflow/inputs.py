"""Reading later data for a model, and telling the user what was done with it."""

import logging
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

from nearkin.errors import InputError
from nearkin.features.encoder import Overrides
from nearkin.readers.dataset import Dataset, ReadOptions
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
    reading = {name: value for name, value in options.items() if name in names}
    overrides = {name: value for name, value in options.items() if name not in names}
    return ReadOptions(**reading), Overrides(**overrides)


def rows_to_query(data: Dataset) -> Dataset:
    """A file that holds a test set beside its training set is queried on the test set."""
    if data.test is None:
        return data
    return data.test.noting(*data.notes, f"Using the test set that {data.source} holds.")


def read_labelled(source: Any, options: ReadOptions, schema: Schema) -> Dataset:
    """Labelled rows to score a model on."""
    return labelled_rows(rows_to_query(read(source, options, like=schema)))


def with_labels(data: Dataset, labels: Any) -> Dataset:
    """Attach labels that were given as an array beside the rows."""
    import pyarrow as pa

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
