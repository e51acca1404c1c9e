"""The way in: a path, "-", an embedded data set's name, a frame or an array becomes a Dataset.

To train:    data = labelled_rows(split_target(read(source), target))     # readers.target
             targets = make_targets(data)                                 # readers.labels
             encoder = Encoder.fit(data[training_rows])                   # features.encoder
             (`data.test`, if the file holds one, has the same layout and its own labels)
To predict:  for chunk in read_chunks(source, like=encoder.schema): encoder.transform(chunk)
To score:    data = labelled_rows(read(source, like=encoder.schema))
             targets = match_labels(data, classes)
"""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.errors import InputError
from nearkin.readers import arrays, frames
from nearkin.readers.arff import read_arff
from nearkin.readers.dataset import Dataset, ReadOptions, listing
from nearkin.readers.delimited import read_delimited
from nearkin.readers.folders import read_files
from nearkin.readers.images import IMAGE_SUFFIXES
from nearkin.readers.json_lines import read_json
from nearkin.readers.libsvm import looks_like_libsvm, read_libsvm
from nearkin.readers.lines import encoding_of, open_bytes, read_lines
from nearkin.readers.schema import Schema
from nearkin.readers.target import split_target
from nearkin.storage import MAGIC

EMBEDDED = {"iris": "species", "breast-cancer": "diagnosis", "wine": "cultivar", "digits": "digit"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
)


def read(source: Any, options: ReadOptions | None = None, like: Schema | None = None) -> Dataset:
    """Read all of a source. With `like`, match it to a model's columns and split off any labels."""
    return Dataset.joined(list(read_chunks(source, options, like)))


def read_chunks(
    source: Any, options: ReadOptions | None = None, like: Schema | None = None
) -> Iterator[Dataset]:
    """Like `read`, a piece at a time. Text, Parquet and folders take constant memory."""
    if isinstance(source, str | os.PathLike):
        name = "standard input" if source == "-" else os.fspath(source)
        chunks = _read_path(Path(source).expanduser(), name, options or ReadOptions(), like)
    else:
        name, chunks = "the data", iter([_from_memory(source, like)])
    empty, told = True, set[str]()
    for chunk in filter(len, chunks):
        if like is not None:
            chunk = replace(like.align(chunk), test=chunk.test and like.align(chunk.test))
        yield replace(chunk, notes=tuple(note for note in chunk.notes if note not in told))
        told.update(chunk.notes)
        empty = False
    if empty:
        raise InputError(f"{name} has no rows")


def _from_memory(source: Any, like: Schema | None) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, np.ma.MaskedArray) and source.dtype.kind in "biuf":
        source = np.ma.filled(source.astype(np.float64), np.nan)
    records = isinstance(source, list) and source and isinstance(source[0], dict)
    structured = isinstance(source, np.ndarray) and source.dtype.names
    if isinstance(source, dict) or records or structured:
        import pandas as pd

        one_row = isinstance(source, dict) and not any(map(np.ndim, source.values()))
        source = pd.DataFrame([source] if one_row else source)
    if hasattr(source, "to_frame"):
        one_row = like is not None and like.recognises(
            list(map(str, getattr(source, "index", ())[:100_000]))
        )
        source = source.to_frame().T.infer_objects() if one_row else source.to_frame()
    if hasattr(source, "iloc"):
        if like is not None and set(source.index.names) & (set(like.columns) - set(source)):
            source = source.reset_index(allow_duplicates=True)
        return frames.from_pandas(source)
    if hasattr(source, "__arrow_c_stream__"):
        return frames.from_arrow(pa.table(source), "the data frame")
    if source is None or hasattr(source, "read"):
        raise InputError(f"give a path, a frame or an array, not {type(source).__name__}")
    try:
        rows = source if hasattr(source, "tocsr") else np.asarray(source)
    except ValueError as error:
        raise InputError("the rows have different lengths") from error
    return arrays.from_array(rows, "the array", like)


def _read_path(
    path: Path, source: str, options: ReadOptions, like: Schema | None
) -> Iterator[Dataset]:
    try:
        if source in EMBEDDED and not path.is_file():
            yield _read_embedded(source, like)
        elif path.is_dir() and (idx := sorted(path.glob("*train*images*ubyte*"))):
            with open_bytes(idx[0]) as stream:
                data = arrays.read_idx(stream, idx[0], str(idx[0]), like)
            yield arrays.with_idx_test(data, idx[0], like)
        else:
            yield from _read_file(path, source, options, like)
    except InputError:
        raise
    except FileNotFoundError as error:
        hint = (
            ""
            if path.suffix or path.parent.name
            else f". The embedded data sets are {listing(list(EMBEDDED))}"
        )
        raise InputError(f"{error.filename or source}: no such file or folder{hint}") from error
    except UnicodeError as error:
        raise InputError(
            f"{source} is not text in the expected encoding. Give --encoding ({error})"
        ) from error
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read {getattr(error, 'filename', None) or source}: {cause}"
        ) from error


def _read_embedded(name: str, like: Schema | None) -> Dataset:
    path = Path(__file__).parent.parent / "data" / f"{name}.csv.gz"
    data = Dataset.joined(list(_read_file(path, name, ReadOptions(",", True), None)))
    return data if like else split_target(data, EMBEDDED[name])


def _read_file(
    path: Path, source: str, options: ReadOptions, like: Schema | None
) -> Iterator[Dataset]:
    """Tell the format by the content where possible, since names are often wrong or absent."""
    if path.is_dir() or (path.suffix.lower() in IMAGE_SUFFIXES and path.stat()):
        if like is None and not path.is_dir():
            raise InputError(f"{source} is one image. Training needs a folder of class folders")
        yield from read_files(path, options, like)
        return
    with open_bytes(path) as stream:
        head = stream.peek()
        zipped = head.startswith(_WORKBOOKS)
        if arrays.IDX_SIGNATURE.match(head):
            data = arrays.read_idx(stream, path, source, like)
            # A file that is named to be predicted or scored is the one that is meant.
            yield data if like else arrays.with_idx_test(data, path, None)
        elif head.startswith(b"\x93NUMPY") or (zipped and b".npy" in head[:300]):
            yield arrays.read_numpy(_seekable(stream), source, like)
        elif head.startswith(b"MATLAB ") or (path.suffix.lower() == ".mat" and b"\0" in head[:20]):
            yield arrays.read_matlab(_seekable(stream), source, like)
        elif head.startswith(b"PAR1\x15"):
            yield from frames.read_parquet(_seekable(stream), source)
        elif head.startswith(b"ARROW1\0\0"):
            yield frames.from_arrow(pa.ipc.open_file(_seekable(stream)).read_all(), source)
        elif head.startswith(MAGIC):
            raise InputError(f"{source} is a nearkin model or gallery, not data")
        elif zipped and path.suffix.lower() == ".zip":
            raise InputError(f"{source} is a ZIP archive. Unpack it first")
        elif zipped:
            yield frames.read_workbook(stream.read(), source, options, like)
        else:
            yield from _read_text(stream, source, options, like)


def _seekable(stream: io.BufferedReader) -> Any:
    return (
        stream
        if isinstance(stream.raw, io.FileIO) and stream.seekable()
        else io.BytesIO(stream.read())
    )


def _read_text(
    stream: io.BufferedReader, source: str, options: ReadOptions, like: Schema | None
) -> Iterator[Dataset]:
    encoding = options.encoding or encoding_of(stream.peek())
    blocks = read_lines(stream, source, encoding)
    first = next(blocks, None)
    if first is None:
        return
    blocks = chain([first], blocks)
    opening = first[~first.matching(r"^\s*(%|//|```|$)")][:1]
    if first[:20].matching(r"[\x01-\x08].*[\x01-\x08]").any():
        raise InputError(f"{source} is not a table, nor in any other format that nearkin reads")
    if opening.matching(r"(?i)^\s*@(relation|attribute)\b").any():
        chunks = read_arff(blocks, source)
    elif opening.matching(r'^\s*(\[\s*(\{|\]|$)|\{\s*("|$))').any():
        chunks = read_json(blocks, source, like)
    elif options.separator is None and looks_like_libsvm(first):
        chunks = read_libsvm(blocks, source, like)
    else:
        chunks = read_delimited(blocks, source, options, like)
    if options.encoding is None and not encoding.lower().startswith("utf"):
        note = f"Read {source} as {encoding}. If its letters look wrong, give --encoding."
        chunks = chain([chunk.noting(note) for chunk in islice(chunks, 1)], chunks)
    yield from chunks
