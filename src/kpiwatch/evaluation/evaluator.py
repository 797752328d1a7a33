"""A run beside its labels, and beside two detectors that know nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.evaluation.flag_evaluation import FlagEvaluation, evaluate_flags
from kpiwatch.evaluation.kpi_flags import KpiFlags, read_kpi_flags
from kpiwatch.evaluation.labels import Labels, match_labels, periods_touched
from kpiwatch.evaluation.measures import Measures, alarms_from_flags, count_events, measure
from kpiwatch.evaluation.scores import ScoreTable, read_scores
from kpiwatch.folders import is_present
from kpiwatch.incidents.records import Kind
from kpiwatch.ingest import Data, LabelTables, read_labels
from kpiwatch.panel.runs import count_covering
from kpiwatch.settings import Settings, load_settings

_GIVE_A_RUN = "Give a folder that `kpiwatch detect` wrote"


@dataclass(frozen=True)
class Evaluation:
    """`by_kind` counts events and those found, for the kinds that the labels name."""

    run: Measures
    random: Measures
    flag_everything: Measures
    by_kind: dict[str, Measures]
    flags: FlagEvaluation
    labels_used: int
    labels_of_other_elements: int
    labels_of_other_times: int
    label_notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "run": self.run.to_dict(),
            "random": self.random.to_dict(),
            "flag_everything": self.flag_everything.to_dict(),
            "event_recall_by_kind": {kind: m.event_recall for kind, m in self.by_kind.items()},
            "flags": self.flags.to_dict(),
            "labels_used": self.labels_used,
            "labels_of_other_elements": self.labels_of_other_elements,
            "labels_of_other_times": self.labels_of_other_times,
            "label_notes": list(self.label_notes),
        }


def evaluate(run_folder: str | Path, labels: Data, settings: Settings | None = None) -> Evaluation:
    """Score the output of `detect` against label files, folders or globs of either layout.

    Label times without an offset are in `settings.timezone`.
    """
    scores, kpi_scores = Path(run_folder, "scores.parquet"), Path(run_folder, "kpi_scores.parquet")
    if not scores.is_file():
        raise InputError(run_folder, f"has no {scores.name}", _GIVE_A_RUN)
    given = read_labels(labels, settings or load_settings())
    with _scanned(scores) as rows:
        table = read_scores(rows, scores)
    matched, flags = match_labels(given.spans, table, given.name), None
    if is_present(kpi_scores):
        with _scanned(kpi_scores) as rows:
            flags = read_kpi_flags(rows, table, kpi_scores)
    notes = (*given.notes, *_gaps(given, table))
    return replace(evaluate_scores(table, matched, flags), label_notes=notes)


@contextmanager
def _scanned(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path, glob=False)
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(path, f"is not a table of scores ({reason})", _GIVE_A_RUN) from None


def _gaps(given: LabelTables, table: ScoreTable) -> Iterator[str]:
    """With one of several label files forgotten, true alarms would silently count as false."""
    if given.covered is None:
        return
    periods = len(table.edges) - 1
    first, stop = periods_touched(given.covered, table.edges).select("first", "stop").to_numpy().T
    if missing := np.count_nonzero(count_covering(first, stop, periods) == 0):
        yield (
            f"The labels have no row for {missing:,} of the {periods:,} judged periods, which "
            "count as normal. Give all label files, or judge less with `detect --since`."
        )


def evaluate_scores(table: ScoreTable, labels: Labels, flags: KpiFlags | None = None) -> Evaluation:
    """The random detector is seeded, and flags the same share of periods as the run does."""
    share_flagged = np.count_nonzero(table.incidents) / table.incidents.size
    generator = np.random.default_rng(0)
    run = random = everything = Measures()
    for rows in table.chunks():
        truth = labels.truth(rows)
        run += measure(table.scores[rows], table.incidents[rows], truth)
        guesses = generator.random(truth.shape, np.float32)
        random += measure(guesses, alarms_from_flags(guesses >= 1 - share_flagged), truth)
        everything += measure(np.ones_like(guesses), np.ones(truth.shape, np.int32), truth)
    kinds = [kind for kind in Kind if "kind" in labels.spans and kind in labels.spans["kind"]]
    by_kind = {kind.value: _events_found(table, labels.of_kind(kind)) for kind in kinds}
    counts = labels.spans.height, labels.of_other_elements, labels.of_other_times
    return Evaluation(
        run, random, everything, by_kind, evaluate_flags(table, labels, flags), *counts
    )


def _events_found(table: ScoreTable, labels: Labels) -> Measures:
    total = Measures()
    for rows in table.chunks():
        events, found = count_events(labels.truth(rows), table.incidents[rows] != 0)
        total += Measures(events=events, events_found=found)
    return total
