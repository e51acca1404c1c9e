"""What the text in a cell can stand for: nothing, or a number as people write it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_WORDS = (
    *("", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "nan", "-nan", "nat"),
    *("null", "none", "nil", "missing", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#num!"),
    *("#ref!", "#null!", "#name?", "unknown"),
)
_ORNAMENTS = r"^(?:USD|EUR|GBP|CHF|R\$|US\$)|(?:USD|EUR|GBP|CHF)$|\p{Sc}|%$|^'"
_SPACE = r"[\p{Zs}'\x{2019}]"


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of any type as trimmed text, with "" for an empty one."""
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def mask(flags: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(flags, bool)


def is_missing(text: pa.ChunkedArray) -> np.ndarray:
    return mask(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS)))


def distinct(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The distinct cells as text, in order of appearance, and each row's position among them."""
    coded = as_text(column).combine_chunks().dictionary_encode()
    return pa.chunked_array([coded.dictionary]), np.asarray(coded.indices)


def parse_numbers(text: pa.ChunkedArray, decimal: str = ".") -> np.ndarray:
    """Read numbers that have this decimal mark, with NaN for every other cell.

    Takes digits in groups, currency and per cent signs, and negatives in brackets.
    """
    if decimal == ".":
        try:
            return np.array(text.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:(?:(?:{group}|{_SPACE})\d{{3}})+|(?:,\d\d)+,\d{{3}}\b)"
    number = rf"(?i)^[+-]?(?:(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|inf)$"
    if not pc.all(pc.or_(pc.match_substring_regex(text, number), is_missing(text))).as_py():
        text = pc.replace_substring_regex(text, rf"\p{{Zs}}*(?:{_ORNAMENTS})\p{{Zs}}*", "")
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^\x{2212}(.*)|^(.*\d)-$", r"-\1\2\3")
    valid = pc.match_substring_regex(text, number)
    if decimal == ",":  # Groups of two are an Indian form, which has a decimal point.
        valid = pc.and_(valid, pc.less(pc.count_substring(text, ","), 2))
    text = pc.replace_substring_regex(pc.if_else(valid, text, "nan"), f"{group}|{_SPACE}", "")
    return np.array(pc.replace_substring(text, ",", ".").cast(pa.float64()))


def is_number(text: pa.ChunkedArray) -> np.ndarray:
    """Which cells are numbers with either decimal mark."""
    found = ~np.isnan(parse_numbers(text))
    return found if found.all() else found | ~np.isnan(parse_numbers(text, ","))
