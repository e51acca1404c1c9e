"""Who is enrolled, as one template a person, and the vote that names a face."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.faces.finder import Face
from nearkin.faces.strangers import FALSE_ACCEPT_RATE, StrangerCurve
from nearkin.search import threads
from nearkin.search.index import Index

_VOTERS = 5
_DOUBTFUL = (0.03, 0.97)  # Between these confidences a second crop may change the answer.
_UNLIKE_RATE = 0.01  # A photo is unlike a person if one stranger in 100 is more like them.


@dataclass(frozen=True)
class Match:
    name: str | None
    confidence: float  # The share of the vote won by this person, or by the nearest if unknown.
    distance: float
    box: tuple[int, int, int, int]


class Roster:
    """Built from each photo's vector and owner, who is a position in `names`.

    A person's template is the mean of their photos, so everybody has one vote.
    """

    def __init__(
        self,
        names: Sequence[str],
        owners: np.ndarray,
        vectors: np.ndarray,
        same_person_distance: float,
    ) -> None:
        self.names, self._owners, self._vectors = names, owners, vectors.astype(float)
        templates = self._index_templates(np.ones(len(owners), bool))
        lengths = [np.median(np.linalg.norm(rows, axis=1)) for rows in (templates, vectors)]
        prior = StrangerCurve.prior(same_person_distance, float(np.prod(lengths)))

        counts = np.bincount(owners)[owners]
        alone = counts == 1
        own = np.empty(len(owners))
        the_rest = templates[owners] * counts[:, None] - self._vectors
        own[~alone] = _row_distances(self._vectors[~alone], the_rest[~alone])
        own[alone] = same_person_distance / 2 if alone.all() else np.median(own[~alone])
        distances, others = self._nearest_others()
        misfiled = distances < np.minimum(own, prior.threshold(FALSE_ACCEPT_RATE, len(names)))
        unlike = own > StrangerCurve.prior(same_person_distance).threshold(_UNLIKE_RATE, 1)
        # Photos that look filed under the wrong name, each with whom it resembles, if anybody.
        self.suspects: dict[int, str | None] = {
            row: names[others[row]] if misfiled[row] else None
            for row in np.flatnonzero(misfiled | unlike).tolist()
        }

        # Two names that share a face say nothing about strangers.
        mixed_up = self._pairs(others)[misfiled]
        if misfiled.any():
            self._index_templates(~misfiled | ~np.isin(owners, owners[~misfiled]))
            distances, others = self._nearest_others()
        sound = np.isfinite(distances) & ~np.isin(self._pairs(others), mixed_up)
        self._curve = prior.refined(distances[sound], len(names))

    def threshold(self, rate: float) -> float:
        return self._curve.threshold(rate, len(self.names))

    def nearest(self, vectors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the nearest people, and their positions in `names`."""
        return self._index.search(vectors.astype(float), min(k, len(self.names)))

    def name_faces(self, faces: Sequence[Face], rate: float) -> list[Match]:
        """Name the faces of one photo, giving each name at most once."""
        if not faces:
            return []
        vectors = np.stack([face.glance for face in faces])
        distances, people = self.nearest(vectors, _VOTERS)
        leading = self._shares(distances, rate)[:, 0]
        doubtful = np.flatnonzero((_DOUBTFUL[0] < leading) & (leading < _DOUBTFUL[1])).tolist()
        if doubtful:
            vectors[doubtful] = threads.run(
                lambda row: faces[row].study(), doubtful, threads.thread_count(None)
            )
            distances, people = self.nearest(vectors, _VOTERS)
        shares = self._shares(distances, rate)

        named: dict[int, int] = {}  # From a face to the rank of its person.
        taken = set()
        within = np.argwhere(distances < self.threshold(rate)).tolist()
        for row, rank in sorted(within, key=lambda place: distances[*place]):
            if row not in named and people[row, rank] not in taken:
                named[row] = rank
                taken.add(people[row, rank])
        matches = []
        for row, face in enumerate(faces):
            rank = named.get(row, 0)
            name = self.names[people[row, rank]] if row in named else None
            outdone = name is None and people[row, rank] in taken
            confidence = 0.0 if outdone else float(shares[row, rank])
            matches.append(Match(name, confidence, float(distances[row, rank]), face.box))
        return matches

    def _shares(self, distances: np.ndarray, rate: float) -> np.ndarray:
        """A vote weighs more the rarer such a likeness is; "unknown" votes from the threshold."""
        weights = 1 / self._curve.rate(distances, len(self.names))
        return weights / (weights.sum(axis=1, keepdims=True) + 1 / rate)

    def _index_templates(self, used: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self.names), self._vectors.shape[1]))
        np.add.at(sums, self._owners[used], self._vectors[used])
        templates = sums / np.bincount(self._owners[used])[:, None]
        self._index = Index(templates, "cosine")
        return templates

    def _nearest_others(self) -> tuple[np.ndarray, np.ndarray]:
        """For each photo, the nearest person but its owner. With only one person, infinity."""
        distances, people = self.nearest(self._vectors, 2)
        distances = np.where(people == self._owners[:, None], np.inf, distances)
        return distances.min(axis=1), people[np.arange(len(people)), distances.argmin(axis=1)]

    def _pairs(self, others: np.ndarray) -> np.ndarray:
        """One number for each photo's owner and another person, whichever comes first."""
        return np.minimum(self._owners, others) * len(self.names) + np.maximum(self._owners, others)


def _row_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The cosine distance of each row to the same row of the other array."""
    return 1 - np.vecdot(left, right) / np.sqrt(np.vecdot(left, left) * np.vecdot(right, right))
