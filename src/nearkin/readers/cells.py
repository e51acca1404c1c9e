"""What the text in a cell can stand for: nothing, or a number as people write it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_WORDS = pa.array(
    (
        *("", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "nan", "-nan", "nat"),
        *("null", "none", "nil", "missing", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#num!"),
        *("#ref!", "#null!", "#name?", "unknown"),
    )
)
_ORNAMENTS = r"^(?:USD|EUR|GBP|CHF|R\$|US\$)|(?:USD|EUR|GBP|CHF)$|\p{Sc}|%$|^'"
_SPACE = r"[\p{Zs}'\x{2019}]"


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of any type as trimmed text, with "" for an empty one."""
    text = pc.utf8_trim_whitespace(column if column.type == pa.string() else column.cast("string"))
    return text.fill_null("") if text.null_count else text


def mask(flags: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(flags, bool)


def is_missing(text: pa.ChunkedArray) -> np.ndarray:
    return mask(pc.is_in(pc.ascii_lower(text), MISSING_WORDS))


def distinct(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The distinct cells as text, in order of appearance, and each row's position among them."""
    coded = as_text(column).combine_chunks().dictionary_encode()
    return pa.chunked_array([coded.dictionary]), np.asarray(coded.indices)


def parse_numbers(text: pa.ChunkedArray, decimal: str = ".") -> np.ndarray:
    """Read numbers that have this decimal mark, with NaN for every other cell.

    Takes digits in groups, currency and per cent signs, and negatives in brackets.
    """
    if decimal == ".":  # Plain numbers, with or without gaps, need no patterns.
        numbers = _plain_numbers(text)
        if numbers is None:
            numbers = _plain_numbers(pc.if_else(is_missing(text), "nan", text))
        if numbers is not None:
            return numbers
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:(?:(?:{group}|{_SPACE})\d{{3}})+|(?:,\d\d)+,\d{{3}}\b)"
    number = rf"(?i)^[+-]?(?:(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|inf)$"
    scale = np.ones(len(text))
    if not pc.all(pc.or_(pc.match_substring_regex(text, number), is_missing(text))).as_py():
        full_width = pc.match_substring_regex(text, r"[\x{ff10}-\x{ff19}]")
        text = pc.if_else(full_width, pc.utf8_normalize(text, "NFKC"), text)
        scale[mask(pc.ends_with(text, "%"))] = 100
        text = pc.replace_substring_regex(text, rf"\p{{Zs}}*(?:{_ORNAMENTS})\p{{Zs}}*", "")
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^\x{2212}(.*)|^(.*\d)-$", r"-\1\2\3")
    valid = pc.match_substring_regex(text, number)
    if decimal == ",":  # Groups of two are an Indian form, which has a decimal point.
        valid = pc.and_(valid, pc.less(pc.count_substring(text, ","), 2))
    text = pc.replace_substring_regex(pc.if_else(valid, text, "nan"), f"{group}|{_SPACE}", "")
    return np.asarray(pc.replace_substring(text, ",", ".").cast(pa.float64())) / scale


def _plain_numbers(text: pa.ChunkedArray) -> np.ndarray | None:
    try:
        text.slice(0, 100).cast(pa.float64())  # A cast fails slowly, so try a few cells first.
        return np.array(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def holds_fractions(column: pa.ChunkedArray) -> bool:
    """A quick test for the commonest column: it starts with plain numbers, not all whole."""
    numbers = _plain_numbers(column.slice(0, 100)) if is_text(column) else None
    return numbers is not None and bool((numbers > np.floor(numbers)).any())


def is_number(text: pa.ChunkedArray) -> np.ndarray:
    """Which cells are numbers with either decimal mark."""
    found = ~np.isnan(parse_numbers(text))
    return found if found.all() else found | ~np.isnan(parse_numbers(text, ","))
