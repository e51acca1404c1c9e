"""Numeric arrays: in memory, and in NumPy, MATLAB and IDX files."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset, listing, numbered
from nearkin.readers.lines import open_bytes
from nearkin.readers.schema import Schema, name_key

_ROW_NAMES = ("x", "data", "features", "fea", "images", "samples", "inputs", "embeddings")
_LABEL_NAMES = ("y", "labels", "label", "target", "targets", "gnd", "classes", "class")
_PARTS = {
    "train": ("train", "tr", "training", ""),
    "valid": ("val", "valid", "va"),
    "test": ("test", "te", "testing"),
}
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
IDX_SIGNATURE = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]")


def from_array(rows: Any, source: str, like: Schema | None, labels: Any = None) -> Dataset:
    """Rows along the first axis. Three or four axes are images."""
    shape = None
    if hasattr(rows, "tocsr"):
        from scipy.sparse import csr_array

        rows = csr_array(rows)
    elif rows.ndim == 1:
        one_row = like is not None and 1 not in like.layouts() and labels is None
        rows = rows[None] if one_row else rows[:, None]
    elif like is not None and rows.shape == like.image_shape:
        rows = rows.reshape(1, -1)
    elif rows.ndim > 2:
        if rows.ndim == 4 and rows.shape[1] in (1, 3) and rows.shape[3] not in (1, 3):
            rows = rows.transpose(0, 2, 3, 1)
        shape = rows.shape[1:3] if rows.shape[3:] == (1,) else rows.shape[1:]
        shape = shape if shape[2:] in ((), (3,)) and min(shape[:2]) >= 4 else None
        rows = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    if rows.ndim != 2 or not rows.shape[1] or rows.dtype.kind not in "biufUSO":
        raise InputError(f"{source}: cannot use an array of {rows.dtype} with shape {rows.shape}")
    data = Dataset(source, numbered(rows.shape[0]), matrix=rows, image_shape=shape)
    if rows.dtype.kind in "USO":
        if rows.dtype.kind == "O":
            rows = np.where(np.equal(rows, np.array(None)), "", rows)
        data = replace(data, matrix=rows.astype(str)).as_table()
    if labels is None:
        return data
    return replace(data, labels=_label_column(labels, len(data), source), target="label")


def _label_column(labels: Any, count: int, source: str) -> pa.ChunkedArray:
    labels = np.squeeze(labels.toarray() if hasattr(labels, "toarray") else labels)
    if labels.ndim == 2 and labels.dtype.kind in "biuf" and count in labels.shape:
        flags = labels if len(labels) == count else labels.T
        if np.isin(flags, (0, 1)).all() and (flags.sum(1) == 1).all():
            labels = flags.argmax(1)
    if labels.size != count or labels.ndim > 1:
        raise InputError(f"{source} has {count:,} rows, but labels of shape {labels.shape}")
    labels = labels.ravel()
    if labels.dtype.kind == "O":  # A MATLAB cell array.
        labels = np.array(["".join(map(str, np.ravel(cell))) for cell in labels])
    if labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    kind = str if labels.dtype.kind not in "biuf" else labels.dtype.newbyteorder("=")
    return pa.chunked_array([pa.array(labels.astype(kind), from_pandas=True)])


def read_numpy(stream: IO[bytes], source: str, like: Schema | None) -> Dataset:
    loaded = np.load(stream, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return from_array(loaded, source, like)
    if {"format", "shape", "data"} <= set(loaded):
        from scipy.sparse import load_npz

        stream.seek(0)
        return from_array(load_npz(stream), source, like)
    return _from_variables(dict(loaded), source, like, matlab=False)


def read_matlab(stream: IO[bytes], source: str, like: Schema | None) -> Dataset:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        variables = loadmat(stream, spmatrix=False)
    except NotImplementedError as error:
        raise InputError(f"{source} is a MATLAB 7.3 file. Save it with save(..., '-v7')") from error
    except (MatReadError, TypeError, IndexError) as error:
        raise InputError(f"{source} is damaged, or is not a MATLAB file: {error}") from error
    arrays = {name: value for name, value in variables.items() if not name.startswith("__")}
    return _from_variables(arrays, source, like, matlab=True)


def _from_variables(
    arrays: dict[str, Any], source: str, like: Schema | None, matlab: bool
) -> Dataset:
    by_key = {name_key(name): array for name, array in arrays.items()}

    def named(stems: tuple[str, ...], part: str) -> Any:
        keys = (key for s in stems for p in _PARTS[part] for key in (s + p, p + s))
        return next((by_key[key] for key in keys if key in by_key), None)

    pairs = {part: (named(_ROW_NAMES, part), named(_LABEL_NAMES, part)) for part in _PARTS}
    pairs = {part: pair for part, pair in pairs.items() if pair[0] is not None}
    if (
        len(arrays) in (1, 2)
        and all(labels is None for _, labels in pairs.values())
        and len(pairs) < 2
    ):
        rows, *rest = sorted(arrays.values(), key=lambda array: -math.prod(array.shape))
        pairs = {
            "train": (
                rows,
                rest[0] if rest and set(rest[0].shape) & set(rows.shape) - {1} else None,
            )
        }
    if not pairs:
        raise InputError(
            f"{source}: cannot tell the rows from the labels among {listing(list(arrays))}. "
            "Name them X and y, and any test set X_test and y_test"
        )
    parts: dict[str, Dataset] = {}
    for part, (rows, labels) in pairs.items():
        place = source if part == "train" else f"{source} ({part} set)"
        widths = (
            like.layouts()
            if like
            else {made.matrix.shape[1] for made in parts.values() if made.table is None}
        )
        data = from_array(_samples_first(rows, labels, widths, matlab), place, like, labels)
        parts[part] = replace(data, column_major=matlab and data.image_shape is None)
    main = next(iter(parts.values()))
    if "train" in parts and "valid" in parts:
        main = Dataset.joined([main, parts["valid"]])
        main = replace(main, origins=numbered(len(main))).noting(
            f"The validation rows of {source} follow its training rows."
        )
    return replace(main, test=parts.get("test") if len(parts) > 1 else None)


def _samples_first(rows: Any, labels: Any, widths: Any, matlab: bool) -> Any:
    """MATLAB code often keeps samples along the last axis."""
    if rows.ndim < 2:
        return rows
    if labels is None:
        last = math.prod(rows.shape[1:]) not in widths and math.prod(rows.shape[:-1]) in widths
    elif rows.shape[0] == rows.shape[-1]:
        last = matlab and labels.shape[0] == 1
    else:
        count = labels.size if labels.size in rows.shape else max(labels.shape, default=1)
        last = rows.shape[-1] == count
    if not last:
        return rows
    return rows.T if rows.ndim == 2 else np.moveaxis(rows, -1, 0)


def with_idx_test(data: Dataset, path: Path, like: Schema | None) -> Dataset:
    """Attach the test images that stand beside a file of training images."""
    for prefix in ("t10k", "test"):
        if test := _sibling(path, path.name.replace("train", prefix)):
            with open_bytes(test) as stream:
                data = replace(data, test=read_idx(stream, test, str(test), like))
            return data if like else data.noting(f"The test set is {test.name}, beside it.")
    return data


def read_idx(stream: IO[bytes], path: Path, source: str, like: Schema | None) -> Dataset:
    """Read images, with the label file that stands beside them."""
    if "labels" in path.name:
        raise InputError(f"{source} holds labels. Give the file of images beside it")
    labels = None
    if beside := _sibling(path, path.name.replace("images", "labels").replace("idx3", "idx1")):
        with open_bytes(beside) as more:
            labels = _idx_array(more.read(), beside)
    return from_array(_idx_array(stream.read(), path), source, like, labels)


def _sibling(path: Path, name: str) -> Path | None:
    options = (path.with_name(name.removesuffix(".gz") + suffix) for suffix in ("", ".gz"))
    return next((p for p in options if p.is_file()), None) if name != path.name else None


def _idx_array(content: bytes, path: Path) -> np.ndarray:
    start = 4 + 4 * content[3] if IDX_SIGNATURE.match(content) else None
    if start is None or len(content) < start:
        raise InputError(f"{path} is not an IDX file")
    dtype = np.dtype(_IDX_TYPES[content[2]])
    shape = np.frombuffer(content, ">u4", content[3], 4).tolist()
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise InputError(f"{path} has {len(content):,} bytes, and its header says {expected:,}")
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
