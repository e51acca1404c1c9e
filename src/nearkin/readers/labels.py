"""Labels as class codes or as numbers, and later labels matched to a model's classes."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nearkin.errors import InputError
from nearkin.readers.cells import distinct, is_missing, is_number, is_text, parse_numbers
from nearkin.readers.dataset import Dataset, listing
from nearkin.readers.numbers import decimal_mark, read_numbers

TASKS = ("classification", "regression")
_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Targets:
    """For each row, a position in `classes`, or the number itself if `classes` is None."""

    values: np.ndarray
    classes: np.ndarray | None  # Text as it was typed; numbers or booleans from typed sources.
    notes: tuple[str, ...] = ()

    @property
    def n_classes(self) -> int | None:
        return None if self.classes is None else len(self.classes)


def make_targets(data: Dataset, task: str | None = None, decimal: str | None = None) -> Targets:
    """Encode labels for training. `task` is one of TASKS; None decides by the labels."""
    if task not in (None, *TASKS):
        raise InputError(f"the task must be one of {listing(TASKS)}, not {task!r}")
    assert data.labels is not None
    words, codes = distinct(data.labels)
    if task == "regression":
        return match_labels(data, None, decimal)
    if task is None and _is_quantity(data, words, codes):
        note = f"{data.target!r} is a quantity, so this is regression. Override with --task."
        return Targets(match_labels(data, None, decimal).values, None, (note,))
    classes = _spellings(data.labels, words, codes)
    into, notes = _merge_slips(words.to_pylist(), np.bincount(codes))
    kept = np.unique(into)
    numbers = parse_numbers(words)[kept]
    kept = kept[np.argsort(classes[kept] if np.isnan(numbers).any() else numbers, kind="stable")]
    places = np.zeros(len(words), np.intp)
    places[kept] = np.arange(len(kept))
    if len(kept) > 2 and (odd := words.filter(is_missing(words)).to_pylist()):
        notes += (f"Taking {listing(odd)} as a class. Leave a label blank if it is missing.",)
    return Targets(places[into][codes], classes[kept], notes)


def match_labels(data: Dataset, classes: np.ndarray | None, decimal: str | None = None) -> Targets:
    """Encode test or added labels by known classes. Classes never seen before go on the end."""
    assert data.labels is not None
    if classes is None:
        name = data.target or "label"
        mark = decimal or decimal_mark(data, {name: data.labels})[name]
        return Targets(read_numbers(data, name, data.labels, mark, allow_missing=False), None)
    words, codes = distinct(data.labels)
    known = [str(label) for label in classes]
    exact = {label: code for code, label in enumerate(known)}
    loose: dict[str, int | None] = {}
    for code, label in enumerate(known):
        loose[_label_key(label)] = None if _label_key(label) in loose else code
    places: list[int] = []
    respelled: list[str] = []
    new: list[int] = []
    for position, word in enumerate(words.to_pylist()):
        place = exact.get(word, loose.get(_label_key(word)))
        if place is None:
            place = len(known) + len(new)
            new.append(position)
        elif word != known[place] and is_text(data.labels):
            respelled.append(f"{word!r} as {known[place]!r}")
        places.append(place)
    notes = [f"Read the labels {', '.join(respelled[:5])} in {data.source}."] if respelled else []
    if new:
        added = _spellings(data.labels, words, codes)[new]
        notes.append(
            f"{data.source} has labels that the model has not seen: {listing(added.tolist())}. "
            f"The model's are {listing(known)}."
        )
        classes = np.concatenate([classes, _in_type_of(classes, added)])
    return Targets(np.array(places)[codes], classes, tuple(notes))


def check_label_column(data: Dataset, classes: np.ndarray | None) -> None:
    """Without names, an id beside the features looks like the features beside a label."""
    if not data.by_order or data.labels is None or data.table is None or classes is None:
        return
    words = distinct(data.labels.slice(0, 1000))[0]
    words = words.filter(~is_missing(words))
    if not len(words) or not is_number(words).all():
        return
    placeholder = len(words) == 1 and parse_numbers(words)[0] % 1 == 0
    known = {_label_key(str(label)) for label in classes}
    if not placeholder and known.isdisjoint(map(_label_key, words.to_pylist())):
        raise InputError(
            f"{data.source} has no header, and {listing(words.to_pylist(), 3)} stand where the "
            f"labels {listing(classes.tolist(), 3)} would. Remove the extra column, or add a header"
        )


def _in_type_of(classes: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Keep numbered classes numbers when a text file adds one."""
    if classes.dtype.kind in "iu" and added.dtype.kind == "U" and np.char.isdecimal(added).all():
        return added.astype(np.int64)
    return added


def _spellings(labels: pa.ChunkedArray, words: pa.ChunkedArray, codes: np.ndarray) -> np.ndarray:
    if not is_text(labels):
        typed = np.asarray(labels.take(np.unique(codes, return_index=True)[1]))
        if typed.dtype.kind in "biuf":
            return typed
    return np.array(words.to_pylist())


def _label_key(label: str) -> str:
    """A label without the differences that saving it another way brings."""
    label = unicodedata.normalize("NFKC", label)
    key = " ".join(label.casefold().strip("'\"").rstrip(".").split())
    try:
        return key if len(key) > 15 else repr(float(key.replace(",", ".")))
    except ValueError:
        return key


def _merge_slips(labels: list[str], counts: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """For each label, the one it stands for: itself, unless it is a rare spelling of another."""
    into, usual = np.arange(len(labels)), dict[str, int]()
    merged, twins = [], []
    for code in np.argsort(-counts, kind="stable"):
        main = usual.setdefault(_label_key(labels[code]), code)
        if main == code:
            continue
        pair = labels[code], labels[main]
        same = len({re.sub(r"\.0+$", "", unicodedata.normalize("NFC", x)) for x in pair}) == 1
        # "a" and "A", or "1.1" and "1.10", can be two classes however uneven they are.
        if same or (5 * counts[code] <= counts[main] and sum(map(str.isalpha, pair[1])) > 1):
            into[code] = main
            merged.append("{!r} as {!r}".format(*pair))
        else:
            twins.append("{!r} and {!r}".format(*pair))
    notes = {"Read the labels {}.": merged, "These look alike but are separate classes: {}.": twins}
    return into, tuple(note.format(", ".join(found[:5])) for note, found in notes.items() if found)


def _is_quantity(data: Dataset, words: pa.ChunkedArray, codes: np.ndarray) -> bool:
    if data.target in data.declared_categories or len(words) <= 2:
        return False
    numeric = is_number(words)
    if not numeric.all():  # A stray word among many numbers is a fault to report, not a class.
        return len(words) > 5 * _MOST_NUMBERED_CLASSES and numeric.mean() > 0.95
    numbers, counts = parse_numbers(words), np.bincount(codes)
    if not (numbers % 1 == 0).all():
        return len(words) > _MOST_NUMBERED_CLASSES or len(words) > len(codes) / 5
    if len(words) <= _MOST_NUMBERED_CLASSES:
        return len(words) > 0.8 * len(codes) and np.ptp(numbers) > 2 * len(words)
    if any(word[0] == "0" and word[1:].isdigit() for word in words.slice(0, 1000).to_pylist()):
        return False
    # Numbered classes run from 0 or 1 without gaps. A count does too, but it thins out smoothly.
    consecutive = numbers.min() in (0, 1) and np.ptp(numbers) < 1.1 * len(words)
    if not consecutive or np.median(counts) < 2:
        return True
    sizes = counts[np.argsort(numbers)]
    smooth = np.abs(np.diff(sizes)).mean() < 0.5 * sizes.std()
    return bool(smooth and sizes.std() > 0.5 * sizes.mean())
