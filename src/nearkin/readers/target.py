"""Choose the column to predict, and split it off."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from nearkin.errors import InputError
from nearkin.readers.cells import (
    as_text,
    distinct,
    holds_fractions,
    is_missing,
    is_number,
    mask,
    parse_numbers,
)
from nearkin.readers.dataset import Dataset, listing
from nearkin.readers.schema import name_key, resolve_column

_TARGET_NAMES = ({"target", "label", "labels"}, {"class", "classlabel"}, {"outcome", "y"})
_TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt):?")
_SAMPLE_ROWS = 5000


def split_target(data: Dataset, target: str | int | None = None) -> Dataset:
    """Move a column into `labels`: the one named, at a 1-based position, or the obvious one."""
    if data.labels is not None:
        if target is not None and name_key(str(target)) != name_key(data.target or ""):
            raise InputError(f"{data.source} holds its own labels, so it takes no target")
        return data
    if data.table is None:
        return _split_matrix(data, target)
    columns = data.columns
    if len(columns) < 2:
        raise InputError(
            f"{data.source} has one column, {listing(columns)}, and training needs a label and "
            "a feature. If it has more, give --separator"
        )
    if target is None:
        name = _obvious_target(data)
        data = data.noting(f"Predicting {name!r}. Choose another column with --target.")
    else:
        name = resolve_column(target, columns, data.source)
    assert data.table is not None
    return replace(
        data,
        table=data.table.drop_columns([name]),
        labels=data.table[name],
        target=name,
        target_position=columns.index(name),
    )


def labelled_rows(data: Dataset) -> Dataset:
    """Leave out the rows that have no label, with a note that says which."""
    if data.labels is None:
        wanted = f"no column {data.target!r}" if data.target else "no labels"
        raise InputError(f"{data.source} has {wanted}, and this needs labelled rows")
    if _ends_in_total(data):
        data = data[:-1].noting(f"Left out the totals in {data.source}, {data.origin(-1)}.")
    assert data.labels is not None
    words, codes = distinct(data.labels)
    blank = is_missing(words)
    if not is_number(words)[~blank].all():  # Among words, "NA" or "None" may well be a class.
        blank = mask(pc.match_substring_regex(words, r"^(\??|nan|NaN|#N/A|<NA>)$"))
    unlabelled = np.flatnonzero(blank[codes])
    if len(unlabelled) == len(data):
        raise InputError(f"{data.source}: no row has a label in {data.target!r}")
    if not len(unlabelled):
        return data
    places = ", ".join(data.origin(row) for row in unlabelled[:5])
    return data[~blank[codes]].noting(
        f"Left out {len(unlabelled):,} of {len(data):,} rows of {data.source} that have no label "
        f"({places}{', ...' * (len(unlabelled) > 5)})."
    )


def _ends_in_total(data: Dataset) -> bool:
    """Whether the last row is headed "Total", and its label is the labels' sum."""
    if data.table is None or data.labels is None or not data.columns or len(data) < 3:
        return False
    if not _TOTAL.fullmatch(str(data.table[0][-1].as_py()).strip()):
        return False
    labels = as_text(data.labels)
    readings = (parse_numbers(labels, mark) for mark in ".,")
    return any(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3) for values in readings)


def _split_matrix(data: Dataset, target: str | int | None) -> Dataset:
    if target is None or not isinstance(data.matrix, np.ndarray) or data.image_shape:
        raise InputError(
            f"{data.source} has no labels. Save them beside the rows as 'y', "
            "or give the position of the label column with --target"
        )
    return split_target(data.as_table(), target)


def _obvious_target(data: Dataset) -> str:
    assert data.table is not None
    for names in _TARGET_NAMES:
        found = [column for column in data.columns if name_key(column) in names]
        coordinate = found and name_key(found[0]) == "y" and "x" in map(name_key, data.columns)
        if len(found) == 1 and not coordinate:
            return found[0]
    sample = data.table.take(np.arange(0, len(data), len(data) // _SAMPLE_ROWS + 1))
    filled, repeating, worded = [], [], []
    for name in data.columns:
        if holds_fractions(sample[name]):
            filled.append(name)
            continue
        words, _ = distinct(sample[name])
        words = words.filter(~is_missing(words))
        if len(words) > 1:
            filled.append(name)
        if not 1 < len(words) <= max(2, len(sample) // 2):
            continue
        if is_number(words).mean() < 0.5:
            worded.append(name)
            repeating.append(name)
        elif len(words) <= 30 and (parse_numbers(words) % 1 == 0).all():
            repeating.append(name)
    ends_in_classes = bool(filled) and filled[-1] in repeating
    if len(worded) == 1 and (worded[0] in filled[:2] or worded[0] == filled[-1]):
        # One column of words before a final 0/1 column could be a feature as well as the label.
        last_is_flag = ends_in_classes and len(distinct(sample[filled[-1]])[0]) == 2
        if worded[0] == filled[-1] or not last_is_flag:
            return worded[0]
    elif ends_in_classes and (not data.named or repeating == filled[-1:]):
        return filled[-1]
    shown = ", ".join(f"{i} {name!r}" for i, name in enumerate(data.columns[:60], 1))
    raise InputError(
        f"{data.source}: which column should be predicted? Give --target with a name or a "
        f"position: {shown}{', ...' * (len(data.columns) > 60)}"
    )
