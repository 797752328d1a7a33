"""The passages of some files as a few large arrays, for a file counts whole or not at all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.ingest import archives, limits
from kpiwatch.ingest.archives import File
from kpiwatch.ingest.numerals import is_missing
from kpiwatch.ingest.pm_xml.dialects import passages
from kpiwatch.ingest.pm_xml.passage import Census, Passage, Selection, Stamp
from kpiwatch.ingest.shelf import Shelf, Stored
from kpiwatch.ingest.table import NoKpisError


@dataclass(frozen=True)
class Group:
    """Rows that have the same counters and the same kind of stamp."""

    counters: tuple[str, ...]
    keys: Stored  # [(object, stamp, suspect), row]
    values: Stored  # [counter, row]
    lists: frozenset[str]  # the counters that are histograms
    unreadable: dict[str, str]  # an example of each counter's text that is no number


@dataclass
class Harvest:
    """`objects` and `stamps` give the codes that the groups' keys use."""

    groups: list[Group] = field(default_factory=list)
    objects: dict[tuple[str, str], int] = field(default_factory=dict)
    stamps: dict[Stamp, int] = field(default_factory=dict)
    census: Census = field(default_factory=Census)
    read: dict[str, Counter[str]] = field(default_factory=dict)  # each file's flaws
    refused: list[InputError] = field(default_factory=list)


def passages_in(file: File, selection: Selection, census: Census) -> Iterator[Passage]:
    with archives.loaded(file).open() as stream:
        yield from passages(file.name, stream, selection, census)


def harvest(files: Iterable[File], selection: Selection, room: float = np.inf) -> Harvest:
    """Beyond `room` bytes the arrays go to a temporary file, and cannot leave this process."""
    reaper = _Reaper(selection, Shelf(room))
    for file in files:
        try:
            reaper.take(file)
        except (archives.DamagedError, NoKpisError) as error:
            reaper.harvest.refused.append(error)
    reaper.flush()
    return reaper.harvest


class _Reaper:
    def __init__(self, selection: Selection, shelf: Shelf) -> None:
        self.harvest, self._selection, self._shelf = Harvest(), selection, shelf
        self._waiting: list[list[Passage]] = []  # of whole files
        self._size = 0

    def take(self, file: File) -> None:
        census, own, groups, size = Census(), list[Passage](), list[Group](), 0
        for passage in passages_in(file, self._selection, census):
            if passage.lines:
                own.append(passage)
            if (size := size + passage.size) > limits.XML_BATCH_VALUES:
                self.flush()
                groups += self._grouped([own])
                own, size = [], 0
        if not census.values and not census.flaws:
            raise NoKpisError(file.name, "it holds no measurements", "Give files that do")
        if not census.values:
            cause = next(iter(census.flaws)).partition(", as ")[2]
            raise archives.DamagedError(file.name, f"no block is sound: {cause}", "Fetch it again")
        self.harvest.groups += groups
        self.harvest.census.add(census)
        self.harvest.read[file.name] = census.flaws
        self._waiting.append(own)
        self._size += size
        if self._size > limits.XML_BATCH_VALUES:
            self.flush()

    def flush(self) -> None:
        self.harvest.groups += self._grouped(self._waiting)
        self._waiting, self._size = [], 0

    def _grouped(self, files: list[list[Passage]]) -> list[Group]:
        """A file that speaks of a node and a time again goes in a later group, to replace."""
        alike: dict[tuple[int, int, str, tuple[str, ...]], list[Passage]] = defaultdict(list)
        earlier: Counter[object] = Counter()
        for own in files:
            subjects = [(each.node or each.objects[0], each.stamp) for each in own]
            turn = max(map(earlier.__getitem__, subjects), default=0)
            for subject, each in zip(subjects, own, strict=True):
                earlier[subject] = turn + 1
                alike[turn, each.stamp.seconds, each.stamp.marks, each.counters].append(each)
        return [self._group(alike[key]) for key in sorted(alike, key=lambda key: key[0])]

    def _group(self, alike: list[Passage]) -> Group:
        objects, stamps, counters = self.harvest.objects, self.harvest.stamps, alike[0].counters
        lengths = [len(each.lines) for each in alike]
        keys = np.zeros((3, sum(lengths)), np.int32)
        keys[0] = [
            objects.setdefault((n, each.node), len(objects)) for each in alike for n in each.objects
        ]
        keys[1] = np.repeat([stamps.setdefault(each.stamp, len(stamps)) for each in alike], lengths)
        firsts = zip(np.cumsum([0, *lengths]).tolist(), alike, strict=False)
        keys[2, [first + at for first, each in firsts for at in each.suspect]] = 1

        text = pl.Series([" ".join(each.lines) for each in alike]).str.split(" ").explode()
        numbers = text.cast(pl.Float64, strict=False)
        columns = self._selection.columns(counters)
        lists, unreadable = _not_numbers(text, numbers, counters, columns)
        values = numbers.to_numpy().reshape(-1, len(counters)).T[columns]
        chosen = tuple(counters[at] for at in columns)
        return Group(chosen, self._shelf.put(keys), self._shelf.put(values), lists, unreadable)


def _not_numbers(
    text: pl.Series, numbers: pl.Series, counters: tuple[str, ...], columns: list[int]
) -> tuple[frozenset[str], dict[str, str]]:
    if not numbers.has_nulls():
        return frozenset(), {}
    at = numbers.is_null().arg_true()
    cells = pl.DataFrame({"column": at % len(counters), "text": text.gather(at)})
    cells = cells.filter(pl.col("column").is_in(columns))
    is_list = cells["text"].str.contains(",", literal=True)
    others = cells.filter(~is_list).unique(maintain_order=True).filter(~is_missing(pl.col("text")))
    lists = frozenset(counters[column] for column in cells["column"].filter(is_list).unique())
    return lists, {counters[column]: text for column, text in others.unique("column").iter_rows()}
