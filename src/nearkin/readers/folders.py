"""Folders of images or text files, with one sub-folder for each class."""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from nearkin.errors import InputError
from nearkin.progress import bar
from nearkin.readers.dataset import Dataset, ReadOptions, listing
from nearkin.readers.images import IMAGE_SUFFIXES, load_image
from nearkin.readers.lines import encoding_of
from nearkin.readers.schema import Schema
from nearkin.readers.walk import visible_files

MAX_IMAGE_SIDE = 128
PHOTO_SIDE = 64
_TEXT_SUFFIXES = {"", ".txt", ".text", ".md", ".rst", ".eml", ".htm", ".html"}
_FILES_AT_ONCE = 2000


def read_files(path: Path, options: ReadOptions, like: Schema | None) -> Iterator[Dataset]:
    """Read a folder, or one image. A file's label is the name of the sub-folder that holds it."""
    root, found = (path, visible_files(path)) if path.is_dir() else (path.parent, [Path(path.name)])
    images = [file for file in found if file.suffix.lower() in IMAGE_SUFFIXES]
    texts = [f for f in found if f.suffix.lower() in _TEXT_SUFFIXES or f.suffix[1:].isdigit()]
    if like is None:  # What lies beside the class folders, such as a README, has no class.
        images, texts = ([file for file in files if file.parent.name] for files in (images, texts))
    pictures = (
        len(images) >= len(texts) if like is None else not like.columns or bool(like.image_shape)
    )
    files = images if pictures else texts
    if not files:
        wanted = (
            "sub-folders of images or text files"
            if like is None
            else "images"
            if pictures
            else "text files"
        )
        raise InputError(f"{path} has no {wanted}")
    if pictures and like is not None and like.image_shape is None:
        raise InputError(f"{path} holds images, and the model was not trained on images")
    others = sorted(set(found).difference(files))
    notes = (f"Passed over {len(others):,} of the files in {path}: {listing(others, 5)}.",) * bool(
        others
    )
    paths = [root / file for file in files]
    shape = (like.image_shape if like else _common_shape(paths)) if pictures else None
    name = like.needed[0] if like and len(like.needed) == 1 else "text"
    with bar("Reading files", len(files)) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(files), _FILES_AT_ONCE):
            part = slice(start, start + _FILES_AT_ONCE)
            contents = []
            for content in pool.map(
                lambda p: _pixels(p, shape) if shape else _text(p, options), paths[part]
            ):
                contents.append(content)
                advance(1)
            labels = [file.parts[0] if file.parent.name else "" for file in files[part]]
            yield Dataset(
                str(path),
                np.array([file.as_posix() for file in files[part]]),
                table=None if shape else pa.table({name: contents}),
                matrix=np.stack(contents) if shape else None,
                labels=pa.chunked_array(
                    [[os.fsencode(x).decode(errors="replace") for x in labels]]
                ),
                target="label",
                image_shape=shape,
                origin_unit="file",
                notes=() if start else notes,
            )


def _common_shape(paths: list[Path]) -> tuple[int, ...]:
    """The commonest size in a sample, scaled down if large; in colour if any of them is."""
    sample = [load_image(path, MAX_IMAGE_SIDE) for path in paths[:: len(paths) // 50 + 1]]
    width, height = Counter(image.info["full_size"] for image in sample).most_common(1)[0][0]
    scale = 1 if max(width, height) <= MAX_IMAGE_SIDE else PHOTO_SIDE / max(width, height)
    colour = any(
        image.mode == "RGB" and np.ptp(np.asarray(image), axis=2).any() for image in sample
    )
    return (max(1, round(height * scale)), max(1, round(width * scale)), 3)[: 2 + colour]


def _pixels(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    image = load_image(path, 4 * MAX_IMAGE_SIDE).convert("RGB" if len(shape) == 3 else "L")
    return np.asarray(image.resize((shape[1], shape[0]))).ravel()


def _text(path: Path, options: ReadOptions) -> str:
    content = path.read_bytes()
    return content.decode(options.encoding or encoding_of(content), errors="replace")
