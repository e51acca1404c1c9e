"""nearkin explain"""

from argparse import Namespace
from typing import Any

from nearkin.cli import options
from nearkin.cli.terminal import print_json, print_lines, print_table
from nearkin.errors import InputError


def register(subparsers: Any) -> None:
    parser = options.add_model_command(
        subparsers, "explain", run, "show the neighbours behind a prediction"
    )
    options.add_data(parser, "the rows to predict")
    parser.add_argument(
        "--row", type=int, default=1, metavar="N", help="which row, from 1 (default: 1)"
    )
    options.add_json(parser)


def run(arguments: Namespace) -> None:
    from nearkin.workflow import wording
    from nearkin.workflow.model import load

    if arguments.row < 1:
        raise InputError(f"rows count from 1, so there is no row {arguments.row}")
    model = load(arguments.model)
    explanation = model.explain(arguments.data, arguments.row - 1, **options.reading(arguments))
    if arguments.json:
        print_json(explanation.as_dict())
        return
    print_lines(wording.answer(explanation))
    sources = dict.fromkeys(voter.row.source for voter in explanation.neighbours)
    print_lines(["", f"The voters, from {wording.some(list(sources))}:"])
    print_table(wording.voter_table(explanation), right=(0, 3, 4))
