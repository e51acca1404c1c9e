"""A trained model: raw rows in, predictions out, with the evidence for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin import storage
from nearkin.errors import InputError
from nearkin.estimators.voting import Electorate
from nearkin.features.encoder import Encoder, Overrides
from nearkin.features.features import Features
from nearkin.readers.dataset import Dataset, listing
from nearkin.readers.labels import Targets, check_label_column, match_labels
from nearkin.readers.read import read_chunks
from nearkin.readers.target import labelled_rows
from nearkin.search.index import Index
from nearkin.selection.calibration import Calibration
from nearkin.selection.recipe import Representation
from nearkin.workflow import wording
from nearkin.workflow.classes import label_column
from nearkin.workflow.evaluation import Evaluation, evaluate
from nearkin.workflow.examples import Batch
from nearkin.workflow.explanation import Explanation, explain
from nearkin.workflow.inputs import (
    check_whole_number,
    read_labelled,
    read_with_labels,
    rows_to_query,
    sort_options,
    tell,
)
from nearkin.workflow.suspects import find_suspects

if TYPE_CHECKING:
    import pandas as pd

KIND = "model"


class Answers(NamedTuple):
    """Class codes with their confidences, or numbers with NaN confidences."""

    prediction: np.ndarray
    confidence: np.ndarray


@dataclass(eq=False, repr=False)
class Model:
    """What `nearkin.train` returns and `nearkin.load` reads.

    Methods that read data take a path, a frame or an array, and the keywords `separator`,
    `header`, `encoding`, `sheet`, `decimal` and `date_order`.
    """

    encoder: Encoder
    representation: Representation
    calibration: Calibration
    index: Index
    batches: list[Batch]
    targets: np.ndarray  # By row id: a position in `classes`, or the number to predict.
    classes: np.ndarray | None  # None for regression.
    k: int
    metric: str
    weighting: str
    min_confidence: float | None = None
    label_type: dict[str, Any] | None = None
    training: dict[str, Any] = field(default_factory=dict)  # What `train` read, chose and scored.
    evaluation: Evaluation | None = None  # The test that `train` ran. It is not saved.

    def __len__(self) -> int:
        return len(self.index)

    def predict(
        self, data: Any, *, min_confidence: float | None = None, **options: Any
    ) -> pd.DataFrame:
        """A prediction and a confidence for each row. Below `min_confidence`, no prediction."""
        import pandas as pd

        floor = self.confidence_floor(min_confidence)
        chunks: list[Answers] = []
        files: list[str] = []
        for rows, features in self.stream(data, **options):
            chunks.append(self.answer(features))
            files.extend(rows.origins if rows.origin_unit == "file" else ())
        prediction, confidence = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
        if self.classes is not None:
            codes = np.where(confidence < floor, -1, prediction)
            prediction = label_column(codes, self.classes, self.label_type, nullable=floor > 0)
        frame = pd.DataFrame({"prediction": prediction, "confidence": confidence})
        if isinstance(data, pd.DataFrame):
            frame.index = data.index
        return frame.assign(file=files) if files else frame

    def evaluate(
        self, data: Any, *, min_confidence: float | None = None, **options: Any
    ) -> Evaluation:
        """Score the model on labelled rows, or on a pair of rows and labels."""
        floor = self.confidence_floor(min_confidence)
        reading, spelling = sort_options(options)
        rows = read_labelled(data, reading, self.encoder.schema)
        evaluation = evaluate(self, rows, self.match(rows, spelling), spelling, floor)
        tell(evaluation.features.notes)
        return evaluation

    def explain(self, data: Any, row: int = 0, **options: Any) -> Explanation:
        """The neighbours behind the prediction for one row, counted from 0."""
        return explain(self, *self.query_row(data, row, **options))

    def suspects(self) -> pd.DataFrame:
        """The training rows that their neighbours outvote, most suspect first, indexed by id."""
        import pandas as pd

        found = find_suspects(self)
        own, suggested = self.targets[found.ids], found.suggested
        if self.classes is not None:
            own, suggested = self.classes[own], self.classes[suggested]
        columns = {"label": own, "suggested": suggested, "strength": found.strength}
        return pd.DataFrame(columns, pd.Index(found.ids, name="id"))

    def add(self, data: Any, **options: Any) -> np.ndarray:
        """Learn labelled rows, of new classes too, without choosing again. Returns their ids."""
        reading, spelling = sort_options(options)
        rows = labelled_rows(read_with_labels(data, reading, self.encoder.schema))
        targets = self.match(rows, spelling)
        features = self.encoder.transform(rows, spelling)
        tell(features.notes)
        vectors = self.representation.transform(features)
        batch = Batch.of(rows, self.encoder, features, vectors, spelling)
        if repeats := self.has_twin(batch.fingerprints).sum():
            tell([f"{repeats:,} of the added rows have the same values as rows in the model."])
        ids = np.asarray(self.index.add(vectors))
        self.batches.append(replace(batch, ids=ids))
        self.targets = np.concatenate([self.targets, targets.values])
        if self.classes is not None and targets.classes is not None:
            if targets.classes.dtype != self.classes.dtype and self.classes.dtype.kind != "U":
                self.label_type = None  # The old type cannot hold the new labels.
            self.classes = targets.classes
        self._changed()
        return ids

    def remove(self, ids: int | Iterable[int]) -> None:
        """Erase training rows. Other rows keep their ids."""
        wanted = sorted(set(ids)) if isinstance(ids, Iterable) else [ids]
        if any(isinstance(row_id, bool | np.bool_) for row_id in wanted):
            raise InputError("remove takes row ids, not a mask: pass model.index.ids[mask]")
        known = np.isin(wanted, self.index.ids)
        if not known.all():
            unknown = [row_id for row_id, found in zip(wanted, known, strict=True) if not found]
            raise InputError(f"the model has no row with id {listing(unknown)}")
        if len(self) - len(wanted) < self.k:
            raise InputError(
                f"that would leave {len(self) - len(wanted):,} rows, and k is {self.k:,}"
            )
        gone = np.array(wanted, np.int64)
        self.index.remove(gone)
        self.batches = [kept for batch in self.batches if len((kept := batch.without(gone)).ids)]
        self.targets = self.targets.copy()
        self.targets[gone] = 0
        self._changed()

    def info(self) -> dict[str, Any]:
        """The model's settings and contents, and what `train` measured, as JSON-ready values."""
        sizes = None
        if self.classes is not None:
            counts = np.bincount(self.targets[self.index.ids], minlength=len(self.classes))
            sizes = {str(name): int(n) for name, n in zip(self.classes, counts, strict=True) if n}
        return {
            "task": "regression" if self.classes is None else "classification",
            "target": self.encoder.schema.target,
            "k": self.k,
            "metric": self.metric,
            "weighting": self.weighting,
            "representation": self.representation.description,
            "min_confidence": self.min_confidence,
            "model_rows": len(self),
            "classes": sizes,
            "columns": self.encoder.column_kinds,
            "dropped_columns": list(self.encoder.dropped),
            "dropped_reasons": self.encoder.dropped,
            "sources": [
                {"source": batch.packed["source"], "rows": len(batch.ids)}
                | {"first_id": int(batch.ids[0]), "last_id": int(batch.ids[-1])}
                for batch in self.batches
            ],
        } | self.training

    def save(self, path: storage.FilePath) -> None:
        """Write the model, with its training rows. Only another model is ever replaced."""
        self.index.prepare(self.k)  # Saved with its engines, a large model answers at once.
        state = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        state |= {name: getattr(self, name).state() for name in _FITTED_FIELDS}
        storage.save(path, KIND, state | {"batches": [batch.state() for batch in self.batches]})

    @cached_property
    def electorate(self) -> Electorate:
        n_classes = None if self.classes is None else len(self.classes)
        return Electorate(self.index, self.targets, n_classes)

    def answer(self, features: Features) -> Answers:
        vectors = self.representation.transform(features)
        outcome = self.electorate.predict(vectors, self.k, self.weighting)
        if self.classes is None:
            return Answers(outcome.prediction, np.full(len(features), np.nan))
        return Answers(outcome.prediction, self.calibration(outcome))

    def stream(self, data: Any, **options: Any) -> Iterator[tuple[Dataset, Features]]:
        """Read and encode a piece at a time, in constant memory."""
        reading, spelling = sort_options(options)
        told: set[str] = set()
        for chunk in read_chunks(data, reading, like=self.encoder.schema):
            rows = rows_to_query(chunk)
            check_label_column(rows, self.classes)
            features = self.encoder.transform(rows, spelling)
            tell(note for note in rows.notes + features.notes if note not in told)
            told.update(rows.notes + features.notes)
            yield rows, features

    def query_row(self, data: Any, row: int, **options: Any) -> tuple[Dataset, Features]:
        """One row, encoded among the rows around it, just as `predict` would encode it."""
        check_whole_number("the row", row, least=0)
        passed = 0
        for rows, features in self.stream(data, **options):
            if row < passed + len(rows):
                return rows[[row - passed]], features[[row - passed]]
            passed += len(rows)
        raise InputError(f"{rows.source} has only {wording.count(passed, 'row')}")

    def match(self, rows: Dataset, spelling: Overrides) -> Targets:
        """Encode the labels of later rows by this model's classes."""
        targets = match_labels(rows, self.classes, spelling.decimal)
        tell(rows.notes + targets.notes)
        return targets

    def label(self, target: Any) -> Any:
        """The label for a class code, or the number itself."""
        return float(target) if self.classes is None else self.classes[target].item()

    def training_rows(self, ids: Any) -> list[tuple[Dataset, Features]]:
        """The rows with these ascending ids as read and as encoded, a source at a time."""
        groups = np.split(ids, np.searchsorted(ids, [batch.ids[0] for batch in self.batches[1:]]))
        pairs = zip(self.batches, groups, strict=True)
        return [batch.rows(group, self.index, self.encoder) for batch, group in pairs if len(group)]

    def has_twin(self, prints: np.ndarray) -> np.ndarray:
        return np.isin(prints, np.concatenate([batch.fingerprints for batch in self.batches]))

    def confidence_floor(self, min_confidence: float | None) -> float:
        """The confidence below which to abstain: the one given, or else the model's own."""
        floor = self.min_confidence if min_confidence is None else min_confidence
        check_min_confidence(floor, regression=self.classes is None)
        return floor or 0.0

    def _changed(self) -> None:
        self.__dict__.pop("electorate", None)
        self.training = self.training | {"changed_since_test": True}
        self.evaluation = None

    def __repr__(self) -> str:
        return (
            f"<nearkin.Model of {self.encoder.schema.target!r}: k={self.k}, {self.metric}, "
            f"{len(self):,} rows>"
        )

    def _repr_html_(self) -> str:
        return wording.as_html(wording.verdict(self.info()), wording.facts(self.info()))


_FITTED_FIELDS: dict[str, Any] = {
    "encoder": Encoder,
    "representation": Representation,
    "calibration": Calibration,
    "index": Index,
}
_PLAIN_FIELDS = (
    *("targets", "classes", "k", "metric", "weighting"),
    *("min_confidence", "label_type", "training"),
)


def load(path: storage.FilePath, *, verify: bool = False) -> Model:
    """Read a saved model. `verify` checks every byte, however large the file."""
    state = storage.load(path, KIND, verify=verify)
    fields = {name: state[name] for name in _PLAIN_FIELDS}
    fields |= {name: kind.from_state(state[name]) for name, kind in _FITTED_FIELDS.items()}
    return Model(batches=[Batch.from_state(batch) for batch in state["batches"]], **fields)


def check_min_confidence(min_confidence: float | None, *, regression: bool) -> None:
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise InputError(f"the minimum confidence must be from 0 to 1, not {min_confidence}")
    if min_confidence and regression:
        raise InputError("a regression model has no confidence, so it cannot abstain")
