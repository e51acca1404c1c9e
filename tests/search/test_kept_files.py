"""A saved engine is part of the file format: codes that change meaning would give wrong answers.

`python -m tests.search.test_kept_files` writes the files of a new format version.
"""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from nearkin import Index, storage
from tests import oracle

FOLDER = Path(__file__).with_name("kept")
KINDS = {  # Engine, metric, rows and columns.
    "tree": ("tree", "euclidean", 300, 3),
    "screen-l2": ("screen", "cosine", 640, 11),
    "screen-l1": ("screen", "manhattan", 240, 11),
    "screen-projected": ("screen", "euclidean", 360, 128),
    "inverted": ("inverted", "cosine", 240, 60),
}


@pytest.mark.parametrize("version", range(1, storage.FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_a_kept_index_answers_exactly_with_its_saved_engine(kind, version):
    index = Index.load(FOLDER / f"{kind}-v{version}.index")
    (segment,), rows = index.snapshot.segments, index.rows(index.ids)
    saved = segment._plan
    assert (saved.engine.name, index.metric, *rows.shape) == KINDS[kind]
    assert bool(saved.engine.parts.get("projection")) == kind.endswith("projected")
    queries = rows[:100] * 1.1
    assert segment.plan(100, 5, None, None) is saved
    expected = oracle.search(queries, rows, 5, index.metric)
    np.testing.assert_array_equal(index.search(queries, 5), expected)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for kind, (engine, metric, count, width) in KINDS.items():
        rows = (rng.normal(size=(count, 6)) @ rng.normal(size=(6, width))).astype(np.float32)
        index = Index(
            scipy.sparse.csr_array(rows * (rows > 4)) if engine == "inverted" else rows, metric
        )
        index.snapshot.segments[0].prepare(10**6, 1, None, None)
        index.save(FOLDER / f"{kind}-v{storage.FORMAT_VERSION}.index")
