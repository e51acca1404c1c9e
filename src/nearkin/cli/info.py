"""nearkin info"""

from argparse import Namespace
from pathlib import Path
from typing import Any

from nearkin.cli import options
from nearkin.cli.terminal import print_json, print_lines


def register(subparsers: Any) -> None:
    parser = options.add_model_command(
        subparsers, "info", run, "describe a model, and check every byte of its file"
    )
    options.add_json(parser)


def run(arguments: Namespace) -> None:
    from nearkin.cli.summary import print_facts
    from nearkin.workflow import wording
    from nearkin.workflow.model import load

    info = load(arguments.model, verify=True).info()
    size = Path(arguments.model).stat().st_size
    if arguments.json:
        print_json(info | {"bytes": size})
        return
    facts = wording.facts(info)
    if classes := info["classes"]:
        sizes = [f"{wording.shorten(label)} ({rows:,})" for label, rows in classes.items()]
        facts["Classes"] = wording.some(sizes, 20)
    ranges = ["{first_id} to {last_id} from {source}".format(**batch) for batch in info["sources"]]
    facts["Row ids"] = wording.some(ranges)
    facts["File"] = f"{size:,} bytes, all checksums match"
    print_facts(facts)
    print_lines(["", *wording.verdict(info)])
