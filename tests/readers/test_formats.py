import gzip
import struct

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn import datasets

from nearkin.errors import InputError
from nearkin.features.encoder import Encoder
from nearkin.readers.dataset import ReadOptions
from nearkin.readers.labels import make_targets
from nearkin.readers.read import read
from nearkin.readers.target import labelled_rows, split_target

FRAME = pd.DataFrame(
    {
        "size": [0.123456789012, np.nan, 3.5, 4.0, 9.25],
        "town": ["New York", "Oslo", "O'Hare", "Oslo", "Oslo"],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-15", "2024-03-16", None]),
        "new": [True, False, True, True, False],
        "class": [1, 2, 1, 2, 1],
    }
)
X = np.random.default_rng(0).normal(size=(6, 4))
Y = np.array([1, 2, 1, 2, 3, 3])


def encoded(source):
    data = labelled_rows(split_target(read(source)))
    targets = make_targets(data)
    labels = targets.classes[targets.values].astype(str).tolist()
    return Encoder.fit(data).transform(data).dense.tolist(), labels


WRITERS = {
    "xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda path: FRAME.set_axis([9, 3, 4, 1, 7]).to_parquet(path),
    "jsonl": lambda p: FRAME.to_json(
        p, orient="records", lines=True, date_format="iso", double_precision=15
    ),
    "json": lambda p: FRAME.to_json(
        p, orient="records", indent=2, date_format="iso", double_precision=15
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_table_format_encodes_like_csv(tmp_path, suffix):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    WRITERS[suffix](tmp_path / f"a.{suffix}")
    assert encoded(tmp_path / f"a.{suffix}") == encoded(tmp_path / "a.csv")


def test_frames_encode_alike():
    polars = pl.from_pandas(FRAME).with_columns(pl.col("town").cast(pl.Categorical))
    assert encoded(FRAME) == encoded(polars) == encoded(FRAME.astype({"town": "category"}))


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("rows")
    for row in (["Sizes in May"], [], ["size", "kind"], [1, "007"], [], [2.5, "7"]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    data = read(tmp_path / "a.xlsx")
    assert data.table.to_pydict() == {"size": [1, 2.5], "kind": ["007", "7"]}
    assert data.origins.tolist() == [4, 6]
    with pytest.raises(InputError, match="no sheet 'x'"):
        read(tmp_path / "a.xlsx", ReadOptions(sheet="x"))


def test_json_lines_nested_mixed_and_broken(saved):
    data = read(saved('{"a": {"b": 1}, "v": [1, 2]}\n\n{"a": {"b": "x"}, "v": [3, 4]}\n'))
    assert data.values(1) == {"a.b": "x", "v.1": "3", "v.2": "4"}
    with pytest.raises(InputError, match="line 2: bad JSON"):
        read(saved('{"a": 1}\n{"a": \n'))


def test_arff(saved):
    header = (
        "% about\n@RELATION r\n@attribute 'a b' real\n@attribute code {1,2}\n"
        "@attribute note string\n@attribute class {'not ok', ok}\n@DATA\n"
    )
    body = "1.5, 1, 'it\\'s, fine', ok\n% aside\n?,2,\"x\",'not ok'\n{0 3, 2 y}\n"
    data = read(saved(header + body))
    assert data.table.to_pydict() == {
        "a b": ["1.5", "?", "3"],
        "code": ["1", "2", "1"],
        "note": ["it's, fine", "x", "y"],
        "class": ["ok", "not ok", "not ok"],
    }
    assert data.declared_categories == ("code", "class")
    with pytest.raises(InputError, match="line 8: 2 cells"):
        read(saved(header + "1,2\n"))


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_agrees_with_scikit_learn(tmp_path, zero_based):
    rows = np.where(X > 0, X, 0).round(6)
    datasets.dump_svmlight_file(rows, Y, str(tmp_path / "a"), zero_based=zero_based, comment="c")
    assert encoded(tmp_path / "a") == (rows.tolist(), Y.astype(str).tolist())


def test_libsvm_at_prediction_keeps_the_training_columns(saved):
    data = read(saved("+1 1:1 3:2\n-1 2:5\n"))
    assert data.labels.to_pylist() == ["+1", "-1"]
    later = read(saved("2:7 9:1\n"), like=Encoder.fit(data).schema)
    assert later.matrix.toarray().tolist() == [[0, 7, 0]]
    with pytest.raises(InputError, match="line 3"):
        read(saved("+1 1:1\n-1 2:5\n+1 2:x\n"))


@pytest.mark.parametrize(
    ("suffix", "variables"),
    [
        ("npz", {"X": X, "y": Y}),
        ("npz", {"arr_0": Y, "arr_1": X}),
        ("npz", {"data": X, "target": Y, "names": np.array(["a", "b"])}),
        ("mat", {"X": X, "y": Y[:, None].astype(float)}),
        ("mat", {"fea": sparse.csc_array(X), "gnd": Y}),
        ("mat", {"xTr": X.T, "yTr": Y}),
        ("mat", {"X": X, "y": Y.astype(str).astype(object)}),
    ],
)
def test_array_files(tmp_path, suffix, variables):
    path = tmp_path / f"a.{suffix}"
    np.savez(path, **variables) if suffix == "npz" else savemat(path, variables)
    assert encoded(path) == (X.tolist(), Y.astype(str).tolist())


def test_a_test_set_inside_the_file(tmp_path):
    savemat(tmp_path / "a.mat", {"xTr": X.T, "yTr": Y, "xTe": X[:4].T, "yTe": Y[:4]})
    test = read(tmp_path / "a.mat").test
    assert (test.matrix.tolist(), test.labels.to_pylist()) == (X[:4].tolist(), Y[:4].tolist())


def test_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=np.array([{}] * 6))
    with pytest.raises(InputError, match=r"a.npz"):
        read(tmp_path / "a.npz")


def test_idx_with_its_labels_and_test_files(saved):
    def idx(array):
        head = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
        return head + array.astype(np.uint8).tobytes()

    images = np.arange(120).reshape(6, 4, 5)
    for part, count in (("t10k", 2), ("train", 6)):
        saved(gzip.compress(idx(Y[:count])), f"{part}-labels-idx1-ubyte.gz")
        path = saved(idx(images[:count]), f"{part}-images-idx3-ubyte")
    data = read(path.parent)
    assert (data.image_shape, data.matrix.dtype, len(data.test)) == ((4, 5), np.uint8, 2)
    assert encoded(path) == (images.reshape(6, 20).tolist(), Y.astype(str).tolist())
    with pytest.raises(InputError, match="its header says 136"):
        read(saved(idx(images)[:-1], "cut"))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz", "mat"])
def test_a_cut_file_gives_a_message(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    arrays = {"npz": lambda p: np.savez(p, X=X, y=Y), "mat": lambda p: savemat(p, {"X": X, "y": Y})}
    (WRITERS | arrays)[suffix](path)
    whole = path.read_bytes()
    for share in (0.1, 0.3, 0.6, 0.95):
        path.write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(InputError, match=path.name):
            split_target(read(path))


@pytest.mark.parametrize("name", ["iris", "wine", "breast-cancer", "digits"])
def test_embedded_data_match_scikit_learn(name):
    reference = getattr(datasets, f"load_{name.replace('-', '_')}")()
    rows, labels = encoded(name)
    assert rows == reference.data.tolist()
    assert len(set(zip(labels, reference.target, strict=True))) == len(reference.target_names)


def test_a_wrong_name_lists_the_embedded_data():
    with pytest.raises(InputError, match=r"no such file.*'iris'"):
        read("irsi")


REAL_TABLES = {
    "iris.data": (150, 4, 3),
    "wdbc.data": (569, 30, 2),
    "breast-cancer-wisconsin.data": (699, 9, 2),
    "breast-cancer-kaggle-data.csv": (569, 30, 2),
    "Iris-kaggle.csv": (150, 4, 3),
    "penguins.csv": (344, 7, 3),
    "titanic.csv": (891, 8, 2),
    "adult.test": (16281, 14, 2),
    "winequality-red.csv": (1599, 11, 6),
    "bank-additional.csv": (4119, 20, 2),
    "letter-recognition.data": (20000, 16, 26),
    "spambase.data": (4601, 57, 2),
    "sms.tsv": (5574, 1, 2),
    "credit.g.arff": (1000, 20, 2),
    "segment.arff": (2310, 18, 7),
    "Dry_Bean_Dataset.xlsx": (13611, 16, 7),
    "sat.trn": (4435, 36, 6),
}


@pytest.mark.parametrize("name", REAL_TABLES)
def test_real_tables(assets, name):
    target = {"titanic.csv": "Survived", "penguins.csv": "species"}.get(name)
    data = labelled_rows(split_target(read(assets / "data/tables" / name), target))
    found = len(data), len(Encoder.fit(data).column_kinds), make_targets(data).n_classes
    assert found == REAL_TABLES[name]
