"""What the `nearkin` process sets up for itself, which a library must not do to its host."""

import sys
from functools import cache

from nearkin.cli.terminal import note


class _WithoutPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def prepare_process() -> None:
    _defer_pandas()
    from nearkin.kernels import jit

    jit.compile_listeners.append(_say_compiling)


def _defer_pandas() -> None:
    """Arrow's first array imports pandas, only to ask whether its input is a Series.

    Told once that there is no pandas, Arrow stops asking, and imports it when it does need it.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, _WithoutPandas)
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(_WithoutPandas)


@cache
def _say_compiling() -> None:
    note("Compiling for this processor. The code is kept, so later runs start quickly.")
