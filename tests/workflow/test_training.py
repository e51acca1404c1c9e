from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.errors import InputError
from nearkin.workflow.splitting import Split

FASHION = Path("/usr/share/datasets/fashion-mnist")


def blobs(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.arange(rows) % 2
    frame = pd.DataFrame(rng.normal(size=(rows, 3)) + 2 * codes[:, None], columns=list("abc"))
    return frame.assign(label=np.array(["no", "yes"])[codes])


@pytest.mark.parametrize(("name", "rows"), [("iris", 150), ("breast-cancer", 569)])
def test_embedded_data_needs_no_argument_and_is_refitted_whole(name, rows):
    model = nearkin.train(name)
    info = model.info()
    assert info["rows"] == len(model) == rows
    assert info["split"]["test"] == round(rows / 10) == rows - len(model.evaluation.model)
    assert info["test_accuracy"] > 0.85


def test_the_test_rows_touch_nothing_that_is_fitted_or_chosen(monkeypatch):
    parts = Split(np.arange(160), None, np.arange(160, 200), ())
    monkeypatch.setattr("nearkin.workflow.training.split_rows", lambda *_, **__: parts)
    clean, spoilt = blobs(), blobs()
    spoilt.loc[160:, list("abc")] *= 1e6
    spoilt.loc[160:, "label"] = "no"
    first, second = (nearkin.train(frame) for frame in (clean, spoilt))
    assert first.info()["candidates"] == second.info()["candidates"]
    queries = blobs(seed=1)
    pd.testing.assert_frame_equal(
        first.evaluation.model.predict(queries), second.evaluation.model.predict(queries)
    )


def test_a_test_file_is_scored_and_never_learned():
    model = nearkin.train(blobs(), test=blobs(50, seed=1))
    assert len(model) == 200
    assert model.info()["test"] == model.evaluate(blobs(50, seed=1)).scores
    assert model.info()["test"]["rows"] == 50


def test_a_files_own_test_set_is_scored_and_never_learned(tmp_path):
    rows, labels = blobs().iloc[:, :3].to_numpy(), np.arange(200) % 2
    parts = {"x_train": rows[:150], "y_train": labels[:150]}
    np.savez(tmp_path / "d.npz", **parts, x_test=rows[150:], y_test=labels[150:])
    model = nearkin.train(tmp_path / "d.npz", k=1, plain=True)
    nearest = ((rows[150:, None] - rows[:150]) ** 2).sum(axis=2).argmin(axis=1)
    assert len(model) == 150
    assert model.info()["test_accuracy"] == (labels[nearest] == labels[150:]).mean()
    assert model.evaluate(tmp_path / "d.npz").scores == model.info()["test"]


def test_shuffled_labels_score_at_chance():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(600, 30)), rng.permutation(600) % 2
    assert abs(nearkin.train(rows, labels, split="50/50").info()["test_accuracy"] - 0.5) < 0.09


def test_twins_are_counted_and_scored_apart():
    known, fresh = blobs(100), blobs(30, seed=1)
    model = nearkin.train(known, k=1, test=pd.concat([known[:20], fresh]))
    scores = model.info()["test"]
    assert scores["twins"] == 20
    assert scores["without_twins"]["accuracy"] == model.evaluate(fresh).scores["accuracy"]


def test_a_continuous_target_gets_regression():
    frame = blobs(400).assign(label=lambda rows: 3 * rows.a + 0.5)
    model = nearkin.train(frame)
    info = model.info()
    assert (info["task"], info["test_accuracy"]) == ("regression", None)
    assert info["test"]["r2"] > 0.9
    assert np.abs(model.predict(frame).prediction - frame.label).mean() < 1


@pytest.mark.parametrize(
    "dtype", ["int16", "Int64", "bool", "float32", "str", "object", "category"]
)
def test_a_frames_labels_keep_their_type_and_index(dtype, tmp_path):
    frame = blobs(40).set_axis(range(100, 140))
    labels = frame.label if dtype in ("str", "object", "category") else frame.label == "yes"
    frame["label"] = labels.astype(dtype)
    nearkin.train(frame, "label", k=1, plain=True).save(tmp_path / "m.knn")
    predicted = nearkin.load(tmp_path / "m.knn").predict(frame).prediction
    pd.testing.assert_series_equal(predicted, frame.label, check_names=False)


def test_low_confidence_abstains():
    frame = blobs().assign(label=np.arange(200) % 3)
    model = nearkin.train(frame, k=3, plain=True, min_confidence=0.6)
    answers = model.predict(frame)
    assert answers.prediction.isna().tolist() == (answers.confidence < 0.6).tolist()
    assert 0 < model.evaluate(frame).scores["answered"]["rows"] == answers.prediction.count() < 200
    assert model.predict(frame, min_confidence=0).prediction.notna().all()


def test_overrides_reach_the_encoder():
    assert nearkin.train(blobs(), drop="a", plain=True).info()["dropped_columns"] == ["a"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 190}, r"k is 190.*180 training rows \(200 before"),
        ({"k": 0}, "k must be"),
        ({"seed": -1}, "seed must be"),
        ({"min_confidence": 90}, "from 0 to 1"),
        ({"target": ["a"] * 200, "data": np.eye(200)}, "two classes"),
        ({"target": [1, 2]}, "200 rows and 2 labels"),
        ({"metric": "nonsense"}, "nonsense"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        nearkin.train(**{"data": blobs()} | arguments)


def test_faces_with_one_neighbour(assets):
    model = nearkin.train(assets / "data/faces/faces.mat", k=1, plain=True)
    assert model.info()["test_accuracy"] == 115 / 120


@pytest.mark.skipif(not FASHION.is_dir(), reason="dataset-fashion-mnist is not installed")
def test_fashion_mnist_with_one_neighbour(tmp_path):
    rows, test = (FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    model = nearkin.train(rows, test=test, k=1, plain=True)
    assert model.info()["test_accuracy"] == 0.8497
    model.save(tmp_path / "m.knn")
    assert (tmp_path / "m.knn").stat().st_size < 1.25 * 60_000 * 784  # One copy, and an engine.
