"""What a column's heading says about it, whatever its case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from kpiwatch.ingest import vocabulary
from kpiwatch.ingest.vocabulary import LABELS, QUALIFIERS

TOPOLOGY = ("site", "sector", "area", "band", "latitude", "longitude", "azimuth")
COORDINATES = ("latitude", "longitude")

_MEANINGS = {
    word: (meaning, rank)
    for meaning, words in vocabulary.WORDS.items()
    for rank, word in enumerate(words.split())
}


def words(heading: str) -> list[str]:
    """`eNodeB ID`, `ENODEB_ID` and `eNodeBId` all end in the word `id`. Accents are dropped."""
    for chinese, word in vocabulary.CHINESE_QUALIFIERS.items():
        heading = heading.replace(chinese, f" {word} ")
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=(?:Id|Name)\b)", " ", heading)
    return re.findall(r"[^\W_]+", without_accents(spaced).casefold())


def without_accents(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


@lru_cache(maxsize=16_384)
def _look_up(heading: str) -> tuple[str | None, int]:
    parts = words(heading)
    stem = "".join(word for word in parts if word not in QUALIFIERS)
    bare = re.sub(r"^local|(id|name)$", "", stem)
    if found := _MEANINGS.get(stem) or _MEANINGS.get(bare):
        return found
    for wanted, affixes in vocabulary.AFFIXES.items():
        found = _MEANINGS.get(re.sub(f"^({affixes})+|({affixes}){{1,3}}$", "", bare))
        if found and found[0] == wanted:
            return found
    # "eNodeB ID Encoded" is a label, while "Identity Requests Sent" is a count.
    ending = [word for word in parts if word in LABELS or word not in QUALIFIERS][-1:]
    return "id" if LABELS.intersection(ending) else None, 0


def is_name(heading: str) -> bool:
    """`Cell Name`, as against `Cell` and `Cell ID`."""
    return "name" in heading.casefold() or not vocabulary.NAME.isdisjoint(words(heading))


def meaning(heading: str) -> str | None:
    """A key of the vocabulary, `id` for any other name or id, or None."""
    return _look_up(heading)[0]


def having(wanted: str, headings: Iterable[str]) -> list[str]:
    """The headings with this meaning, best first: `Cell Name` before `Cell ID`."""

    def preference(heading: str) -> tuple[bool, int, bool, int, str]:
        rank, is_id = _look_up(heading)[1], "id" in words(heading)
        folded = heading.casefold()
        return is_id and wanted == "element", rank, not is_name(heading), len(folded), folded

    return sorted((heading for heading in headings if meaning(heading) == wanted), key=preference)


def tidy(text: str) -> str:
    return " ".join(text.split())


def literal(heading: str) -> str:
    """Tidied, and in brackets where polars would take it for a pattern of column names."""
    return re.sub(r"^(\*|\^.*\$)$", r"(\1)", tidy(heading))


def find(name: str, headings: Iterable[str]) -> str | None:
    """The heading that a user means by this name."""
    wanted = tidy(name).casefold()
    return next((heading for heading in headings if heading.casefold() == wanted), None)


def distinct(headings: Iterable[str]) -> list[str]:
    """Tidy the headings, number the repeated ones, and name the blank ones by position."""
    taken: dict[str, str] = {}
    repeats: dict[str, int] = {}
    for position, heading in enumerate(headings, 1):
        name = base = literal(heading) or f"(column {position})"
        while name.casefold() in taken:
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base} ({repeats[base]})"
        taken[name.casefold()] = name
    return list(taken.values())


def is_remark(heading: str) -> bool:
    return not vocabulary.REMARKS.isdisjoint(words(heading))


def is_blank(heading: str) -> bool:
    return re.fullmatch(r"\(column \d+\)", heading) is not None
