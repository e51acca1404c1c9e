import numpy as np
import pytest

from nearkin.errors import InputError
from nearkin.readers.labels import Targets
from nearkin.workflow.splitting import Shares, split_rows


def classes_of(*sizes):
    return Targets(np.repeat(np.arange(len(sizes)), sizes), np.arange(len(sizes)))


@pytest.mark.parametrize("seed", range(20))
def test_each_class_gives_its_share_and_keeps_a_training_row(seed):
    sizes = np.random.default_rng(seed).integers(1, 60, 12)
    targets = classes_of(*sizes)
    parts = split_rows(targets, "60/20/20", seed, has_test=False)
    assert sorted([*parts.seen, *parts.test]) == list(range(sizes.sum()))
    tested = np.bincount(targets.values[parts.test], minlength=12)
    assert np.abs(tested - 0.2 * sizes).max() < 1.1
    assert len(set(targets.values[np.delete(parts.seen, parts.validation)])) == 12


def test_an_explicit_split_is_exact_and_seeded():
    first, again, other = (
        split_rows(classes_of(50, 50, 50), "80/10/10", seed, has_test=False) for seed in (1, 1, 2)
    )
    assert (len(first.seen), len(first.validation), len(first.test)) == (135, 15, 15)
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()


def test_a_greedy_test_share_empties_no_class():
    targets = classes_of(2, 2, 2, 1)
    parts = split_rows(targets, "10/90", 0, has_test=False)
    assert set(targets.values[parts.seen]) == {0, 1, 2, 3}
    assert "single row" in parts.notes[0]


def test_a_quantity_is_tested_over_its_whole_range():
    values = np.random.default_rng(0).permutation(1000) ** 2.0
    parts = split_rows(Targets(values, None), None, 0, has_test=False)
    assert np.bincount(np.sqrt(values[parts.test]).astype(int) // 100).tolist() == [10] * 10


def test_no_rows_are_held_from_a_tiny_table_or_beside_a_test_set():
    tiny = split_rows(classes_of(3, 2), None, 0, has_test=False)
    assert len(tiny.test) == 0 and "too few" in tiny.notes[0]
    assert len(split_rows(classes_of(50, 50), None, 0, has_test=True).seen) == 100


@pytest.mark.parametrize("split", ["80/10", "0/50/50", "110/-5/-5", "a/b", "100", "nan/1/1", 0.8])
def test_a_bad_split_is_refused(split):
    with pytest.raises(InputError, match="add up to 100"):
        Shares.parse(split)
