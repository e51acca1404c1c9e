"""Plots of rows. Each draws on the axes given, or on new ones, and returns them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from nearkin.errors import InputError
from nearkin.features.features import Features
from nearkin.report.style import CLASS_COLOURS, FAINT, INK, literal, styled
from nearkin.search.pairwise import pairwise_distances

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nearkin.workflow.model import Model

_MOST_POINTS = 1200
_POINTS_PER_CLASS = 20
_GRID_SIDE = 160
_BYSTANDERS = 30
_MOST_WIDENINGS = 8  # A circle may be open, as when a column has no weight.


def has_plane(model: Model) -> bool:
    """Whether rows are two numbers, so that the model can be drawn as it really is."""
    features = _features_of(model, model.index.ids[:1])
    return features.kinds == ("number", "number") and features.text is None


def plot_map(model: Model, ax: Axes | None = None) -> Axes:
    """Training rows by class: on the true decision regions, or on their two principal axes."""
    leading = _leading_classes(model, model.index.ids)
    ids = _sample(model, leading)
    if has_plane(model):
        features = _features_of(model, ids)
        points = features.dense
        ax = styled(ax, *(literal(name, 40) for name in features.sources))
        grid, extent = _grid(features, points)
        answers = model.answer(grid).prediction.reshape(_GRID_SIDE, _GRID_SIDE)
        if model.classes is None:
            scale: Any = {"vmin": model.targets[ids].min(), "vmax": model.targets[ids].max()}
        else:
            from matplotlib.colors import to_rgba_array

            answers, scale = to_rgba_array(_colours(model, leading))[answers], {}
        ax.imshow(answers, extent=extent, origin="lower", aspect="auto", alpha=0.22, **scale)
    else:
        points = _principal_axes(model.index.rows(ids), model.metric)
        ax = styled(ax, "first principal axis", "second principal axis")
        ax.set(xticks=[], yticks=[])
    _scatter(ax, model, ids, points, leading, 28 if len(ids) < 400 else 12)
    return ax


def plot_neighbours(model: Model, data: Any, row: int = 0, ax: Axes | None = None) -> Axes:
    """A query, its voters, and the circle at the k-th distance.

    With two features the axes are those features, and the circle takes the metric's own shape.
    Otherwise each row stands at its true distance from the query, in an approximate direction.
    """
    _, query = model.query_row(data, row)
    vector = model.representation.transform(query)
    voters, reach, _ = model.electorate.voters(vector, model.k, model.weighting)
    shown = min(len(model), len(voters) + _BYSTANDERS, _MOST_POINTS)
    (distances,), (ids,) = model.index.search(vector, shown)
    distances, ids = distances[np.argsort(ids)], np.sort(ids)
    if has_plane(model):
        centre, points = query.dense[0].astype(float), _features_of(model, ids).dense
        ax = styled(ax, *(literal(name, 40) for name in query.sources))
        _draw_circle(ax, model, query, np.abs(points - centre).max(axis=0), reach.max())
        if np.array_equal(vector, query.dense):  # Unscaled, so a circle should look round.
            ax.set_aspect("equal", "datalim")
    else:
        stack = sparse.vstack if sparse.issparse(vector) else np.vstack
        plane = _principal_axes(stack([vector, model.index.rows(ids)]), model.metric)
        angles = np.arctan2(*(plane[1:] - plane[0]).T)
        centre, points = np.zeros(2), distances[:, None] * _on_circle(angles)
        ax = styled(ax, "distance from the query")
        ax.plot(*reach.max() * _on_circle(np.linspace(0, 2 * np.pi, 200)).T, c=INK, linewidth=1)
        ax.set_aspect("equal", "datalim")
    voting = np.isin(ids, voters)
    for point in points[voting]:
        ax.plot(*np.transpose([centre, point]), color=FAINT, linewidth=0.8, zorder=1)
    _scatter(ax, model, ids, points, _leading_classes(model, ids), np.where(voting, 55, 18))
    ax.plot(*centre, "*", color=INK, markersize=15, markeredgecolor="white", zorder=4)
    return ax


def plot_images(
    images: Sequence[Any],
    labels: Sequence[Any] | None = None,
    columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A grid of grey or colour images, of any sizes, each above its label."""
    if not len(images) or (labels is not None and len(labels) != len(images)):
        raise InputError("give at least one image, and either no labels or one for each image")
    columns = columns or int(np.ceil(np.sqrt(len(images))))
    pitch = 1.08 if labels is None else 1.35
    ax = styled(ax)
    for position, image in enumerate(images):
        pixels = as_pixels(image)
        half_height, half_width = np.divide(pixels.shape[:2], 2 * max(pixels.shape[:2]))
        x, y = position % columns * 1.08, position // columns * pitch
        extent = (x - half_width, x + half_width, y + half_height, y - half_height)
        ax.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=extent)
        if labels is not None:
            name = literal(labels[position], max(6, 48 // columns))
            ax.text(x, y + 0.54, name, ha="center", va="top", size=8, color=INK)
    ax.set(xlim=(-0.54, columns * 1.08 - 0.54), ylim=(y + pitch - 0.54, -0.54))
    ax.set_axis_off()
    return ax


def as_pixels(image: Any) -> np.ndarray:
    """Bytes stay as they are, unless all are dark. Other values are stretched to fill 0 to 255."""
    image = np.asarray(image)
    if image.dtype == np.uint8 and image.max() >= 64:
        return image
    image = image.astype(np.float64)
    return ((image - image.min()) * (255 / (np.ptp(image) or 1))).round().astype(np.uint8)


def _features_of(model: Model, ids: np.ndarray) -> Features:
    parts = [features for _, features in model.training_rows(ids)]
    return replace(parts[0], dense=np.vstack([part.dense for part in parts]))


def _leading_classes(model: Model, ids: np.ndarray) -> np.ndarray:
    """The commonest classes, as many as there are colours."""
    if model.classes is None:
        return np.empty(0, int)
    if len(model.classes) <= len(CLASS_COLOURS):  # Then a class has one colour in every plot.
        return np.arange(len(model.classes))
    sizes = np.bincount(model.targets[ids])
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return np.sort(ranked[: len(CLASS_COLOURS)])


def _colours(model: Model, leading: np.ndarray) -> list[str]:
    assert model.classes is not None
    chosen = dict(zip(leading.tolist(), CLASS_COLOURS, strict=False))
    return [chosen.get(code, FAINT) for code in range(len(model.classes))]


def _sample(model: Model, leading: np.ndarray) -> np.ndarray:
    """Ascending ids of a seeded sample in which every coloured class can be seen."""
    shuffled = np.random.default_rng(0).permutation(model.index.ids)
    targets = model.targets[shuffled]
    of_each = [shuffled[targets == code][:_POINTS_PER_CLASS] for code in leading]
    return np.unique(np.concatenate([shuffled[:_MOST_POINTS], *of_each]))


def _grid(like: Features, points: np.ndarray) -> tuple[Features, Any]:
    """Features that cover the points with a margin, row by row, and their extent."""
    low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    xs, ys = np.linspace(low - margin, high + margin, _GRID_SIDE).T
    dense = np.column_stack([axis.ravel() for axis in np.meshgrid(xs, ys)])
    return replace(like, dense=dense), (xs[0], xs[-1], ys[0], ys[-1])


def _draw_circle(ax: Axes, model: Model, query: Features, span: np.ndarray, radius: float) -> None:
    """Trace the points at `radius` from the query, widening the view until they fit in it."""
    vector, centre = model.representation.transform(query), query.dense[0]
    for _ in range(_MOST_WIDENINGS):
        grid, extent = _grid(query, np.array([centre - span, centre + span]))
        field = pairwise_distances(vector, model.representation.transform(grid), model.metric)
        field = field.reshape(_GRID_SIDE, _GRID_SIDE)
        cut = np.array([field[:, [0, -1]].min(), field[[0, -1]].min()]) < radius
        if not cut.any():
            break
        span = np.where(cut, 2 * np.where(span > 0, span, 1), span)
    ax.contour(field, [radius], extent=extent, colors=INK, linewidths=1)


def _principal_axes(rows: Any, metric: str) -> np.ndarray:
    """Classical scaling of the rows' distances, which costs the same however wide they are."""
    from scipy.linalg import eigh

    squares = pairwise_distances(rows, metric="cosine" if metric == "cosine" else "euclidean")
    squares = squares if metric == "cosine" else squares**2  # 1 - cos is half a squared chord.
    squares = squares - squares.mean(axis=0)
    gram = (squares.mean(axis=1, keepdims=True) - squares) / 2
    count = len(gram)
    if count < 2:
        return np.zeros((count, 2))
    variances, axes = eigh(gram, subset_by_index=(count - 2, count - 1))
    return (axes * np.sqrt(np.maximum(variances, 0)))[:, ::-1]


def _on_circle(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _scatter(
    ax: Axes, model: Model, ids: np.ndarray, points: np.ndarray, leading: np.ndarray, sizes: Any
) -> None:
    targets, sizes = model.targets[ids], np.broadcast_to(sizes, len(ids))
    xs, ys = points.T
    look: Any = {"edgecolors": "white", "linewidths": 0.3, "zorder": 2}
    if model.classes is None:
        dots = ax.scatter(xs, ys, sizes, c=targets, **look)
        ax.figure.colorbar(dots, ax=ax, label=literal(model.encoder.schema.target, 40))
        return
    from matplotlib.lines import Line2D

    colours = np.array(_colours(model, leading))
    # Grey rows go underneath. The rest are shuffled, so that no class hides another.
    order = np.random.default_rng(0).permutation(len(ids))
    order = order[np.argsort(np.isin(targets[order], leading), kind="stable")]
    ax.scatter(xs[order], ys[order], sizes[order], c=colours[targets[order]], **look)
    entries = [(colours[code], literal(model.label(code))) for code in leading if code in targets]
    if not np.isin(targets, leading).all():
        entries.append((FAINT, "others"))
    widest = max(len(name) for _, name in entries)
    ax.legend(
        [Line2D([], [], linestyle="", marker="o", color=colour) for colour, _ in entries],
        [name for _, name in entries],
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=max(2, min(6, 62 // (widest + 4))),
        fontsize=9,
        frameon=False,
        handletextpad=0,
        columnspacing=0.6,
    )
