"""The named blocks of coordinates from which representations are put together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from nearkin.selection import boosting, nca, projections, scaling, terms
from nearkin.selection.steps import Gradients, Step, Thumbnail, Trees

if TYPE_CHECKING:
    from nearkin.selection.workshop import Workshop


@dataclass(frozen=True)
class Block:
    """How to learn a step from the output of another block, or from "dense" or "text"."""

    source: str
    learn: Callable[[Any, Workshop], Step]
    description: str


def _plain(learn: Callable[..., Step], **options: Any) -> Callable[[Any, Workshop], Step]:
    return lambda rows, shop: learn(rows, shop.sample, **options)


def _sized(learn: Callable[..., Step]) -> Callable[[Any, Workshop], Step]:
    return lambda rows, shop: learn(rows, shop.sample, shop.width)


def _of_images(step: Callable[..., Step], size: int) -> Callable[[Any, Workshop], Step]:
    return lambda rows, shop: step(shop.image_shape, size)


def _by_gain(power: int) -> Callable[[Any, Workshop], Step]:
    def learn(rows: Any, shop: Workshop) -> Step:
        trees = shop.step("trees")
        assert isinstance(trees, Trees)
        return scaling.weights_from(trees.gains**power, most_columns=2 * shop.width)

    return learn


_fisher = partial(_plain, projections.fisher)

BLOCKS = {
    "standard": Block("dense", _plain(scaling.standardise), "standardised columns"),
    "squashed": Block("dense", _plain(scaling.squash), "columns with their tails pulled in"),
    "weighted": Block("squashed", _plain(scaling.weigh), "columns weighted by relevance"),
    "narrow": Block("squashed", _plain(projections.narrow), "the main columns and axes"),
    "fisher": Block("narrow", _fisher(shrinkage=0.05), "discriminant axes"),
    "linear": Block("narrow", _sized(nca.linear_metric), "a learned linear metric"),
    "network": Block("narrow", _sized(nca.network_metric), "a learned non-linear metric"),
    "trees": Block("narrow", _plain(boosting.boost), "boosted-tree scores"),
    "important": Block("narrow", _by_gain(1), "columns weighted by importance"),
    "key": Block("narrow", _by_gain(2), "the most important columns"),
    "focused network": Block(
        "important", _sized(nca.network_metric), "a non-linear metric on the important columns"
    ),
    "terms": Block("text", _plain(terms.unit_terms), "terms"),
    "weighted terms": Block("text", _plain(terms.weigh_terms), "terms weighted by relevance"),
    "term scores": Block("weighted terms", _plain(terms.score_terms), "term scores"),
    "thumbnail": Block("dense", _of_images(Thumbnail, 32), "pixels"),
    "eigen": Block("thumbnail", _plain(projections.eigen), "principal axes of pixels"),
    "fisher pixels": Block("eigen", _fisher(shrinkage=1.0), "discriminant axes of pixels"),
    "pixel network": Block("eigen", _sized(nca.network_metric), "a learned metric on pixels"),
    "gradients": Block("dense", _of_images(Gradients, 7), "gradient histograms"),
    "gradient axes": Block("gradients", _plain(projections.eigen), "gradient histograms"),
    "fisher gradients": Block(
        "gradient axes", _fisher(shrinkage=1.0), "discriminant axes of gradient histograms"
    ),
    "gradient network": Block(
        "gradient axes", _sized(nca.network_metric), "a learned metric on gradient histograms"
    ),
}
