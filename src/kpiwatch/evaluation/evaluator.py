"""A run beside its labels, and beside two detectors that know nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.evaluation.labels import Labels, match_labels
from kpiwatch.evaluation.measures import Measures, alarms_from_flags, count_events, measure
from kpiwatch.evaluation.scores import ScoreTable, read_scores
from kpiwatch.incidents.records import Kind
from kpiwatch.ingest import Data, read_spans
from kpiwatch.ingest.sources import name_of
from kpiwatch.settings import Settings, load_settings

_SCORES_AT_A_TIME = 2_000_000


@dataclass(frozen=True)
class Evaluation:
    """`by_kind` counts events and those found, for the kinds that the labels name."""

    run: Measures
    random: Measures
    flag_everything: Measures
    by_kind: dict[str, Measures]
    labels_used: int
    labels_of_other_elements: int
    labels_of_other_times: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "run": self.run.to_dict(),
            "random": self.random.to_dict(),
            "flag_everything": self.flag_everything.to_dict(),
            "event_recall_by_kind": {kind: m.event_recall for kind, m in self.by_kind.items()},
            "labels_used": self.labels_used,
            "labels_of_other_elements": self.labels_of_other_elements,
            "labels_of_other_times": self.labels_of_other_times,
        }


def evaluate(run_folder: str | Path, labels: Data, settings: Settings | None = None) -> Evaluation:
    """Score the output of `detect`. Label times without an offset are in `settings.timezone`."""
    path = Path(run_folder, "scores.parquet")
    fix = "Give a folder that `kpiwatch detect` wrote"
    if not path.is_file():
        raise InputError(run_folder, f"has no {path.name}", fix)
    spans = read_spans(labels, settings or load_settings())
    try:
        table = read_scores(pl.scan_parquet(path, glob=False), path)
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(path, f"is not a table of scores ({reason})", fix) from None
    return evaluate_scores(table, match_labels(spans, table, name_of(labels)))


def evaluate_scores(table: ScoreTable, labels: Labels) -> Evaluation:
    """The random detector is seeded, and flags the same share of periods as the run does."""
    share_flagged = np.count_nonzero(table.incidents) / table.incidents.size
    generator = np.random.default_rng(0)
    run = random = everything = Measures()
    for rows in _chunks(table):
        truth = labels.truth(rows)
        run += measure(table.scores[rows], table.incidents[rows], truth)
        guesses = generator.random(truth.shape, np.float32)
        random += measure(guesses, alarms_from_flags(guesses >= 1 - share_flagged), truth)
        everything += measure(np.ones_like(guesses), np.ones(truth.shape, np.int32), truth)
    kinds = [kind for kind in Kind if "kind" in labels.spans and kind in labels.spans["kind"]]
    by_kind = {kind.value: _events_found(table, labels.of_kind(kind)) for kind in kinds}
    counts = labels.spans.height, labels.of_other_elements, labels.of_other_times
    return Evaluation(run, random, everything, by_kind, *counts)


def _events_found(table: ScoreTable, labels: Labels) -> Measures:
    total = Measures()
    for rows in _chunks(table):
        events, found = count_events(labels.truth(rows), table.incidents[rows] != 0)
        total += Measures(events=events, events_found=found)
    return total


def _chunks(table: ScoreTable) -> Iterator[range]:
    elements, periods = table.scores.shape
    size = max(1, _SCORES_AT_A_TIME // periods)
    return (range(first, min(first + size, elements)) for first in range(0, elements, size))
