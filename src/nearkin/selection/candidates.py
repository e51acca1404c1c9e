"""What to try on a given kind of data, simplest first."""

from typing import NamedTuple

import numpy as np

from nearkin.selection import boosting, terms
from nearkin.selection.recipe import Recipe
from nearkin.selection.sample import Sample

# Other metrics give their columns a meaning (sets, angles, codes) that scaling would destroy.
_GEOMETRIC = (
    *("euclidean", "l2", "sqeuclidean", "manhattan", "l1", "cityblock"),
    *("chebyshev", "minkowski", "cosine"),
)
_ROWS_TO_LEARN = 160  # On fewer, held-out scores cannot tell a learned metric from luck.
_ROWS_FOR_IMAGE_NETWORK = 1_000
_COLUMNS_TO_SIFT = 20  # Among so many, most may be useless.
_TINY_IMAGE = 128  # So few pixels can be treated as a table too.
_CLASSES_FOR_ANGLES = 8
_MANY_ROWS = 200_000  # From here on the search costs more than the learning, so keep it narrow.
_EMBEDDING_WIDTH = 32  # So many plain numbers may be an embedding, where only direction counts.

Parts = tuple[tuple[str, float], ...]


class Option(NamedTuple):
    """A recipe and a metric. A higher `tier` has to win by more than noise."""

    recipe: Recipe
    metric: str
    tier: int


class _Mix(NamedTuple):
    tier: int
    parts: Parts
    metric: str = "euclidean"


def options_for(sample: Sample, metric: str | None, plain: bool) -> list[Option]:
    """The first option is the one to use when no row can be held out."""
    if plain or (metric is not None and metric not in _GEOMETRIC):
        return [Option(Recipe(), metric or "euclidean", 0)]
    features = sample.features
    shape, n_columns = features.image_shape, features.dense.shape[1]
    mixes = _for_images(sample) if shape else []
    if n_columns and (not shape or n_columns <= _TINY_IMAGE):
        mixes += _for_tables(sample)
    if features.text is not None:
        mixes = _for_text(sample, mixes)
    width = 32 if len(sample) < _MANY_ROWS else 12
    options: dict[tuple[Parts, str], Option] = {}
    for mix in sorted(mixes, key=lambda mix: mix.tier):
        option = Option(
            Recipe(mix.parts, shape, width, sample.seed), metric or mix.metric, mix.tier
        )
        options.setdefault((mix.parts, option.metric), option)
    return list(options.values())


def _equal(*names: str) -> Parts:
    return tuple((name, 1.0) for name in names)


def _for_tables(sample: Sample) -> list[_Mix]:
    features = sample.features
    mixes = [
        _Mix(0, _equal("standard")),
        _Mix(1, _equal("squashed"), "manhattan"),
        _Mix(1, _equal("weighted")),
        _Mix(1, (("fisher", 1.0), ("weighted", 0.5))),
    ]
    # Numbers that share a unit, such as coordinates, may be best left alone.
    if "indicator" not in features.kinds and features.text is None and _is_modest(features.dense):
        mixes.append(_Mix(1, ()))
        if features.dense.shape[1] >= _EMBEDDING_WIDTH:
            mixes.append(_Mix(1, (), "cosine"))
    if len(sample) < _ROWS_TO_LEARN:
        return mixes
    mixes += [_Mix(2, _equal("linear")), _Mix(3, _equal("network"))]
    if (sample.n_classes or 0) > boosting.MOST_CLASSES:
        return mixes
    if features.dense.shape[1] >= _COLUMNS_TO_SIFT:
        mixes += [_Mix(2, _equal("key")), _Mix(3, (("trees", 0.5), ("focused network", 1.0)))]
    return [
        *mixes,
        _Mix(2, _equal("important"), "manhattan"),
        _Mix(3, (("trees", 1.0), ("important", 0.5))),
        _Mix(3, (("trees", 0.5), ("network", 1.0))),
        _Mix(3, _equal("trees", "network", "important")),
    ]


def _is_modest(dense: np.ndarray) -> bool:
    """Whether squared differences are safe from overflow."""
    return max(-float(dense.min()), float(dense.max())) < 1e100


def _for_images(sample: Sample) -> list[_Mix]:
    # With few classes there are few discriminant axes, and an angle alone says too little.
    angular = "cosine" if (sample.n_classes or 0) >= _CLASSES_FOR_ANGLES else "euclidean"
    mixes = [
        _Mix(0, ()),
        _Mix(1, _equal("eigen"), "manhattan"),
        _Mix(1, _equal("gradient axes")),
        _Mix(2, _equal("fisher pixels"), angular),
        _Mix(2, _equal("fisher gradients"), angular),
        _Mix(2, _equal("fisher gradients", "fisher pixels", "gradient axes")),
    ]
    if len(sample) >= _ROWS_FOR_IMAGE_NETWORK:
        mixes.append(_Mix(3, _equal("gradient network", "pixel network", "gradient axes")))
    return mixes


def _for_text(sample: Sample, beside: list[_Mix]) -> list[_Mix]:
    """Mixes for sparse columns, alone or beside the mixes for the dense ones."""
    text = sample.features.text
    mixes = [_Mix(0, _equal("terms")), _Mix(1, _equal("weighted terms"))]
    scored = len(sample) >= _ROWS_TO_LEARN and (sample.n_classes or 0) <= terms.MOST_CLASSES
    if scored:
        mixes.append(_Mix(2, _equal("term scores", "terms")))
    if not beside:
        lengths = text[:1000].power(2) @ np.ones(text.shape[1])
        return mixes if np.allclose(lengths[lengths > 0], 1, atol=1e-3) else [*mixes, _Mix(1, ())]
    both = [_Mix(0, _equal("standard", "terms")), _Mix(1, _equal("weighted", "weighted terms"))]
    if scored:
        richest = beside[-1].parts
        both += [
            _Mix(2, _equal("weighted", "term scores")),
            _Mix(3, (*richest, ("term scores", 0.5))),
            _Mix(3, (*richest, ("term scores", 1.5))),
        ]
    return both + beside + mixes
