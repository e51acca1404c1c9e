"""Writing to a terminal, where users' text must stay text."""

import re
import sys

# Control characters, line separators, direction overrides, and file names' undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """The text on one line, with anything that a terminal would obey spelled as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def note(message: object) -> None:
    """Tell the user something on standard error, away from the results."""
    print(f"note: {printable(message)}", file=sys.stderr)
