from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

import nearkin
from nearkin import storage
from nearkin.errors import InputError


@pytest.fixture
def pets():
    rng = np.random.default_rng(0)
    cat = np.arange(120) % 2 == 0
    return pd.DataFrame(
        {
            "kilos": np.where(cat, 4, 20) + rng.normal(size=120),
            "age": rng.integers(1, 15, 120),
            "coat": rng.choice(["black", "white"], 120),
            "pet": np.where(cat, "cat", "dog"),
        }
    )


@pytest.mark.parametrize("form", ["table", "matrix", "sparse"])
def test_a_loaded_model_answers_and_explains_alike(pets, form, tmp_path):
    matrix = pets[["kilos", "age"]].to_numpy()
    rows = {"table": pets.drop(columns="pet"), "matrix": matrix, "sparse": sparse.csr_array(matrix)}
    model = nearkin.train(rows[form], pets.pet)
    model.save(tmp_path / "m.knn")
    loaded = nearkin.load(tmp_path / "m.knn")
    pd.testing.assert_frame_equal(loaded.predict(rows[form]), model.predict(rows[form]))
    explanation = loaded.explain(rows[form], 5)
    assert explanation.as_dict() == model.explain(rows[form], 5).as_dict()
    assert next(iter(explanation.neighbours[0].row.values.values())) == pytest.approx(matrix[5, 0])
    assert loaded.info() == model.info()


def test_editing_the_callers_array_changes_nothing(pets):
    matrix = pets[["kilos", "age"]].to_numpy(copy=True)
    queries, model = matrix.copy(), nearkin.train(matrix, pets.pet, split="100/0")
    before = model.explain(queries).as_dict()
    matrix[:] = 0
    assert model.explain(queries).as_dict() == before


def test_shares_add_up_to_the_vote_cast_even_among_hundreds_of_ties():
    frame = pd.DataFrame({"x": [0] * 300 + [9] * 50, "label": ["a", "a", "b"] * 100 + ["b"] * 50})
    model = nearkin.train(frame, k=5, plain=True)
    explanation = model.explain(frame)
    assert explanation.votes == pytest.approx({"a": 2 / 3, "b": 1 / 3})
    assert explanation.confidence == pytest.approx(2 / 3)
    count, share = explanation.others
    assert count + len(explanation.neighbours) == 300
    assert share + sum(voter.share for voter in explanation.neighbours) == pytest.approx(1)


def test_an_outlier_is_called_far_and_its_odd_column_is_named(pets):
    model = nearkin.train(pets, "pet")
    assert not model.explain(pets).far
    explanation = model.explain(pets.assign(kilos=900.0))
    assert explanation.far
    assert {voter.differs_in[0] for voter in explanation.neighbours} == {"kilos"}


def test_editing_gives_the_model_of_the_rows_that_remain(pets):
    rabbits = pets[:9].assign(kilos=np.linspace(-9, -8, 9), pet="rabbit")
    model = nearkin.train(pets, "pet", k=3, plain=True)
    assert model.add(rabbits).tolist() == list(range(120, 129))
    model.remove([*range(50), 121])
    everything = pd.concat([pets, rabbits], ignore_index=True)
    expected = nearkin.train(everything.drop([*range(50), 121]), "pet", k=3, plain=True)
    pd.testing.assert_frame_equal(model.predict(everything), expected.predict(everything))
    nearest = model.explain(rabbits, 2).neighbours[0]
    assert (nearest.id, nearest.row.origin, nearest.label) == (122, "row 3", "rabbit")
    assert model.add(pets[:1]).tolist() == [129]


def test_a_failed_edit_changes_nothing(pets):
    model = nearkin.train(pets, "pet", k=3, plain=True)
    for ids, message in [([3, 500], "id '500'"), (-1, "id '-1'"), (range(119), "k is 3")]:
        with pytest.raises(InputError, match=message):
            model.remove(ids)
    with pytest.raises(InputError, match="kilos"):
        model.add(pets.drop(columns="kilos"))
    assert len(model) == 120 and "changed_since_test" not in model.info()


def test_removed_rows_and_dropped_columns_are_not_in_the_file(pets, tmp_path):
    pets.loc[7, "kilos"] = secret = 1234.5678
    model = nearkin.train(pets.assign(owner="Private"), "pet", k=1, plain=True, drop="owner")
    model.remove(7)
    model.save(tmp_path / "m.knn")
    content = (tmp_path / "m.knn").read_bytes()
    assert np.float64(secret).tobytes() not in content
    assert np.float32(secret).tobytes() not in content
    ((kept, _),) = nearkin.load(tmp_path / "m.knn").training_rows(model.index.ids)
    assert kept.columns == ["kilos", "age", "coat"]
    assert secret not in kept.table["kilos"].to_pylist()


def test_a_large_model_is_mapped_and_answers_alike(pets, tmp_path, monkeypatch):
    model = nearkin.train(pets, "pet", plain=True)
    model.save(tmp_path / "m.knn")
    monkeypatch.setattr(storage, "CHECKED_BYTES", 0)
    mapped = nearkin.load(tmp_path / "m.knn")
    pd.testing.assert_frame_equal(mapped.predict(pets), model.predict(pets))
    mapped.remove(0)
    mapped.save(tmp_path / "m.knn")
    assert len(nearkin.load(tmp_path / "m.knn", verify=True)) == 119


def test_damage_gives_an_error_or_the_same_answers(pets, tmp_path):
    model, path = nearkin.train(pets, "pet"), tmp_path / "m.knn"
    model.save(path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(200):
        damaged, start, length = bytearray(whole), rng.integers(len(whole)), rng.integers(1, 40)
        damaged[start : start + length] = rng.bytes(length)
        path.write_bytes(damaged)
        try:
            pd.testing.assert_frame_equal(nearkin.load(path).predict(pets), model.predict(pets))
        except InputError:
            refused += 1
    assert refused > 180


def test_a_file_of_format_version_1_still_loads():
    model = nearkin.load(Path(__file__).parent / "iris-v1.knn", verify=True)
    rows = np.array([[5.1, 3.5, 1.4, 0.2], [5.9, 2.8, 4.2, 1.3], [7.2, 3.2, 6.2, 2.2]])
    assert model.predict(rows).prediction.tolist() == ["setosa", "versicolor", "virginica"]
    nearest = model.explain(rows).neighbours[0]
    assert (nearest.id, nearest.distance, len(model)) == (0, 0, 150)


def test_flipped_labels_top_the_suspects():
    rows, labels = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    flipped = rng.choice(len(labels), len(labels) // 20, replace=False)
    labels[flipped] = (labels[flipped] + rng.integers(1, 10, len(flipped))) % 10
    suspects = nearkin.train(rows, labels).suspects()
    assert np.isin(flipped, suspects.index[: len(flipped)]).mean() >= 0.9


def test_notebooks_show_markup_as_text(pets):
    frame = pets.replace("cat", "<img src=x>").rename(columns={"age": "<i>"})
    model = nearkin.train(frame, "pet", plain=True)
    for shown in (model, model.explain(frame)):
        assert "&lt;i&gt;" in shown._repr_html_()
        assert "<img" not in shown._repr_html_() + model.evaluation._repr_html_()
