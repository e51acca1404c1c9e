"""Read a column of dates or times, however they are spelled."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.readers.cells import as_text, distinct, is_missing, mask
from nearkin.readers.dataset import Dataset

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SPREADSHEET_1970 = 25569  # A spreadsheet's serial number for 1970-01-01.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:z|utc|gmt|[-+]\d\d:?\d{0,2})?"
_SHORT = r"^(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d)(?P<rest>$|[ ,T].*)"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
    rf"|(?:[a-z]{{3,9}},? )?(?:{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ](?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ]\d{{4}}"
)


def looks_like_date(text: pa.ChunkedArray) -> np.ndarray:
    return mask(
        pc.match_substring_regex(text, rf"(?i)^(?:(?:{_DATE})(?:(?:,? |T){_TIME})?|{_TIME})$")
    )


def date_order(data: Dataset, name: str, usual: str | None = None) -> str | None:
    """The order of day and month in dates such as 01/02/2024, or None if it makes no difference."""
    assert data.table is not None
    if pa.types.is_timestamp(data.table[name].type):
        return usual
    text = as_text(data.table[name])
    parts = pc.extract_regex(text, _SHORT).drop_null()
    first, second, third = (np.asarray(pc.struct_field(parts, k).cast(pa.int16())) for k in "abc")
    misfits = {
        "dmy": ((first > 31) | (second > 12)).sum(),
        "mdy": ((first > 12) | (second > 31)).sum(),
        "ymd": ((second > 12) | (third > 31)).sum(),
    }
    fitting = [order for order in misfits if misfits[order] == min(misfits.values())]
    if not len(first) or usual in fitting:
        return usual
    if fitting[:2] != ["dmy", "mdy"]:
        return fitting[0]
    if (first == second).all():
        return usual
    row = int(
        np.flatnonzero(mask(pc.match_substring_regex(text, _SHORT)))[(first != second).argmax()]
    )
    cell = text[row].as_py()
    if "." in cell[:3]:  # Nobody writes the month first with dots.
        return "dmy"
    cause = f"{cell!r} may have the day or the month first. Give --date-order dmy or mdy"
    raise data.error(row, name, cause)


def read_dates(data: Dataset, name: str, order: str | None) -> np.ndarray:
    """Days since 1970 in UTC, with NaN where a cell is missing. A bare time falls on day 0."""
    import pandas as pd

    assert data.table is not None
    column = data.table[name]
    if pa.types.is_timestamp(column.type):
        ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
        return np.array(column.cast(pa.int64()), np.float64) / ticks / 86400
    words, codes = distinct(column)
    year_first = {"mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}.get(order or "", r"\3-\2-\1\4")
    text = words
    for pattern, replacement in (
        (_SHORT, year_first),
        (r"^([0-4]\d)(-\d\d?-\d\d?(?:$|[ ,T]))", r"20\1\2"),
        (r"^(\d\d)(-\d\d?-\d\d?(?:$|[ ,T]))", r"19\1\2"),
        (r"^(\d\d?:\d\d)", r"1970-01-01 \1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    cells, missing = text.to_pandas(), is_missing(words)
    serial = pc.if_else(pc.match_substring_regex(words, r"^\d{5}(\.\d+)?$"), words, "nan")
    days = np.asarray(serial.cast(pa.float64())) - _SPREADSHEET_1970
    epoch = pc.if_else(pc.match_substring_regex(words, r"^-?\d{12,13}$"), words, "nan")
    days = np.fmax(days, np.asarray(epoch.cast(pa.float64())) / 86_400_000)  # As JSON has them.
    # The lenient parser would swap a month above 12 with the day, so it gets only sound months.
    sound = looks_like_date(words) & ~mask(
        pc.match_substring_regex(text, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")
    )
    for spelling, rows in (("ISO8601", ~missing), ("mixed", sound)):
        rows = rows & np.isnan(days)
        moments = pd.to_datetime(cells[rows], format=spelling, utc=True, errors="coerce")
        seconds = (
            moments.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")
        ).dt.total_seconds()
        days[rows] = seconds / 86400
    bad = (np.isnan(days) & ~missing)[codes]
    if bad.any():
        row = int(bad.argmax())
        raise data.error(row, name, f"{str(column[row].as_py())[:60]!r} is not a date")
    return days[codes]
