"""`compare` on real data, in which a fifth of the elements are said to be changed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np
from scipy.stats import false_discovery_control, ttest_1samp

import kpiwatch
from benchmarks.study import Options, Table
from kpiwatch.incidents.symptoms import main_traffic_column
from kpiwatch.panel import Panel

DATA_SETS, CHANGED_ON_DAY, FACTORS = ("lte-cells", "city-areas"), (14, 17, 21), (1, 0.85, 0.7, 1.5)
WEEK = 168


def run(options: Options) -> Iterator[Table]:
    rows = []
    for name, factor in product(DATA_SETS, FACTORS):
        dataset = kpiwatch.read(options.data / name / "kpis.csv.gz")
        panel = dataset.take(np.arange(dataset.elements.height))
        trials = [
            _trial(panel, day, factor, seed) for day, seed in product(CHANGED_ON_DAY, range(3))
        ]
        what = "nothing" if factor == 1 else f"traffic x {factor}"
        rows.append((name, what, *map(fmean, zip(*trials, strict=True))))
    heading = ("Data", "Planted", "kpiwatch", "Paired t-test")
    yield Table("The share of the changed elements that are given a verdict", heading, rows)


def _trial(panel: Panel, day: int, factor: float, seed: int) -> tuple[float, float]:
    """With nothing planted, every KPI counts."""
    rng, at = np.random.default_rng([day, seed]), 24 * day
    changed = np.sort(rng.permutation(len(panel.values))[: len(panel.values) // 5])
    values, main = panel.values.copy(), main_traffic_column(panel.kpis)
    values[changed, at:, main] *= factor
    ours = kpiwatch.compare(
        replace(panel, values=values).to_frame(),
        at=panel.grid.local_time(panel.grid.edges[at]),
        changed=panel.elements["element"].gather(changed).to_list(),
        days=7,
    ).elements.filter("changed")
    theirs = _paired_test(values, changed, at)
    if factor != 1:
        ours, theirs = ours.filter(kpi=panel.kpis[main].name), theirs[:, main]
    return (~ours["verdict"].is_in(["unchanged", "too little data"])).mean(), theirs.mean()


def _paired_test(values: np.ndarray, changed: np.ndarray, at: int) -> np.ndarray:
    """Each hour's logarithm less that of a week before, net of the others' median, at 5% FDR."""
    logs = np.log1p(values[:, at - WEEK : at + WEEK].clip(0))
    steps = logs[:, WEEK:] - logs[:, :WEEK]
    net = steps[changed] - np.nanmedian(np.delete(steps, changed, axis=0), axis=0)
    chance = ttest_1samp(net, 0, axis=1, nan_policy="omit").pvalue
    return (
        false_discovery_control(np.nan_to_num(chance, nan=1), axis=None).reshape(chance.shape)
        <= 0.05
    )
