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
    marks = dict.fromkeys(columns, ".")
    texts = {name: column for name, column in columns.items() if is_text(column)}
    if usual != "," and not any(_may_have_comma_mark(text) for text in texts.values()):
        return marks
    unsettled, shown = {}, set()
    for name, column in texts.items():
        text = as_text(column)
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
            cause = f"{cell!r} may have a decimal comma or a thousands separator"
            raise data.error(row, name, f"{cause}. Give --decimal , or --decimal .")
    return marks


def _may_have_comma_mark(text: pa.ChunkedArray) -> bool:
    """Whether there is a comma, or a number such as 1.234.567, among the cells."""
    has_comma = any(b"," in bytes(chunk.buffers()[2] or b"") for chunk in text.chunks)
    return has_comma or (pc.max(pc.count_substring(text.slice(0, 100), ".")).as_py() or 0) > 1


def read_numbers(
    data: Dataset, name: str, column: pa.ChunkedArray, decimal: str, allow_missing: bool = True
) -> np.ndarray:
    """A column as float64, with NaN where it is missing. A cell that is no number is an error."""
    if not is_text(column) and not pa.types.is_timestamp(column.type):
        numbers = np.array(column.cast(pa.float64(), safe=False))
        bad = np.isinf(numbers) if allow_missing else ~np.isfinite(numbers)
    else:
        text = as_text(column)
        numbers = parse_numbers(text, decimal)
        bad = ~np.isfinite(numbers)
        if allow_missing and bad.any():
            truth = np.asarray(pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"])))
            numbers = np.where(np.isnan(numbers), truth, numbers)
            bad = ~np.isfinite(numbers) & ~is_missing(text)
    if bad.any():
        row = int(bad.argmax())
        cell = str(column[row].as_py())[:60]
        raise data.error(row, name, f"{cell!r} is not a finite number. Correct it or clear it")
    return numbers
