"""How kernels are compiled and cached.

Kernels release the GIL and run on our own thread pool: Numba's `parallel=True` aborts under
concurrent callers or after fork. They allocate nothing, which lets us turn off reference counting
and its atomic traffic between threads. Callers pass in scratch arrays.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )

compile_listeners: list[Callable[[], None]] = []
"""Called whenever code is not in the cache and has to be compiled."""


@cache
def _source_digest() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


class DiskCache(caching.NullCache):
    """Numba's disk cache, without three of its hazards.

    An edit to any kernel file invalidates it, not only one to the caller's. Each signature and CPU
    has a file of its own, so two processes cannot claim the same one. A full or read-only disk
    means compiling again, not an error.
    """

    def __init__(self, function: Callable[..., Any], kind: Any = caching.CompileResultCacheImpl):
        self._function, self._kind = function, kind

    @cached_property
    def _codec(self) -> Any:
        with suppress(RuntimeError):  # No folder is writable.
            return self._kind(self._function)
        return None

    def _file(self, signature: Any, codegen: Any) -> Any:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        name = f"{self._codec.filename_base}.{variant[:16]}"
        folder = self._codec.locator.get_cache_path()
        return caching.IndexDataCacheFile(folder, name, _source_digest())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        codegen = target_context.codegen()
        stored = self._codec and self._file(sig, codegen).load(_source_digest())
        if stored is None:
            for listener in compile_listeners:
                listener()
            return None
        rtsys.initialize(target_context)
        return self._codec.rebuild(target_context, stored)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._codec and self._codec.check_cachable(cres):
            with suppress(OSError):
                self._file(sig, cres.codegen).save(_source_digest(), self._codec.reduce(cres))


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = DiskCache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a function that only kernels call."""
    compiled = numba.njit(**_OPTIONS | {"forceinline": True, "no_cpython_wrapper": True})(function)
    return cast(Function, compiled)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba types these apart, so stored arrays are all made alike."""
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view
