"""The evidence behind one prediction."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.features.features import Features
from nearkin.readers.dataset import Dataset
from nearkin.search.pairwise import pairwise_distances
from nearkin.workflow import wording

if TYPE_CHECKING:
    from nearkin.workflow.model import Model

MOST_NEIGHBOURS = 100  # Ties can bring in thousands of voters. The rest are added up by label.
_COLUMNS_NAMED = 3
_COLUMNS_TRIED = 500
_MOST_MATRIX_VALUES = 1000
_SPACING_SAMPLE = 500
_FAR_QUANTILE = 0.99


@dataclass(frozen=True, eq=False)
class Row:
    """A row as a person would want to see it."""

    source: str
    origin: str  # "line 12", "row 3" or a file's name.
    values: dict[str, Any]
    image: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Neighbour:
    id: int
    label: Any
    distance: float
    share: float
    differs_in: list[str]  # The columns that most set it apart from the query, largest first.
    row: Row


@dataclass(frozen=True, eq=False)
class Explanation:
    """A prediction and its voters. The shares of `neighbours` and `others` add up to 1."""

    query: Row
    prediction: Any
    confidence: float | None  # None for regression.
    votes: dict[Any, float]  # Each label's share, largest first. Empty for regression.
    neighbours: list[Neighbour]
    others: tuple[int, float]  # The number and the joint share of the voters not listed.
    far: bool  # Its nearest neighbour is farther off than that of 99% of the training rows.

    def as_dict(self) -> dict[str, Any]:
        """The explanation as JSON-ready values, without images."""

        def plain(row: Row) -> dict[str, Any]:
            return {"source": row.source, "origin": row.origin, "values": row.values}

        return {
            "query": plain(self.query),
            "prediction": self.prediction,
            "confidence": self.confidence,
            "far": self.far,
            "votes": [{"label": label, "share": share} for label, share in self.votes.items()],
            "neighbours": [
                {name: value for name, value in vars(voter).items() if name != "row"}
                | plain(voter.row)
                for voter in self.neighbours
            ],
            "others": dict(zip(("rows", "share"), self.others, strict=True)),
        }

    def _repr_html_(self) -> str:
        return wording.as_html(wording.answer(self), {}, wording.voter_table(self))


def explain(model: Model, query: Dataset, features: Features) -> Explanation:
    """Explain the one row of `query`."""
    vector = model.representation.transform(features)
    ids, distances, shares = model.electorate.voters(vector, model.k, model.weighting)
    (prediction,), (confidence,) = model.answer(features)
    votes = {}
    if model.classes is not None:
        totals = np.bincount(model.targets[ids], shares)
        ranked = sorted(
            np.flatnonzero(totals), key=lambda code: (code != prediction, -totals[code])
        )
        votes = {model.label(code): float(totals[code]) for code in ranked}
    neighbours = [
        neighbour(model, features, *voter)
        for voter in zip(ids[:MOST_NEIGHBOURS], distances, shares, strict=False)
    ]
    return Explanation(
        query=describe(model, query, features),
        prediction=model.label(prediction),
        confidence=None if model.classes is None else float(confidence),
        votes=votes,
        neighbours=neighbours,
        others=(len(ids[MOST_NEIGHBOURS:]), float(shares[MOST_NEIGHBOURS:].sum())),
        far=bool(distances[0] > _usual_spacing(model)),
    )


def neighbour(
    model: Model, query: Features, row_id: int, distance: float, share: float
) -> Neighbour:
    ((row, features),) = model.training_rows([row_id])
    return Neighbour(
        id=int(row_id),
        label=model.label(model.targets[row_id]),
        distance=float(distance),
        share=float(share),
        differs_in=_differing_columns(model, query, features),
        row=describe(model, row, features),
    )


def describe(model: Model, row: Dataset, features: Features) -> Row:
    values, image = {}, None
    if features.image_shape:
        image = features.dense[0].reshape(features.image_shape)
    elif row.table is not None:
        used = set(model.encoder.schema.needed or row.columns)
        values = {name: value for name, value in row.values(0).items() if name in used}
    elif features.text is None:
        read = row.matrix if isinstance(row.matrix, np.ndarray) else features.dense
        values = dict(zip(features.sources, read[0].tolist(), strict=False))
    else:  # Sparse input, whose zeros are left out.
        text = features.text
        entries = zip(text.indices[:_MOST_MATRIX_VALUES], text.data, strict=False)
        values = {f"column {column + 1}": value.item() for column, value in entries}
    return Row(row.source, row.origin(0), values, image)


def _usual_spacing(model: Model) -> float:
    """The distance within which 99% of a sample of the training rows have another row."""
    if len(model) < 2:
        return np.inf
    sample = model.index.ids[:: -(-len(model) // _SPACING_SAMPLE)]
    distances, _ = model.index.search(model.index.rows(sample), 2)
    return float(np.quantile(distances[:, 1], _FAR_QUANTILE, method="higher"))


def _differing_columns(model: Model, query: Features, other: Features) -> list[str]:
    """Rank columns by how far the query moves when it takes the neighbour's value in that one.

    Measuring the move after the representation makes this right for learned metrics too.
    """
    if query.image_shape:
        return []
    gaps = np.abs(query.dense[0].astype(np.float64) - other.dense[0])
    widest = np.argsort(-gaps, kind="stable")[: min(np.count_nonzero(gaps), _COLUMNS_TRIED)]
    names = list(dict.fromkeys(query.sources[column] for column in widest))
    swapped = np.array(names, str)[:, None] == np.array(query.sources, str)
    dense = np.where(swapped, other.dense, query.dense)
    trials = [replace(query[np.zeros(len(names), int)], dense=dense)] if names else []
    worded = [name for name, kind in model.encoder.column_kinds.items() if kind == "text"]
    if worded and query.text is not None and (query.text != other.text).nnz:
        names.append(" and ".join(worded))
        trials.append(replace(query, text=other.text))
    if not trials:
        return []
    start = model.representation.transform(query)
    moves = np.concatenate(
        [
            pairwise_distances(start, model.representation.transform(trial), model.metric)[0]
            for trial in trials
        ]
    )
    ranked = np.argsort(-moves, kind="stable")[:_COLUMNS_NAMED]
    return [names[place] for place in ranked if moves[place] > 0]
