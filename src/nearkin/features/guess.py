"""Guess what each column of a table holds, and which columns would only mislead."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.features.columns import level_keys
from nearkin.features.text import UNSPACED
from nearkin.readers.cells import (
    as_text,
    distinct,
    holds_fractions,
    is_missing,
    is_number,
    is_text,
    parse_numbers,
)
from nearkin.readers.dataset import Dataset
from nearkin.readers.dates import looks_like_date

EMPTY, CONSTANT = "it is empty", "it never varies"
ID, NAMES = "it looks like an id", "nearly every row has its own value"
_SAMPLE_ROWS = 5000
_FEW_VALUES = 20
_ID_NAME = re.compile(
    r"(?:^|[\W_])(?i:id|uuid|guid)(?:$|[\W_])|[a-z](?:Id|ID)$|^(?i:(?:row|user|customer|patient)id)$"
)
_COUNTER_NAME = re.compile(
    r"(?i)^(?:#|index|idx|row|row ?names?|unnamed: ?0|key|serial)$"
    r"|^(?:obs|observation|record|case|sample|subject|participant|respondent|s[lr]?\.? ?no)$"
    r"|(?:^|[\W_])(?:no|nr|number|code)\.?$"
)
_QUANTITY_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:age|year|month|week|day|hour|minute|second|time|dose|dosage|depth|height"
    r"|weight|length|size|distance|speed|temp|temperature|price|amount|level|score|percent)s?"
    r"(?:$|[\W_])|\w ?[(\[].+[)\]]$"
)
_MOST_STEPS = 150  # An age or a dose seldom has more values than this with none of them repeated.


def guess_kind(data: Dataset, name: str) -> str:
    """ "number", "category", "date" or "text"; EMPTY; or NAMES for words that never repeat."""
    assert data.table is not None
    column = data.table[name]
    if column.null_count == len(column):
        return EMPTY
    if pa.types.is_boolean(column.type):
        return "category"
    if pa.types.is_timestamp(column.type):
        return "date"
    if name in data.declared_categories:
        return "category"
    if not is_text(column) or holds_fractions(column):
        return "number"
    sample = _filled(column.take(np.arange(0, len(column), len(column) // _SAMPLE_ROWS + 1)))
    if len(sample) < 100:
        sample = _filled(column).slice(0, _SAMPLE_ROWS)
    if not len(sample):  # "None" beside blanks, or "-" beside "?", still tells rows apart.
        return EMPTY if len(distinct(level_keys(distinct(column)[0]))[0]) == 1 else "category"
    words, codes = distinct(sample)
    numeric = is_number(words)
    # A few words among many numbers are faults to report. Among few they are levels: "5 or more".
    if numeric.all() or (
        numeric[codes].mean() > 0.9 and (len(words) > _FEW_VALUES or _has_fractions(words))
    ):
        padded = pc.any(pc.match_substring_regex(words, r"^0\d{3,}$")).as_py()
        if not (padded and pc.count_distinct(pc.utf8_length(words)).as_py() == 1):
            return "number"
    if looks_like_date(words)[codes].mean() > 0.9:
        return "date"
    return _kind_of_words(column, sample, len(words) / len(sample))


def _filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = as_text(column)
    return text.filter(~is_missing(text))


def _has_fractions(words: pa.ChunkedArray) -> bool:
    return bool((parse_numbers(words) % 1 > 0).sum() > 3)


def _kind_of_words(column: pa.ChunkedArray, sample: pa.ChunkedArray, variety: float) -> str:
    word = rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+"
    starts = pc.utf8_slice_codeunits(sample.slice(0, 500), 0, 200)
    length = pc.mean(pc.count_substring_regex(starts, word)).as_py()
    capitalised = pc.mean(pc.count_substring_regex(starts, r"(?:^|[\s(\"])[\p{Lu}\d]")).as_py()
    proper = capitalised > 0.8 * length and length < 6  # Names and addresses, not sentences.
    many = variety > 0.5 or variety * len(sample) > 100
    if many and length >= 2.5 and not proper:
        return "text"
    unique = pc.count_distinct(column).as_py() / len(column)
    return NAMES if unique > (0.5 if len(column) >= 50 else 0.9) and len(column) > 3 else "category"


def is_id(data: Dataset, name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers only tells rows apart."""
    if not (values == np.floor(values)).all():
        return False
    counter = name == "column 1" and data.named  # An index, saved without a name.
    variety = len(pc.unique(pa.array(values))) / len(values)
    if names_an_id(name):
        return variety > 0.5
    if (counter or _COUNTER_NAME.search(name)) and variety > 0.85:
        return True
    if name == "column 1" and values.min() >= 1000 and values.max() >= 100_000:
        return variety > 0.85 and len(values) >= _FEW_VALUES
    # Measurements in so narrow a range would have repeated several times by chance.
    chance_repeats = len(values) ** 2 / (2 * (np.ptp(values) + 1))
    years = values.min() > 1500 and values.max() < 2200
    if variety < 1 or chance_repeats <= 7 or years or _QUANTITY_NAME.search(name):
        return False
    # A short series has one row for each step too, but only a counter starts at 1, 101 or 5001.
    return len(values) > _MOST_STEPS or values.min() % 100 <= 3


def names_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))
