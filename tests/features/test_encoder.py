import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nearkin import storage
from nearkin.errors import InputError
from nearkin.features.encoder import Encoder, Overrides
from nearkin.readers.dataset import Dataset
from nearkin.readers.read import read

RNG = np.random.default_rng(0)
ROWS = 200


def first_column(cells, **overrides):
    data, given = read({"value": cells}), Overrides(**overrides)
    return Encoder.fit(data, True, given).transform(data, given).dense[:, 0].tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-2", " 1e-1 "],
        ["1,234.50", "(2)", ".1"],
        ["1.234,5", "-2", "0,1"],
        ["1\u202f234,5", "\u22122", "10 %"],
        ["$1,234.50", "-$2.00", "$0.10"],
        ["1'234.5", "2-", "+0.1"],
        ["1.234,50 €", "-2 €", "0,10 €"],
    ],
)
def test_number_spellings(cells):
    assert first_column(cells) == [1234.5, -2, 0.1]


def test_an_ambiguous_comma_is_settled_by_the_file_or_the_user():
    with pytest.raises(InputError, match=r"row 2, column 'value': '1,234'.*--decimal"):
        first_column(["7", "1,234"])
    assert first_column(["7", "1,234"], decimal=",") == [7, 1.234]
    for other, expected in (("0,5", 1.234), ("0.5", 1234)):
        data = read({"a": ["7", "1,234"], "b": ["2", other]})
        assert Encoder.fit(data).transform(data).dense[1, 0] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-03-15"],
        ["2024/2/1", "2024/3/15"],
        ["01/02/2024", "15/03/2024"],
        ["2/1/24", "3/15/24"],
        ["1.2.2024", "15.3.2024"],
        ["1 Feb 2024", "March 15th, 2024"],
        ["01-Feb-24", "15-Mar-24"],
        ["2024-02-01T01:00:00+01:00", "2024-03-15 00:00Z"],
        ["2/1/2024 12:00 AM", "3/15/2024 12:00 AM"],
    ],
)
def test_date_spellings(cells):
    assert (
        first_column(cells) == np.array(["2024-02-01", "2024-03-15"], "M8[D]").astype(int).tolist()
    )


def test_ambiguous_and_impossible_dates():
    cells = ["01/02/2024", "01/03/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-order"):
        first_column(cells)
    assert np.diff(first_column(cells, date_order="dmy")) == 29
    assert np.diff(first_column(cells, date_order="mdy")) == 1
    with pytest.raises(InputError, match="row 2, column 'value': '2024-02-30' is not a date"):
        first_column(["2024-02-01", "2024-02-30"])


def test_prediction_reads_dates_as_training_did():
    encoder = Encoder.fit(read({"day": ["13/01/1970", "14/01/1970"]}))
    later = read({"day": ["01/02/1970", "25600"]}, like=encoder.schema)
    assert encoder.transform(later).dense[:, 0].tolist() == [31, 31]


def test_a_word_among_numbers_is_named():
    with pytest.raises(InputError, match="row 31, column 'value': '12o'"):
        first_column([*map(str, np.arange(30) / 4), "12o"])


def test_missing_numbers_take_the_training_median_and_a_flag():
    encoder = Encoder.fit(read({"x": ["1", "?", "2", "NA", "9"]}))
    features = encoder.transform(read({"x": ["", "100"]}, like=encoder.schema))
    assert (features.dense.tolist(), features.kinds) == (
        [[2, 1], [100, 0]],
        ("number", "indicator"),
    )


def test_categories_new_and_respelled():
    encoder = Encoder.fit(read({"town": ["Oslo", "Lima", "Rome"] * 2, "gift": [True, False] * 3}))
    later = read({"town": [" OSLO", "Bern"], "gift": ["Yes", "perhaps"]}, like=encoder.schema)
    features = encoder.transform(later)
    assert features.dense.tolist() == [[0, 1, 0, 1], [0, 0, 0, 0.5]]
    assert features.sources == ("town", "town", "town", "gift")
    assert "'Bern'" in features.notes[0]


@pytest.fixture(scope="module")
def mixed():
    words = np.array(["red", "apple", "pie", "sweet", "cold", "tea", "with", "milk"])
    columns = {
        "PassengerId": np.arange(ROWS) * 1000,
        "position": RNG.permutation(ROWS),
        "name": [f"Name{i}, Mr. Some Body" for i in range(ROWS)],
        "blank": [""] * ROWS,
        "same": [3] * ROWS,
        "paid": RNG.choice(100_000, ROWS, replace=False),
        "shop_id": RNG.integers(0, 4, ROWS),
        "zip": RNG.choice(["01234", "90210", "10001"], ROWS),
        "doors": RNG.choice(["2", "4", "5more"], ROWS),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 2000, ROWS), "D"),
        "review": [" ".join(RNG.choice(words, 7)) for _ in range(ROWS)],
    }
    return read(columns)


def test_column_guesses(mixed):
    encoder = Encoder.fit(mixed)
    assert list(encoder.dropped) == ["PassengerId", "position", "name", "blank", "same"]
    assert encoder.column_kinds == {
        "paid": "number",
        **dict.fromkeys(["shop_id", "zip", "doors"], "category"),
        "day": "date",
        "review": "text",
    }
    assert "'PassengerId', 'position'" in encoder.notes[0]


def test_a_headerless_id_that_sometimes_repeats_is_dropped():
    ids = RNG.integers(10**5, 10**7, 50)
    rows = pd.DataFrame({0: np.r_[ids, ids[:4]], 1: RNG.normal(size=54)})
    assert list(Encoder.fit(read(rows)).dropped) == ["column 1"]


def test_overrides(mixed):
    given = Overrides(drop=["Review"], keep=[2, "name"], numeric=["zip"], categorical=["paid"])
    kinds = Encoder.fit(mixed, overrides=given).column_kinds
    expected = {
        "review": None,
        "position": "number",
        "name": "text",
        "zip": "number",
        "paid": "category",
    }
    assert {name: kinds.get(name) for name in expected} == expected
    with pytest.raises(InputError, match="no column 'nope'"):
        Encoder.fit(mixed, overrides=Overrides(drop=["nope"]))


def test_a_saved_encoder_gives_one_row_what_it_gave_the_batch(mixed, tmp_path):
    encoder = Encoder.fit(mixed)
    storage.save(tmp_path / "e", "model", {"encoder": encoder.state(), "rows": mixed.state()})
    state = storage.load(tmp_path / "e", "model")
    alone = Encoder.from_state(state["encoder"]).transform(Dataset.from_state(state["rows"])[[7]])
    batch = encoder.transform(mixed)[[7]]
    assert np.array_equal(alone.dense, batch.dense)
    assert np.array_equal(alone.text.toarray(), batch.text.toarray())


def test_many_levels_make_few_columns():
    data = read({"town": [f"t{i}" for i in RNG.integers(0, 3000, 30_000)]})
    assert Encoder.fit(data).transform(data).dense.shape == (30_000, 101)


def test_matrices():
    rows = np.array([[1, np.nan], [2, 4], [3, 8]], np.float32)
    encoder = Encoder.fit(read(rows))
    dense = encoder.transform(read(rows)).dense
    assert (dense.dtype, dense[0].tolist()) == (np.float32, [1, 6])
    with pytest.raises(InputError, match="row 1, column '2': inf"):
        encoder.transform(read([[1, np.inf]]))
    wide = read(sparse.random_array((20, 5000), density=0.01, rng=0))
    features = Encoder.fit(wide).transform(wide)
    assert (features.dense.shape, (features.text != wide.matrix).nnz) == ((20, 0), 0)


def test_a_shared_unit_is_taken_off_and_another_is_refused():
    encoder = Encoder.fit(read({"weight": ["70 kg", "81.5 kg", "64kg", "90 kg"]}))
    encoder = Encoder.from_state(encoder.state())
    assert encoder.transform(read({"weight": ["3 kg", "4"]})).dense.tolist() == [[3], [4]]
    with pytest.raises(InputError, match="'500 g'"):
        encoder.transform(read({"weight": ["500 g"]}))


def test_less_common_pandas_types():
    columns = {
        "wait": pd.to_timedelta([1, 2, 3], "s"),
        "month": pd.period_range("2020-01", periods=3, freq="M"),
        "band": pd.cut([1, 2, 3], 2),
        "count": pd.array([1, None, 3], "Int64"),
        "vector": [[1, 2], [3, 4], [5, 7]],
        "moment": pd.date_range("2020", periods=3, tz="CET"),
    }
    kinds = Encoder.fit(read(columns)).column_kinds
    assert " ".join(kinds.values()) == "number date category number number number date"
