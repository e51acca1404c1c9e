"""Finding photo files, and working through many of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeVar

from nearkin import progress
from nearkin.errors import InputError
from nearkin.readers.images import IMAGE_SUFFIXES
from nearkin.readers.walk import is_visible, visible_files
from nearkin.search import threads
from nearkin.storage import FilePath

_Result = TypeVar("_Result")
_MOST_THREADS = 8  # Each holds a decoded photo.
_PHOTOS_A_THREAD = 16
Photos = FilePath | Iterable[FilePath]


def list_photos(sources: Photos) -> list[Path]:
    """The files named, and the images at any depth in the folders named, each once."""
    photos: list[Path] = []
    for source in map(Path, [sources] if isinstance(sources, str | PathLike) else sources):
        if source.is_dir():
            photos += filter(_is_photo, (source / file for file in visible_files(source)))
        elif source.is_file():
            photos.append(source)
        else:
            raise InputError(f"there is no photo or folder {source}")
    return list(dict.fromkeys(photos))


def photos_by_person(folder: FilePath) -> dict[str, list[Path]]:
    """The photos in each sub-folder, by its name."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder")
    people = {
        path.name: list_photos(path)
        for path in sorted(Path(folder).iterdir())
        if path.is_dir() and is_visible(path.name)
    }
    if not any(people.values()):
        raise InputError(f"{folder} has no sub-folder of photos: make one for each person")
    return people


def loose_photos(folder: FilePath) -> list[Path]:
    """The photos beside the sub-folders, which therefore have no name."""
    return sorted(filter(_is_photo, Path(folder).iterdir()))


def each_photo(
    work: Callable[[Path], _Result], photos: Sequence[Path], description: str
) -> Iterator[tuple[Path, _Result | InputError]]:
    """Each photo with its result, or with the reason why it could not be read."""

    def attempt(photo: Path) -> _Result | InputError:
        try:
            return work(photo)
        except InputError as error:
            return InputError(str(error))  # A traceback would keep the pixels alive.
        except OSError as error:
            return InputError(f"{photo}: {error.strerror}")

    workers = min(_MOST_THREADS, threads.thread_count(None))
    with progress.bar(description, len(photos)) as advance:
        for part in threads.slices(len(photos), _PHOTOS_A_THREAD * workers):
            yield from zip(photos[part], threads.run(attempt, photos[part], workers), strict=True)
            advance(len(photos[part]))


def _is_photo(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and is_visible(path.name) and path.is_file()
