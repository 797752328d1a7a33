"""How long a period takes from its file to stored incidents, and whether that stays so."""

from collections.abc import Iterator
from contextlib import closing
from time import perf_counter

import numpy as np
import polars as pl

from benchmarks.served import Served
from benchmarks.study import Figure, Options, Table
from kpiwatch.panel import Panel
from kpiwatch.simulation import Scenario, Simulation

_QUARTER, _DAY = 900, 96


def run(options: Options) -> Iterator[Figure | Table]:
    yield from _large_fleet(options)
    yield _long_run(options)


def _large_fleet(options: Options) -> Iterator[Figure]:
    """With a full window of findings, across the end of a day. Nothing waits for stragglers."""
    cells, days, periods = (
        options.cells or 12_000,
        36 if options.steps is None else 4,
        options.steps or 24,
    )
    simulation = Simulation(Scenario(cells, days, step_minutes=15))
    first, served = (
        days * _DAY - _DAY - periods // 2,
        Served(options.scratch / "large", monitor={"grace_minutes": 0}),
    )
    served.drop(simulation.elements, "elements.csv")
    newest = []
    for number, block in enumerate(simulation.blocks()):
        served.drop(block.between(0, first).to_frame(), f"history-{number}.parquet")
        newest.append(block.between(first, first + periods))
    live = Panel.join(newest)
    with closing(served):
        started = perf_counter()
        served.start()
        served.until_judged(live.grid.start)
        served.until(lambda: not served.status()["model"]["next"])
        looked_back = perf_counter() - started
        seconds = [_deliver(served, live, period) for period in range(periods)]
        correction = _correct(served, live.between(periods - 1, periods).to_frame().head(10))
        detectors, memory = served.status()["model"]["detectors"], served.memory_mib(peak=True)
    budget, what = _QUARTER / 100, f"{cells:,} sectors, {' and '.join(detectors)}"
    for name, own in (("median", np.nanmedian(seconds)), ("slowest", np.nanmax(seconds))):
        yield Figure(
            f"{what}: file to incidents, {name} of {periods} (s)", own, budget, "1% of a period"
        )
    yield Figure("A correction of the last period, from file to incidents (s)", correction)
    yield Figure(f"First start on {days - 1} days of history (s)", looked_back)
    yield Figure("Peak memory, the first start included (MiB)", memory)


def _long_run(options: Options) -> Table:
    """Hourly, so that it outlasts the findings and the rescoring, and is retrained every week."""
    periods, first = options.steps or 2_000, 24 * (36 if options.steps is None else 4)
    simulation = Simulation(Scenario(min(options.cells or 300, 300), (first + periods) // 24 + 1))
    panel = simulation.panel()
    served = Served(options.scratch / "long", monitor={"settle_seconds": 0, "grace_minutes": 0})
    served.drop(simulation.elements, "elements.csv")
    served.drop(panel.between(0, first).to_frame(), "history.csv")
    measured = []
    with closing(served):
        served.start()
        served.until_judged(int(panel.grid.edges[first]))
        for period in range(first, first + periods):
            if (period - first) % 168 == 167:  # the schedule would wait for an hour on the wall
                served.api.post("/models")
                served.until(lambda: not served.status()["model"]["next"])
            seconds = _deliver(served, panel, period)
            measured.append((seconds, served.status()["last_step_seconds"], served.memory_mib()))
    rows, done = [], 0
    for part in np.array_split(np.array(measured), min(5, periods)):
        rows.append((f"{done + 1:,} to {done + len(part):,}", *np.nanmedian(part, axis=0)))
        done += len(part)
    title = f"{simulation.elements.height} sectors, hourly: medians"
    return Table(
        title, ("Periods", "File to incidents (s)", "Of that, judging (s)", "Memory (MiB)"), rows
    )


def _deliver(served: Served, panel: Panel, period: int) -> float:
    rows = panel.between(period, period + 1).to_frame()
    if rows.is_empty():
        return np.nan
    served.drop(rows, f"period-{period}.csv")
    started = perf_counter()
    served.until_judged(int(panel.grid.edges[period + 1]))
    return perf_counter() - started


def _correct(served: Served, rows: pl.DataFrame) -> float:
    before = served.status()["last_step_seconds"]
    served.drop(rows.with_columns(pl.selectors.float() * 0.9), "correction.csv")
    started = perf_counter()
    served.until(lambda: served.status()["last_step_seconds"] != before)
    return perf_counter() - started
