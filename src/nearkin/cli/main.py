"""The `nearkin` command. Command modules import nothing heavy until they run."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from nearkin import progress
from nearkin.cli.startup import prepare_process
from nearkin.cli.terminal import note, printable
from nearkin.errors import InputError, MissingExtraError

_COMMANDS = ("train", "predict", "evaluate", "explain", "edit", "info", "faces")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. Without `argv`, this is the whole program."""
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    notes, log = _Notes(), logging.getLogger("nearkin")
    log.addHandler(notes)
    try:
        if argv is None:
            prepare_process()
        with progress.showing():
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again on exit, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (InputError, MissingExtraError, OSError) as error:
        print(f"nearkin: error: {printable(error)}", file=sys.stderr)
        return 2
    finally:
        log.removeHandler(notes)
    return status or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nearkin",
        description="Exact k-nearest neighbours: from a data file to an honest model.",
        epilog="Try: nearkin train iris",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        import_module(f"nearkin.cli.{command}").register(subparsers)
    return parser
