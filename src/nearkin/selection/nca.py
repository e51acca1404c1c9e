"""Learning a metric by neighbourhood components analysis, in mini-batches.

Each row of a batch picks another with chance proportional to exp(-distance). The map is moved
so that rows pick their own class, or so that the expected pick has their own target.
"""

import numpy as np

from nearkin.selection.projections import principal_axes
from nearkin.selection.sample import Sample
from nearkin.selection.steps import Linear, Network

_BATCH = 256
_HIDDEN = 128
_NOISE = 0.1
_GIVE_UP = 0.02  # Softens the loss of a row with no classmate near, which may be mislabelled.
_MANY_CLASSES = 32
_USUAL_COLUMNS = 10


def linear_metric(rows: np.ndarray, sample: Sample, width: int) -> Linear:
    """A linear map to at most `width` columns."""
    steps = int(np.clip(_effort(rows) * len(rows) / 25, 30, 400))
    network = _train(rows, sample, min(width, rows.shape[1]), 0, steps, rate=0.03, noise=0)
    return Linear(np.zeros(rows.shape[1], np.float32), network.direct)


def network_metric(rows: np.ndarray, sample: Sample, width: int) -> Network:
    """A map with one hidden layer, to at most `width` columns."""
    steps = int(np.clip(_effort(rows) * len(rows) / 16, 60, 2500))
    width = min(width, max(rows.shape[1], 16))
    return _train(rows, sample, width, _HIDDEN, steps, rate=0.01, noise=_NOISE)


def _effort(rows: np.ndarray) -> float:
    """A few columns leave less to learn, and take fewer steps."""
    return min(max(rows.shape[1] / _USUAL_COLUMNS, 0.5), 1.0)


def _train(
    rows: np.ndarray, sample: Sample, width: int, hidden: int, steps: int, rate: float, noise: float
) -> Network:
    random = sample.random()
    n_columns = rows.shape[1]
    axes = principal_axes(rows - rows.mean(axis=0), width)
    start = [
        np.ones(n_columns),  # A gate on each column lets a useless one be shut in one move.
        np.pad(axes, ((0, 0), (0, width - axes.shape[1]))),
        random.standard_normal((n_columns, hidden)) / np.sqrt(n_columns),
        random.standard_normal(hidden) / 2,
        random.standard_normal((hidden, width)) / np.sqrt(100 * max(hidden, 1)),
    ]
    weights = np.concatenate([part.ravel() for part in start], dtype=np.float32)
    pieces = np.split(weights, np.cumsum([part.size for part in start])[:-1])
    gate, direct, inward, bias, outward = (
        piece.reshape(part.shape) for piece, part in zip(pieces, start, strict=True)
    )
    momentum, energy = np.zeros_like(weights), np.zeros_like(weights)
    by_class = sample.n_classes is not None
    targets = sample.groups.astype(np.int32) if by_class else sample.responses[:, 0]

    for step, batch in enumerate(_batches(sample, steps, random), 1):
        inputs = rows[batch]
        if noise:
            inputs += noise * random.standard_normal(inputs.shape, np.float32)
        gated = inputs * gate
        active = np.maximum(gated @ inward + bias, 0)
        at_points = loss_gradient(gated @ direct + active @ outward, targets[batch], by_class)
        at_active = (at_points @ outward.T) * (active > 0)
        gradients = [
            ((at_points @ direct.T + at_active @ inward.T) * inputs).sum(axis=0),
            gated.T @ at_points,
            gated.T @ at_active,
            at_active.sum(axis=0),
            active.T @ at_points,
        ]
        gradient = np.concatenate([part.ravel() for part in gradients])
        # Adam, at a rate that warms up, holds, and falls to zero.
        momentum += 0.1 * (gradient - momentum)
        energy += 0.05 * (gradient * gradient - energy)
        pace = rate * min(1, step / 10, 2 - 2 * step / (steps + 1))
        weights -= pace * momentum / (np.sqrt(energy) + 1e-6)
    return Network(gate[:, None] * direct, gate[:, None] * inward, bias, outward)


def _batches(sample: Sample, steps: int, random: np.random.Generator) -> list[np.ndarray]:
    """Row positions for each step. With many classes, each row is given a classmate to find."""
    size = min(_BATCH, len(sample))
    if len(sample.group_sizes) <= _MANY_CLASSES:
        return [random.choice(len(sample), size, replace=False) for _ in range(steps)]
    by_group = np.argsort(sample.groups, kind="stable")
    starts = np.cumsum(sample.group_sizes) - sample.group_sizes
    rows = random.integers(len(sample), size=(steps, size // 2))
    groups = sample.groups[rows]
    classmates = by_group[starts[groups] + random.integers(sample.group_sizes[groups])]
    return [np.unique(batch) for batch in np.hstack([rows, classmates])]


def loss_gradient(points: np.ndarray, targets: np.ndarray, by_class: bool) -> np.ndarray:
    """The gradient of the batch's mean loss with respect to its points.

    A row's loss is -log(chance of picking its class + _GIVE_UP), or the squared error of the
    expected pick.
    """
    lengths = np.einsum("ij,ij->i", points, points)
    distances = points @ (-2 * points.T)
    distances += lengths
    distances += lengths[:, None]
    np.sqrt(np.maximum(distances, 1e-3, out=distances), out=distances)
    np.fill_diagonal(distances, 1e30)
    picks = distances.min(axis=1, keepdims=True) - distances
    np.exp(np.maximum(picks, -30, out=picks), out=picks)  # The floor avoids slow subnormals.
    totals = picks.sum(axis=1)
    if by_class:
        pulls = (targets[:, None] == targets).astype(points.dtype)
        right = np.einsum("ij,ij->i", picks, pulls) / totals
        pulls -= right[:, None]
        strength = 1 / (right + _GIVE_UP)
    else:
        expected = picks @ targets / totals
        pulls = targets - expected[:, None]
        strength = 2 * (targets - expected)
    np.fill_diagonal(picks, 0)
    pulls *= picks
    pulls *= (strength / totals / len(points))[:, None]
    pulls /= distances
    weight = pulls.sum(axis=1) + pulls.sum(axis=0)
    return weight[:, None] * points - pulls @ points - pulls.T @ points
