"""Checking users' rows, and the forms in which they are stored and handed to kernels."""

import sys
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.kernels.distances import Rows
from nearkin.kernels.jit import frozen
from nearkin.kernels.linear import copy_as_bytes, gather_words
from nearkin.search import threads

Matrix = Any
"""A 2-D NumPy array, or a SciPy CSR array with sorted columns and no repeats."""

LARGEST_VALUE = 1e100
"""Squares of anything larger could overflow float64 on the way to a distance."""

NO_INT32, NO_INT64 = frozen(np.empty(0, np.int32)), frozen(np.empty(0, np.int64))
_STORED = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
_BLOCK_VALUES = 2**18


def is_sparse(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return False
    sparse = sys.modules.get("scipy.sparse")  # Slow to import, and dense data never needs it.
    return sparse is not None and sparse.issparse(data)


def csr(*arguments: Any, **options: Any) -> Matrix:
    from scipy.sparse import csr_array

    return csr_array(*arguments, **options)


def stored_dtype(dtype: np.dtype) -> np.dtype:
    """The smallest of uint8, float32 and float64 that holds the values of a dtype."""
    if dtype in _STORED:
        return dtype
    return _STORED[2] if dtype.kind == "b" else _STORED[dtype.itemsize <= 2]


def as_stored(values: np.ndarray) -> np.ndarray:
    """In C order and a stored dtype, as kernels take them. Copied only if they are not."""
    return np.ascontiguousarray(values, stored_dtype(values.dtype))


def as_matrix(data: Any, name: str) -> Matrix:
    """Check the shape and type, but not the values. Arrays are not copied."""
    if not is_sparse(data):
        try:
            data = np.asarray(np.ma.filled(data * 1.0, np.nan) if _is_masked(data) else data)
            if data.dtype.kind in "OUS":
                data = data.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} must be rows of numbers, all of one length: {error}"
            ) from None
    if data.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {data.dtype}")
    if data.ndim != 2:
        raise InputError(
            f"{name} must be a 2D array of rows and columns, but has shape {data.shape}. "
            "Reshape your data: reshape(1, -1) makes one row, and reshape(-1, 1) one column"
        )
    if not 0 < data.shape[1] < 2**31:
        raise InputError(f"{name} has {data.shape[1]:,} columns; it needs from 1 to 2^31 - 1")
    if is_sparse(data):
        data = csr(data)
        if not data.has_canonical_format:
            data = data.copy()
            data.sum_duplicates()
    return data


def _is_masked(data: Any) -> bool:
    return isinstance(data, np.ndarray) and hasattr(data, "mask")


def row_blocks(matrix: Matrix, values: int = _BLOCK_VALUES) -> list[slice]:
    """Runs of rows that hold about this many values each."""
    return threads.slices(matrix.shape[0], max(1, values // row_size(matrix)))


def row_size(matrix: Matrix) -> int:
    """The values stored in a typical row."""
    return matrix.nnz // max(matrix.shape[0], 1) + 1 if is_sparse(matrix) else matrix.shape[1]


def check_values(matrix: Matrix, name: str, allow_nan: bool, first_row: int = 0) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if values.dtype.kind != "f" or not values.size:
        return
    if values.size < 256:
        if float(np.maximum.reduce(np.abs(values), None)) <= LARGEST_VALUE:
            return
    elif float(values.min()) >= -LARGEST_VALUE and float(values.max()) <= LARGEST_VALUE:
        return
    for block in row_blocks(matrix):
        part = matrix[block].tocoo() if is_sparse(matrix) else matrix[block]
        values = part.data if is_sparse(part) else part
        bad = np.abs(values) > np.float64(LARGEST_VALUE)
        bad = bad if allow_nan else bad | np.isnan(values)
        if bad.any():
            at = np.unravel_index(bad.argmax(), bad.shape)
            row, column = (part.row[at], part.col[at]) if is_sparse(part) else at
            value = values[at]
            found = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
            advice = (
                'fill it in, or use metric="nan_euclidean"'
                if np.isnan(value)
                else f"values must lie within ±{LARGEST_VALUE:g}"
            )
            raise InputError(
                f"{name} contains {found} in row {first_row + block.start + row}, "
                f"column {column}: {advice}"
            )


def store(matrix: Matrix, name: str, allow_nan: bool, copy: bool, n_jobs: int | None) -> Matrix:
    """Check the values, and return rows that nobody else can edit, unless `copy` is off."""
    dtype = stored_dtype(matrix.dtype)
    if is_sparse(matrix):
        check_values(matrix, name, allow_nan)
        return matrix.astype(dtype, copy=copy)
    copy = copy or matrix.dtype != dtype or not matrix.flags.c_contiguous
    if matrix.size <= 2 * _BLOCK_VALUES:
        check_values(matrix, name, allow_nan)
        return frozen(np.array(matrix, dtype, order="C") if copy else matrix)
    blocks, workers = row_blocks(matrix), threads.thread_count(n_jobs)
    if copy and dtype != np.uint8 and (narrow := _as_bytes(matrix, blocks, workers)) is not None:
        return frozen(narrow)
    stored = np.empty(matrix.shape, dtype) if copy else matrix

    def take(block: slice) -> None:
        if copy:
            stored[block] = matrix[block]
        check_values(stored[block], name, allow_nan, block.start)

    threads.run(take, blocks, workers)
    return frozen(stored)


def _as_bytes(matrix: np.ndarray, blocks: list[slice], workers: int) -> np.ndarray | None:
    """Pixels and counts often come as floats. As bytes they are the same, and quicker to read."""
    first = matrix[:8]
    if not ((first >= 0) & (first <= 255) & (first == np.floor(first))).all():
        return None
    narrow, failed = np.empty(matrix.shape, np.uint8), np.zeros(1, bool)

    def convert(block: slice) -> None:
        values = as_stored(matrix[block])
        if not copy_as_bytes(frozen(values.reshape(-1)), narrow[block].reshape(-1)):
            failed[0] = True

    threads.run(convert, blocks, workers, failed)
    return None if failed[0] else narrow


def exact_bytes(matrix: np.ndarray) -> np.ndarray | None:
    """The same values as uint8, if they all fit."""
    if matrix.dtype == np.uint8:
        return np.ascontiguousarray(matrix)
    values = as_stored(matrix)
    narrow = np.empty(matrix.shape, np.uint8)
    return narrow if copy_as_bytes(frozen(values.reshape(-1)), narrow.reshape(-1)) else None


def gather(matrix: Matrix, order: np.ndarray) -> Matrix:
    """`matrix[order]`. NumPy moves each row with a call, which is slow for many short ones."""
    if not isinstance(matrix, np.ndarray):
        return matrix[order]
    row_bytes = matrix.shape[1] * matrix.itemsize
    if len(order) > 2000 and row_bytes <= 64 and row_bytes % 4 == 0 and matrix.flags.c_contiguous:
        order = frozen(order.astype(np.int64))
        out = np.empty((len(order), matrix.shape[1]), matrix.dtype)
        gather_words(frozen(matrix).view(np.uint32), order, out.view(np.uint32))
        return out
    return matrix.take(order, axis=0) if matrix.flags.c_contiguous else matrix[order]


def stack(matrices: list[Matrix]) -> Matrix:
    if not is_sparse(matrices[0]):
        return frozen(np.concatenate(matrices))
    from scipy.sparse import vstack

    return vstack(matrices, format="csr")


def like(matrix: Matrix, model: Matrix) -> Matrix:
    """Sparse if `model` is, and dense if not."""
    if is_sparse(matrix) == is_sparse(model):
        return matrix
    return matrix.toarray() if is_sparse(matrix) else csr(matrix.astype(stored_dtype(matrix.dtype)))


def for_kernels(matrix: Matrix) -> Rows:
    if isinstance(matrix, np.ndarray):
        values = np.frombuffer(matrix, np.uint8)
        values.setflags(write=False)
        return Rows(values, NO_INT32, NO_INT64)
    return Rows(
        frozen(np.ascontiguousarray(matrix.data).view(np.uint8)),
        frozen(np.ascontiguousarray(matrix.indices, np.int32)),
        frozen(np.ascontiguousarray(matrix.indptr, np.int64)),
    )


def to_state(matrix: Matrix) -> Any:
    if not is_sparse(matrix):
        return matrix
    return {"csr": [matrix.data, matrix.indices, matrix.indptr], "shape": matrix.shape}


def from_state(state: Any) -> Matrix:
    if isinstance(state, np.ndarray):
        return frozen(state)
    return csr(tuple(state["csr"]), shape=tuple(state["shape"]))
