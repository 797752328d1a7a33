"""A folder of files that never change. Their names are all the catalogue there is."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY


@dataclass(frozen=True, order=True)
class Part:
    """`number` is when it was stored, in microseconds. Where two overlap, the later counts."""

    number: int
    first: int  # the time of its earliest row
    last: int


class PartFolder:
    """Any thread may use it."""

    def __init__(self, workspace: Workspace, name: str, suffix: str) -> None:
        self._workspace, self._folder, self._suffix = workspace, workspace.store / name, suffix
        named = (map(int, path.stem.split("_")) for path in self._folder.glob(f"*_*_*{suffix}"))
        self.parts = tuple(sorted(Part(number, first, last) for first, last, number in named))
        self._lock = threading.Lock()

    @property
    def oldest(self) -> int | None:
        return min((part.first for part in self.parts), default=None)

    def within(self, start: int, end: int) -> list[Part]:
        return [part for part in self.parts if part.first < end and part.last >= start]

    def by_day(self) -> dict[int, list[Part]]:
        """Those that lie within one day of UTC, by its start."""
        days: dict[int, list[Part]] = defaultdict(list)
        for part in self.parts:
            if part.first // DAY == part.last // DAY:
                days[part.first // DAY * DAY].append(part)
        return days

    def drop_before(self, time: int) -> None:
        self._remove([part for part in self.parts if part.last < time])

    def _path(self, part: Part) -> Path:
        return self._folder / f"{part.first}_{part.last}_{part.number}{self._suffix}"

    @contextmanager
    def _storing(self, first: int, last: int, number: int | None = None) -> Iterator[Path]:
        with self._lock:
            latest = self.parts[-1].number if self.parts else 0
            part = Part(number or max(int(self._workspace.clock() * 1e6), latest + 1), first, last)
            with self._workspace.writing(self._path(part)) as draft:
                yield draft
            self.parts = tuple(sorted({*self.parts, part}))

    def _remove(self, parts: Sequence[Part]) -> None:
        """The oldest first, so that what a crash leaves cannot outrank a correction."""
        with self._lock:
            self.parts = tuple(sorted(set(self.parts) - set(parts)))
        for part in parts:
            self._path(part).unlink(missing_ok=True)
