"""Some objects' values of one list of counters in one period, still as text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from kpiwatch.errors import examples
from kpiwatch.ingest import objects
from kpiwatch.ingest.counters.choice import Wanted
from kpiwatch.ingest.spacing import MINUTE
from kpiwatch.panel import DAY, HOUR

_DURATION = re.compile(
    r"P(?:(\d{1,9})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})(?:\.0*)?S)?)?"
)


class FlawError(ValueError):
    """A block or a row cannot be read. The rest of its file can."""


class Stamp(NamedTuple):
    """A time without an offset stays at the period's end, since its start may never have been."""

    seconds: int
    marks: str
    wall_clock: int
    offset: int | None


@lru_cache(maxsize=4_096)
def stamp_of(time: str | None, duration: str | None, marks: str) -> Stamp:
    """`duration` is as in ISO 8601."""
    parts = _DURATION.fullmatch((duration or "").strip())
    counts = zip(parts.groups("0"), (DAY, HOUR, MINUTE, 1), strict=True) if parts else ()
    seconds = sum(int(count) * unit for count, unit in counts)
    if not MINUTE <= seconds <= DAY:
        raise FlawError(f"its duration, {examples([duration])}, is not from a minute to a day")
    try:
        moment = datetime.fromisoformat(re.sub(r"^(\d{8})(?=\d)", r"\1T", (time or "").strip()))
    except ValueError:
        moment = datetime.min
    if not 1900 < moment.year < 2999:
        raise FlawError(f"{examples([time])} is not a time")
    wall_clock, offset = round(moment.replace(tzinfo=UTC).timestamp()), moment.utcoffset()
    if offset is None:
        return Stamp(seconds, marks, wall_clock, None)
    start = wall_clock - seconds * (marks == "end")
    return Stamp(seconds, "start", start, round(offset.total_seconds()))


@dataclass(frozen=True)
class Selection:
    """No `classes` means the cells, and no `counters` means all."""

    classes: frozenset[str] | None = None
    counters: Wanted | None = None

    def takes(self, kind: str) -> bool:
        return objects.is_cell(kind) if self.classes is None else kind.casefold() in self.classes

    @lru_cache(maxsize=4_096)  # noqa: B019 - it holds only names
    def columns(self, counters: tuple[str, ...]) -> list[int]:
        wanted = self.counters
        return [at for at, name in enumerate(counters) if name and (not wanted or name in wanted)]


@dataclass
class Census:
    """What files hold, read or not, by the class of its objects; and what was wrong in them."""

    values: Counter[str] = field(default_factory=Counter)
    counters: dict[tuple[str, tuple[str, ...]], None] = field(default_factory=dict)
    flaws: Counter[str] = field(default_factory=Counter)

    def add(self, other: Census) -> None:
        self.values.update(other.values)
        self.counters |= other.counters

    def counters_of(self, classes: set[str]) -> list[str]:
        lists = (names for kind, names in self.counters if kind in classes)
        return list(dict.fromkeys(name for names in lists for name in names if name))


@dataclass
class Passage:
    """A line has one value for each counter, with single spaces between."""

    node: str
    stamp: Stamp
    counters: tuple[str, ...]
    objects: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    suspect: list[int] = field(default_factory=list)  # positions among the lines

    @property
    def size(self) -> int:
        return len(self.lines) * len(self.counters)

    def add(self, name: str, line: str, is_suspect: bool) -> None:
        if is_suspect:
            self.suspect.append(len(self.lines))
        self.objects.append(name)
        self.lines.append(line)

    def line_of_list(self, text: str) -> str:
        line = text.strip()
        if "  " in line or "\n" in line or "\t" in line:
            line = " ".join(line.split())
        self._check_length(line.count(" ") + bool(line))
        return line

    def line_of(self, texts: Sequence[str | None]) -> str:
        self._check_length(len(texts))
        if all(texts) and (line := " ".join(texts)).count(" ") < len(texts):  # type: ignore[arg-type]
            return line
        return " ".join(["_".join(text.split()) if text else "" for text in texts])

    def _check_length(self, values: int) -> None:
        if values != len(self.counters):
            raise FlawError("its lists of counters and of values differ in length")
