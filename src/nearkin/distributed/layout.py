"""How chunks become shards, and which workers hold them.

Every shard finds its own k nearest rows, against a looser k-th distance than the whole would give.
So rows are cut into as few shards as memory allows, and spare workers get copies and share the
queries, which wastes nothing.
"""

import numpy as np


def group(sizes: np.ndarray, workers: int, shard_bytes: int) -> list[np.ndarray]:
    """For each shard, the numbers of its chunks, whose bytes are `sizes`."""
    count = -(-int(sizes.sum()) // shard_bytes)
    while workers % count and count % workers:  # So that every worker gets as much.
        count += 1
    if count >= len(sizes):
        return list(np.arange(len(sizes))[:, None])
    shards = ((np.cumsum(sizes) - sizes / 2) * count / sizes.sum()).astype(np.int64)
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(shards)) + 1)


def place(sizes: list[int], holders: list[str | None], workers: list[str]) -> list[list[str]]:
    """For each shard, the workers of its copies. Rows stay put while their worker has room."""
    copies = max(1, len(workers) // len(sizes))
    loads, fair = dict.fromkeys(workers, 0), copies * sum(sizes) / len(workers)
    homes: list[list[str]] = [[] for _ in sizes]
    for shard in np.argsort(sizes, kind="stable")[::-1]:
        for _ in range(copies):
            worker = holders[shard]
            if (
                worker not in loads
                or worker in homes[shard]
                or (loads[worker] and loads[worker] + sizes[shard] > fair)
            ):
                worker = min(loads, key=loads.__getitem__)
            loads[worker] += sizes[shard]
            homes[shard].append(worker)
    return homes
