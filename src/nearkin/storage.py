"""The one file format for models, indexes and galleries. docs/model-file.md describes it.

A state is a tree of dicts, lists, JSON scalars and NumPy arrays. Loading one runs no code.
"""

import json
import mmap
import os
import stat
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nearkin.errors import InputError

FORMAT_VERSION = 1
# A file up to this size is read and checked whole. A larger one is memory-mapped and, while a
# receipt vouches for it, only its smallest arrays are checked, up to this many bytes in all.
CHECKED_BYTES = 256 * 2**20

MAGIC = b"\x89NEARKIN"
_ALIGNMENT = 64
# Magic, kind, format version, then the catalogue's checksum, offset and length.
_HEADER = struct.Struct("<8s16sIIQQ")

FilePath = str | os.PathLike[str]


def save(path: FilePath, kind: str, state: Any, *, private: bool = False) -> None:
    """Write a state so that a crash at any moment leaves the old file or the new one, whole.

    Only the owner can read a `private` file. Otherwise a replaced file keeps its permissions.
    """
    check_destination(path, kind)
    destination = Path(path).resolve()
    # One name is enough under the lock, so what a killed writer left is cleared by the next.
    draft = _beside(destination, "draft")
    with locked(path):
        kept_mode = None
        if destination.exists() and not private:
            kept_mode = stat.S_IMODE(destination.stat().st_mode)
        mode = 0o600 if private or kept_mode is not None else 0o666
        try:
            draft.unlink(missing_ok=True)
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                _write(file, kind, state)
                file.flush()
                os.fsync(file.fileno())
            if kept_mode is not None:
                draft.chmod(kept_mode)
            os.replace(draft, destination)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(destination.parent)
        _Receipt(destination, destination.stat()).issue()


def load(path: FilePath, kind: str, *, verify: bool = False) -> Any:
    """Read a state, with read-only arrays. `verify` checks every byte of a file of any size."""
    try:
        with open(path, "rb") as file:
            catalogue = _read_catalogue(file, path, kind)
            content, receipt = _content(file), _Receipt(path, os.fstat(file.fileno()))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    vouched = receipt.stands()
    budget = CHECKED_BYTES if vouched and not verify else len(content)
    root = [catalogue["state"]]
    for entry in sorted(catalogue["arrays"], key=lambda entry: entry["bytes"]):
        raw = content[entry["offset"] : entry["offset"] + entry["bytes"]]
        budget -= len(raw)
        if budget >= 0 and zlib.crc32(raw.data) != entry["crc32"]:
            receipt.withdraw()
            raise InputError(f"{path} is damaged: its data does not match its checksum")
        route = [0, *entry["at"]]
        parent: Any = root
        for branch in route[:-1]:
            parent = parent[branch]
        # A view, unlike the ndarray constructor, refuses to take bytes for object pointers.
        parent[route[-1]] = raw.view(entry["dtype"]).reshape(entry["shape"])
    if not vouched:
        receipt.issue()
    return root[0]


class _Receipt:
    """Says that a large file was sound, and stops matching when the file is copied or written to.

    Where none can be kept, the file is checked whole each time.
    """

    def __init__(self, path: FilePath, status: os.stat_result):
        self.path = _beside(Path(path).resolve(), "checked")
        self.needed = status.st_size > CHECKED_BYTES
        marks = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        self.text = repr(marks).encode()

    def stands(self) -> bool:
        with suppress(OSError):
            return self.needed and self.path.read_bytes() == self.text
        return False

    def issue(self) -> None:
        if self.needed:
            self.withdraw()
            with suppress(OSError), open(self.path, "xb") as file:
                file.write(self.text)

    def withdraw(self) -> None:
        with suppress(OSError):
            self.path.unlink()


@contextmanager
def locked(path: FilePath) -> Iterator[None]:
    """Keep other writers of `path` waiting, around a read-modify-write. Readers never wait."""
    from filelock import FileLock  # Slow to import, and readers do not need it.

    destination = Path(path).resolve()
    _check_folder(path, destination.parent)
    with FileLock(_beside(destination, "lock"), is_singleton=True):
        yield


def check_destination(path: FilePath, kind: str) -> None:
    """Refuse a path that cannot be written, or that holds anything but a file of this kind."""
    check_replaceable(path, kind, lambda start: _kind_of(start) == kind)


def check_replaceable(path: FilePath, kind: str, recognises: Callable[[bytes], bool]) -> None:
    """Like `check_destination`, for any file that can be recognised by its first bytes."""
    destination = Path(path).resolve()
    _check_folder(path, destination.parent)
    if not destination.exists():
        return
    if not os.access(destination, os.R_OK | os.W_OK):
        raise InputError(f"cannot write {path}: Permission denied")
    if destination.is_file():
        with open(destination, "rb") as file:
            start = file.read(256)
        if not start or recognises(start):
            return
    raise InputError(f"{path} exists and is not a nearkin {kind}, so it will not be replaced")


def _beside(file: Path, purpose: str) -> Path:
    return file.with_name(f".{file.name}.{purpose}")


def _check_folder(path: FilePath, folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {folder} is read-only")


def _write(file: BinaryIO, kind: str, state: Any) -> None:
    entries = []

    def write_arrays(node: Any, at: list[str | int]) -> Any:
        """Write the arrays under a node, and return the node with nulls in their places."""
        if isinstance(node, dict):
            if not all(isinstance(key, str) for key in node):
                raise TypeError(f"JSON would turn the keys of {at} into strings")
            return {key: write_arrays(value, [*at, key]) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [write_arrays(value, [*at, place]) for place, value in enumerate(node)]
        if not isinstance(node, np.ndarray):
            return node.item() if isinstance(node, np.generic) else node
        if node.dtype.kind not in "biufSUMm":
            raise TypeError(f"cannot store {at}, an array of {node.dtype}")
        raw = np.ascontiguousarray(node).reshape(-1).view(np.uint8)
        file.write(bytes(-file.tell() % _ALIGNMENT))
        layout = {"dtype": node.dtype.str, "shape": node.shape, "offset": file.tell()}
        entries.append({"at": at, **layout, "bytes": len(raw), "crc32": zlib.crc32(raw.data)})
        file.write(raw.data)
        return None

    file.write(bytes(_HEADER.size))
    catalogue = json.dumps({"state": write_arrays(state, []), "arrays": entries}).encode()
    place = (zlib.crc32(catalogue), file.tell(), len(catalogue))
    file.write(catalogue)
    file.seek(0)
    file.write(_HEADER.pack(MAGIC, kind.encode(), FORMAT_VERSION, *place))


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut. Windows cannot open folders."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _kind_of(start: bytes) -> str | None:
    if len(start) < _HEADER.size or not start.startswith(MAGIC):
        return None
    return _HEADER.unpack_from(start)[1].rstrip(b"\0").decode(errors="replace")


def _read_catalogue(file: BinaryIO, path: FilePath, kind: str) -> Any:
    start = file.read(_HEADER.size)
    found = _kind_of(start)
    if found is None:
        raise InputError(f"{path} is not a nearkin {kind}")
    if found != kind:
        raise InputError(f"{path} is not a nearkin {kind}: it is marked {found!r}")
    version, checksum, offset, length = _HEADER.unpack(start)[2:]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this nearkin reads up to "
            f"{FORMAT_VERSION}: upgrade nearkin"
        )
    size = os.fstat(file.fileno()).st_size
    if offset + length != size:
        raise InputError(f"{path} is damaged: it has {size:,} bytes, not {offset + length:,}")
    file.seek(offset)
    catalogue = file.read(length)
    if version < 1 or zlib.crc32(catalogue) != checksum:
        raise InputError(f"{path} is damaged: its catalogue does not match its checksum")
    return json.loads(catalogue)


def _content(file: BinaryIO) -> np.ndarray:
    """The whole file as read-only bytes that start on an aligned address."""
    size = os.fstat(file.fileno()).st_size
    if size > CHECKED_BYTES:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    spare = np.empty(size + _ALIGNMENT, np.uint8)
    content = spare[-spare.ctypes.data % _ALIGNMENT :][:size]
    file.seek(0)
    file.readinto(content)  # type: ignore[attr-defined]
    content.flags.writeable = False
    return content
