"""The thread pool that runs kernels, safe for concurrent callers, after fork and under Ctrl-C."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from nearkin.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Process:
    """What a forked child must not inherit."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(4 * _cores(), "nearkin")
        self.lock = threading.Lock()
        self.blas_users = 0
        self.blas_limiter: Any = None
        self.outer_limit = 1


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _after_fork() -> None:
    global _process
    if _process.blas_limiter:
        _process.blas_limiter.restore_original_limits()
    _process = _Process()


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _native_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _native_limit() -> int:
    limits = [library.num_threads or _cores() for library in _native_pools().lib_controllers]
    return min([_cores(), *limits])


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")


def thread_count(n_jobs: int | None) -> int:
    """None means all the cores that threadpoolctl, joblib and OMP_NUM_THREADS leave us."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    with _process.lock:
        allowed = _process.outer_limit if _process.blas_users else _native_limit()
    return max(1, allowed + 1 + (n_jobs or -1))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to the calling thread: its own threads would fight ours, then spin idle."""
    process = _process
    with process.lock:
        if not process.blas_users:
            process.outer_limit = _native_limit()
            process.blas_limiter = _native_pools().limit(limits=1, user_api="blas")
        process.blas_users += 1
    try:
        yield
    finally:
        with process.lock:
            process.blas_users -= 1
            if not process.blas_users:
                process.blas_limiter.restore_original_limits()
                process.blas_limiter = None


def run(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    threads: int,
    stop: np.ndarray | None = None,
) -> list[Result]:
    """Map `work` over `tasks`. On any error or interrupt, set `stop[0]` and start no more.

    Kernels that watch `stop` may run long, so they never run on the caller's thread, which has to
    stay free to notice Ctrl-C. Other tasks are short, and the caller takes its share.
    """
    threads = min(threads, len(tasks))
    nested = threading.current_thread().name.startswith("nearkin_")
    if nested or (threads <= 1 and stop is None):
        return [work(task) for task in tasks]
    flag = np.zeros(1, bool) if stop is None else stop
    results: list[Any] = [None] * len(tasks)
    numbers = iter(range(len(tasks)))

    def drain() -> None:
        try:
            for number in numbers:
                if flag[0]:
                    return
                results[number] = work(tasks[number])
        except BaseException:
            flag[0] = True
            raise

    with serial_blas():
        try:
            workers = [_process.pool.submit(drain) for _ in range(threads - (stop is None))]
            if stop is None:
                drain()
                workers = [worker for worker in workers if not worker.cancel()]
            while wait(workers, timeout=0.1).not_done:  # An endless wait hides Ctrl-C on Windows.
                pass
        except BaseException:
            flag[0] = True
            raise
    for worker in workers:
        worker.result()
    return results


def slices(stop: int, size: int, start: int = 0) -> list[slice]:
    return [slice(at, min(at + size, stop)) for at in range(start, stop, max(size, 1))]
