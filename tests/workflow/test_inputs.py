"""Data as users hand it to `train` and to a model."""

import csv
import io
import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import nearkin
from nearkin.errors import InputError
from nearkin.readers.images import load_image

QUICK = {"k": 1, "plain": True}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 40), "D")
    columns = {"w": rng.normal(size=40).round(3), "colour": rng.choice(["red", "blue"], 40)}
    return pd.DataFrame(columns | {"day": days, "kind": rng.choice(["cat", "dog"], 40)})


@pytest.fixture(scope="module")
def model(frame):
    return nearkin.train(frame, "kind", **QUICK)


def test_a_folder_of_idx_files_is_scored_on_its_test_set(tmp_path):
    rng = np.random.default_rng(0)
    for part, count in (("train", 30), ("t10k", 7)):
        pixels = struct.pack(">4I", 0x803, count, 4, 4) + rng.bytes(16 * count)
        labels = struct.pack(">2I", 0x801, count) + bytes(n % 2 for n in range(count))
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(pixels)
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(labels)
    model = nearkin.train(tmp_path, **QUICK)
    assert model.evaluate(tmp_path).scores == model.evaluation.scores
    assert len(model.predict(tmp_path)) == model.evaluation.scores["rows"] == 7
    assert model.evaluate(tmp_path / "train-images-idx3-ubyte").scores["rows"] == 30
    assert len(model.add(tmp_path)) == 30


def test_an_archive_is_scored_on_its_test_set(tmp_path):
    rows, labels = np.random.default_rng(0).normal(size=(37, 3)), np.arange(37) % 2
    np.savez(tmp_path / "a.npz", X=rows[:30], y=labels[:30], X_test=rows[30:], y_test=labels[30:])
    model = nearkin.train(tmp_path / "a.npz", **QUICK)
    assert model.evaluate(tmp_path / "a.npz").scores["rows"] == 7


@pytest.mark.parametrize(
    ("name", "first", "count", "dropped"),
    [
        *((name, 1, 60, False) for name in ("dose", "Age", "run (km)", "day_of_year")),
        ("edad", 18, 60, False),
        ("built", 1801, 200, False),
        ("depth", 1, 400, False),
        ("pupil", 1, 60, True),
        ("pupil", 101, 60, True),
        ("ticket", 4711, 400, True),
        ("obs", 37, 60, True),
    ],
)
def test_a_series_of_measurements_is_not_an_id(name, first, count, dropped):
    steps = np.arange(count)
    table = pd.DataFrame({name: first + steps, "w": np.sin(steps), "label": steps > count / 2})
    assert nearkin.train(table, **QUICK).info()["dropped_columns"] == [name] * dropped


def test_numbered_columns_of_a_frame_go_by_their_names():
    table = pd.DataFrame({0: [0.1, 0.2, 5.1, 5.2], 1: list("aabb"), 2: [9.5, 0.5, 0.6, 9.6]})
    model = nearkin.train(table, 1, drop=[2], **QUICK)
    assert model.predict(table).prediction.tolist() == list("aabb")
    assert list(model.info()["columns"]) == ["column 1"]


def test_rows_and_labels_as_a_pair(frame):
    rows, labels = frame[["w"]], frame[["kind"]]
    model = nearkin.train(rows, labels, test=(rows[:9], labels[:9]), **QUICK)
    assert (model.evaluation.scores["rows"], model.info()["test_accuracy"]) == (9, 1)
    assert model.evaluate((rows.to_numpy(), labels.to_numpy())).scores["accuracy"] == 1
    assert model.add((np.array([[99.0]]), ["fox"])).tolist() == [40]
    assert model.predict([[98.0]]).prediction[0] == "fox"


def test_a_mask_removes_no_rows(model):
    with pytest.raises(InputError, match="not a mask"):
        model.remove(np.arange(40) == 7)
    assert len(model) == 40


def test_other_forms_of_the_same_rows(model, frame, tmp_path):
    frame.to_feather(tmp_path / "a.feather")
    frame.to_json(tmp_path / "columns.json", date_format="iso")
    stamped = frame.assign(day=frame.day.dt.as_unit("ms").astype("int64"))
    (tmp_path / "wrapped.json").write_text(f'{{"rows": {stamped.to_json(orient="records")}}}')
    for source in (*tmp_path.iterdir(), frame.set_index("colour")):
        assert model.predict(source).prediction.tolist() == frame.kind.tolist()


def test_what_predict_passes_over_is_told(model, frame, tmp_path, caplog):
    path = tmp_path / "new.csv"
    path.write_text("w,colour,day\n,,\n1,mauve,2020-01-01\n")
    model.predict(path)
    assert "line 2, ',,'" in caplog.text and "training did not: 'mauve'" in caplog.text
    path.write_text("w\n1.5\n\n2.5\n")
    nearkin.train(frame[["w", "kind"]], "kind", **QUICK).predict(path)
    assert "line 3, ''" in caplog.text


def test_mistakes_are_named(model, frame, tmp_path):
    (tmp_path / "new.csv").write_text("w,w,colour,day\n1,2,red,2020-01-01\n")
    model.save(tmp_path / "m.knn")
    for source, cause in (
        (tmp_path / "new.csv", "two different columns called 'w'"),
        (tmp_path / "m.knn", "model or gallery, not data"),
        (io.StringIO(), "not StringIO"),
    ):
        with pytest.raises(InputError, match=cause):
            model.predict(source)
    with pytest.raises(InputError, match="whole number"):
        model.explain(frame, row=1.5)
    with pytest.raises(TypeError, match="'sep': use 'separator'"):
        model.predict(frame, sep=";")


@pytest.mark.filterwarnings("error")
def test_reading_leaves_the_hosts_limits_alone(tmp_path, monkeypatch):
    limit = csv.field_size_limit()
    (tmp_path / "a.csv").write_text(f"text,label\n{'so long ' * limit},a\nnot very long,b\n")
    assert len(nearkin.train(tmp_path / "a.csv", **QUICK)) == 2
    assert csv.field_size_limit() == limit
    Image.new("L", (30, 30)).save(tmp_path / "a.tif")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert load_image(tmp_path / "a.tif").size == (30, 30)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_an_extra_column_without_a_header_is_not_taken_for_labels(tmp_path):
    model = nearkin.train("iris", **QUICK)
    path = tmp_path / "new.csv"
    for label in ("setosa", "?", "0", "unheard of"):
        path.write_text(f"5.1,3.5,1.4,0.2,{label}\n")
        assert model.predict(path).prediction.tolist() == ["setosa"]
    path.write_text("1,5.1,3.5,1.4,0.2\n")
    with pytest.raises(InputError, match="Remove the extra column"):
        model.predict(path)


def test_gaps_in_arrays_are_missing_values(model):
    gap = model.explain(pd.DataFrame({"w": [np.nan], "colour": [""], "day": ["2020-01-01"]}))
    none = model.explain([[None, None, "2020-01-01"]])
    assert none.neighbours[0].distance == gap.neighbours[0].distance
    numbers = nearkin.train(np.array([[0.0], [1], [2], [99]]), list("abcd"), drop=None, **QUICK)
    assert numbers.predict(np.ma.masked_equal([[99], [0]], 99)).prediction[0] != "d"


def test_a_structured_array_is_a_table(model, frame):
    rows = frame.to_records(index=False)
    assert model.predict(rows).prediction.tolist() == frame.kind.tolist()


def test_a_row_of_totals_is_not_trained_on(tmp_path):
    path = tmp_path / "sales.csv"
    rows = "shop,area,sales\nShell,1,10.5\nEsso,2,20.25\nBP,4,31\n"
    for last, kept in (("Total,7,61.75", 3), ("Total,3,25", 4)):
        path.write_text(rows + last)
        assert len(nearkin.train(path, "sales", **QUICK)) == kept


def test_pixels_on_another_scale_are_refused():
    pixels = np.random.default_rng(0).integers(0, 256, (10, 8, 8), np.uint8)
    model = nearkin.train(pixels, np.arange(10) % 2, **QUICK)
    assert model.predict(pixels * 1.0).equals(model.predict(pixels))
    with pytest.raises(InputError, match="from 0 to 1"):
        model.predict(pixels / 255)
    with pytest.raises(InputError, match="from 0 to 255"):
        nearkin.train(pixels / 255, np.arange(10) % 2, **QUICK).predict(pixels)
