"""The detector as users run it, beside `seasonal`: on real labels, and on simulated faults."""

from collections.abc import Iterator
from time import perf_counter

import kpiwatch
from benchmarks.accuracy_data import DATA_SETS, MEASURES, SINCE
from benchmarks.study import Options, Table
from kpiwatch.evaluation import evaluate
from kpiwatch.settings import Settings
from kpiwatch.simulation import simulate

CELLS, DAYS, DAYS_OF_HISTORY = 240, 42, 21
RUNS = {
    "graph-attention": {"detectors": ["graph-attention"]},
    "preset c-mtad-gat": {"preset": "c-mtad-gat"},
    "seasonal": {"detectors": ["seasonal"]},
}


def run(options: Options) -> Iterator[Table]:
    network, out = options.scratch / "network", options.scratch / "run"
    grid = simulate(network, options.cells or CELLS, DAYS).scenario.grid
    since = grid.local_time(grid.edges[DAYS_OF_HISTORY * grid.periods_per_day])
    data_sets = {
        name: (options.data / name / file, SINCE, None) for name, file in DATA_SETS.items()
    }
    data_sets["simulated cells"] = network / "kpis.parquet", since, network / "elements.csv"
    rows = []
    for name, (data, since, elements) in data_sets.items():
        for title, settings in RUNS.items():
            started, training = perf_counter(), {"steps": options.steps}
            kpiwatch.detect(
                data, out=out, since=since, elements=elements, training=training, **settings
            )
            seconds = perf_counter() - started
            measures = evaluate(out, [data.parent / "labels.csv"], Settings()).run
            rows.append((name, title, *(getattr(measures, each) for each in MEASURES), seconds))
    heading = ("Data", "Detector", *(each.replace("_", " ") for each in MEASURES), "seconds")
    yield Table("Judged causally", heading, rows)
