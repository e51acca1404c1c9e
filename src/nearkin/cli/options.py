"""Arguments that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

Run = Callable[[Namespace], None]

_READING = ("separator", "header", "encoding", "sheet", "decimal", "date_order")


def add_command(subparsers: Any, name: str, run: Run, summary: str) -> ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_model_command(subparsers: Any, name: str, run: Run, summary: str) -> ArgumentParser:
    """Add a command whose first argument is MODEL."""
    parser = add_command(subparsers, name, run, summary)
    parser.add_argument("model", metavar="MODEL", help="a file saved by nearkin train")
    return parser


def add_data(parser: ArgumentParser, description: str) -> None:
    """Add DATA, and the flags that say how to read it."""
    parser.add_argument("data", metavar="DATA", help=f"{description}; - is standard input")
    group = parser.add_argument_group("reading DATA (worked out from the file unless given)")
    group.add_argument("--separator", metavar="CHAR", help="what stands between cells")
    group.add_argument("--header", action="store_true", default=None, help="row 1 holds names")
    group.add_argument(
        "--no-header", action="store_false", dest="header", default=None, help="row 1 holds data"
    )
    group.add_argument("--encoding", metavar="NAME", help="such as utf-16 or cp1252")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    group.add_argument("--date-order", choices=("dmy", "mdy", "ymd"), help="how to read 01/02/03")


def reading(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in _READING}


def add_min_confidence(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--min-confidence", type=float, metavar="P", help="give no answer below this, from 0 to 1"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE.html", help="write a page with pictures")
