"""Shards on a Dask cluster. Workers keep nothing that is not in the shared folder, and may die."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from itertools import islice
from typing import Any

from distributed import Client, Future, KilledWorker

from kpiwatch.errors import MachineError
from kpiwatch.resources.budget import Resources, using
from kpiwatch.resources.parcels import Parcel
from kpiwatch.resources.shared_folder import SharedFolder

_CONNECT_SECONDS = 10
_WORKERLESS_SECONDS = 120


class Cluster:
    def __init__(self, client: Client, of_a_task: Resources, folder: SharedFolder) -> None:
        self._client, self._of_a_task, self._folder = client, of_a_task, folder

    @property
    def capacity(self) -> int:
        """How many tasks keep it busy."""
        with _explained():
            return 2 * max(1, sum(self._client.nthreads().values()))

    def map[Block, Outcome](
        self, function: Callable[[Block], Outcome], blocks: Sequence[Block]
    ) -> Iterator[Outcome]:
        sent = self.send(function, blocks)
        pending = deque(islice(sent, self.capacity))
        while pending:
            outcome = pending.popleft()()
            pending.extend(islice(sent, 1))
            yield outcome

    def send[Block, Outcome](
        self, function: Callable[[Block], Outcome], blocks: Sequence[Block]
    ) -> Iterator[Callable[[], Outcome]]:
        """Each step starts a task, and gives a function that waits for its outcome."""
        parcel = Parcel.of((self._of_a_task, function, blocks), self._folder)
        for number in range(len(blocks)):
            with _explained():
                future = self._client.submit(_shard, parcel, number, pure=False)
            yield partial(self._outcome, future)

    def check_workers(self) -> None:
        self._wait_for_a_worker()
        with _explained():
            seen = self._client.run(os.path.isdir, str(self._folder.path))
            versions = self._client.run(version, "kpiwatch", on_error="return")
        if not all(seen.values()):
            cause = f"a worker cannot see the temporary folder {self._folder.path.parent}"
            fix = "Set TMPDIR to a folder that all machines share, and run all as the same user"
            raise MachineError("--cluster", cause, fix)
        if any(theirs != version("kpiwatch") for theirs in versions.values()):
            cause = f"a worker lacks kpiwatch {version('kpiwatch')}"
            raise MachineError("--cluster", cause, "Install the same version on every machine")

    def _outcome[Outcome](self, future: Future[Outcome]) -> Outcome:
        with _explained():
            while not future.done():
                with suppress(TimeoutError):
                    return future.result(_CONNECT_SECONDS)
                self._wait_for_a_worker()
            return future.result()

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, _WORKERLESS_SECONDS)
        except TimeoutError:
            cause = f"it has had no worker for {_WORKERLESS_SECONDS} seconds"
            raise MachineError("--cluster", cause, "Start some with `dask worker`") from None


@contextmanager
def connected(address: str, own: Resources) -> Iterator[Resources]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        fix = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786"
        raise MachineError("--cluster", f"no Dask scheduler answers at {address!r}", fix) from None
    try:
        folder = SharedFolder.new()
        cluster = Cluster(client, Resources(cores=1, shared=folder), folder)
        cluster.check_workers()
        yield replace(own, shared=folder, cluster=cluster)
        with suppress(OSError):
            client.run(_forget, on_error="ignore")
    finally:
        client.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        cause = "every worker that took one of the shards died"
        raise MachineError("--cluster", cause, "Give the workers 1 GiB for each thread") from None
    except CancelledError:
        raise MachineError(
            "--cluster", "the scheduler was lost", "Start it, and run again"
        ) from None


@lru_cache(maxsize=2)
def _opened(parcel: Parcel) -> Any:
    return parcel.opened()


def _shard(parcel: Parcel, number: int) -> Any:
    given, function, blocks = _opened(parcel)
    with using(given):
        return function(blocks[number])


def _forget() -> None:
    _opened.cache_clear()
