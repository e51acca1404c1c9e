"""Where rows and labels come from: Dask collections, Parquet files and arrays, as lazy chunks."""

import glob
import os
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.utils import natural_sort_key

from nearkin.errors import InputError
from nearkin.search import matrices, threads

_CHUNK_VALUES = 2**23


def is_parquet(source: Any) -> bool:
    paths = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def parquet_columns(source: Any) -> list[str]:
    return _data_columns(_row_groups(source)[1])


def _data_columns(schema: pa.Schema) -> list[str]:
    stored_index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name not in stored_index]


def row_chunks(source: Any, columns: list[str] | None = None) -> list[Any]:
    """Delayed runs of whole rows."""
    if is_parquet(source):
        groups, schema = _row_groups(source)
        columns = _data_columns(schema) if columns is None else columns
        _check_columns(schema, columns)
        return [dask.delayed(_read_rows)(group, list(columns)) for group in groups]
    if columns is not None:
        raise InputError("columns= picks columns of Parquet files; select an array's own first")
    if dask.is_dask_collection(source):
        return _blocks(source, 2, "X must be a 2D array of rows and columns")
    rows = matrices.as_matrix(source, "X")
    return [_literal(rows[run]) for run in matrices.row_blocks(rows, _CHUNK_VALUES)]


def label_chunks(labels: Any, source: Any) -> list[Any]:
    if isinstance(labels, str):
        if not is_parquet(source):
            raise InputError("y can name a column only when X is Parquet files")
        groups, schema = _row_groups(source)
        _check_columns(schema, [labels])
        return [dask.delayed(_read_labels)(group, labels) for group in groups]
    demand = "y must have one label for each row"
    if dask.is_dask_collection(labels):
        return _blocks(labels, 1, demand)
    labels = np.asarray(labels)
    if labels.ndim != 1:
        raise InputError(f"{demand}, but has shape {labels.shape}")
    return [_literal(labels[run]) for run in threads.slices(len(labels), _CHUNK_VALUES)]


def _literal(values: Any) -> Any:
    return dask.delayed(values, traverse=False)


def _blocks(collection: Any, dimensions: int, demand: str) -> list[Any]:
    array = collection if isinstance(collection, da.Array) else collection.to_dask_array()
    if array.ndim != dimensions:
        raise InputError(f"{demand}, but has shape {array.shape}")
    blocks = array.to_delayed().reshape(array.numblocks[0], -1)
    # Joined by hand, since rechunking refuses sizes that are not known yet.
    return [row[0] if len(row) == 1 else dask.delayed(_side_by_side)(*row) for row in blocks]


def _side_by_side(*blocks: Any) -> Any:
    if not matrices.is_sparse(blocks[0]):
        return np.hstack(blocks)
    from scipy.sparse import hstack

    return hstack(blocks, format="csr")


def _row_groups(source: Any) -> tuple[list[Any], pa.Schema]:
    """Files go in the order given, and those of a folder or pattern in natural order."""
    import pyarrow.dataset as ds

    files = []
    try:
        for path in map(os.fspath, source if isinstance(source, list | tuple) else [source]):
            matches = [path]
            if "://" not in path:  # Workers have their own current folders.
                path = os.path.expanduser(path)
                matches = [path] if os.path.exists(path) else glob.glob(path)
                matches = list(map(os.path.abspath, matches))
            found = [file for match in matches for file in ds.dataset(match).get_fragments()]
            if not found:
                raise InputError(f"there are no Parquet files at {path}")
            files += sorted(found, key=lambda file: natural_sort_key(file.path))
        groups = [group for file in files for group in file.split_by_row_group()]
        return groups, files[0].physical_schema
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {source} as Parquet: {error}") from error


def _check_columns(schema: pa.Schema, wanted: list[str], where: str = "the Parquet data") -> None:
    if not wanted:
        raise InputError(f"{where} has no columns to search")
    if missing := [name for name in wanted if name not in schema.names]:
        raise InputError(f"{where} has no column {missing[0]!r}")


def _read(group: Any, columns: list[str]) -> pa.Table:
    _check_columns(group.physical_schema, columns, group.path)
    return group.to_table(columns=columns, use_threads=False)


def _read_labels(group: Any, name: str) -> np.ndarray:
    column = _read(group, [name])[name]
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.to_numpy()


def _read_rows(group: Any, columns: list[str]) -> np.ndarray:
    """A column of lists, as embeddings are saved, gives one column for each entry."""
    table, parts = _read(group, columns), []
    for name in columns:
        column, width = table[name], 1
        if hasattr(column.type, "value_field"):
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            width = lengths.max(initial=1)
            if (lengths != width).any():
                raise InputError(f"the lists in column {name!r} of {group.path} differ in length")
            column = pc.list_flatten(column)
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        if not any(is_kind(column.type) for is_kind in kinds):
            raise InputError(
                f"column {name!r} of {group.path} holds {column.type}, not numbers: "
                "name the ones to search with columns="
            )
        parts.append(column.to_numpy().reshape(-1, width))
    return np.hstack(parts)
