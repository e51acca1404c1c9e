import numpy as np
import pytest

from nearkin.faces.roster import Roster
from nearkin.faces.strangers import StrangerCurve


def roster_of(world, owners, vectors=None, prior=None):
    owners = np.asarray(owners)
    names = [str(person) for person in range(owners.max() + 1)]
    vectors = world.vectors(owners) if vectors is None else vectors
    return Roster(names, owners, vectors, prior or world.same_person_distance)


def accepted(world, roster, rate=0.01):
    distances, _ = roster.nearest(world.vectors(range(1000, 5000)), 1)
    return np.mean(distances < roster.threshold(rate))


@pytest.mark.parametrize("common", [0.3, 3])
@pytest.mark.parametrize("photos", [1, 3])
@pytest.mark.parametrize("people", [1, 5, 20, 100, 500])
def test_about_one_stranger_in_100_is_accepted_at_any_size_and_scale(
    make_world, common, photos, people
):
    worlds = [make_world(common=common, seed=seed) for seed in range(3)]
    owners = np.repeat(range(people), photos)
    assert 0.002 < np.mean([accepted(world, roster_of(world, owners)) for world in worlds]) < 0.025


@pytest.mark.parametrize("rate", [0.003, 0.05, 0.2])
def test_the_rate_can_be_set(make_world, rate):
    worlds = [make_world(seed=seed) for seed in range(5)]
    shares = [accepted(world, roster_of(world, np.repeat(range(200), 3)), rate) for world in worlds]
    assert rate / 3 < np.mean(shares) < rate * 1.5  # Rare rates are extrapolated, and err strict.


def test_a_large_gallery_overrules_a_lax_model_threshold(world):
    roster = roster_of(world, np.repeat(range(200), 3), prior=world.same_person_distance * 1.3)
    assert accepted(world, roster) < 0.02


def test_the_curve_passes_through_the_models_threshold_and_inverts():
    curve = StrangerCurve.prior(0.4)
    assert curve.threshold(0.001, 1) == pytest.approx(0.4)
    assert curve.rate(np.array(curve.threshold(0.02, 70)), 70) == pytest.approx(0.02)


def test_distances_are_to_the_mean_of_a_persons_photos(world):
    owners = np.repeat(range(8), 3)
    vectors, queries = world.vectors(owners), world.vectors([3, 6])
    matches = roster_of(world, owners, vectors).name_faces(world.faces(queries), 0.01)
    for match, query, person in zip(matches, queries, [3, 6], strict=True):
        mean = vectors[owners == person].mean(axis=0)
        assert match.name == str(person)
        assert match.distance == pytest.approx(1 - query @ mean / np.linalg.norm(mean), abs=1e-5)


def test_one_photo_is_not_outvoted_by_fifty_of_a_relative(world):
    relative = world.identities[0] + world.identities[1]
    world.identities[1] = relative / np.linalg.norm(relative)
    roster = roster_of(world, [0] + [1] * 50)
    names = [
        roster.name_faces([face], 0.01)[0].name for face in world.faces(world.vectors([0] * 30))
    ]
    assert names == ["0"] * 30


def test_a_name_is_given_once_a_photo_and_to_the_nearer_face(world):
    vectors = world.vectors(range(5))
    faces = world.faces([world.vectors([2])[0], vectors[2], world.vectors([4])[0]])
    matches = roster_of(world, range(5), vectors).name_faces(faces, 0.01)
    assert [match.name for match in matches] == [None, "2", "4"]
    assert matches[0].confidence == 0


def test_confidence_is_high_for_the_known_and_low_for_strangers(world):
    roster = roster_of(world, np.repeat(range(20), 3))
    known, strangers = (
        [match.confidence for match in roster.name_faces(world.faces(world.vectors(people)), 0.01)]
        for people in (range(10), range(1000, 1050))
    )
    assert 0.9 < min(known) <= max(known) <= 1
    assert np.quantile(strangers, 0.9) < 0.2


def test_misfiled_photos_are_found_and_do_not_move_the_threshold(world):
    owners = np.repeat(range(50), 4)
    vectors = world.vectors(owners)
    clean = roster_of(world, owners, vectors)
    vectors[0:40:4] = world.vectors(range(20, 30))
    vectors[199] = world.vectors([4000])[0]
    muddled = roster_of(world, owners, vectors)
    assert clean.suspects == {}
    assert muddled.suspects == {4 * n: str(20 + n) for n in range(10)} | {199: None}
    assert muddled.threshold(0.01) == pytest.approx(clean.threshold(0.01), rel=0.05)


def test_one_person_under_two_names_does_not_move_the_threshold(world):
    owners = np.repeat(range(20), 3)
    clean = roster_of(world, owners)
    world.identities[1] = world.identities[0]
    doubled = roster_of(world, owners)
    assert doubled.suspects and set(doubled.suspects) <= set(range(6))
    assert doubled.threshold(0.01) == pytest.approx(clean.threshold(0.01), rel=0.1)
