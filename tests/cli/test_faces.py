import json
import shutil

import pytest

from nearkin.cli.main import main


@pytest.fixture
def faces(assets, tmp_path, monkeypatch, capfd):
    """Run `nearkin faces` in a folder with people/{Ann,Zoë} enrolled and new/ photos of them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEARKIN_FACE_MODELS", str(assets / "face-models"))
    for name, folder in [("Ann", "s1"), ("Zoë", "s8")]:
        photos = sorted((assets / "data/faces/orl" / folder).iterdir())
        for root, chosen in [("people", photos[:2]), ("new", photos[2:3])]:
            (tmp_path / root / name).mkdir(parents=True)
            for photo in chosen:
                shutil.copy(photo, tmp_path / root / name)

    def run(*arguments, status=0):
        assert main(["faces", *map(str, arguments)]) == status
        return capfd.readouterr()

    enrolled = run("enroll", "g", "people")
    assert "4 added" in enrolled.out and enrolled.err == ""
    return run


def test_identify_prints_json_and_goes_on_past_a_bad_photo(faces, tmp_path):
    (tmp_path / "new/bad.jpg").write_text("not a photo")
    printed = faces("identify", "g", "new", "--json")
    ann, zoe, bad = json.loads(printed.out)
    assert [photo["faces"][0]["name"] for photo in (ann, zoe)] == ["Ann", "Zoë"]
    assert set(ann["faces"][0]) == {"name", "confidence", "distance", "box"}
    assert bad["faces"] == [] and "bad.jpg" in printed.err


def test_marked_copies_are_not_marked_again(faces, tmp_path):
    for _ in range(2):
        printed = faces("identify", "g", "new", "--annotate", "new/marked")
        assert len(printed.out.splitlines()) == 2
    assert len(list((tmp_path / "new/marked").iterdir())) == 4


def test_list_forget_and_names_that_a_terminal_would_obey(faces):
    faces("forget", "g", "Ann")
    assert "unknown" in faces("identify", "g", "new/Ann").out
    faces("enroll", "g", "--name", "A\x1b[2J", "people/Ann")
    assert faces("list", "g").out == "    2  A\\x1b[2J\n    2  Zoë\n"
    assert "A\\x1b[2J (" in faces("identify", "g", "new/Ann").out


def test_evaluate_and_verify(faces, tmp_path):
    assert json.loads(faces("evaluate", "g", "new", "--json").out)["identified"]["count"] == 2
    assert "4 of 4" in faces("evaluate", "g").out
    ann, ann_again, zoe, _ = sorted(tmp_path.glob("people/*/*"))
    assert faces("verify", ann, ann_again).out.startswith("same person")
    assert json.loads(faces("verify", ann, zoe, "--json").out)["same_person"] is False


def test_bad_input_exits_2_and_names_the_cause(faces):
    for arguments, cause in [
        ("identify missing new", "no gallery missing"),
        ("identify g missing.jpg", "missing.jpg"),
        ("identify g g", "no readable photo"),
        ("identify g new --models people", "no detector.onnx"),
        ("enroll g people/Ann", "sub-folder"),
        ("enroll g g", "--name"),
        ("forget g Bob", "nobody named Bob"),
    ]:
        assert cause in faces(*arguments.split(), status=2).err
