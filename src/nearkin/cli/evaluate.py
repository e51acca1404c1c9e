"""nearkin evaluate"""

from argparse import Namespace
from typing import Any

from nearkin.cli import options
from nearkin.cli.terminal import note, print_json


def register(subparsers: Any) -> None:
    parser = options.add_model_command(
        subparsers, "evaluate", run, "score a model on labelled rows"
    )
    options.add_data(parser, "rows with the model's columns and their labels")
    options.add_min_confidence(parser)
    options.add_report(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> None:
    from nearkin.cli.summary import print_scores
    from nearkin.workflow import wording
    from nearkin.workflow.model import load

    if arguments.report:
        from nearkin.report import page

        page.check_destination(arguments.report)
    model = load(arguments.model)
    evaluation = model.evaluate(
        arguments.data, min_confidence=arguments.min_confidence, **options.reading(arguments)
    )
    if arguments.report:
        page.write_report(arguments.report, model, evaluation)
        note(f"Wrote the report to {arguments.report}.")
    if arguments.json:
        print_json({"test_accuracy": evaluation.scores.get("accuracy")} | evaluation.scores)
    else:
        print_scores(wording.findings(evaluation.scores), evaluation.scores)
