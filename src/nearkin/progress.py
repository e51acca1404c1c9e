"""Progress bars for long work. They are silent until a caller asks for them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown = ContextVar("progress_shown", default=False)


@contextmanager
def showing(shown: bool = True) -> Iterator[None]:
    """Turn bars on or off for the work done inside this block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def bar(description: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar, drawn on a terminal once a second has passed."""
    if not (_shown.get() and sys.stderr.isatty()):
        yield lambda steps: None
        return
    from tqdm import tqdm

    with (
        tqdm(desc=description, total=total, delay=1, leave=False) as drawn,
        showing(False),  # One bar at a time: the outermost.
    ):
        yield drawn.update
