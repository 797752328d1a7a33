"""What a study is given and what it answers. Each study is a module with `run(options)`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter


@dataclass(frozen=True)
class Options:
    """The numbers replace a study's own sizes. `scratch` is an empty folder, deleted afterwards."""

    data: Path
    scratch: Path = Path()
    plots: Path = Path()
    telco: Path | None = None
    cells: int | None = None
    seeds: int | None = None
    steps: int | None = None


@dataclass(frozen=True)
class Figure:
    """One measurement. None means that there was nothing to measure."""

    name: str
    ours: float | None
    theirs: float | None = None
    peer: str = ""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.ours is not None and self.theirs else None


@dataclass(frozen=True)
class Table:
    """Measurements that do not come in pairs."""

    title: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]


def best_seconds(*jobs: Callable[[], object], repeats: int = 3) -> list[float]:
    """Each job's best time after a warm-up. They take turns, so that a busy spell hits them all."""
    rounds = [[_seconds(job) for job in jobs] for _ in range(1 + repeats)]
    return [min(times) for times in zip(*rounds[1:], strict=True)]


def _seconds(job: Callable[[], object]) -> float:
    started = perf_counter()
    job()
    return perf_counter() - started
