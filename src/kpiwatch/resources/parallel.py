"""Runs one function over blocks, with few of them in memory at a time. Outcomes come in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context

from kpiwatch.errors import require
from kpiwatch.resources.budget import Resources, resources
lazy from kpiwatch.resources.cluster import connected


def map_blocks[Block, Outcome](
    function: Callable[[Block], Outcome], blocks: Iterable[Block]
) -> Iterator[Outcome]:
    """On this machine. Threads suffice, as NumPy and the compiled loops drop the GIL."""
    threads = resources().threads
    if isinstance(blocks, Sized) and len(blocks) == 1:
        yield from map(function, blocks)
        return
    pending: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(threads) as executor:
        for block in blocks:
            pending.append(executor.submit(copy_context().run, function, block))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def on_cluster(address: str, own: Resources) -> AbstractContextManager[Resources]:
    require("distributed", "--cluster")
    return connected(address, own)


def map_shards[Block, Outcome](
    function: Callable[[Block], Outcome], blocks: Iterable[Block]
) -> Iterator[Outcome]:
    """On the cluster, if there is one. So the function must change nothing, and may run twice."""
    cluster = resources().cluster
    return cluster.map(function, list(blocks)) if cluster else map_blocks(function, blocks)
