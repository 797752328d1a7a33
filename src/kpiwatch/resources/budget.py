"""How a run's memory is shared out. It holds for the calling thread, and for work that it starts.

Of what the libraries leave, a quarter is for the blocks being worked on and an eighth for data
kept at hand. The rest is for what is fleet-wide.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from kpiwatch.resources.shared_folder import SharedFolder

if TYPE_CHECKING:  # a dataclass would resolve a lazy import, and Dask is an extra
    from kpiwatch.resources.cluster import Cluster

USUAL_MEMORY = 8 << 30
_LIBRARIES = 600 << 20
_BYTES_PER_POINT = 80  # of a block's working arrays
BLOCK_POINTS, _LEAST_POINTS = 2_000_000, 600_000  # the first are 8 MB of values


@dataclass(frozen=True)
class Resources:
    """Where there is a `shared` folder, data is kept there, for other machines to read."""

    memory: int = USUAL_MEMORY
    cores: int = field(default_factory=pl.thread_pool_size)  # which heeds a container's quota
    shared: SharedFolder | None = None
    cluster: Cluster | None = None

    @property
    def block_points(self) -> int:
        """Blocks shrink before cores are left idle."""
        fitting = self._spare // 4 // _BYTES_PER_POINT // self.cores
        return min(max(fitting, _LEAST_POINTS), BLOCK_POINTS)

    @property
    def threads(self) -> int:
        return max(1, min(self._spare // 4 // _BYTES_PER_POINT // self.block_points, self.cores))

    @property
    def shelf_bytes(self) -> int:
        """Of each of the rows as read, and the blocks made of them."""
        return self._spare // 16

    @property
    def fleet_bytes(self) -> int:
        return self._spare * 5 // 8

    @staticmethod
    def enough_for(fleet_bytes: float) -> float:
        return _LIBRARIES + fleet_bytes * 8 / 5

    @property
    def _spare(self) -> int:
        return self.memory - _LIBRARIES


_CURRENT = ContextVar[Resources | None]("resources", default=None)


def resources() -> Resources:
    return _CURRENT.get() or Resources()


@contextmanager
def using(given: Resources) -> Iterator[None]:
    token = _CURRENT.set(given)
    try:
        yield
    finally:
        _CURRENT.reset(token)
