"""The report's cases: single rows shown beside their nearest training rows."""

import base64
import io
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.features.features import Features
from nearkin.readers.dataset import Dataset
from nearkin.report.maps import as_pixels
from nearkin.workflow import wording
from nearkin.workflow.evaluation import Evaluation
from nearkin.workflow.explanation import Row, describe, neighbour
from nearkin.workflow.model import Model
from nearkin.workflow.suspects import Suspects, find_suspects

Case = dict[str, Any]

_CASES = 6
_NEIGHBOURS = 3
_COLUMNS = 6
_THUMBNAIL_SIDE = 128
_LISTED_SUSPECTS = 50
# Bounds the search for suspects, in queries x rows x columns.
_SUSPECT_BUDGET = 1.2e11
_SUSPECT_RANGE = (200, 20_000)


def mistake_cases(evaluation: Evaluation) -> list[Case]:
    model, cases = evaluation.model, []
    for row in evaluation.worst_rows(_CASES):
        prediction, confidence = (answers[row] for answers in evaluation.answers)
        case = _case(
            model, evaluation.rows[[row]], evaluation.features[[row]], evaluation.true_label(row)
        )
        answer = wording.shorten(model.label(prediction))
        cases.append(
            case | {"answer": answer, "share": None if np.isnan(confidence) else confidence}
        )
    return cases


def suspects_within_budget(model: Model) -> Suspects:
    sample = model.index.rows(model.index.ids[:100])
    # A sparse search pays more for each stored value than a dense one.
    width = 10 * sample.nnz / sample.shape[0] if sparse.issparse(sample) else sample.shape[1]
    affordable = _SUSPECT_BUDGET / (len(model) * max(width, 32))
    return find_suspects(model, int(np.clip(affordable, *_SUSPECT_RANGE)))


def suspect_cases(model: Model, suspects: Suspects) -> list[Case]:
    """The top suspects. The first few come with their neighbours."""
    cases: list[Case] = []
    listed = suspects.ids[:_LISTED_SUSPECTS]
    for row_id, suggested, strength in zip(listed, *suspects[1:3], strict=False):
        ((row, features),) = model.training_rows([row_id])
        label = model.label(model.targets[row_id])
        case = {"origin": row.origin(0), "label": wording.shorten(label)}
        if len(cases) < _CASES:
            case = _case(model, row, features, label, own_id=row_id)
        answer = wording.shorten(model.label(suggested))
        share = None if model.classes is None else strength
        cases.append(case | {"id": row_id, "answer": answer, "share": share})
    return cases


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _case(model: Model, row: Dataset, features: Features, label: object, own_id: int = -1) -> Case:
    vector = model.representation.transform(features)
    (distances,), (ids,) = model.index.search(vector, min(_NEIGHBOURS + 1, len(model)))
    others = [pair for pair in zip(ids, distances, strict=True) if pair[0] != own_id]
    nearest = [neighbour(model, features, *pair, share=0) for pair in others[:_NEIGHBOURS]]
    query = describe(model, row, features)
    differing = [name for near in nearest for name in near.differs_in]
    columns = wording.shown_columns(query, differing, _COLUMNS)

    def entry(shown: Row, its_label: object, distance: str) -> Case:
        return {
            "origin": wording.shorten(shown.origin),
            "label": wording.shorten(its_label),
            "distance": distance,
            "cells": [wording.shorten(shown.values.get(name, 0), 200) for name in columns],
            "image": None if shown.image is None else _thumbnail(shown.image),
        }

    itself = entry(query, label, "")
    rows = [itself, *(entry(near.row, near.label, f"{near.distance:.3g}") for near in nearest)]
    return itself | {"columns": [wording.shorten(name) for name in columns], "rows": rows}


def _thumbnail(image: np.ndarray) -> str:
    from PIL import Image

    picture, file = Image.fromarray(as_pixels(image)), io.BytesIO()
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    picture.save(file, "PNG")
    return data_url(file.getvalue(), "png")
