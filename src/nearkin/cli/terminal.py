"""Writing to a terminal, where users' text must stay text."""

import json
import sys
from collections.abc import Container, Iterable, Sequence
from unicodedata import combining, east_asian_width

from nearkin.workflow.wording import printable


def note(message: object) -> None:
    """Tell the user something on standard error, away from the results."""
    print(f"note: {printable(message)}", file=sys.stderr)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def print_table(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> None:
    """Print aligned columns. Those whose positions are in `right` are set flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [gaps[n] + cell if n in right else cell + gaps[n] for n, cell in enumerate(row)]
        print("  ".join(padded).rstrip())


def print_json(value: object) -> None:
    """Print strict JSON, in which NaN and infinity are null."""
    strict = json.loads(json.dumps(value, default=str), parse_constant=lambda name: None)
    print(json.dumps(strict, indent=2))


def _width(text: str) -> int:
    """The columns that text takes up: two for East Asian characters, none for accents."""
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))
