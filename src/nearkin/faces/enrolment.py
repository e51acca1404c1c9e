"""From people's photos to new records, reading only the photos that a gallery lacks."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nearkin.errors import InputError
from nearkin.faces.finder import Face
from nearkin.faces.models import sha256_of
from nearkin.faces.photos import each_photo
from nearkin.faces.records import Record, Records
from nearkin.faces.subjects import Sighting, pick_subjects


@dataclass
class Enrolment:
    added: list[Path] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)  # These were enrolled already.
    skipped: list[Path] = field(default_factory=list)
    suspects: list[Path] = field(default_factory=list)  # These look filed under the wrong name.
    notes: list[str] = field(default_factory=list)


class Intake:
    """One enrolment. The slow `read` needs no lock; `merge` then meets the file as it is."""

    def __init__(self) -> None:
        self.report = Enrolment()
        self._new: list[tuple[Path, Record]] = []
        self._paths: dict[tuple[str, str], Path] = {}  # By name and digest.

    def read(
        self,
        people: Mapping[str, Sequence[Path]],
        records: Records,
        find: Callable[[Path], list[Face]],
    ) -> None:
        def sight(photo: Path) -> Sighting:
            faces = find(photo)
            vectors = np.array([face.study() for face in faces])
            return Sighting(vectors, np.array([face.prominence for face in faces]))

        fresh = self._fresh_photos(people, records)
        photos = list(dict.fromkeys(photo for keys in fresh.values() for photo in keys))
        sightings = {}
        for photo, result in each_photo(sight, photos, "Reading photos"):
            if isinstance(result, InputError):
                self._skip(photo, str(result))
            else:
                sightings[photo] = result

        enrolled = defaultdict(list)
        for row in records.rows:
            enrolled[row.name].append(row.vector)
        for name, keys in fresh.items():
            seen = {photo: sightings[photo] for photo in keys if photo in sightings}
            limit = records.embedder.same_person_distance
            subjects = pick_subjects(list(seen.values()), enrolled[name], limit)
            for photo, (face, note) in zip(seen, subjects, strict=True):
                if note:
                    self.report.notes.append(f"{photo}: {note}")
                if face is None:
                    self.report.skipped.append(photo)
                else:
                    self._new.append((photo, Record(name, *keys[photo], seen[photo].vectors[face])))

    def merge(self, records: Records) -> Records:
        """The records with the new ones added, but for any that another writer added first."""
        present = {(row.name, row.digest) for row in records.rows}
        rows = list(records.rows)
        for photo, row in self._new:
            if (row.name, row.digest) in present:
                self.report.unchanged.append(photo)
            else:
                rows.append(row)
                self.report.added.append(photo)
        return Records(records.embedder, rows)

    def point_out_suspects(self, records: Records) -> None:
        for place, resembled in records.roster.suspects.items():
            row = records.rows[place]
            if photo := self._paths.get((row.name, row.digest)):
                likeness = (
                    f"looks like {resembled}" if resembled else "is unlike their other photos"
                )
                self.report.suspects.append(photo)
                self.report.notes.append(f"{photo}: is filed under {row.name} but {likeness}")

    def _fresh_photos(
        self, people: Mapping[str, Sequence[Path]], records: Records
    ) -> dict[str, dict[Path, tuple[str, str]]]:
        """For each person, the digest and stamp of each photo that is not enrolled yet."""
        digests = {row.stamp: row.digest for row in records.rows}
        present = {(row.name, row.digest) for row in records.rows}
        fresh: dict[str, dict[Path, tuple[str, str]]] = defaultdict(dict)
        for name, photos in people.items():
            if not photos:
                self.report.notes.append(f"{name} has no photos")
            for photo in photos:
                try:
                    stamp = _stamp(photo)
                    digest = digests.get(stamp) or sha256_of(photo)
                except OSError as error:
                    self._skip(photo, f"{photo}: {error.strerror}")
                    continue
                if (name, digest) in present:
                    self.report.unchanged.append(photo)
                elif (name, digest) in self._paths:
                    self._skip(photo, f"{photo}: skipped: a copy of {self._paths[name, digest]}")
                else:
                    fresh[name][photo] = digest, stamp
                self._paths.setdefault((name, digest), photo)
        return fresh

    def _skip(self, photo: Path, note: str) -> None:
        self.report.skipped.append(photo)
        self.report.notes.append(note)


def _stamp(photo: Path) -> str:
    status = photo.stat()
    facts = (photo.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
