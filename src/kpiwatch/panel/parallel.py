"""Runs one function over blocks on every core, with few of them in memory at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")

_MOST_THREADS = 8  # each holds a block's working arrays, some 300 MB


def map_blocks(function: Callable[[Block], Outcome], blocks: Iterable[Block]) -> Iterator[Outcome]:
    """Outcomes come in order. Threads suffice, as NumPy and the compiled loops drop the GIL."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    if isinstance(blocks, Sized) and len(blocks) == 1:
        yield from map(function, blocks)
        return
    pending: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(threads) as executor:
        for block in blocks:
            pending.append(executor.submit(function, block))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
