"""LIBSVM and SVMlight files: a label, then index:value pairs."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset
from nearkin.readers.lines import Lines
from nearkin.readers.schema import Schema

MAX_FEATURES = 100_000_000
_PAIR = r"\d{1,18}:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ROW = rf"^(?:[^\s:]+|{_PAIR})(?:\s+{_PAIR})*$"


def looks_like_libsvm(block: Lines) -> bool:
    head = _without_remarks(block[:50])
    # A header above the first pairs would make them times of day.
    starts_well = len(head) > 0 and head[:1].matching(r"^[-+.\d]*$|\d:")[0]
    return bool(starts_well and (head.matching(_ROW) & head.matching(":")).mean() >= 0.5)


def read_libsvm(blocks: Iterator[Lines], source: str, like: Schema | None) -> Iterator[Dataset]:
    from scipy.sparse import csr_array

    pieces: Iterable[Lines] = filter(len, map(_without_remarks, blocks))
    if like is None and (parts := list(pieces)):  # Training needs the whole file to know its width.
        text = pa.concat_arrays([part.text.cast(pa.large_string()) for part in parts])
        pieces = [Lines(text, np.concatenate([part.numbers for part in parts]))]
    for block in pieces:
        valid = block.matching(_ROW)
        if not valid.all():
            bad = block[~valid]
            raise InputError(
                f"{source}, line {bad.numbers[0]}: expected a label and index:value pairs, "
                f"not {bad.text[0].as_py()[:80]!r}"
            )
        label = r"^([^\s:]+)(?:\s+|$)"
        labels = pc.extract_regex(block.text, label.replace("(", "(?P<label>", 1)).flatten()[0]
        pairs = block.replacing(label, "")
        counts = np.asarray(pc.count_substring(pairs.text, ":"))
        tokens = pc.ascii_split_whitespace(pc.replace_substring(pairs[counts > 0].text, ":", " "))
        indices, values = np.asarray(tokens.flatten().cast(pa.float64())).reshape(-1, 2).T
        first = like.first_index if like else int(indices.min(initial=1))
        width = (
            (like.width or len(like.needed)) if like else int(indices.max(initial=0)) + 1 - first
        )
        rows = np.repeat(np.arange(len(block)), counts)
        if width > MAX_FEATURES or (indices < first).any():
            at = indices.argmax() if width > MAX_FEATURES else indices.argmin()
            raise InputError(
                f"{source}, line {block.numbers[rows[at]]}: the index {indices[at]:.0f} is outside "
                f"{first} to {MAX_FEATURES:,}"
            )
        seen = indices < width + first  # The rest are 0 in every training row, so change no order.
        places = rows[seen].astype(np.int32), (indices[seen] - first).astype(np.int32)
        yield Dataset(
            source,
            block.numbers,
            matrix=csr_array((values[seen], places), (len(block), width)),
            labels=pa.chunked_array([labels.cast(pa.string())]),
            target="label",
            first_index=first,
            origin_unit="line",
        )


def _without_remarks(block: Lines) -> Lines:
    if block.matching("#|qid:").any():
        block = block.replacing(r"#.*|\sqid:\d+", "")
    block = Lines(pc.ascii_trim_whitespace(block.text), block.numbers)
    return block[block.matching(".")]
