"""From a photo to its faces: detect, align on five landmarks, embed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from nearkin.errors import InputError, import_extra
from nearkin.faces.models import Models
from nearkin.faces.networks import CROP_SIDE, DetectionNetwork, EmbeddingNetwork
from nearkin.readers.images import load_image
from nearkin.search import threads
from nearkin.storage import FilePath

# Points are complex numbers, x + iy, so a rotation with scaling is one multiplication.
# These are ArcFace's places for the eyes, the nose and the corners of the mouth.
_TEMPLATE = np.array([38.2946, 73.5318, 56.0252, 41.5493, 70.7299]) + 1j * np.array(
    [51.6963, 51.5014, 71.7366, 92.3655, 92.2041]
)
_MARGIN = 40  # A portrait is the crop with this much around it, which the detector needs.
_PORTRAIT_SIDE = CROP_SIDE + 2 * _MARGIN
_IN_PORTRAIT = _TEMPLATE + _MARGIN * (1 + 1j)

_LARGEST_SIDE = 6016
_SEARCHED_PIXELS = 2_000_000
_LARGEST_FACE = 300  # YuNet was trained on faces of about 10 to 300 pixels.
_LARGEST_ZOOM = 6
_UPRIGHT = np.radians(7)
_MOST_LOOKS = 3
_SURE_SCORE = 0.85
_CONFIRMING_SCORE = 0.75


@dataclass(frozen=True, eq=False)
class Face:
    box: tuple[int, int, int, int]  # x, y, width and height in the upright photo.
    prominence: float  # Greater for a larger and more central face.
    glance: np.ndarray  # The embedding of one crop, of length 1.
    study: Callable[[], np.ndarray] = field(repr=False)  # The mean of two: steadier, but slower.


class _Candidate(NamedTuple):
    box: np.ndarray
    landmarks: np.ndarray
    sure: bool  # Clear, upright and seen at full resolution, so it needs no closer look.


class FaceFinder:
    def __init__(self, models: Models) -> None:
        self._cv2 = import_extra("cv2", "faces")
        self._detector = DetectionNetwork(models.file("detector.onnx"))
        self._embedder = EmbeddingNetwork(models.file("embedder.onnx"))

    def find(self, photo: FilePath) -> list[Face]:
        """The faces in a photo, from left to right."""
        image = load_image(str(photo), _LARGEST_SIDE)
        full_size = np.array(image.info["full_size"])
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        faces = threads.run(
            partial(self._face, pixels, full_size),
            self._candidates(pixels),
            threads.thread_count(None),
        )
        return sorted(filter(None, faces), key=lambda face: face.box)

    def _face(self, pixels: np.ndarray, full_size: np.ndarray, found: _Candidate) -> Face | None:
        landmarks = found.landmarks if found.sure else self._confirm(pixels, found.landmarks)
        if landmarks is None:
            return None
        portrait = self._warp(pixels, landmarks, _IN_PORTRAIT, _PORTRAIT_SIDE)
        glance = self._embed(portrait, _IN_PORTRAIT)
        corners = (found.box.reshape(2, 2).cumsum(axis=0) / pixels.shape[1::-1]).clip(0, 1)
        off_centre = np.sum((corners.mean(axis=0) - 0.5) ** 2)
        prominence = float(np.prod(corners[1] - corners[0]) * np.exp(-8 * off_centre))
        (left, top), (right, bottom) = (corners * full_size).round().astype(int).tolist()
        study = cache(partial(self._study, portrait, glance))
        return Face((left, top, right - left, bottom - top), prominence, glance, study)

    def _candidates(self, pixels: np.ndarray) -> list[_Candidate]:
        """Search at a bounded size, then at ever smaller ones for the largest faces."""
        height, width = pixels.shape[:2]
        scales = [min(1.0, (_SEARCHED_PIXELS / (height * width)) ** 0.5)]
        while min(height, width) * scales[-1] > _LARGEST_FACE:
            scales.append(scales[-1] / 3)
        levels, level = [], pixels
        for scale in scales:
            level = self._shrink(level, scale * width, scale * height)
            found = self._detector.detect(level)
            sure = (scale == 1) & (found[:, 14] >= _SURE_SCORE) & (found[:, 2] <= CROP_SIDE * 1.5)
            found[:, :14] *= np.tile([width / level.shape[1], height / level.shape[0]], 7)
            levels.append(np.column_stack([found, sure]))
        return [
            _Candidate(row[:4], _landmarks(row), bool(row[15]) and _is_upright(_landmarks(row)))
            for row in _distinct(np.concatenate(levels))
        ]

    def _confirm(self, pixels: np.ndarray, landmarks: np.ndarray) -> np.ndarray | None:
        """Better landmarks, from a look at the face upright and at the detector's best size."""
        for _ in range(_MOST_LOOKS):  # YuNet underrates a tilt, so one look may not undo it.
            located = self._locate(self._warp(pixels, landmarks, _IN_PORTRAIT, _PORTRAIT_SIDE))
            if located is None:
                return None
            turn, shift = _fit(landmarks, _IN_PORTRAIT)
            landmarks = (located - shift) / turn
            if _is_upright(located):
                break
        return landmarks

    def _locate(self, portrait: np.ndarray) -> np.ndarray | None:
        """The landmarks of the face in the middle of a portrait, if it has one."""
        eye_distance = abs(_TEMPLATE[1] - _TEMPLATE[0])
        for row in self._detector.detect(portrait):
            landmarks = _landmarks(row)
            if (
                row[14] >= _CONFIRMING_SCORE
                and abs(np.mean(landmarks - _IN_PORTRAIT)) < eye_distance
            ):
                return landmarks
        return None

    def _study(self, portrait: np.ndarray, glance: np.ndarray) -> np.ndarray:
        """Average with the mirror image, located afresh so that the two err independently."""
        mirrored = np.ascontiguousarray(portrait[:, ::-1])
        landmarks = self._locate(mirrored)
        second = self._embed(mirrored, _IN_PORTRAIT if landmarks is None else landmarks)
        return (glance + second) / 2

    def _embed(self, portrait: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        return self._embedder.embed(self._warp(portrait, landmarks, _TEMPLATE, CROP_SIDE))

    def _warp(
        self, pixels: np.ndarray, landmarks: np.ndarray, places: np.ndarray, side: int
    ) -> np.ndarray:
        """A square cut out so that the landmarks fall nearest to their places in it."""
        turn, shift = _fit(landmarks, places)
        # Warping only samples, so a large face is cut out larger and then averaged down.
        zoom = min(max(1, round(1 / abs(turn))), _LARGEST_ZOOM)
        turn, shift = turn * zoom, shift * zoom + (zoom - 1) / 2 * (1 + 1j)
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        return self._shrink(self._cv2.warpAffine(pixels, matrix, (side * zoom,) * 2), side, side)

    def _shrink(self, pixels: np.ndarray, width: float, height: float) -> np.ndarray:
        # Averaging is quick only by a whole factor. What then remains is too little to alias.
        step = 1 / max(1, int(pixels.shape[1] / width + 0.01))
        pixels = self._cv2.resize(
            pixels, None, fx=step, fy=step, interpolation=self._cv2.INTER_AREA
        )
        return self._cv2.resize(pixels, (max(1, round(width)), max(1, round(height))))


def main_face(faces: list[Face], photo: FilePath) -> Face:
    if not faces:
        raise InputError(f"{photo}: no face found")
    return max(faces, key=lambda face: face.prominence)


def _landmarks(detection: np.ndarray) -> np.ndarray:
    return detection[4:14:2] + 1j * detection[5:14:2]


def _fit(landmarks: np.ndarray, places: np.ndarray) -> tuple[complex, complex]:
    """The least-squares solution of `places = turn * landmarks + shift`."""
    centred = landmarks - landmarks.mean()
    turn = np.vdot(centred, places) / np.vdot(centred, centred)
    return turn, places.mean() - turn * landmarks.mean()


def _is_upright(landmarks: np.ndarray) -> bool:
    return bool(abs(np.angle(_fit(landmarks, _TEMPLATE)[0])) < _UPRIGHT)


def _distinct(detections: np.ndarray) -> np.ndarray:
    """Drop each detection that lies mostly on one with a better score."""
    rows = detections[np.argsort(-detections[:, 14], kind="stable")]
    starts, ends = rows[:, :2], rows[:, :2] + rows[:, 2:4]
    shared = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
    areas = rows[:, 2:4].prod(axis=1)
    covered = shared.clip(0).prod(axis=2) > 0.6 * np.minimum(areas[:, None], areas)
    return rows[~np.tril(covered, -1).any(axis=1)]
