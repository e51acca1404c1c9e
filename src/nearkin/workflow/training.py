"""From a data set to a chosen, tested and refitted model."""

from dataclasses import asdict, replace
from numbers import Integral
from typing import Any

from nearkin.errors import InputError
from nearkin.features.encoder import Encoder, Overrides
from nearkin.features.features import Features
from nearkin.readers.dataset import Dataset, listing
from nearkin.readers.labels import Targets, make_targets
from nearkin.readers.read import read
from nearkin.readers.target import labelled_rows, split_target
from nearkin.search.index import Index
from nearkin.selection.choose import Choice, choose
from nearkin.workflow.classes import label_type_of
from nearkin.workflow.evaluation import Evaluation, evaluate
from nearkin.workflow.examples import Batch
from nearkin.workflow.inputs import (
    check_whole_number,
    position_of,
    read_labelled,
    sort_options,
    tell,
    with_labels,
)
from nearkin.workflow.model import Model, check_min_confidence
from nearkin.workflow.splitting import Split, split_rows

_ROLES = {"drop", "keep", "numeric", "categorical", "text", "date"}


def train(
    data: Any,
    target: Any = None,
    *,
    test: Any = None,
    k: int | None = None,
    metric: str | None = None,
    plain: bool = False,
    split: str | tuple[float, ...] | None = None,
    seed: int = 0,
    task: str | None = None,
    min_confidence: float | None = None,
    **options: Any,
) -> Model:
    """Choose a model, score it on rows that it has never seen, then refit it on all of `data`.

    `data` and `test` are paths, frames or arrays; `test` may be a pair of rows and labels.
    `target` is a column's name, its position from 1, or the labels themselves.
    `options` override the guesses of the reader (`separator`,
    `header`, `encoding`, `sheet`) and of the encoder (`drop`, `keep`, `numeric`, `categorical`,
    `text`, `date`, `decimal`, `date_order`, `image_shape`).
    """
    for role in _ROLES & options.keys():
        given = () if options[role] is None else options[role]
        columns = [given] if isinstance(given, str | Integral) else given
        options[role] = [position_of(column, data) for column in columns]
    reading, overrides = sort_options(options)
    check_whole_number("the seed", seed, least=0)
    if k is not None:
        check_whole_number("k", k, least=1)
    if not isinstance(metric, str | None):
        raise InputError("a model saves its metric by name. For a function, use nearkin.Index")
    source = read(data, reading)
    by_column = target is None or isinstance(target, str | Integral)
    rows = labelled_rows(
        split_target(source, position_of(target, data))
        if by_column
        else with_labels(source, target)
    )
    targets = make_targets(rows, task, overrides.decimal)
    check_min_confidence(min_confidence, regression=targets.classes is None)
    if targets.classes is not None and len(targets.classes) < 2:
        raise InputError(
            f"{rows.source}: every row has the label {listing(targets.classes.tolist())}, "
            "and training needs two classes"
        )
    own_test = source.test if test is None else None
    parts = split_rows(targets, split, seed, has_test=test is not None or own_test is not None)
    notes = [*rows.notes, *targets.notes, *parts.notes]
    tell(notes)
    _check_k(k, parts)

    # Nothing that is fitted or chosen below sees the test rows.
    seen, seen_targets = rows, targets
    if len(parts.test):
        seen, seen_targets = rows[parts.seen], replace(targets, values=targets.values[parts.seen])
    encoder = Encoder.fit(seen, plain, overrides)
    test_rows = None
    if test is not None:  # Read now, so that a bad file is reported before the long work.
        test_rows = read_labelled(test, reading, encoder.schema)
    elif own_test is not None:
        test_rows = labelled_rows(encoder.schema.align(own_test))
    features = encoder.transform(seen, overrides)
    fixed: Any = {"k": k, "metric": metric, "plain": plain, "seed": seed}
    validation = parts.validation
    choice = choose(
        features, seen_targets.values, targets.n_classes, validation=validation, **fixed
    )
    settings = {
        "min_confidence": min_confidence,
        "label_type": label_type_of(data, target, rows.target or ""),
    }
    model = _fit(choice, encoder, seen, features, seen_targets, overrides, settings)
    del features, seen

    evaluation, floor = None, min_confidence or 0.0
    if test_rows is not None:
        evaluation = evaluate(model, test_rows, model.match(test_rows, overrides), overrides, floor)
        tell(evaluation.features.notes)
    elif len(parts.test):
        truth = replace(targets, values=targets.values[parts.test])
        evaluation = evaluate(model, rows[parts.test], truth, overrides, floor)
        refitted = Encoder.fit(rows, plain, overrides)
        # A borderline column may now be guessed another way, and the choice would not fit it.
        if (refitted.column_kinds, refitted.schema) == (encoder.column_kinds, encoder.schema):
            encoder = refitted
        model = _fit(
            choice, encoder, rows, encoder.transform(rows, overrides), targets, overrides, settings
        )
    tell(encoder.notes)
    model.evaluation = evaluation
    model.training = {
        "source": source.source,
        "rows": len(source),
        "seed": int(seed),
        "refitted": bool(len(parts.test)),
        "notes": [*notes, *encoder.notes],
        **_record(parts, choice, evaluation),
    }
    return model


def _fit(
    choice: Choice,
    encoder: Encoder,
    rows: Dataset,
    features: Features,
    targets: Targets,
    overrides: Overrides,
    settings: dict[str, Any],
) -> Model:
    representation = choice.recipe.fit(features, targets.values, targets.n_classes)
    vectors = representation.transform(features)
    return Model(
        encoder=encoder,
        representation=representation,
        calibration=choice.calibration,
        index=Index(vectors, choice.metric),
        batches=[Batch.of(rows, encoder, features, vectors, overrides)],
        targets=targets.values,
        classes=targets.classes,
        k=int(choice.k),
        metric=choice.metric,
        weighting=choice.weighting,
        **settings,
    )


def _record(parts: Split, choice: Choice, evaluation: Evaluation | None) -> dict[str, Any]:
    scores = evaluation.scores if evaluation else {}
    validating = 0 if parts.validation is None else len(parts.validation)
    return {
        "split": {
            "train": len(parts.seen) - validating,
            "validation": validating,
            "test": scores.get("rows", 0),
        },
        "test_accuracy": scores.get("accuracy"),
        "test": scores or None,
        "curve": [[int(k), float(score)] for k, score in choice.curve.items()],
        "candidates": [asdict(candidate) for candidate in choice.candidates],
    }


def _check_k(k: int | None, parts: Split) -> None:
    voters = len(parts.seen) - (0 if parts.validation is None else len(parts.validation))
    if k is not None and k > voters:
        total = len(parts.seen) + len(parts.test)
        held = f" ({total:,} before the split)" if voters < total else ""
        raise InputError(f"k is {k:,}, and there are only {voters:,} training rows{held}")
