"""The errors that mean "fix your input", which the command line prints without a traceback."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad data, a bad file or a bad argument. The message names the cause."""


class MissingExtraError(ImportError):
    """A feature needs an optional dependency. The message names what to install."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of nearkin's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from nearkin's '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of nearkin'
        ) from error
