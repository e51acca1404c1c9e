"""nearkin add and nearkin remove"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from nearkin.cli import options

if TYPE_CHECKING:
    from nearkin.workflow.model import Model


def register(subparsers: Any) -> None:
    parser = options.add_model_command(
        subparsers, "add", add, "add labelled rows to a model, without choosing again"
    )
    options.add_data(parser, "rows with the model's columns and their labels")

    parser = options.add_model_command(
        subparsers, "remove", remove, "erase training rows from a model"
    )
    parser.add_argument("ids", type=int, nargs="+", metavar="ID", help="as explain shows them")


def add(arguments: Namespace) -> None:
    from nearkin.workflow.wording import count

    with _editing(arguments.model) as model:
        ids = model.add(arguments.data, **options.reading(arguments))
    given = f"id {ids[0]}" if len(ids) == 1 else f"ids {ids[0]} to {ids[-1]}"
    print(f"Added {count(len(ids), 'row')} ({given}). The model has {count(len(model), 'row')}.")


def remove(arguments: Namespace) -> None:
    from nearkin.workflow.wording import count

    with _editing(arguments.model) as model:
        model.remove(arguments.ids)
    removed = len(set(arguments.ids))
    print(f"Removed {count(removed, 'row')}. The model has {count(len(model), 'row')}.")


@contextmanager
def _editing(path: str) -> Iterator[Model]:
    from nearkin import storage
    from nearkin.workflow.model import load

    with storage.locked(path):
        # Saving gives fresh checksums, which must not vouch for damaged bytes.
        model = load(path, verify=True)
        yield model
        model.save(path)
