"""Coordinates from boosted trees, which see thresholds and ignore useless columns."""

import numpy as np

from nearkin.kernels.trees import CUTS, Forest, add_leaves, grow_tree
from nearkin.selection.sample import Sample
from nearkin.selection.steps import Trees

MOST_CLASSES = 32  # Each class costs a coordinate, and a number in every leaf.
_TREES = 200
_RATE = 0.08
_NODES = 255
_ROWS_PER_TREE = 6_000


def boost(rows: np.ndarray, sample: Sample) -> Trees:
    """Newton boosting with random cuts. Each tree serves all classes and sees half the rows."""
    random = sample.random()
    rows, responses = np.ascontiguousarray(rows), sample.responses
    forest = Forest(
        column=np.zeros((_TREES, _NODES), np.uint16),
        threshold=np.zeros((_TREES, _NODES), np.float32),
        child=np.zeros((_TREES, _NODES), np.uint16),
        value=np.zeros((_TREES, _NODES, responses.shape[1]), np.float32),
    )
    gains = np.zeros(rows.shape[1])
    scores = np.zeros_like(responses)
    batch_size = min(_ROWS_PER_TREE, (len(rows) + 1) // 2)
    for tree in range(_TREES):
        batch = random.choice(len(rows), batch_size, replace=False)
        expected, curvatures = _expectation(scores[batch], sample.n_classes is not None)
        # Half the cuts go to columns that have earned them, which matters among many useless ones.
        merit = gains + (gains.mean() or 1)
        urn = np.repeat(np.arange(len(merit)), np.ceil(16 * merit / merit.mean()).astype(int))
        columns = random.choice(urn, (_NODES, CUTS))
        draws = random.random((_NODES, CUTS, 2), np.float32)
        slopes = responses[batch] - expected
        grow_tree(forest, tree, rows[batch], slopes, curvatures, columns, draws, gains)
        forest.value[tree] *= _RATE
        add_leaves(Forest(*(part[tree : tree + 1] for part in forest)), rows, scores)
    used = int(forest.child.max()) + 1
    column, threshold, child, value = (part[:, :used].copy() for part in forest)
    return Trees(column, threshold, child, value, gains)


def _expectation(scores: np.ndarray, by_class: bool) -> tuple[np.ndarray, np.ndarray]:
    """The responses that the scores predict, and the curvature of the loss there."""
    if not by_class:
        return scores, np.ones_like(scores)
    if scores.shape[1] == 1:
        chances = 0.5 + 0.5 * np.tanh(scores / 2)
    else:
        chances = np.exp(np.clip(scores, -30, 30))
        chances /= np.einsum("ij->i", chances)[:, None]
    return chances, chances * (1 - chances)
