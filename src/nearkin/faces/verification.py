"""Whether two photos show the same person."""

from dataclasses import dataclass

import numpy as np

from nearkin.faces.finder import FaceFinder, main_face
from nearkin.faces.models import Models
from nearkin.faces.strangers import FALSE_ACCEPT_RATE, StrangerCurve, check_rate
from nearkin.search.pairwise import pairwise_distances
from nearkin.storage import FilePath


@dataclass(frozen=True)
class Verdict:
    same_person: bool
    distance: float
    threshold: float


def verify(
    first: FilePath,
    second: FilePath,
    models: FilePath | None = None,
    *,
    false_accept_rate: float = FALSE_ACCEPT_RATE,
) -> Verdict:
    """Compare the most prominent face of each photo."""
    check_rate(false_accept_rate)
    chosen = Models(models)
    finder = FaceFinder(chosen)
    vectors = np.stack([main_face(finder.find(photo), photo).study() for photo in (first, second)])
    agreement = float(np.linalg.norm(vectors, axis=1).prod())
    curve = StrangerCurve.prior(chosen.embedder.same_person_distance, agreement)
    distance = float(pairwise_distances(vectors, metric="cosine")[0, 1])
    threshold = curve.threshold(false_accept_rate, 1)
    return Verdict(distance < threshold, distance, threshold)
