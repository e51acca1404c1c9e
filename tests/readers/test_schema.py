import numpy as np
import pandas as pd
import pytest

from nearkin.errors import InputError
from nearkin.features.encoder import Encoder
from nearkin.readers.read import read
from nearkin.readers.target import split_target

TRAINING = "id,kind,Height (ft),weight\n1,a,6.3,50.2\n2,b,5.9,79.7\n3,b,5.1,61.4\n4,a,5.6,47.1\n"


def trained(path, target):
    return Encoder.fit(split_target(read(path), target))


@pytest.mark.parametrize(
    "text",
    [
        "Height (ft),weight\n6.5,52.1\n",
        "WEIGHT , height (ft),note\n52.1,6.5,hello\n",
        "Tall people\n\nweight;kind;Height (ft)\n52,1;;6,5\n",
        "6.5,52.1",
        "6.5 52.1\n",
        "6,5;52,1\n",
        "6,5\t52,1\n",
        "9,6.5,52.1\n",
        "9,a,6.5,52.1\n",
        '{"weight": 52.1, "Height (ft)": "6.5"}\n',
    ],
)
def test_one_row_to_predict(saved, text):
    encoder = trained(saved(TRAINING), "kind")
    assert encoder.transform(read(saved(text), like=encoder.schema)).dense.tolist() == [[6.5, 52.1]]


@pytest.mark.parametrize(
    "rows",
    [
        [6.5, 52.1],
        np.array([[6.5, 52.1]]),
        {"weight": 52.1, "Height (ft)": 6.5},
        [{"weight": 52.1, "Height (ft)": 6.5}],
        pd.Series({"weight": 52.1, "Height (ft)": 6.5}),
        pd.DataFrame([[6.5, 52.1]]),
    ],
)
def test_one_row_in_memory(saved, rows):
    encoder = trained(saved(TRAINING), "kind")
    assert encoder.transform(read(rows, like=encoder.schema)).dense.tolist() == [[6.5, 52.1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("weight,size\n1,2\n", r"lacks the model's column 'Height \(ft\)'"),
        ("1,2,3,4,5\n", "has 5 columns.*takes 2 or 3 or 4"),
        ("6.5,52.1\n6.5,heavy\n", "line 2, column 'weight': 'heavy'"),
    ],
)
def test_input_that_does_not_fit(saved, text, message):
    encoder = trained(saved(TRAINING), "kind")
    with pytest.raises(InputError, match=message):
        encoder.transform(read(saved(text), like=encoder.schema))


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("header", ["", "kind,message\n"])
@pytest.mark.parametrize(
    "texts", [["Hello, how are you"], ["call me"], ["win; now", "see you, soon", "ok"]]
)
def test_bare_lines_for_a_text_model(saved, separator, header, texts):
    rows = "ham,see you at home\nspam,win a prize now\nham,call me after work\nham,on my way\n"
    encoder = trained(saved((header + rows).replace(",", separator)), 1)
    data = read(saved("\n".join(texts)), like=encoder.schema)
    assert (data.table.column(0).to_pylist(), data.labels) == (texts, None)


def test_a_table_for_a_model_of_arrays(saved, tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(3), y=[1, 2, 3])
    encoder = trained(tmp_path / "a.npz", None)
    data = read(saved("label,a,b,c\n2,4,5,6\n"), like=encoder.schema)
    assert (encoder.transform(data).dense.tolist(), data.labels.to_pylist()) == ([[4, 5, 6]], ["2"])
    with pytest.raises(InputError, match="has 2 values a row, and the model takes 3"):
        read(np.eye(2), like=encoder.schema)


def test_a_lone_column_with_decimal_commas(saved):
    encoder = trained(saved("size;kind\n1,5;a\n2,5;b\n"), "kind")
    data = read(saved("2,5\n3,25\n"), like=encoder.schema)
    assert encoder.transform(data).dense.tolist() == [[2.5], [3.25]]


def test_an_empty_row_that_gets_no_prediction_is_noted(saved):
    encoder = trained(saved(TRAINING), "kind")
    data = read(saved("Height (ft),weight\n6,50\n,\n5,60\n,\n"), like=encoder.schema)
    assert data.origins.tolist() == [2, 4]
    assert "a line that is not data" in data.notes[0]
    assert "line 3" in data.notes[0]
