"""Some elements' KPIs against their bands, and the heat map of an incident."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.monitor.incidents.entries import Span
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.monitor.series.judgements import CURVES
from kpiwatch.panel import DAY, Kpi, TimeGrid
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import mean
from kpiwatch.pipeline.charts import chart_of
from kpiwatch.pipeline.live import Watch
from kpiwatch.report.plain import plain
from kpiwatch.report.series import chart_series

_POINTS = 500
HEAT_ELEMENTS, _HEAT_KPIS = 12, 12
_HEAT_SECONDS, _HEAT_PERIODS = 2 * DAY, 7


def charts(
    monitor: Monitor,
    watch: Watch,
    names: list[str],
    wanted: list[str],
    grid: TimeGrid,
    last_week: bool,
) -> list[dict[str, Any]]:
    """By element, and then by KPI. One with nothing to draw is left out."""
    described = {kpi.name: kpi for kpi in watch.model.manifest.kpis}
    kpis = [described[name] for name in wanted if name in described]
    needed = list(
        dict.fromkeys(n for kpi in kpis for n in (kpi.name, kpi.denominator) if n in described)
    )
    week = grid.periods_in(7 * DAY) * last_week
    whole = grid.begun_earlier(week)
    curves = monitor.scoring.judgements.curves(names, needed, whole)
    if unjudged := watch.model.strangers(names):
        _fill_in_actual(
            curves, monitor, watch, names, unjudged, [described[n] for n in needed], whole
        )
    drawn = []
    for element, own in zip(names, curves, strict=True):
        for kpi in kpis:
            attempts = own[0, needed.index(kpi.denominator)] if kpi.denominator in needed else None
            chart = chart_of(
                element, kpi, whole.edges[:-1], own[:4, needed.index(kpi.name)], attempts
            )
            if not np.isnan([chart.actual[week:], chart.expected[week:]]).all():
                before = chart.actual[: grid.periods] if week else None
                drawn.append(chart_series(chart.since(week), _POINTS, before))
    return drawn


def scores(monitor: Monitor, name: str, grid: TimeGrid) -> dict[str, Any]:
    """Each detector's. Over a long time, the highest of each bin."""
    firsts = np.arange(0, grid.periods, max(1, -(-grid.periods // _POINTS)))
    by_detector = monitor.scoring.judgements.scores([name], grid).items()
    peaks = ((detector, np.fmax.reduceat(own[0], firsts)) for detector, own in by_detector)
    detectors = [{"name": detector, "values": plain(own, 3)} for detector, own in peaks]
    return {"times": grid.edges[firsts].tolist(), "detectors": detectors}


def heat(
    monitor: Monitor, watch: Watch, record: dict[str, Any], spans: list[Span]
) -> dict[str, Any]:
    """The worst elements' mean sigmas, each over its own part of the incident."""
    names, every = record["elements"][:HEAT_ELEMENTS], [k.name for k in watch.model.manifest.kpis]
    spans = [span for span in spans if span[0] in names]
    start, end = min(span[1] for span in spans), max(span[2] for span in spans)
    longest = max(_HEAT_SECONDS, _HEAT_PERIODS * watch.grid.step_seconds)
    grid = watch.grid.spanning(max(start, end - longest), end)
    during = np.zeros((len(names), 1, grid.periods), np.bool_)
    for name, first, stop in spans:
        during[names.index(name), :, grid.periods_before(first) : grid.periods_before(stop)] = True
    sigmas = monitor.scoring.judgements.curves(names, every, grid)[:, CURVES.index("sigmas")]
    means = mean(np.where(during, sigmas, np.nan))
    sizes = np.nan_to_num(np.abs(means), nan=-1).max(axis=0)
    furthest = np.argsort(-sizes, kind="stable")[:_HEAT_KPIS]
    columns = np.sort(furthest[sizes[furthest] >= 0])
    return {
        "elements": names,
        "element_count": len(record["elements"]),
        "kpis": [every[column] for column in columns],
        "sigmas": plain(means[:, columns], 3),
        "is_recent": grid.start > start,
    }


def _fill_in_actual(
    curves: Floats,
    monitor: Monitor,
    watch: Watch,
    names: list[str],
    unjudged: Sequence[str],
    kpis: list[Kpi],
    grid: TimeGrid,
) -> None:
    """An element that no model knows has its measurements all the same."""
    kept, measurements = monitor.scoring.kept, monitor.measurements
    elements = measurements.elements().filter(pl.col("element").is_in(unjudged))
    if kept and elements.height and not (settings := kept.settings(1)).read.roll_up_to:
        with suppress(InputError):
            panel = measurements.chunk(grid, settings, watch.kpis, elements).with_kpis(kpis)
            curves[[names.index(n) for n in panel.element_names], 0] = panel.values.swapaxes(1, 2)
