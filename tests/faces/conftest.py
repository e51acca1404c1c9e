"""Made-up people, for the gallery's logic, and real photos, for the networks."""

from types import SimpleNamespace

import numpy as np
import pytest

from nearkin.errors import InputError
from nearkin.faces import Gallery
from nearkin.faces.finder import Face
from nearkin.faces.photos import photos_by_person


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class World:
    """People are directions. A "photo" is a file of vectors, which stand for its faces.

    `common` is the part that all faces share: the larger it is, the smaller all distances are.
    """

    def __init__(self, folder, common=0.3, seed=0):
        self.folder, self.common = folder, common
        self.random = np.random.default_rng(seed)
        self.opened = []
        self.identities = unit(self.random.normal(size=(5000, 64)))
        pairs = self.vectors(range(500)) @ self.vectors(range(500, 1000)).T
        self.same_person_distance = float(np.quantile(1 - pairs, 0.001))
        self.models = folder / "models"
        self.models.mkdir(exist_ok=True)
        (self.models / "detector.onnx").write_text("made up")
        (self.models / "embedder.onnx").write_text(f"made up {common}")
        (self.models / "model.toml").write_text(
            f'name = "made-up"\nsame_person_distance = {self.same_person_distance}'
        )

    def vectors(self, people):
        identities = self.identities[list(people)]
        own = identities + 0.5 * unit(self.random.normal(size=identities.shape))
        return unit(np.column_stack([own, np.full(len(own), self.common)])).astype(np.float32)

    def faces(self, vectors, prominences=None):
        prominences = np.ones(len(vectors)) if prominences is None else prominences
        return [
            Face((10 * place, 0, 10, 10), prominences[place], vector, lambda v=vector: v)
            for place, vector in enumerate(vectors)
        ]

    def photo(self, *people, name=None, prominences=None):
        path = self.folder / (name or f"{self.random.integers(10**12)}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb") as file:
            np.savez(file, self.vectors(people), prominences or np.ones(len(people)))
        return path

    def photos(self, person, count=3):
        return [self.photo(person) for _ in range(count)]

    def find(self, photo):
        self.opened.append(photo)
        try:
            with np.load(photo) as arrays:
                return self.faces(*arrays.values())
        except ValueError as error:
            raise InputError(f"{photo}: not an image") from error

    def gallery(self, name="people.gallery"):
        gallery = Gallery(self.folder / name, self.models)
        gallery.finder = SimpleNamespace(find=self.find)
        return gallery


@pytest.fixture
def make_world(tmp_path):
    return lambda **settings: World(tmp_path, **settings)


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture(scope="session")
def lfw(assets):
    """Six photos of each of twelve people."""
    return dict(list(photos_by_person(assets / "data/faces/lfw/known").items())[:12])


@pytest.fixture(scope="session")
def lfw_gallery(assets, lfw, tmp_path_factory):
    """The first three photos of everybody in `lfw`."""
    gallery = Gallery(tmp_path_factory.mktemp("lfw") / "lfw.gallery", assets / "face-models")
    gallery.enroll_people({name: photos[:3] for name, photos in lfw.items()})
    return gallery
