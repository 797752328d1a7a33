"""Label files of either layout, as spans: lists of events, and wide tables of 0 and 1."""

from dataclasses import dataclass

import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.sources import Data, Sources, name_of
from kpiwatch.ingest.spans import has_spans, side_options, spans_of
from kpiwatch.ingest.table import NoKpisError
from kpiwatch.ingest.wide_labels import LAYOUTS, WideLabels
from kpiwatch.settings import Settings


@dataclass(frozen=True)
class LabelTables:
    """`spans` is as `read_spans` gives it. `covered` has the `start` and `end` of the stretches
    that wide tables have rows for; it is None with a list of events, which does not say.
    """

    name: str
    spans: pl.DataFrame
    covered: pl.DataFrame | None
    notes: tuple[str, ...]


def read_labels(data: Data, settings: Settings) -> LabelTables:
    """Read files, folders, globs or frames. In a wide table, each run of 1 is a span."""
    if isinstance(data, list | tuple) and not data:
        raise InputError("labels", "no file was given", LAYOUTS)
    name, notes = name_of(data), Notes()
    sources, wide, lists = Sources(side_options(settings), Notes()), WideLabels(settings), []
    for table in sources.tables(data):
        try:
            if has_spans(table):
                lists.append(spans_of(table, settings))
            else:
                wide.add(table)
        except NoKpisError as error:
            sources.skip(error)
    if not lists and not wide.tables:
        raise next(iter(sources.skipped), InputError(name, "it holds no table", LAYOUTS))
    for skipped in sources.skipped:
        notes.skip(skipped.source, skipped.cause)
    covered = None
    if wide.tables:
        marked, stretches = wide.read(notes)
        covered = None if lists else stretches
        lists.append(marked)
    return LabelTables(name, pl.concat(lists, how="diagonal"), covered, notes.account(0).notes)
