"""The series behind the top incidents: actual against the expected band."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.symptoms import columns_with, main_traffic_column
from kpiwatch.panel import DAY, Kpi, Panel
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import ratio
from kpiwatch.pipeline.company import explainer_of
from kpiwatch.pipeline.plan import Outcome, Plan
from kpiwatch.pipeline.result import Chart
from kpiwatch.settings import Role

_MOST_INCIDENTS = 300
_KPIS_OF_THE_WORST = 3
_FURTHER_ELEMENTS = 2
_STAND_INS = 5


@dataclass(frozen=True)
class Wanted:
    row: int
    column: int
    periods: slice  # of the whole input


def draw_charts(plan: Plan, incidents: Sequence[Placed]) -> dict[str, tuple[Chart, ...]]:
    """Of the incidents that are this detector's own account."""
    incidents = [p for p in incidents[:_MOST_INCIDENTS] if p.incident.detectors[0] == plan.detector]
    wanted = [
        [Wanted(row, column, _around(placed, plan)) for row, column in _series_of(placed, plan)]
        for placed in incidents
    ]
    drawn, explainer = iter(draw(plan, list(chain(*wanted)))), explainer_of(plan)
    charts = {}
    for placed, own in zip(incidents, wanted, strict=False):
        first, *others = islice(drawn, len(own))
        if explainer and (context := placed.incident.context):
            lines = explainer.stand_ins(context, own[0].periods)
            names = (each.element for each in context.neighbours[:_STAND_INS])
            first = replace(first, stand_ins=tuple(zip(names, lines, strict=False)))
        charts[placed.incident.id] = (first, *others)
    return charts


def draw(plan: Plan, wanted: Sequence[Wanted]) -> list[Chart]:
    def charts(outcome: Outcome, places: list[tuple[int, int]]) -> list[Chart]:
        curves = outcome.curves()
        return [_chart(outcome.panel, at, wanted[place], curves[:, at]) for at, place in places]

    return plan.revisit([each.row for each in wanted], charts)


def chart_of(
    element: str, kpi: Kpi, times: NDArray[np.int64], lines: Floats, attempts: Floats | None
) -> Chart:
    """Successes are drawn as a share of the attempts, beside which their shortfall is invisible."""
    if kpi.role is Role.SUCCESS_COUNT and attempts is not None:
        return Chart(element, f"{kpi.name}, % of attempts", times, *100 * ratio(lines, attempts))
    return Chart(element, kpi.name, times, *lines)


def _chart(panel: Panel, row: int, want: Wanted, curves: Floats) -> Chart:
    kpi, values = panel.kpis[want.column], panel.values[row, want.periods]
    lines = np.vstack([values[:, want.column], curves[:, want.column, want.periods]])
    names = [each.name for each in panel.kpis]
    attempts = values[:, names.index(kpi.denominator)] if kpi.denominator in names else None
    return chart_of(panel.element_names[row], kpi, panel.grid.edges[want.periods], lines, attempts)


def _series_of(placed: Placed, plan: Plan) -> Iterator[tuple[int, int]]:
    """The worst element's worst KPIs, traffic and reporters, then the worst KPI of the next."""
    names = [kpi.name for kpi in plan.kpis]
    columns = [names.index(name) for name in placed.incident.kpis[:_KPIS_OF_THE_WORST]]
    traffic = main_traffic_column(plan.kpis)
    columns += [] if traffic is None else [traffic]
    columns = list(dict.fromkeys(columns + columns_with(plan.kpis, Role.REPORTERS)[:2])) or [0]
    worst, *others = list(dict.fromkeys(placed.element.tolist()))[: 1 + _FURTHER_ELEMENTS]
    yield from ((worst, column) for column in columns)
    yield from ((other, columns[0]) for other in others)


def _around(placed: Placed, plan: Plan) -> slice:
    """The incident with enough before it to see what is normal, in periods of the whole input."""
    grid = plan.source.grid
    start = plan.judge_from + int(placed.start.min())
    stop = plan.judge_from + int(placed.stop.max())
    before = max(min(3 * grid.periods_in(DAY), 400), 21, (stop - start) // 2)
    return slice(max(0, start - before), min(grid.periods, stop + before // 2))
