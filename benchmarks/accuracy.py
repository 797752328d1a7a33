"""Real data with its publishers' labels: default settings against PyOD's KNN."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kpiwatch
from benchmarks import knn
from benchmarks.accuracy_data import DATA_SETS, MEASURES, SINCE
from benchmarks.study import Figure, Options
from kpiwatch.evaluation import evaluate_scores, match_labels, measure, read_scores
from kpiwatch.ingest import read_spans
from kpiwatch.settings import Settings


def run(options: Options) -> Iterator[Figure]:
    for name, file in DATA_SETS.items():
        yield from compare(name, options.data / name / file, options.data / name / "labels.csv")


def compare(name: str, data: Path, label_file: Path) -> Iterator[Figure]:
    table = read_scores(kpiwatch.detect(data, since=SINCE.isoformat()).scan_scores())
    labels = match_labels(read_spans(label_file, Settings()), table, label_file)
    evaluation = evaluate_scores(table, labels)
    dataset = kpiwatch.read(data)
    panel = dataset.take(np.arange(dataset.elements.height))
    scores, alarms = knn.detect_with_knn(panel, panel.grid.periods_before(table.edges[0]))
    theirs = measure(scores, alarms, labels.truth(range(len(scores))))
    comparisons = [(which, theirs, knn.NAME) for which in MEASURES]
    comparisons += [("average_precision", evaluation.random, "random")]
    comparisons += [("point_precision", evaluation.flag_everything, "flag everything")]
    for which, peer, peer_name in comparisons:
        title = f"{name}: {which.replace('_', ' ')}"
        yield Figure(title, getattr(evaluation.run, which), getattr(peer, which), peer_name)
