"""Where the detector and the embedder come from: a folder, or Hugging Face."""

import hashlib
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nearkin.errors import InputError, import_extra
from nearkin.storage import FilePath


@dataclass(frozen=True)
class Download:
    repository: str
    file: str
    sha256: str


@dataclass(frozen=True)
class Embedder:
    """What a gallery remembers of the network that made its vectors."""

    name: str
    sha256: str
    same_person_distance: float  # One pair of different people in 1,000 is closer than this.


DOWNLOADS = {
    "detector.onnx": Download(
        "opencv/face_detection_yunet",
        "face_detection_yunet_2023mar.onnx",
        "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    ),
    "embedder.onnx": Download(
        "opencv/face_recognition_sface",
        "face_recognition_sface_2021dec.onnx",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    ),
}
DEFAULT_EMBEDDER = Embedder("sface-2021dec", DOWNLOADS["embedder.onnx"].sha256, 0.637)


class Models:
    """A model folder, else the one that NEARKIN_FACE_MODELS names, else the default models."""

    def __init__(self, folder: FilePath | None = None) -> None:
        folder = folder or os.environ.get("NEARKIN_FACE_MODELS")
        self.folder = Path(folder) if folder else None
        self.embedder = _describe(self.folder) if self.folder else DEFAULT_EMBEDDER

    def file(self, name: str) -> Path:
        """The path of "detector.onnx" or "embedder.onnx", downloaded if need be."""
        return self.folder / name if self.folder else _fetch(DOWNLOADS[name])


def sha256_of(path: FilePath) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _describe(folder: Path) -> Embedder:
    for name in DOWNLOADS:
        if not (folder / name).is_file():
            raise InputError(f"{folder} is not a face model folder: it has no {name}")
    digest = sha256_of(folder / "embedder.onnx")
    path = folder / "model.toml"
    if digest == DEFAULT_EMBEDDER.sha256 and not path.exists():
        return DEFAULT_EMBEDDER
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    distance = settings.get("same_person_distance")
    if not isinstance(distance, float) or not 0 < distance < 1:
        raise InputError(f"{path} needs same_person_distance, a cosine distance between 0 and 1")
    return Embedder(str(settings.get("name", "unnamed")), digest, distance)


def _fetch(download: Download) -> Path:
    hub = import_extra("huggingface_hub", "faces")
    # The hash pins the file, so a sound copy in the cache needs no network.
    cached = hub.try_to_load_from_cache(download.repository, download.file)
    if isinstance(cached, str) and sha256_of(cached) == download.sha256:
        return Path(cached)
    try:
        path = hub.hf_hub_download(
            download.repository, download.file, token=False, force_download=isinstance(cached, str)
        )
    except Exception as error:  # The hub passes on its HTTP client's errors, which share no base.
        raise _failure(hub.hf_hub_url, download, type(error).__name__) from error
    if sha256_of(path) != download.sha256:
        raise _failure(hub.hf_hub_url, download, "it has the wrong SHA-256")
    return Path(path)


def _failure(url_of: Callable[[str, str], str], download: Download, cause: str) -> InputError:
    steps = " and ".join(
        f"{url_of(wanted.repository, wanted.file)} as DIR/{name}"
        for name, wanted in DOWNLOADS.items()
    )
    return InputError(
        f"cannot download {download.file} ({cause}). Save {steps}, then pass --models DIR"
    )
