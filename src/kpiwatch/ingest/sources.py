"""From what the user gave (paths, folders, globs, frames) to tables, one at a time."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.folders import is_present
from kpiwatch.ingest import archives, limits
from kpiwatch.ingest.account import Notes, first_and_more
from kpiwatch.ingest.archives import DamagedError, File
from kpiwatch.ingest.delimited import open_delimited
from kpiwatch.ingest.frames import frame_table, from_pandas, is_pandas, open_parquet
from kpiwatch.ingest.table import NoKpisError, Table
from kpiwatch.ingest.workbook import check_extent, open_sheets
from kpiwatch.settings import ReadSettings

type Data = Any  # a path, folder or glob; a polars or pandas frame; or a sequence of those

_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SUFFIXES |= {".xml", ".zip", ""}  # the last is what `.gz` leaves
_CORRECTION = re.compile(r"correct|(?<![a-z])(fix(ed)?|resen[dt]|rerun|revised|updated)(?![a-z])")
_AT_ONCE_SECONDS = 1  # files that were copied together are in no telling order
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"%PDF-")
_MARKUP = re.compile(rb'(\xef\xbb\xbf)?\s*(<!doctype html|<html|\[?\s*\{\s*")', re.IGNORECASE)
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!|(\w+:)?(meas|mdc|OMeS))")
_RESULTS = {
    "incidents.csv",
    "chronic.csv",
    "anomalous_periods.csv",
    "timeline.parquet",
    "scores.parquet",
    "kpi_scores.parquet",
}


def name_of(data: Data) -> str:
    return first_and_more([_name(item) for item in _items(data)])


def is_named_as_correction(name: str) -> bool:
    return _rank(PurePath(name))[0]


def _items(data: Data) -> list[Any]:
    items = (
        list(data) if isinstance(data, Sequence) and not isinstance(data, str | bytes) else [data]
    )
    if not items:
        raise InputError("data", "none was given", "Give a file, a folder, a glob or a frame")
    return items


def _name(item: object) -> str:
    if isinstance(item, Table):
        return item.name
    return os.fsdecode(item) if isinstance(item, str | os.PathLike) else "data frame"


@dataclass
class Sources:
    """Opens the input, and keeps track of what turns out not to be data.

    Later files correct earlier ones, and the order in which they were given never matters.
    XML is no table, and is put aside in `xml`. Without that list, every bad file is an error.
    A text file that the caller `holds` is the caller's to open.
    """

    settings: ReadSettings
    notes: Notes
    xml: list[File] | None = None
    holds: Callable[[File], bool] = lambda _: False
    skipped: list[InputError] = field(default_factory=list)
    _named: set[str] = field(default_factory=set)

    def tables(self, data: Data) -> Iterator[Table]:
        items = _items(data)
        paths = [_name(item) for item in items if isinstance(item, str | os.PathLike)]
        frames = [item for item in items if not isinstance(item, str | os.PathLike | Table)]
        for table in (item for item in items if isinstance(item, Table)):
            self._named.add(table.name)
            yield table
        found = {*self._expand(text) for text in paths}
        for file in self._without_copies(_oldest_first([*map(archives.on_disk, found)])):
            yield from self._open(file)
        for number, frame in enumerate(frames, 1):
            name = "data frame" if len(frames) == 1 else f"data frame {number}"
            self._named.add(name)
            yield frame_table(name, name, _polars(frame).lazy())

    def skip(self, error: InputError) -> None:
        """Pass over a file or sheet that lies among the data, unless it was asked for by name."""
        if error.source in self._named if isinstance(error, NoKpisError) else self.xml is None:
            raise error
        self.put_aside(error)

    def put_aside(self, error: InputError) -> None:
        self.skipped.append(error)
        self.notes.skip(error.source, error.cause, isinstance(error, DamagedError))

    def _expand(self, text: str) -> list[Path]:
        path = Path(os.path.expanduser(text))  # noqa: PTH111 - leaves a `~$` lock file alone
        if path.is_file():
            self._named.add(str(path))
            return [path]
        if path.exists() and not path.is_dir():
            raise InputError(text, "it is a pipe or a device", "Save its content to a file first")
        matches = [path] if text and path.exists() else _glob(text and str(path))
        if not matches:
            raise InputError(text, "there is no such file or folder", "Check the path")
        files = []
        for match in matches:
            root = match if match.is_dir() else match.parent
            found = _walk(match) if match.is_dir() else [match]
            folders = {file.parent for file in found}
            results = {each for each in folders if (each / "incidents.json").exists()}
            files += [file for file in found if self._wanted(file, root, results, str(file))]
        return [file for file in files if self._regular(file)]

    def _regular(self, path: Path) -> bool:
        if not (is_regular := is_present(path) and path.is_file()):
            self.notes.skip(str(path), "it is not a regular file")
        return is_regular

    def _wanted(
        self, path: PurePath, root: PurePath, results: Collection[PurePath], name: str
    ) -> bool:
        suffix = PurePath(path.name.lower().removesuffix(".gz")).suffix
        if any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts[len(root.parts) :]):
            reason = "it is a hidden or lock file"
        elif path.name in _RESULTS and path.parent in results:
            reason = "it is the result of an earlier run"
        elif suffix not in _SUFFIXES or not path.suffix:
            reason = "it is not named as a CSV, TSV, XML, Parquet or workbook file"
        else:
            return True
        self.notes.skip(name, reason)
        return False

    def _without_copies(self, files: list[File]) -> Iterator[File]:
        """Only files of equal size are compared. A file's name matters if it names the element."""
        by_size: dict[tuple[int, str], list[File]] = {}
        for file in files:
            key = file.size, file.label if self.settings.element_from_file else ""
            by_size.setdefault(key, []).append(file)
        copies = set()
        for alike in (group for group in by_size.values() if len(group) > 1):
            originals: dict[bytes, File] = {}
            for file in alike:
                with suppress(DamagedError):  # it is reported when its turn comes
                    if originals.setdefault(file.digest(), file) is not file:
                        copies.add(file.name)
                        self.notes.skip(file.name, "it is a copy of another file")
        return (file for file in files if file.name not in copies)

    def _open(self, file: File) -> Iterator[Table]:
        if self.xml is not None and file.name.lower().endswith((".xml", ".xml.gz")):
            self.xml.append(file)
            return
        try:
            file = archives.unpacked(file)
            if (start := file.read(64)).startswith((b"PK\x03\x04", b"PK\x05\x06")):
                yield from self._open_zip(file)
            elif start.startswith(b"\xd0\xcf\x11\xe0"):
                yield from open_sheets(file.name, file.label, file.read(), self.notes)
            elif start.startswith(b"PAR1"):
                yield open_parquet(file.name, file.label, file.path or file.read())
            elif self.xml is not None and _XML.match(start) and not _MARKUP.match(start):
                self.xml.append(file)
            elif _MARKUP.match(start) or _XML.match(start):
                raise NoKpisError(
                    file.name,
                    "it is JSON, HTML or XML, and no table",
                    "Export it as CSV or a workbook",
                )
            elif start.startswith(_PICTURES):
                raise NoKpisError(file.name, "it is a picture or a PDF", "Export the KPIs as CSV")
            elif not self.holds(file):
                given = file.name, file.label, file.open, self.settings, self.notes
                yield open_delimited(*given, file.size)
        except (NoKpisError, DamagedError) as error:
            self.skip(error)

    def _open_zip(self, file: File) -> Iterator[Table]:
        with archives.open_zip(file) as archive:
            if archives.is_workbook(archive):
                with file.guarded():
                    check_extent(file.name, archive)
                yield from open_sheets(file.name, file.label, file.read(), self.notes)
                return
            _check_count(file.name, len(archive.infolist()))
            members = archives.members(file, archive)
            results = {path.parent for path in members if path.name == "incidents.json"}
            for path, member in sorted(members.items(), key=lambda m: _rank(m[0])):
                if self._wanted(path, PurePath(path.anchor), results, member.name):
                    yield from self._open(member)


def _oldest_first(files: Collection[File]) -> list[File]:
    times = sorted({file.changed for file in files})
    gaps = (later - earlier > _AT_ONCE_SECONDS for earlier, later in pairwise(times))
    delivery = dict(zip(times, accumulate(gaps, initial=0), strict=False))
    return sorted(files, key=lambda file: _rank(Path(file.name).absolute(), delivery[file.changed]))


def _rank(path: PurePath, delivery: int = 0) -> tuple[bool, int, tuple[str, ...]]:
    return bool(_CORRECTION.search(path.name.casefold())), delivery, path.parts


def _polars(frame: object) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if is_pandas(frame):
        return from_pandas(frame)
    raise InputError(
        "data",
        f"the type {type(frame).__name__} cannot be read",
        "Give a path, a folder, a glob, or a polars or pandas frame",
    )


def _glob(pattern: str) -> list[Path]:
    matches = glob.iglob(pattern, recursive=True)  # noqa: PTH207 - Path.glob takes no absolute pattern
    return _at_most(pattern, map(Path, matches))


def _walk(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(error.filename, f"it cannot be listed ({error.strerror})", "Check it")

    walk = os.walk(folder, onerror=refuse)
    return _at_most(str(folder), (Path(root, name) for root, _, names in walk for name in names))


def _at_most(name: str, paths: Iterator[Path]) -> list[Path]:
    found = list(islice(paths, limits.FILES + 1))
    _check_count(name, len(found))
    return sorted(found, key=lambda path: path.parts)


def _check_count(name: str, files: int) -> None:
    if files > limits.FILES:
        raise InputError(name, f"it holds over {limits.FILES:,} files", "Give a part of it")
