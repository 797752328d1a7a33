"""CSV and its kin, streamed in pieces so that size and compression do not matter."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import IO

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, limits
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.archives import DamagedError, Opener
from kpiwatch.ingest.table import (
    HEADER_ROWS,
    Batches,
    NoKpisError,
    Numbers,
    Table,
    check_width,
    find_header,
    is_cut_short,
    no_header,
)
from kpiwatch.settings import ReadSettings

_SEPARATORS = "\t;|,"  # the comma comes last, as it also occurs inside numbers and headings


def open_delimited(
    name: str, label: str, opener: Opener, settings: ReadSettings, notes: Notes, size: int = 0
) -> Table:
    """`size` is given for a file that other machines could open too."""
    text = _Text(name, opener, settings.encoding)
    head = next(text.pieces(limits.LINE_BYTES // 4), b"")
    if not head.strip():
        raise NoKpisError(name, "it is empty", "Export it again")
    lines = [text.decode(line) for line in islice(io.BytesIO(head), 2 * HEADER_ROWS)]
    if "\0" in lines[0]:  # a binary file, or UTF-16 read as something else
        raise text.wrong_encoding()
    separator = _separator(name, lines, settings.separator)
    rows, ends = _split(name, lines, separator)
    header = find_header(rows)
    if header is None:
        raise no_header(name)
    if header:
        notes.add(f"skipped {counted(ends[header - 1], 'line')} above the header", name)
    check_width(name, len(rows[header]))
    # One spare column takes the separator that some programs put after each row.
    spare = any(len(row) == len(rows[header]) + 1 for row in rows[header:])
    columns = headings.distinct(rows[header] + [""] * spare)
    body = _Body(text, separator, columns, len(rows[header]), ends[header])
    sample = body.parse(_after(head, body.first_line), body.first_line)
    title = "".join(lines[: ends[header - 1]]) if header else ""
    shards = body.shards if size > limits.SMALL_FILE_BYTES else tuple
    sample = sample.head(limits.SAMPLE_ROWS)
    return Table(name, label, sample, body.batches, separator, title, shards)


@dataclass(frozen=True)
class _Text:
    name: str
    opener: Opener
    encoding: str | None

    def pieces(self, size: int) -> Iterator[bytes]:
        """UTF-8, cut between rows."""
        with self.opener() as stream:
            if (encoding := self._to_convert_from(stream, size)) is None:
                yield from self._cut(partial(_read_lines, stream), stream.readline, size)
                return
            try:
                text = io.TextIOWrapper(stream, encoding)
                yield from self._cut(
                    lambda count: text.read(count).removeprefix("\ufeff").encode(),
                    lambda count: text.readline(count).encode(),
                    size,
                )
            except UnicodeError, LookupError:
                raise self.wrong_encoding() from None

    def edges(self, size: int) -> list[int]:
        """The starts of lines about so far apart, and the end; none if it must be read in order."""
        with self.opener() as stream:
            if not isinstance(stream, io.BufferedReader) or self._to_convert_from(stream, size):
                return []
            edges, end = [stream.tell()], stream.seek(0, io.SEEK_END)
            while edges[-1] < end:
                stream.seek(min(edges[-1] + size, end))
                stream.readline(limits.LINE_BYTES)
                edges.append(stream.tell())
            return edges

    def between(self, edges: list[int]) -> Iterator[bytes]:
        with self.opener() as stream:
            stream.seek(edges[0])
            for start, stop in pairwise(edges):
                piece = stream.read(stop - start)
                if piece.count(b'"') % 2 or (not piece.endswith(b"\n") and stream.read(1)):
                    raise InputError(self.name, "it was cut within a row", "Read it in order")
                yield piece

    def _to_convert_from(self, stream: IO[bytes], size: int) -> str | None:
        """None for UTF-8 with line feeds. The stream is left where the text begins."""
        first = stream.read(min(size, 4096))
        encoding = self.encoding or json.detect_encoding(first)  # UTF-8, -16 or -32
        has_returns = b"\r" in first.replace(b"\r\n", b"")[:-1]
        is_plain = encoding in ("utf-8", "utf-8-sig") and not has_returns
        stream.seek(3 if is_plain and first.startswith(b"\xef\xbb\xbf") else 0)
        return None if is_plain else encoding

    def _cut(
        self, read: Callable[[int], bytes], read_line: Callable[[int], bytes], size: int
    ) -> Iterator[bytes]:
        while piece := read(size):
            parts, extra = [piece], 0
            quotes = piece.count(b'"') if b'"' in piece else 0
            while (quotes % 2 or not parts[-1].endswith(b"\n")) and (
                line := read_line(limits.LINE_BYTES)
            ):
                parts.append(line)
                quotes, extra = quotes + line.count(b'"'), extra + len(line)
                if extra >= limits.LINE_BYTES:
                    raise InputError(
                        self.name,
                        f"a row is longer than {limits.LINE_BYTES:,} bytes",
                        "Check that it is a table, and that every quotation mark is closed",
                    )
            yield b"".join(parts)

    def decode(self, content: bytes) -> str:
        try:
            return content.decode()
        except UnicodeError:
            raise self.wrong_encoding() from None

    def wrong_encoding(self) -> InputError:
        fix = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding gbk"
        if self.encoding:
            fix = "Correct --encoding, which holds for every text file given, or save them alike"
        return InputError(self.name, f"it is not {self.encoding or 'UTF-8'} text", fix)


@dataclass(frozen=True)
class _Body:
    """The rows below the header. Only the first `named` columns may hold values."""

    text: _Text
    separator: str
    columns: list[str]
    named: int
    first_line: int

    def shards(self) -> list[Batches]:
        edges, most = self.text.edges(limits.BATCH_BYTES), limits.SHARD_BATCHES
        below = replace(self, first_line=0)
        return [
            partial((below if first else self).batches, edges=edges[first : first + most + 1])
            for first in range(0, len(edges) - 1, most)
        ] or [self.batches]

    def batches(self, numbers: Numbers, edges: list[int] | None = None) -> Iterator[pl.DataFrame]:
        line = self.first_line
        pieces = self.text.between(edges) if edges else self.text.pieces(limits.BATCH_BYTES)
        for index, piece in enumerate(pieces):
            rows = piece if index else _after(piece, line)
            batch = self._parse_quickly(rows, numbers) if numbers else None
            if batch is None:
                numbers = {}  # a file that is untidy once is likely to be so again
                batch = self.parse(rows, line)
            line += batch.height
            self._check_ending(rows)
            yield batch

    def _check_ending(self, rows: bytes) -> None:
        """An interrupted copy ends in mid-row, where 1234 has become 12."""
        if not rows or rows.endswith(b"\n"):
            return
        lines = [self.text.decode(line) for line in rows.rsplit(b"\n", 2)[-2:]]
        *previous, last = _split(self.text.name, lines, self.separator)[0]
        if previous and len(last) < self.named and is_cut_short(last, previous[0]):
            raise DamagedError(
                self.text.name,
                f"it seems cut off, since it ends within the row {examples(lines[-1:])}",
                "Fetch it again, or remove that row",
            )

    def parse(self, rows: bytes, line: int) -> pl.DataFrame:
        """All columns as text."""
        batch = self._parse_quickly(rows, {})
        return self._parse_carefully(rows, line) if batch is None else batch

    def _parse_quickly(self, rows: bytes, numbers: Numbers) -> pl.DataFrame | None:
        if f'{self.separator} "'.encode() in rows[:4096]:
            return None  # polars would keep such quotes as part of the text
        schema = {name: numbers.get(name, pl.String) for name in self.columns}
        try:
            batch = pl.read_csv(rows, has_header=False, separator=self.separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        spare = batch.columns[self.named :]
        return None if any(batch[name].count() for name in spare) else batch.drop(spare)

    def _parse_carefully(self, rows: bytes, line: int) -> pl.DataFrame:
        """Allows for stray quotes and ragged rows, and can say which line is at fault."""
        lines = io.StringIO(self.text.decode(rows), newline="").readlines()
        fields, ends = _split(self.text.name, lines, self.separator, line)
        for row, end in zip(fields, ends, strict=True):
            if "".join(row[self.named :]).strip():
                raise InputError(
                    self.text.name,
                    f"line {end:,} has {len(row)} fields, and the header has {self.named}",
                    f"Put quotes around values that contain {self.separator!r}, "
                    "or give the right --separator",
                )
            row[:] = row[: self.named] + [""] * (self.named - len(row))
        schema = dict.fromkeys(self.columns[: self.named], pl.String)
        return pl.DataFrame(fields, schema, orient="row").select(pl.all().replace("", None))


def _read_lines(stream: IO[bytes], size: int) -> bytes:
    """In a plain file, look ahead for the line's end, which saves copying the piece to add it."""
    if isinstance(stream, io.BufferedReader):
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(limits.LINE_BYTES))
        stream.seek(start)
    return stream.read(size)


def _after(piece: bytes, lines: int) -> bytes:
    stream = io.BytesIO(piece)
    for _ in range(lines):
        stream.readline()
    return stream.read()


def _split(
    name: str, lines: list[str], separator: str, before: int = 0
) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows: list[list[str]] = []
    ends = [before]
    try:
        for row in reader:
            at_the_end = before and reader.line_num == len(lines)
            if at_the_end and row and "\n" in row[-1].strip() and '"' not in lines[-1]:
                raise csv.Error("a quotation mark is never closed")
            rows.append(row)
            ends.append(before + reader.line_num)
    except csv.Error as error:
        raise InputError(
            name, f"line {ends[-1] + 1:,} cannot be read ({error})", "Correct or remove it"
        ) from None
    return rows, ends[1:]


def _separator(name: str, lines: list[str], given: str | None) -> str:
    if given is not None:
        separator = "\t" if given in ("tab", r"\t") else given
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise InputError("--separator", f"{given!r} cannot part fields", "Give one such as ';'")
        return separator
    if declared := re.fullmatch(r'"?sep=([\t;|, ])"?\s*', lines[0], re.IGNORECASE):
        return declared[1]

    def fit(separator: str) -> int:
        """How many rows below the header are about as wide as it is."""
        rows, _ = _split(name, lines, separator)
        header = find_header(rows)
        if header is None or len(rows[header]) < 2:
            return 0
        widths = Counter(map(len, rows[header:]))
        return sum(widths[len(rows[header]) + more] for more in (0, 1))

    best = max((mark for mark in _SEPARATORS if mark in "".join(lines)), key=fit, default=",")
    return best if fit(best) else ","
