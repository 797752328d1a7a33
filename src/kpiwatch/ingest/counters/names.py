"""Finding a counter by the name that a user, a formula or a vendor's manual gives it."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache


@lru_cache(maxsize=65_536)
def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


@lru_cache(maxsize=65_536)
def stem(name: str) -> str:
    """Exports add a unit in brackets, and 3GPP's total of a counter's causes ends in `.sum`."""
    return re.sub(r"\.sum$", "", re.sub(r"(?<=\S) ?\([^()]*\)$", "", folded(name)))


def fits(name: str, pattern: str) -> bool:
    """In a pattern, only `*` is special."""
    wanted = folded(pattern)
    if "*" in wanted:
        return fnmatchcase(folded(name), re.sub(r"([\[?])", r"[\1]", wanted))
    return wanted in (folded(name), stem(name))


class Names:
    """The counters that there are."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = list(names)
        self._exact = {folded(name): name for name in self.all}
        self._by_stem: dict[str, list[str]] = {}
        for name in self.all:
            self._by_stem.setdefault(stem(name), []).append(name)

    def matching(self, pattern: str) -> list[str]:
        """The one that is spelt so, or else all that fit."""
        if exact := self._exact.get(folded(pattern)):
            return [exact]
        if "*" in pattern:
            return [name for name in self.all if fits(name, pattern)]
        return self._by_stem.get(folded(pattern), [])
