"""nearkin predict"""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nearkin import progress
from nearkin.cli import options
from nearkin.cli.terminal import note, printable

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# A spreadsheet reads these as values, though they start as formulas do.
_SIGNED_VALUE = re.compile(r"[+-]+|[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?")
_NEEDS_QUOTES = re.compile(r'[",;\r\n]')
_LARGEST_PIECE = 8192  # Rows in one task on a cluster.


def register(subparsers: Any) -> None:
    parser = options.add_model_command(
        subparsers, "predict", run, "print a CSV with a prediction and a confidence for each row"
    )
    options.add_data(parser, "the rows to predict")
    options.add_min_confidence(parser)
    parser.add_argument(
        "--raw", action="store_true", help="for programs: do not defuse formulas or escapes"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="share the rows among this Dask cluster's workers"
    )


def run(arguments: Namespace) -> None:
    import numpy as np

    from nearkin.workflow.model import load

    model = load(arguments.model)
    floor = model.confidence_floor(arguments.min_confidence)
    guard = str if arguments.raw else inert
    labels = [] if model.classes is None else [str(label) for label in model.classes]
    if changed := [label for label in labels if guard(label) != label]:
        note(f"Labels such as {changed[0]!r} are escaped to stay text. --raw prints them as is.")
    cells = np.array([*(_quoted(guard(label)) for label in labels), ""], object)
    header = "prediction,confidence"
    chunks = model.stream(arguments.data, **options.reading(arguments))
    with (
        _answering(model, chunks, arguments.scheduler) as answers,
        progress.bar("Predicting", None) as advance,
        progress.showing(False),
    ):
        for rows, (prediction, confidence) in answers:
            columns: list[Any]
            if labels:
                answered = np.where(confidence < floor, -1, prediction)
                columns = [cells[answered], map(repr, confidence.tolist())]
            else:
                columns = [map(repr, prediction.tolist()), [""] * len(rows)]
            if rows.origin_unit == "file":
                columns.append([_quoted(guard(name)) for name in rows.origins.tolist()])
            if header:
                print(header + ",file" * (rows.origin_unit == "file"))
                header = ""
            sys.stdout.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")
            advance(len(rows))


@contextmanager
def _answering(model: Any, chunks: Iterator[Any], scheduler: str | None) -> Iterator[Iterator[Any]]:
    """Each chunk's rows with their answers, in order, from this process or from a cluster."""
    if scheduler is None:
        yield ((rows, model.answer(features)) for rows, features in chunks)
        return
    from dataclasses import replace

    from nearkin.distributed import cluster
    from nearkin.search.threads import slices

    def pieces() -> Iterator[Any]:
        for rows, features in chunks:
            size = min(_LARGEST_PIECE, cluster.BATCH_BYTES // (features.dense[:1].nbytes + 1) + 1)
            yield from ((rows[run], features[run]) for run in slices(len(rows), size))

    with cluster.connect(scheduler) as client:
        model.index.prepare(model.k)
        # Workers need the index, but not the training rows as they were typed.
        yield cluster.map_with(client, type(model).answer, replace(model, batches=[]), pieces())


def inert(text: str) -> str:
    """Text that no terminal obeys and no spreadsheet runs. Labels such as +1 stay as typed."""
    text = printable(text)
    is_formula = _FORMULA_START.match(text) and not _SIGNED_VALUE.fullmatch(text)
    return f"'{text}" if is_formula else text


def _quoted(text: str) -> str:
    """A CSV cell. Semicolons are quoted too, as many spreadsheets split on them."""
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
