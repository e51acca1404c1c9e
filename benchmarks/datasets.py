"""Real data for the benchmarks. docs/benchmarks.md says where each folder comes from."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np


def data_path(name):
    return Path(os.environ["NEARKIN_TEST_ASSETS"], "data", name)


def fashion_folder():
    return Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


@cache
def fashion_mnist():
    """Training images, training labels, test images and test labels."""
    parts = []
    for part in ("train", "t10k"):
        for name, header, shape in (("images-idx3", 16, (-1, 784)), ("labels-idx1", 8, -1)):
            content = gzip.decompress((fashion_folder() / f"{part}-{name}-ubyte.gz").read_bytes())
            parts.append(np.frombuffer(content, np.uint8, offset=header).reshape(shape).copy())
    return parts


def letters():
    table = np.loadtxt(data_path("tables/letter-recognition.data"), str, delimiter=",")
    return table[:, 1:].astype(np.float64), table[:, 0]


@cache
def definitions():
    """WordNet's definitions, shuffled."""
    folder = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
    lines = [
        line for file in sorted(folder.glob("data.*")) for line in file.read_text().splitlines()
    ]
    texts = [line.split("| ", 1)[1].strip() for line in lines if line[0].isdigit()]
    return [texts[place] for place in np.random.default_rng(0).permutation(len(texts))]


def sentence_embeddings(count):
    """all-MiniLM-L6-v2 vectors of the first definitions. Computed once, then cached."""
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "nearkin-benchmarks")
    file = folder / f"minilm-{count}.npy"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(file, _embed(definitions()[:count]))
    return np.load(file)


def _embed(texts):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json")).compile()
    network = onnxruntime.InferenceSession(hf_hub_download(repository, "onnx/model.onnx"))
    encodings = map(tokenizer.encode, texts)
    tokens = [encoding.ids[: min(sum(encoding.attention_mask), 24)] for encoding in encodings]
    lengths, vectors = np.array([len(ids) for ids in tokens]), np.empty((len(texts), 384), "f4")
    for length in np.unique(lengths):  # Equal lengths need no padding.
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, len(alike) // 64 + 1):
            ids = np.array([tokens[text] for text in batch])
            feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[batch] = network.run(None, feed)[0].mean(axis=1)
    return vectors
