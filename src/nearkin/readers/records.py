"""Make lines into well-formed CSV records: join cells that span lines, and tame stray quotes."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from nearkin.readers.lines import Lines

_BLANK = r"^[ \x1a]*$|^[ |:-]*---[ |:-]*\|[ |:-]*$"  # Or the rule in a Markdown table.
_INSIDE = r'(?:[^"]|"")*'


def records(blocks: Iterator[Lines], separator: str) -> Iterator[Lines]:
    """Yield records that a strict parser takes, each numbered by its first line."""
    mark = re.escape(separator).replace("\\\t", "\t")
    cell = rf'(?: *"{_INSIDE}" *| *(?:[^" {mark}][^{mark}]*)?)'
    block = next(blocks, None)
    while block is not None:
        following = next(blocks, None)
        if block.matching('"').any():
            odd = ~block.matching(rf"^{cell}(?:{mark}{cell})*$")
            if odd.any():
                block, open_record = _mend(block, odd, separator, cell, following is None)
                following = following and open_record + following
            if block.matching(rf'(?:^|{mark}) +"').any():
                block = block.replacing(rf' *("{_INSIDE}"|[^{mark}]*) *({mark}|$)', r"\1\2")
        block = block[~block.matching(_BLANK)]
        if len(block):
            yield block
        block = following


def _mend(
    block: Lines, odd: np.ndarray, separator: str, cell: str, last: bool
) -> tuple[Lines, Lines]:
    """Return the mended records, and the lines of one that the next block must finish."""
    mark = re.escape(separator).replace("\\\t", "\t")
    opening = rf'(?:{cell}{mark})* *"{_INSIDE}$'
    opens = block.matching(f"^{opening}")
    closes = block.matching(rf'^{_INSIDE}" *(?:{mark}{cell})*$')
    ends = np.flatnonzero(~block.matching(rf'^{_INSIDE}(?:$|" *{mark}{opening})'))
    lines, keep, stop = block.text.to_pylist(), np.ones(len(block), bool), len(block)
    for start in np.flatnonzero(odd):
        if not keep[start]:
            continue
        after = np.searchsorted(ends, start, "right")
        if opens[start] and after == len(ends) and not last and start:
            stop = int(start)
            break
        span = lines[start : ends[after] + 1] if after < len(ends) and closes[ends[after]] else []
        # Tabs are rare in text, so lines that each have them are rows, whatever their quotes say.
        rows = separator == "\t" and all("\t" in line for line in span)
        if opens[start] and span and not (rows and len({x.count("\t") for x in span}) == 1):
            lines[start] = "\n".join(span)
            keep[start + 1 : start + len(span)] = False
        else:
            lines[start] = _requoted(lines[start], separator)
    keep[stop:] = False
    return Lines(pa.array(lines), block.numbers)[keep], block[stop:]


def _requoted(line: str, separator: str) -> str:
    mark = re.escape(separator)
    cells = re.findall(rf'(?: *"(.*?)(?<!\\)" *|([^{mark}]*)){mark}', line + separator)
    texts = (re.sub(r'["\\]"', '"', quoted) or bare for quoted, bare in cells)
    return separator.join('"' + text.replace('"', '""') + '"' for text in texts)
