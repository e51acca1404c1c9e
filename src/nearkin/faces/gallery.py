"""A file of enrolled people, and everything that can be asked of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from nearkin import storage
from nearkin.errors import InputError
from nearkin.faces.enrolment import Enrolment, Intake
from nearkin.faces.evaluation import Trial, held_out_trials, score
from nearkin.faces.finder import FaceFinder, main_face
from nearkin.faces.models import Embedder, Models, sha256_of
from nearkin.faces.photos import Photos, each_photo, list_photos, loose_photos, photos_by_person
from nearkin.faces.records import Records, tidy_name
from nearkin.faces.roster import Match, Roster
from nearkin.faces.strangers import FALSE_ACCEPT_RATE, check_rate
from nearkin.storage import FilePath
from nearkin.workflow.scores import Scores

_KIND = "gallery"


class Gallery:
    """The gallery at `path`, which the first enrolment creates. Every change is saved at once.

    `models` is a model folder; by default the models are downloaded when first needed.
    `false_accept_rate` is the share of strangers who may be given a name.
    """

    def __init__(
        self,
        path: FilePath,
        models: FilePath | None = None,
        *,
        false_accept_rate: float = FALSE_ACCEPT_RATE,
    ) -> None:
        check_rate(false_accept_rate)
        self.path = Path(path)
        self.false_accept_rate = false_accept_rate
        self._models_folder = models
        self._loaded: tuple[object, Records] | None = None

    def enroll(self, name: str, photos: Photos) -> Enrolment:
        """Add one person's photos, given as files or folders."""
        return self.enroll_people({name: photos})

    def enroll_folder(self, folder: FilePath) -> Enrolment:
        """Add the people who each have a sub-folder of photos."""
        report = self.enroll_people(photos_by_person(folder))
        for photo in loose_photos(folder):
            report.skipped.append(photo)
            report.notes.append(f"{photo}: skipped: it is in no person's folder")
        return report

    def enroll_people(self, people: Mapping[str, Photos]) -> Enrolment:
        """Add photos by name, in one atomic write."""
        storage.check_destination(self.path, _KIND)
        photos: dict[str, list[Path]] = defaultdict(list)
        for name, sources in people.items():
            photos[tidy_name(name)] += list_photos(sources)
        intake = Intake()
        intake.read(photos, self._records_to_extend(), self.finder.find)
        with storage.locked(self.path):
            self._loaded = None
            records = intake.merge(self._records_to_extend())
            if intake.report.added:
                self._save(records)
        if records.rows:
            intake.point_out_suspects(records)
        return intake.report

    def identify(self, photo: FilePath) -> list[Match]:
        """Every face in a photo, from left to right. A stranger's name is None."""
        roster = self._roster_for_photos()
        return roster.name_faces(self.finder.find(photo), self.false_accept_rate)

    def identify_all(self, photos: Photos) -> Iterator[tuple[Path, list[Match] | InputError]]:
        """Each photo in these files and folders, with its faces or why it could not be read."""
        paths = list_photos(photos)
        roster, find = self._roster_for_photos(), self.finder.find
        rate = self.false_accept_rate
        return each_photo(lambda photo: roster.name_faces(find(photo), rate), paths, "Identifying")

    def forget(self, name: str, photos: Photos | None = None) -> int:
        """Erase a person, or only these photos of them. Returns how many photos were erased."""
        name = tidy_name(name)
        digests = None if photos is None else set(map(sha256_of, list_photos(photos)))
        with storage.locked(self.path):
            self._loaded = None
            records = self._records()
            kept = [
                row
                for row in records.rows
                if row.name != name or (digests is not None and row.digest not in digests)
            ]
            if len(kept) == len(records.rows):
                what = "nobody named" if digests is None else "none of these photos under"
                raise InputError(f"{self.path} has {what} {name}")
            self._save(Records(records.embedder, kept))
        return len(records.rows) - len(kept)

    def people(self) -> dict[str, int]:
        """How many photos each person has, in order of name."""
        return dict(sorted(Counter(row.name for row in self._records().rows).items()))

    def evaluate(self, folder: FilePath | None = None) -> Scores:
        """Score the gallery by holding out its own photos, or on new ones in people's folders.

        In `folder`, people who are not enrolled are strangers, and the main face is scored.
        """
        notes: list[str] = []
        threshold = self.threshold
        if folder is None:
            trials = held_out_trials(self._records(), self.false_accept_rate)
        else:
            trials = self._trials_in(folder, notes)
        settings = {"false_accept_rate": self.false_accept_rate, "threshold": threshold}
        return {**settings, **score(trials), "notes": notes}

    @property
    def threshold(self) -> float:
        """The cosine distance from which a face is unknown."""
        return self._roster().threshold(self.false_accept_rate)

    @property
    def embedder(self) -> Embedder:
        return self._records().embedder

    @cached_property
    def finder(self) -> FaceFinder:
        """The networks. Galleries with the same models can share them by assignment."""
        return FaceFinder(self._models)

    @cached_property
    def _models(self) -> Models:
        return Models(self._models_folder)

    def _trials_in(self, folder: FilePath, notes: list[str]) -> Iterator[Trial]:
        people = photos_by_person(folder)
        truths = {photo: tidy_name(name) for name in people for photo in people[name]}
        roster, find = self._roster_for_photos(), self.finder.find
        enrolled = {row.digest for row in self._records().rows}
        names = set(roster.names)

        def name_subject(photo: Path) -> str | None:
            if sha256_of(photo) in enrolled:
                raise InputError(f"{photo}: not scored, because it is enrolled")
            faces = find(photo)
            subject = faces.index(main_face(faces, photo))
            return roster.name_faces(faces, self.false_accept_rate)[subject].name

        for photo, given in each_photo(name_subject, list(truths), "Evaluating"):
            if isinstance(given, InputError):
                notes.append(str(given))
            else:
                yield truths[photo] if truths[photo] in names else None, given

    def _records(self) -> Records:
        """The file's content, read again whenever another writer has replaced it."""
        if not self.path.exists():
            raise InputError(f"there is no gallery {self.path}: enrol somebody to create it")
        status = self.path.stat()
        version = status.st_ino, status.st_size, status.st_mtime_ns
        if self._loaded is None or self._loaded[0] != version:
            self._loaded = version, Records.from_state(storage.load(self.path, _KIND, verify=True))
        return self._loaded[1]

    def _records_to_extend(self) -> Records:
        if not (self.path.exists() and self.path.stat().st_size and self._records().rows):
            return Records(self._models.embedder)
        self._check_embedder()
        return self._records()

    def _roster(self) -> Roster:
        records = self._records()
        if not records.rows:
            raise InputError(f"{self.path} has nobody enrolled")
        return records.roster

    def _roster_for_photos(self) -> Roster:
        roster = self._roster()
        self._check_embedder()
        return roster

    def _check_embedder(self) -> None:
        made_by, offered = self.embedder, self._models.embedder
        if made_by.sha256 != offered.sha256:
            raise InputError(
                f"{self.path} was made with the embedder {made_by.name} ({made_by.sha256[:8]}), "
                f"not {offered.name} ({offered.sha256[:8]}): name its folder with --models, "
                "or enrol the photos in a new gallery"
            )

    def _save(self, records: Records) -> None:
        storage.save(self.path, _KIND, records.state(), private=True)
        self._loaded = None
