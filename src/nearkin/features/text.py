"""Free text as TF-IDF vectors of unit length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.readers.cells import as_text

MAX_TERMS = 200_000
_SHORT_TEXT_WORDS = 40
_MOST_WORDS_FOR_GRAMS = 2_000_000
_GRAM = 3
_LONGEST_WORD = 24
_ROWS_AT_ONCE = 20_000
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # Scripts with no spaces between words.
_SINGLES = rf"[\p{{Sc}}\p{{So}}%!?@{UNSPACED}]"  # Each of these is a word by itself.


@dataclass(frozen=True)
class TextColumn:
    """Terms are words, shapes of numbers and, in short texts, runs of letters within words."""

    name: str
    terms: np.ndarray  # UTF-8, one to a line: an array of strings pads each to the longest.
    weights: np.ndarray
    grams: bool

    @classmethod
    def fit(cls, name: str, column: pa.ChunkedArray) -> TextColumn:
        words, counts = _count_words(column)
        total = counts.sum()
        grams = bool(total <= min(_SHORT_TEXT_WORDS * len(column), _MOST_WORDS_FOR_GRAMS))
        owners, terms = _terms_of(words, grams)
        coded = terms.dictionary_encode()
        used = counts @ _incidence(
            owners, np.asarray(coded.indices), (len(words), len(coded.dictionary))
        )
        frequency = np.bincount(used.indices, minlength=used.shape[1])
        order = np.asarray(pc.sort_indices(coded.dictionary))
        kept = order[np.sort(np.argsort(-frequency[order], kind="stable")[:MAX_TERMS])]
        vocabulary = "\n".join(coded.dictionary.take(kept).to_pylist()).encode()
        weights = np.log((1 + len(column)) / (1 + frequency[kept])) + 1
        return cls(name, np.frombuffer(vocabulary, np.uint8), weights.astype(np.float32), grams)

    def transform(self, column: pa.ChunkedArray) -> Any:
        from scipy.sparse import vstack

        vocabulary = pc.split_pattern(pa.array([self.terms.tobytes().decode()]), "\n").flatten()
        starts = range(0, max(1, len(column)), _ROWS_AT_ONCE)
        return vstack(
            [self._vectors(column.slice(i, _ROWS_AT_ONCE), vocabulary) for i in starts], "csr"
        )

    def _vectors(self, column: pa.ChunkedArray, vocabulary: pa.Array) -> Any:
        words, counts = _count_words(column)
        owners, terms = _terms_of(words, self.grams)
        codes = np.asarray(pc.index_in(terms, vocabulary).fill_null(-1))
        shape = len(words), len(vocabulary) + 1
        vectors = counts @ _incidence(owners[codes >= 0], codes[codes >= 0], shape)
        vectors.data = (1 + np.log(vectors.data)) * self.weights[vectors.indices]
        # A last term marks texts with no known word. As zeros they would be near every text.
        blank = np.flatnonzero(np.diff(vectors.indptr) == 0)
        vectors += _incidence(blank, np.full(len(blank), len(vocabulary)), vectors.shape)
        vectors.sort_indices()
        lengths = np.sqrt(np.add.reduceat(vectors.data**2, vectors.indptr[:-1]))
        vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
        return vectors


def _count_words(column: pa.ChunkedArray) -> tuple[pa.Array, Any]:
    """The distinct words, and how often each text has each."""
    text = pc.utf8_lower(pc.utf8_normalize(as_text(column), "NFKC")).cast(pa.large_string())
    text = pc.replace_substring_regex(
        text, r"</?[a-z][a-z0-9]*(?: [^<>]*=[^<>]*)? ?/?>|\x1b\[[\d;]*m", " "
    )
    # The costly patterns run once for each distinct run of characters, not for each use.
    runs, run_counts = _count_tokens(pc.utf8_split_whitespace(text.combine_chunks()))
    runs = pc.replace_substring_regex(runs, r"['\x{2019}]", "")
    runs = pc.replace_substring_regex(runs, rf"({_SINGLES})|[^\pL\pN\pM]", r" \1 ")
    words, word_counts = _count_tokens(pc.utf8_split_whitespace(runs))
    return pc.utf8_slice_codeunits(words, 0, _LONGEST_WORD).cast(
        pa.string()
    ), run_counts @ word_counts


def _count_tokens(lists: pa.Array) -> tuple[pa.Array, Any]:
    tokens = lists.flatten()
    filled = np.asarray(pc.not_equal(tokens, ""), bool)
    coded = tokens.filter(filled).dictionary_encode()
    rows = np.asarray(pc.list_parent_indices(lists))[filled]
    return coded.dictionary, _incidence(
        rows, np.asarray(coded.indices), (len(lists), len(coded.dictionary))
    )


def _terms_of(words: pa.Array, grams: bool) -> tuple[np.ndarray, pa.Array]:
    """Every term of every word, with the position of its word."""
    padded = pc.binary_join_element_wise("<", words, ">", "")
    # 07123 and 09876 are different words, but both are five digits.
    numeric = np.flatnonzero(pc.match_substring_regex(words, r"\d"))
    padded_shapes = pc.replace_substring_regex(padded, r"\d", "#")
    owners, terms = [np.arange(len(words)), numeric], [padded, padded_shapes.take(numeric)]
    lengths = np.asarray(pc.utf8_length(padded))
    for start in range(lengths.max(initial=0) - _GRAM + 1 if grams else 0):
        owners.append(np.flatnonzero((lengths >= start + _GRAM) & (lengths > _GRAM)))
        terms.append(pc.utf8_slice_codeunits(padded_shapes.take(owners[-1]), start, start + _GRAM))
    return np.concatenate(owners), pa.concat_arrays(terms)


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), places), shape)
