"""Read a column of numbers, and work out its decimal mark."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.readers.cells import as_text, is_missing, is_text, parse_numbers
from nearkin.readers.dataset import Dataset


def decimal_mark(
    data: Dataset, columns: dict[str, pa.ChunkedArray], usual: str | None = None
) -> dict[str, str]:
    """The decimal mark of each column: shown by its own cells, or else by the other columns.

    "1,234" fits both marks. If nothing else in the file, and no `usual` mark, settles it, raise.
    """
    marks, unsettled = {}, {}
    shown = set()
    for name, column in columns.items():
        marks[name] = "."
        if not is_text(column):
            continue
        text = as_text(column)
        if not pc.any(pc.match_substring(text, ",")).as_py():
            head = text.slice(0, 1000)
            if pc.any(pc.match_substring_regex(head, r"^-?(0\.\d+|\d*\.(\d\d?|\d{4,}))$")).as_py():
                shown.add(".")
                continue
            if not pc.any(pc.match_substring(text, ".")).as_py():
                continue
        with_point, with_comma = parse_numbers(text), parse_numbers(text, ",")
        lead = np.isnan(with_comma).sum() - np.isnan(with_point).sum()
        differing = np.flatnonzero((with_point < with_comma) | (with_point > with_comma))
        if lead:
            marks[name] = "." if lead > 0 else ","
            shown.add(marks[name])
        elif len(differing):
            unsettled[name] = int(differing[0]), text[differing[0]].as_py()
    for name, (row, cell) in unsettled.items():
        if len(shown) == 1:
            (marks[name],) = shown
        elif usual:
            marks[name] = usual
        elif "," in cell and data.separator != ",":
            raise data.error(
                row, name, f"{cell!r} may have a decimal comma or a thousands separator. "
                "Give --decimal , or --decimal ."
            )  # fmt: skip
    return marks


def read_numbers(
    data: Dataset, name: str, column: pa.ChunkedArray, decimal: str, allow_missing: bool = True
) -> np.ndarray:
    """A column as float64, with NaN where it is missing. Any other cell is an error."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        numbers = np.array(column.cast(pa.float64(), safe=False))
        bad = np.isinf(numbers) if allow_missing else ~np.isfinite(numbers)
    else:
        text = as_text(column)
        numbers = parse_numbers(text, decimal)
        bad = ~np.isfinite(numbers)
        if allow_missing and bad.any():
            bad &= ~is_missing(text)
    if bad.any():
        row = int(bad.argmax())
        cell = str(column[row].as_py())[:60]
        raise data.error(row, name, f"{cell!r} is not a finite number. Correct it or clear it")
    return numbers
