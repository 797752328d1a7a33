"""Real data with its publishers' labels: the default run, each detector alone, and the peers."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np

import kpiwatch
from benchmarks.accuracy_data import DATA_SETS, MEASURES, SINCE
from benchmarks.peers import PEERS, detect_with
from benchmarks.study import Options, Table
from kpiwatch.detectors import DETECTORS
from kpiwatch.evaluation import evaluate_scores, match_labels, measure, read_scores
from kpiwatch.evaluation.measures import Measures
from kpiwatch.ingest import read_spans
from kpiwatch.settings import Settings

RUNS = {
    "kpiwatch": (),
    **{f"- {name} alone": (name,) for name in DETECTORS},
    "- seasonal with graph-attention": ("seasonal", "graph-attention"),
}


def run(options: Options) -> Iterator[Table]:
    heading = ("Method", *(each.replace("_", " ") for each in MEASURES), "seconds")
    for name, file in DATA_SETS.items():
        rows = [
            (method, *(getattr(measures, each) for each in MEASURES), seconds)
            for method, measures, seconds in compare(options.data / name / file)
        ]
        yield Table(name, heading, rows)


def compare(data: Path) -> Iterator[tuple[str, Measures, float | None]]:
    dataset, label_file = kpiwatch.read(data), data.with_name("labels.csv")
    for method, detectors in RUNS.items():
        started = perf_counter()
        try:
            result = kpiwatch.detect(dataset, since=SINCE, detectors=detectors)
        except kpiwatch.InputError as error:
            yield f"{method}: it {error.cause}", Measures(), None
            continue
        seconds, table = perf_counter() - started, read_scores(result.scan_scores())
        labels = match_labels(read_spans(label_file, Settings()), table, label_file)
        evaluation = evaluate_scores(table, labels)
        yield method, evaluation.run, seconds
    panel = dataset.take(np.arange(dataset.elements.height))
    first, truth = panel.grid.periods_before(table.edges[0]), labels.truth(range(len(panel.values)))
    for peer in PEERS:
        started = perf_counter()
        scores, alarms = detect_with(peer, panel, first)
        yield peer, measure(scores, alarms, truth), perf_counter() - started
    yield "Random", evaluation.random, None
    yield "Flag everything", evaluation.flag_everything, None
