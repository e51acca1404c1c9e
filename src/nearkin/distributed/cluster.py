"""Handing work to Dask.

Nothing is scattered: data travels inside tasks, so Dask can make again whatever a worker takes with
it when it dies.
"""

import copy
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from typing import Any

import distributed
from distributed import Client, Future

from nearkin.errors import InputError

BATCH_BYTES = 2**23
_PATIENCE = 30  # Seconds to wait for a first worker.


def connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def current(client: Client | None) -> Client:
    try:
        return client or distributed.get_client()
    except ValueError:
        raise InputError(
            "there is no Dask cluster: create a distributed.Client first, or pass client="
        ) from None


def worker_threads(client: Client) -> dict[str, int]:
    """Each worker's address and thread count, once there is a worker."""
    if not (workers := client.nthreads()):
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"the Dask cluster has had no workers for {_PATIENCE} s") from None
        workers = client.nthreads()
    return workers


def submit(client: Client, worker: str | None, work: Callable[..., Any], *arguments: Any) -> Future:
    """Run on `worker` while it lives, and anywhere after that."""
    place = {"workers": [worker], "allow_other_workers": True} if worker else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # Its advice is to scatter.
        return client.submit(work, *arguments, pure=False, **place)


def copies_on(client: Client, workers: list[str], original: Future) -> list[Future]:
    """A result of its own for each worker, since Dask drops the spare replicas of one result."""
    if len(workers) == 1:
        return [original]
    first = submit(client, workers[0], copy.copy, original)
    return [first, *(submit(client, worker, copy.deepcopy, original) for worker in workers[1:])]


def holders(client: Client, futures: list[Future]) -> list[str | None]:
    """A worker that holds each result, or None while it is being made again."""
    held = client.who_has(futures)
    return [next(iter(held.get(future.key, ())), None) for future in futures]


def in_order(jobs: Iterable[tuple[Any, Future]], window: int) -> Iterator[tuple[Any, Any]]:
    """Each job's tag and result. Only `window` jobs are drawn ahead, which bounds memory."""
    pending: deque[tuple[Any, Future]] = deque()
    for job in jobs:
        pending.append(job)
        if len(pending) >= window:
            tag, future = pending.popleft()
            yield tag, future.result()
    while pending:
        tag, future = pending.popleft()
        yield tag, future.result()


def map_with(
    client: Client, work: Callable[[Any, Any], Any], shared: Any, items: Iterable[tuple[Any, Any]]
) -> Iterator[tuple[Any, Any]]:
    """Yield `(tag, work(shared, item))` for each `(tag, item)`. A worker gets `shared` once."""
    workers = worker_threads(client)
    # Dask would look inside a bare dataclass or tuple for futures, and rebuild it.
    sent = submit(client, next(iter(workers)), _Parcel.open, _Parcel(shared))
    copies = dict(zip(workers, copies_on(client, list(workers), sent), strict=True))
    slots = [worker for worker, threads in workers.items() for _ in range(threads)]
    jobs = (
        (tag, submit(client, worker, work, copies[worker], item))
        for (tag, item), worker in zip(items, cycle(slots))
    )
    return in_order(jobs, 2 * len(slots) + 1)


class _Parcel:
    def __init__(self, content: Any):
        self.content = content

    def open(self) -> Any:
        return self.content
