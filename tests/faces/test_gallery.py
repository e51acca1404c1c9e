import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from nearkin.errors import InputError
from nearkin.faces import Gallery


def names(gallery, photo):
    return [match.name for match in gallery.identify(photo)]


def test_a_folder_is_enrolled_and_bad_photos_are_reported(world):
    for name in ("Ann/1.jpg", "Ann/trip/2.JPG", "loose.jpg", "Ann/._1.jpg"):
        world.photo(0, name=f"in/{name}")
    world.photo(1, name="in/Bob/1.jpg")
    world.photo(name="in/Bob/landscape.jpg")
    (world.folder / "in/Bob/broken.jpg").write_text("not a photo")
    report = world.gallery().enroll_folder(world.folder / "in")
    assert world.gallery().people() == {"Ann": 2, "Bob": 1}
    assert {photo.name for photo in report.skipped} == {"loose.jpg", "landscape.jpg", "broken.jpg"}
    assert all(any(str(photo) in note for note in report.notes) for photo in report.skipped)
    assert names(world.gallery(), world.photo(1, 99, 0)) == ["Bob", None, "Ann"]


def test_enrolling_twice_changes_nothing_even_from_a_copy(world):
    gallery, photos = world.gallery(), world.photos(0)
    gallery.enroll("Ann", photos)
    before = gallery.path.read_bytes()
    copy = shutil.copy(photos[0], world.folder / "copy.jpg")
    report = gallery.enroll("Ann", [*photos, copy])
    assert (len(report.added), len(report.unchanged)) == (0, 4)
    assert gallery.path.read_bytes() == before


def test_only_new_photos_are_read(world, monkeypatch):
    old, new = world.photos(0), world.photos(1)
    world.gallery().enroll("Ann", old)
    world.opened.clear()
    hashed = []
    monkeypatch.setattr(
        "nearkin.faces.enrolment.sha256_of", lambda photo: hashed.append(photo) or photo.name
    )
    world.gallery().enroll_people({"Ann": old, "Bob": new})
    assert set(world.opened) == set(hashed) == set(new)


def test_two_writers_lose_nothing_and_repeat_nothing(world):
    shared, together = world.photo(9), Barrier(2, timeout=30)
    own = [world.photo(0), world.photo(1)]

    def write(person):
        def find(photo):
            if photo == own[person]:
                together.wait()  # Both have read the gallery, and neither has written it.
            return world.find(photo)

        gallery = world.gallery()
        gallery.finder.find = find
        gallery.enroll_people({str(person): own[person], "shared": shared})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(2)))
    assert world.gallery().people() == {"0": 1, "1": 1, "shared": 1}


def test_an_interrupted_enrolment_leaves_the_file_as_it_was(world):
    gallery, photos = world.gallery(), world.photos(1)
    gallery.enroll("Ann", world.photos(0))
    before = gallery.path.read_bytes()

    def find(photo):
        if photo == photos[-1]:
            raise KeyboardInterrupt
        return world.find(photo)

    gallery.finder.find = find
    with pytest.raises(KeyboardInterrupt):
        gallery.enroll("Bob", photos)
    assert gallery.path.read_bytes() == before


def test_in_a_group_the_face_that_matches_is_enrolled_not_the_largest(world):
    gallery = world.gallery()
    group, without = world.photo(7, 0, prominences=[9, 1]), world.photo(7, 8)
    report = gallery.enroll("Ann", [group, world.photo(0), without])
    assert group in report.added and report.skipped == [without]
    assert names(gallery, world.photo(7, 0)) == [None, "Ann"]


def test_with_only_groups_the_recurring_face_is_enrolled(world):
    gallery = world.gallery()
    report = gallery.enroll("Ann", [world.photo(7, 0), world.photo(0, 8), world.photo(9, 7, 0)])
    assert len(report.added) == 3
    assert names(gallery, world.photo(7, 0, 8)) == [None, "Ann", None]


def test_a_couple_who_are_always_together_are_not_guessed_between(world):
    report = world.gallery().enroll("Ann", [world.photo(0, 1), world.photo(1, 0)])
    assert not report.added and all("2 faces" in note for note in report.notes)
    assert not world.gallery().path.exists()


def test_a_dominant_face_is_enrolled_with_a_note(world):
    report = world.gallery().enroll("Ann", world.photo(7, 0, prominences=[1, 9]))
    assert "2 faces" in report.notes[0]
    assert names(world.gallery(), world.photo(7, 0)) == [None, "Ann"]


def test_a_misfiled_photo_is_pointed_out_and_can_be_erased(world):
    gallery, wrong = world.gallery(), world.photo(1)
    report = gallery.enroll_people({"Ann": [*world.photos(0), wrong], "Bob": world.photos(1)})
    assert report.suspects == [wrong] and "looks like Bob" in report.notes[0]
    assert gallery.forget("Ann", wrong) == 1
    assert gallery.people() == {"Ann": 3, "Bob": 3}


def test_forget_leaves_the_file_of_a_gallery_that_never_knew_the_person(world):
    others = {"Ann": [world.photo(0), world.photo(0, 1, name="Ann with Bob.jpg")]}
    gallery, never, watcher = world.gallery(), world.gallery("never"), world.gallery()
    gallery.enroll_people({"Bob": world.photos(1), **others})
    never.enroll_people(others)
    assert names(watcher, world.photo(1)) == ["Bob"]
    assert gallery.forget("Bob") == 3
    assert gallery.path.read_bytes() == never.path.read_bytes()
    assert b"Bob" not in gallery.path.read_bytes()
    assert names(watcher, world.photo(1)) == [None]
    with pytest.raises(InputError, match="nobody named Bob"):
        gallery.forget("Bob")


def test_the_last_person_can_be_forgotten_under_either_spelling_of_an_accent(world):
    gallery = world.gallery()
    gallery.enroll("Zoe\u0308", world.photo(0))
    gallery.forget("Zo\u00eb")
    assert gallery.people() == {}
    with pytest.raises(InputError, match="nobody enrolled"):
        gallery.identify(world.photo(0))


def test_only_the_owner_can_read_a_gallery(world):
    world.gallery().enroll("Ann", world.photo(0))
    assert stat.S_IMODE(world.gallery().path.stat().st_mode) == 0o600


def test_another_embedder_is_refused(world):
    world.gallery().enroll("Ann", world.photo(0))
    (world.models / "embedder.onnx").write_text("another")
    with pytest.raises(InputError, match="made with the embedder made-up"):
        world.gallery().identify(world.photo(0))
    with pytest.raises(InputError, match="made with the embedder made-up"):
        world.gallery().enroll("Bob", world.photo(1))


def test_a_photo_given_as_the_gallery_is_not_replaced(world):
    photo = world.photo(0)
    with pytest.raises(InputError, match="will not be replaced"):
        world.gallery(photo.name).enroll("Ann", world.photo(0))


def test_a_damaged_gallery_gives_an_error_or_the_same_answer(world):
    gallery, photo = world.gallery(), world.photo(0, 1)
    gallery.enroll_people({"Ann": world.photos(0), "Bob": world.photos(1)})
    sound, answer, refused = gallery.path.read_bytes(), gallery.identify(photo), 0
    for place in np.random.default_rng(0).integers(len(sound), size=100):
        gallery.path.write_bytes(sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :])
        try:
            assert world.gallery().identify(photo) == answer
        except InputError:
            refused += 1
    assert refused > 90


@pytest.mark.parametrize("rate", [0, -1, 1, 5, float("nan")])
def test_an_impossible_rate_is_refused(tmp_path, rate):
    with pytest.raises(InputError, match="false-accept rate"):
        Gallery(tmp_path / "gallery", false_accept_rate=rate)


def test_evaluate_holds_out_each_photo_as_known_and_as_a_stranger(world):
    gallery = world.gallery()
    gallery.enroll_people({str(n): world.photos(n, 1 if n < 5 else 3) for n in range(25)})
    scores = gallery.evaluate()
    assert (scores["identified"]["count"], scores["identified"]["photos"]) == (60, 60)
    assert scores["strangers_accepted"]["photos"] == 65
    assert scores["strangers_accepted"]["count"] <= 3


def test_evaluate_scores_new_photos_and_leaves_out_enrolled_ones(world):
    gallery = world.gallery()
    gallery.enroll_people({"Ann": world.photo(0, name="new/Ann/old.jpg"), "Bob": world.photo(1)})
    for place, (name, person) in enumerate(
        [("Ann", 0), ("Ann", 1), ("Bob", 8), ("Cy", 0), ("Cy", 9)]
    ):
        world.photo(person, name=f"new/{name}/{place}.jpg")
    scores = gallery.evaluate(world.folder / "new")
    kinds = ("identified", "misnamed", "missed", "strangers_accepted")
    assert [scores[kind]["share"] for kind in kinds] == [1 / 3, 1 / 3, 1 / 3, 1 / 2]
    assert "old.jpg" in scores["notes"][0]
