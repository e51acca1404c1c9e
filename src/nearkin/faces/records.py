"""What a gallery file holds: one record for each enrolled face, and no picture or file name."""

import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.faces.models import Embedder
from nearkin.faces.roster import Roster


class Record(NamedTuple):
    name: str
    digest: str  # Of the photo's bytes.
    stamp: str  # Of its path, size and times, which spares reading it again.
    vector: np.ndarray


@dataclass(frozen=True)
class Records:
    embedder: Embedder
    rows: Sequence[Record] = ()

    @cached_property
    def roster(self) -> Roster:
        names = sorted({row.name for row in self.rows})
        places = {name: place for place, name in enumerate(names)}
        owners = np.array([places[row.name] for row in self.rows])
        vectors = np.stack([row.vector for row in self.rows])
        return Roster(names, owners, vectors, self.embedder.same_person_distance)

    def state(self) -> dict[str, Any]:
        return {
            "embedder": asdict(self.embedder),
            "photos": [row[:3] for row in self.rows],
            "vectors": np.array([row.vector for row in self.rows], np.float32),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Records":
        pairs = zip(state["photos"], state["vectors"], strict=True)
        rows = [Record._make([*photo, vector]) for photo, vector in pairs]
        return cls(Embedder(**state["embedder"]), rows)


def tidy_name(name: str) -> str:
    """One spelling for an accent, which macOS folders and keyboards write differently."""
    if not name.strip():
        raise InputError("a person's name cannot be empty")
    return unicodedata.normalize("NFC", name.strip())
