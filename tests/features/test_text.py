import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from nearkin.features import text
from nearkin.features.text import TextColumn
from nearkin.readers.labels import make_targets
from nearkin.readers.read import read
from nearkin.readers.target import split_target


def similarities(training, queries):
    column = TextColumn.fit("t", pa.chunked_array([training]))
    rows, asked = (column.transform(pa.chunked_array([part])) for part in (training, queries))
    return (asked @ rows.T).toarray()


def test_long_texts_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(text, "_ROWS_AT_ONCE", 7)
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcDEF"), 3)) for _ in range(150)]
    texts = [", ".join(rng.choice(words, 60)) for _ in range(20)]
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    assert np.allclose(similarities(texts, texts), (expected @ expected.T).toarray(), atol=1e-6)


def test_shapes_signs_stems_and_unspaced_scripts_count():
    training = ["ring 0712345", "costs £5", "walking home", "今日は晴れ"]
    found = similarities(training, ["0999888", "£", "walked", "晴れです"])
    assert np.array_equal(found > 0, np.eye(4, dtype=bool))


def test_a_text_with_no_known_word_is_near_only_its_like():
    assert similarities(["some words", ""], ["zzz", "..."]).tolist() == [[0, 1], [0, 1]]


def test_sms_spam_reaches_98_per_cent(assets):
    data = split_target(read(assets / "data/tables/sms.tsv"))
    texts, labels = data.table.column(0).to_pylist(), make_targets(data).values
    nearest = np.argsort(-similarities(texts[:4500], texts[4500:]))[:, :3]
    assert np.mean((labels[nearest].sum(1) > 1) == labels[4500:]) == pytest.approx(0.99, abs=0.01)
