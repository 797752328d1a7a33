"""The only way to the terminal. Whatever passes is shown as text, never obeyed."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Control characters, line separators, direction overrides, and the bytes of undecodable paths.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

type Part = str | tuple[str, str]  # text, or text and its style


class Terminal(Console):
    """A stream that is styled and wrapped for a person, and left as plain lines for a program."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(file=stream, markup=False, emoji=False, highlight=False)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError

    def visible(self, text: str) -> str:
        escaped = _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)
        return escaped.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def say(self, *parts: Part, indent: int = 0) -> None:
        """One line, which is never broken, so that a path in it can be copied."""
        self.print(" " * indent, self._text(parts), sep="", soft_wrap=True)

    def prose(self, sentence: str, indent: int, bullet: str = "") -> None:
        text = self._text([sentence])
        lines = text.wrap(self, max(20, self.width - indent)) if self.is_terminal else [text]
        for number, line in enumerate(lines):
            self.say(("" if number else bullet).rjust(indent), line.plain.rstrip())

    def table(self, heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = [[self.visible(cell) for cell in row] for row in (heading, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for number, line in enumerate(lines):
            cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
            self.say(("  ".join(cells).rstrip(), "" if number else "bold"), indent=2)

    def _text(self, parts: Iterable[Part]) -> Text:
        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        return Text.assemble(*((self.visible(text), style) for text, style in styled))


def complain(message: str) -> None:
    Terminal(sys.stderr).say(("kpiwatch: ", "bold red"), message)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
