"""Which of the faces in a person's photo is theirs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.search.pairwise import pairwise_distances

_DOMINANCE = 3  # How many times as prominent as the next a face must be to pass for the subject.
_COMPARED_PHOTOS = 50


class Sighting(NamedTuple):
    """The faces in one photo."""

    vectors: np.ndarray
    prominences: np.ndarray


class Subject(NamedTuple):
    face: int | None
    note: str | None = None


def pick_subjects(
    sightings: Sequence[Sighting], enrolled: Sequence[np.ndarray], same_person_distance: float
) -> list[Subject]:
    """Pick a face in each new photo of one person, whose earlier vectors are `enrolled`."""
    references = [*enrolled, *(seen.vectors[0] for seen in sightings if len(seen.vectors) == 1)]
    groups = [seen for seen in sightings if len(seen.vectors) > 1]
    references = references or _recurring_face(groups[:_COMPARED_PHOTOS], same_person_distance)
    subjects = [Subject(None)] * len(sightings)
    while True:  # A face that is picked can settle another photo, as it would on a second run.
        template = np.mean(references, axis=0, keepdims=True) if references else None
        before = subjects
        subjects = [
            _pick(seen, template, same_person_distance) if subject.face is None else subject
            for seen, subject in zip(sightings, before, strict=True)
        ]
        if [subject.face for subject in subjects] == [subject.face for subject in before]:
            return subjects
        picks = zip(sightings, subjects, strict=True)
        references = [*enrolled, *(s.vectors[face] for s, (face, _) in picks if face is not None)]


def _pick(seen: Sighting, template: np.ndarray | None, same_person_distance: float) -> Subject:
    count = len(seen.vectors)
    if count < 2:
        return Subject(0) if count else Subject(None, "skipped: no face found")
    if template is not None:
        distances = pairwise_distances(seen.vectors, template, metric="cosine")[:, 0]
        if distances.min() < same_person_distance:
            return Subject(int(distances.argmin()))
        return Subject(
            None, f"skipped: none of its {count} faces matches the person's other photos"
        )
    face = _dominant(seen.prominences)
    if face is None:
        return Subject(None, f"skipped: it has {count} faces; add a photo of the person alone")
    return Subject(face, f"it has {count} faces, so the large central one was enrolled")


def _recurring_face(groups: Sequence[Sighting], same_person_distance: float) -> list[np.ndarray]:
    """The sightings of the one face that is in more of the photos than any other."""
    if len(groups) < 2:
        return []
    vectors = np.concatenate([seen.vectors for seen in groups])
    starts = np.cumsum([0] + [len(seen.vectors) for seen in groups[:-1]])
    alike = pairwise_distances(vectors, metric="cosine") < same_person_distance
    photos_with = np.logical_or.reduceat(alike, starts, axis=1).sum(axis=1)
    if photos_with.max() < 2:
        return []
    leader = int(photos_with.argmax())
    rivals = (photos_with == photos_with[leader]) & ~alike[leader]
    return [] if rivals.any() else list(vectors[alike[leader]])


def _dominant(prominences: np.ndarray) -> int | None:
    second, first = np.argsort(prominences)[-2:]
    return int(first) if prominences[first] >= _DOMINANCE * prominences[second] else None
