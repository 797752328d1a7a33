"""The series behind the top incidents: actual against the expected band."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.symptoms import main_traffic_column
from kpiwatch.panel import BLOCK_POINTS, DAY, Panel
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.parallel import map_blocks
from kpiwatch.panel.statistics import ratio
from kpiwatch.pipeline.company import explainer_of
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.result import Chart
from kpiwatch.settings import Role

BAND_SIGMAS = 3.0
_MOST_INCIDENTS = 300
_KPIS_OF_THE_WORST = 3
_FURTHER_ELEMENTS = 2
_STAND_INS = 5


@dataclass(frozen=True)
class _Wanted:
    incident: str
    place: int
    column: int
    periods: slice


def draw_charts(plan: Plan, incidents: Sequence[Placed]) -> dict[str, tuple[Chart, ...]]:
    """The few elements concerned are judged again, which is cheaper than keeping them all."""
    wanted: dict[int, list[_Wanted]] = defaultdict(list)
    for placed in incidents[:_MOST_INCIDENTS]:
        for place, (row, column) in enumerate(_series_of(placed, plan)):
            wanted[row].append(_Wanted(placed.incident.id, place, column, _around(placed, plan)))

    def draw(rows: Indices) -> list[tuple[_Wanted, Chart]]:
        outcome = plan.run(rows)
        past = outcome.history if outcome.history is not outcome.judged else None
        parts = []
        for judged in filter(None, (past, outcome.judged)):
            reach = np.broadcast_to(BAND_SIGMAS * judged.sigma[..., None], judged.sigmas.shape)
            band = [judged.evidence.value_at(sign * reach) for sign in (-1, 1)]
            curves = np.stack([judged.evidence.expected, *band])
            parts.append(np.where(judged.presence.asleep[:, None], np.nan, curves))
        curves, panel = np.concatenate(parts, axis=-1), outcome.panel
        skipped = panel.grid.periods - curves.shape[-1]
        curves = np.pad(curves, [(0, 0)] * 3 + [(skipped, 0)], constant_values=np.nan)
        return [
            (want, _chart(panel, at, want, curves[:, at, want.column, want.periods]))
            for at, row in enumerate(rows)
            for want in wanted.get(row, ())
        ]

    rows = np.array(sorted(wanted), np.intp)
    size = max(1, BLOCK_POINTS // (plan.source.grid.periods * len(plan.kpis)))
    blocks = [rows[first : first + size] for first in range(0, len(rows), size)]
    blocks = plan.block_rows(None if plan.keeps_outcomes else blocks)
    drawn = [pair for pairs in map_blocks(draw, blocks) for pair in pairs]
    charts: dict[str, tuple[Chart, ...]] = {}
    for want, chart in sorted(drawn, key=lambda pair: pair[0].place):
        charts[want.incident] = (*charts.get(want.incident, ()), chart)
    if explainer := explainer_of(plan):
        for placed in incidents[:_MOST_INCIDENTS]:
            if context := placed.incident.context:
                first, *others = charts[placed.incident.id]
                lines = explainer.stand_ins(context, _around(placed, plan))
                names = (each.element for each in context.neighbours[:_STAND_INS])
                first = replace(first, stand_ins=tuple(zip(names, lines, strict=False)))
                charts[placed.incident.id] = (first, *others)
    return charts


def _chart(panel: Panel, row: int, want: _Wanted, curves: Floats) -> Chart:
    """Successes are drawn as a share of the attempts, beside which their shortfall is invisible."""
    kpi, values = panel.kpis[want.column], panel.values[row, want.periods]
    title, lines = kpi.name, np.vstack([values[:, want.column], curves])
    if kpi.role is Role.SUCCESS_COUNT and kpi.denominator:
        attempts = values[:, [each.name for each in panel.kpis].index(kpi.denominator)]
        title, lines = f"{kpi.name}, % of attempts", 100 * ratio(lines, attempts)
    return Chart(panel.element_names[row], title, panel.grid.edges[want.periods], *lines)


def _series_of(placed: Placed, plan: Plan) -> Iterator[tuple[int, int]]:
    """The worst element's worst KPIs and its traffic, then the worst KPI of the next elements."""
    names = [kpi.name for kpi in plan.kpis]
    columns = [names.index(name) for name in placed.incident.kpis[:_KPIS_OF_THE_WORST]]
    traffic = main_traffic_column(plan.kpis)
    columns += [traffic] if traffic is not None and traffic not in columns else []
    columns = columns or [0]
    worst, *others = list(dict.fromkeys(placed.element.tolist()))[: 1 + _FURTHER_ELEMENTS]
    yield from ((worst, column) for column in columns)
    yield from ((other, columns[0]) for other in others)


def _around(placed: Placed, plan: Plan) -> slice:
    """The incident with enough before it to see what is normal, in periods of the whole input."""
    grid = plan.source.grid
    start, stop = plan.judge_from + placed.start.min(), plan.judge_from + placed.stop.max()
    before = max(min(3 * grid.periods_in(DAY), 400), 21, (stop - start) // 2)
    return slice(max(0, start - before), min(grid.periods, stop + before // 2))
