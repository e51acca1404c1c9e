"""Find where a table starts among its first rows, and whether it has a header."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.errors import InputError
from nearkin.readers.cells import is_missing, is_number, mask, parse_numbers
from nearkin.readers.schema import Schema

HEAD_ROWS = 200
MAX_COLUMNS = 100_000
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Heading:
    titles: int  # How many rows stand above the table.
    names: list[str]
    named: bool

    @property
    def first_data_row(self) -> int:
        return self.titles + self.named


def find_heading(
    rows: list[list[str]], source: str, header: bool | None, like: Schema | None
) -> Heading:
    """Judge a table's first non-empty rows. `header` overrides the guess."""
    rows = [[cell.strip() for cell in row] for row in rows]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    start = None if header is False else _known_header(rows, like)
    if start is None:
        start, named = _guess_start(rows, width, header, like)
        if not named:
            return Heading(start, unique_names([""] * max(width, len(rows[start]))), False)
    names = rows[start].copy()
    names[0] = re.sub(r"^#\s+(?=\S)(?!of )", "", names[0])  # As numpy.savetxt writes it.
    body = [row for row in rows[start + 1 :] if len(row) == width]
    if len(names) == width - 1 and any(row[-1] for row in body):
        if len({row[0] for row in body}) < len(body):
            raise InputError(f"{source}: the header has {len(names)} names and the rows {width}")
        names.insert(0, "row name")  # R writes no name above its row names.
    return Heading(start, unique_names(names + [""] * (width - len(names)) * bool(body)), True)


def unique_names(names: list[str]) -> list[str]:
    """Name blank columns by position, and number repeated names."""
    used: dict[str, None] = {}
    for position, given in enumerate(names, 1):
        name = " ".join(given.split()) or f"column {position}"
        while name in used:
            name = f"{name} ({position})"
        used[name] = None
    return list(used)


def _known_header(rows: list[list[str]], like: Schema | None) -> int | None:
    if like is None or not like.named:
        return None
    found = next((i for i, row in enumerate(rows[:_MOST_TITLE_ROWS]) if like.recognises(row)), None)
    # A header with some wrong names must give an error, and not a prediction.
    return 0 if found is None and set(rows[0]) & set(like.needed) else found


def _guess_start(
    rows: list[list[str]], width: int, header: bool | None, like: Schema | None
) -> tuple[int, bool]:
    filled = [sum(map(bool, row)) for row in rows]
    usual = float(np.median(filled[len(rows) // 2 :]))
    top = range(min(len(rows), _MOST_TITLE_ROWS))

    def is_remark(i: int) -> bool:
        if len(rows[i]) == width:
            return filled[i] == 1 and usual > 2 and " " in rows[i][0]
        return filled[i] == 1 or rows[i][0].startswith("#")

    first = next((i for i in top if not is_remark(i)), 0)
    if header is False:
        return first, False
    # Titles, export details and group names are all less full than the header below them.
    full = next(
        (i for i in top[first:] if len(rows[i]) >= width - 1 and filled[i] > usual / 2), first
    )
    if full + 2 < len(rows) and filled[full] < filled[full + 1] and _is_header(rows[full + 1 :], 1):
        full += 1
    for start in dict.fromkeys((full, first)):
        if _is_header(rows[start:], 0 if like is None and start == first else 1):
            return start, True
    return first, bool(header)


def _is_header(rows: list[list[str]], evidence_needed: int) -> bool:
    """Weigh the first row against the rest. With no evidence needed, words alone will do."""
    if len(rows) == 1:
        cells = pa.chunked_array([rows[0]])
        return not evidence_needed and not is_number(cells).any()
    width = min(len(rows[0]), Counter(map(len, rows[1:])).most_common(1)[0][0])
    rows = [row[-width:] if len(rows[0]) < len(row) and row[-1] else row[:width] for row in rows]
    rows = [row[:150] + row[150:][-50:] for row in rows if len(row) == width]
    cells = pa.chunked_array([[cell for row in rows for cell in row]])
    blank = is_missing(cells).reshape(len(rows), -1)
    digits = pc.match_substring_regex(cells, r"^\d+[-/.:]\d+([-/.:]\d|$)")
    numeric = (is_number(cells) | mask(digits)).reshape(blank.shape)
    measured = numeric[1:].sum(0) > 0.8 * (~blank[1:]).sum(0)
    over_numbers = int((measured & ~numeric[0] & ~blank[0]).sum())
    like_numbers = int((measured & numeric[0]).sum())
    recurring = new = 0
    for column in np.flatnonzero(~measured & ~blank[0]):
        below = Counter(row[column] for row in rows[1:])
        recurring += rows[0][column] in below
        new += rows[0][column] not in below and 2 * len(below) <= len(rows) - 1
    if like_numbers and (over_numbers < like_numbers or recurring):
        return not recurring and _names_are_numbers(rows, numeric[0], over_numbers + new)
    if over_numbers:
        return True
    short = all(len(cell) < 40 and cell.count(" ") < 3 for cell in rows[0])
    return not recurring and (new > 1 or (short and (new > 0 or not evidence_needed)))


def _names_are_numbers(rows: list[list[str]], numeric: np.ndarray, word_names: int) -> bool:
    """Whether the first row counts columns, as pandas does, or lists years or wavelengths."""
    names = parse_numbers(pa.chunked_array([rows[0]]))[numeric]
    if np.isnan(names).any():  # Dates.
        return word_names > 0 and len(rows) >= 20 and len(set(rows[0])) == len(rows[0]) > 7
    steps = np.diff(names[:150])
    if len(names) < 2 or rows[0] in rows[1:] or (len(rows) < 20 and "." not in "".join(rows[1])):
        return False
    if rows[0][int(numeric.argmax())] == "0" and (steps == 1).all():
        return len(names) > 2 or word_names > 0
    years = names.min() > 1500 and names.max() < 2200 and (names % 1 == 0).all()
    ordered = (steps > 0).all() or (steps < 0).all()
    return bool(word_names and ordered and (len(names) > 7 or years))
