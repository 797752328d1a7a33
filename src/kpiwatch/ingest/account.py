"""The account of a read: every guess, and everything skipped, snapped or merged."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Account:
    """`tables` names the files and sheets that gave KPIs, and `rows` counts their rows."""

    tables: tuple[str, ...]
    rows: int
    notes: tuple[str, ...]


class Notes:
    """Collects sentences, and says once what holds for a thousand files."""

    def __init__(self) -> None:
        self._sources: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, source: str | None = None) -> None:
        sources = self._sources.setdefault(sentence, {})
        if source:
            sources[source] = None

    def sentences(self) -> tuple[str, ...]:
        return tuple(
            f"{first_and_more(list(sources))}: {sentence}." if sources else f"{sentence}."
            for sentence, sources in self._sources.items()
        )


def first_and_more(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"
