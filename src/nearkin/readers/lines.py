"""Open a file or standard input, and read its text a block of lines at a time."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.errors import InputError

BLOCK_CHARACTERS = 4_000_000
MAX_LINE_CHARACTERS = 64_000_000
_ENCODING_SAMPLE = 32_000_000
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


@dataclass(frozen=True)
class Lines:
    """Lines of text and their numbers in the file."""

    text: pa.Array
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> Lines:
        text = self.text[rows] if isinstance(rows, slice) else self.text.filter(rows)
        return Lines(text, self.numbers[rows])

    def __add__(self, more: Lines) -> Lines:
        return Lines(pa.concat_arrays([self.text, more.text]), np.r_[self.numbers, more.numbers])

    def matching(self, pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(self.text, pattern), bool)

    def replacing(self, pattern: str, replacement: str) -> Lines:
        return Lines(pc.replace_substring_regex(self.text, pattern, replacement), self.numbers)

    def joined(self) -> pa.BufferReader:
        whole = pc.binary_join(pa.ListArray.from_arrays([0, len(self)], self.text), "\n")[0]
        return pa.BufferReader(whole.as_buffer().to_pybytes() + b"\n")


def open_bytes(path: Path) -> io.BufferedReader:
    """Open a file, or standard input for "-", and decompress it as it is read."""
    source = sys.stdin.fileno() if str(path) == "-" else path
    file = io.FileIO(source, closefd=source is path)
    stream: io.BufferedReader = io.BufferedReader(file, _ENCODING_SAMPLE)
    gzipped = stream.peek(2).startswith(b"\x1f\x8b")
    codec = "gzip" if gzipped else COMPRESSIONS.get(path.suffix.lower())
    if codec is None or (codec == "gzip" and not gzipped):  # Browsers unpack and keep the name.
        return stream
    if source is path and path.is_file():
        stream.close()
    unpacked = import_module(codec).open(path if stream.closed else stream)
    return io.BufferedReader(unpacked, _ENCODING_SAMPLE)


def encoding_of(head: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252. Other code pages cannot be told apart in a short table."""
    if head.isascii():
        return "utf-8"
    import chardet

    known = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
    return chardet.detect(head, max_bytes=len(head), include_encodings=known)["encoding"] or "utf-8"


def read_lines(stream: IO[bytes], source: str, encoding: str) -> Iterator[Lines]:
    """Yield blocks of whole lines, whichever line ends the file has."""
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is not an encoding") from error
    first, size = 1, BLOCK_CHARACTERS
    with text:
        while block := text.read(size):
            rest = text.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                line = first + block.count("\n")
                raise InputError(f"{source}, line {line}: over {len(rest):,} characters long")
            block = (block + rest).removesuffix("\n").replace("\ufeff", "").replace("\0", "")
            lines = pc.split_pattern(pa.array([block]), "\n").flatten()
            yield Lines(lines, np.arange(first, first + len(lines)))
            first += len(lines)
            # Each block costs a call for each column, so wide rows come in larger ones.
            size = BLOCK_CHARACTERS * min(1 + len(block) // len(lines) // 2000, 12)
