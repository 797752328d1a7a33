"""The account of a read: every guess, and everything skipped, snapped or merged."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Account:
    """`tables` names the files and sheets that gave KPIs, and `rows` counts their rows.

    `warnings` are the notes that tell of data lost. `settled` has the keys of `[read]` that were
    worked out. `lists` has in full what the notes only give examples of.
    """

    tables: tuple[str, ...]
    rows: int
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    settled: dict[str, Any] = field(default_factory=dict)
    lists: dict[str, list[Any]] = field(default_factory=dict)


class Notes:
    """Collects sentences, and says once what holds for a thousand files."""

    def __init__(self) -> None:
        self._sources: dict[str, dict[str, None]] = {}
        self._warnings: dict[str, None] = {}
        self._settled: dict[str, Any] = {}
        self._lists: dict[str, list[Any]] = {}

    def add(self, sentence: str, source: str | None = None) -> None:
        sources = self._sources.setdefault(sentence, {})
        if source:
            sources[source] = None

    def warn(self, sentence: str, source: str | None = None) -> None:
        self.add(sentence, source)
        self._warnings[sentence] = None

    def skip(self, source: str, reason: str, is_loss: bool = False) -> None:
        (self.warn if is_loss else self.add)(f"skipped, as {reason}", source)
        self.record("skipped", [{"source": source, "reason": reason, "damaged": is_loss}])

    def record(self, subject: str, entries: Iterable[Any]) -> None:
        self._lists.setdefault(subject, []).extend(entries)

    def settle(self, key: str, value: Any) -> None:
        """A key on which tables disagree, or whose value is None, is no setting for them all."""
        self._settled[key] = value if self._settled.get(key, value) == value else None

    @property
    def has_warnings(self) -> bool:
        return bool(self._warnings)

    def adopt(self, other: Notes, sources: list[str]) -> None:
        """What was noted of one table holds for the files that it was made of."""
        for sentence in other._sources:
            self._sources.setdefault(sentence, {}).update(dict.fromkeys(sources))
        for key, value in other._settled.items():
            self.settle(key, value)
        self.record("layouts", [each | {"tables": sources} for each in other._lists["layouts"]])

    def account(self, rows: int) -> Account:
        skipped = {each["source"] for each in self._lists.get("skipped", ())}
        read = (*each["tables"] for each in self._lists.get("layouts", ()))
        tables = sorted(name for name in read if name not in skipped)
        settled = {key: value for key, value in self._settled.items() if value is not None}
        notes, warnings = (tuple(map(self._said, each)) for each in (self._sources, self._warnings))
        return Account(tuple(tables), rows, notes, warnings, settled, self._lists)

    def _said(self, sentence: str) -> str:
        sources = [*self._sources[sentence]]
        return f"{first_and_more(sources)}: {sentence}." if sources else f"{sentence}."


def first_and_more(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"
