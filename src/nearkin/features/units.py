"""Numbers typed with their unit, such as "70 kg"."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nearkin.readers.cells import as_text, distinct, is_missing, is_text
from nearkin.readers.dataset import Dataset

_QUANTITY = r"^[-+]?[\d.,]*\d\s*(?P<unit>[\pL\x{b0}][\pL/\x{b2}\x{b3}]{0,7})$"
_FEWEST_VALUES = 4


def shared_unit(column: pa.ChunkedArray) -> str | None:
    """The unit that every value of the column ends in, if there is one."""
    if not is_text(column):
        return None
    for cells in (column.slice(0, 20), column):  # Most columns fail at once.
        words, _ = distinct(cells)
        found = pc.extract_regex(words.filter(~is_missing(words)), _QUANTITY)
        if found.null_count:
            return None
    units = pc.unique(pc.struct_field(found, "unit"))
    return units[0].as_py() if len(units) == 1 and len(found) >= _FEWEST_VALUES else None


def without_units(data: Dataset, units: dict[str, str]) -> Dataset:
    """Take each column's own unit off. Any other stays, so "500 g" is never read as 500 kg."""
    table = data.table
    for name, unit in units.items():
        assert table is not None
        bare = pc.replace_substring_regex(as_text(table[name]), rf"\s*{re.escape(unit)}$", "")
        table = table.set_column(table.schema.get_field_index(name), name, bare)
    return replace(data, table=table)
