import numpy as np
import pandas as pd
import pytest

from nearkin.errors import InputError
from nearkin.readers.labels import make_targets, match_labels
from nearkin.readers.read import read
from nearkin.readers.target import labelled_rows, split_target

RNG = np.random.default_rng(0)


@pytest.fixture
def labelled(saved):
    def table(labels):
        rows = "".join(f"{i}.5;{label}\n" for i, label in enumerate(labels))
        return labelled_rows(split_target(read(saved("x;label\n" + rows))))

    return table


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "010"],
        ["1.0", "2.0"],
        ["TRUE", "FALSE"],
        ["+1", "-1"],
        ["NA", "None", "EU"],
        ["a", "A"],
        ["+", "-"],
    ],
)
def test_labels_stay_as_typed(labelled, labels):
    targets = make_targets(labelled(labels * 3))
    assert targets.classes[targets.values].tolist() == labels * 3


def test_a_rare_slip_joins_its_class(labelled):
    targets = make_targets(labelled(["Yes"] * 6 + ["yes.", "No", "caf\u00e9", "cafe\u0301"]))
    assert targets.classes.tolist() == ["No", "Yes", "caf\u00e9"]
    assert targets.values.tolist() == [1] * 7 + [0, 2, 2]
    assert "'yes.' as 'Yes'" in targets.notes[0]


def test_rows_without_a_label_are_left_out_aloud(labelled):
    data = labelled(["1", "", "2", "NA"])
    assert data.origins.tolist() == [2, 4]
    assert "2 of 4 rows" in data.notes[-1]
    assert "line 3, line 5" in data.notes[-1]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (RNG.normal(size=50).round(2), None),
        (RNG.integers(50_000, 900_000, 15), None),
        (RNG.integers(18, 90, 2000), None),
        (RNG.geometric(0.1, 3000), None),
        (np.arange(2000) % 500, 500),
        (RNG.integers(3, 9, 200), 6),
        ([0.5, 1.5] * 4, 2),
    ],
)
def test_classification_or_regression(labelled, labels, classes):
    assert make_targets(labelled(labels)).n_classes == classes


def test_the_task_can_be_given(labelled):
    assert make_targets(labelled(["1,5", "2"]), "regression").values.tolist() == [1.5, 2]
    assert make_targets(labelled(np.arange(40) / 7), "classification").n_classes == 40
    with pytest.raises(InputError, match="line 3, column 'label': 'high'"):
        make_targets(labelled(["1", "high"]), "regression")


def test_later_labels_match_despite_their_spelling(labelled):
    targets = match_labels(labelled([">50K.", " <=50k.", "other"]), np.array(["<=50K", ">50K"]))
    assert (targets.values.tolist(), targets.classes[2]) == ([1, 0, 2], "other")
    assert "'>50K.' as '>50K'" in targets.notes[0]
    assert "'other'" in targets.notes[1]
    numbered = match_labels(labelled(["2.0", "1", "5"]), np.array([1, 2]))
    assert numbered.classes[numbered.values].tolist() == [2, 1, 5]


def test_choosing_the_target():
    data = read(
        pd.DataFrame({"Fruit Kind": list("abab"), "x": [1.5, 2, 3, 4], "shop": list("ccdd")})
    )
    assert split_target(data, "fruit_kind").target == split_target(data, "1").target == "Fruit Kind"
    assert split_target(data, 3).columns == ["Fruit Kind", "x"]
    with pytest.raises(InputError, match="1 'Fruit Kind', 2 'x', 3 'shop'"):
        split_target(data)
    with pytest.raises(InputError, match="no column 4"):
        split_target(data, 4)
