"""Results made by hand, so that the output files are tested without running a detector."""

from dataclasses import replace

import numpy as np
import polars as pl

from kpiwatch.detectors.context import Context, Distribution, Neighbour, Pattern
from kpiwatch.incidents.priority import Timeline
from kpiwatch.incidents.records import (
    ChronicProblem,
    Impact,
    Incident,
    Kind,
    KpiEvidence,
    Problem,
    Severity,
)
from kpiwatch.panel import HOUR, Kpi, TimeGrid
from kpiwatch.pipeline.result import Chart, NotJudged, Result
from kpiwatch.settings import Direction, Role

# Two weeks from Monday 24 March 2025. The clocks go forward in period 146.
GRID = TimeGrid(start=1_742_770_800, step_seconds=HOUR, periods=336, timezone="Europe/Oslo")
MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>$nonce<!--"
FORMULA = "=cmd()"
ELEMENTS = pl.DataFrame(
    [
        ("A1", "A", "North"),
        ("A2", "A", "North"),
        ("B1", "B", "South"),
        ("Tromsø 北", None, "South"),
        (MARKUP, None, MARKUP),
        (FORMULA, None, None),
    ],
    ["element", "site", "area"],
    orient="row",
)
KPIS = (
    Kpi("dl_volume", Role.TRAFFIC, Direction.LOW),
    Kpi("setup_success", Role.SUCCESS_RATIO, Direction.LOW, "attempts", full_scale=100),
    Kpi("attempts", Role.LOAD, Direction.BOTH),
)


def incident(number, first, stop, elements=("A1",), grid=GRID, **changes):
    made = Incident(
        id=f"I{number}",
        kind=Kind.DEGRADATION,
        severity=Severity.MINOR,
        start=grid.local_time(grid.edges[first]),
        end=grid.local_time(grid.edges[stop]),
        open=stop == grid.periods,
        elements=tuple(elements),
        kpis=tuple(kpi.name for kpi in KPIS),
        summary=f"{elements[0]} carried 12 of the expected 120 dl_volume, and setups failed.",
        scope=elements[0] if len(elements) == 1 else f"{len(elements)} elements",
        score=21.5,
        maintenance=False,
        impact=Impact(4.5, "dl_volume", 648.0, 120.0, 310.0, 95.0),
        evidence=(
            KpiEvidence("dl_volume", 12.0, 120.0, -9.1),
            KpiEvidence("setup_success", 99.991, 99.994, -6.2, attempts=5230.5),
            KpiEvidence("attempts", 5230.5, 1304.25, 4.4),
        ),
    )
    return replace(made, **changes)


def chart(element, kpi, first, stop, grid=GRID):
    periods = np.arange(max(0, first - 96), min(grid.periods, stop + 24))
    expected = (100 - 60 * np.cos((periods - 4) * 2 * np.pi / 24)).astype(np.float32)
    actual = expected * np.random.default_rng(first).normal(1, 0.07, len(periods))
    actual[(periods >= first) & (periods < stop)] *= 0.1
    actual[10:14] = np.nan
    band = expected * 0.75, expected * 1.25
    return Chart(element, kpi, grid.edges[periods], actual.astype(np.float32), expected, *band)


def result(incidents=(), grid=GRID, elements=ELEMENTS, **changes):
    groups, charts = Timeline.zero(elements, grid.periods), {}
    priority, alarms = groups.streams.priority, groups.streams.alarms
    alarms[:] = np.random.default_rng(0).poisson(0.6 / len(alarms), alarms.shape)
    priority[:] = 2 * alarms
    group_of = dict(zip(elements["element"], groups.group, strict=True))
    for one in incidents[:300]:
        first, stop = (grid.periods_before(time.timestamp()) for time in (one.start, one.end))
        group = group_of.get(one.elements[0], 0)
        alarms[group, first:stop] += 4
        priority[group, first:stop] += 17
        charts[one.id] = tuple(chart(one.elements[0], kpi, first, stop, grid) for kpi in one.kpis)
    scores = pl.LazyFrame({"time": grid.times()}).with_columns(
        element=pl.lit("A1"), score=pl.lit(0.5, pl.Float32), incident=pl.lit(None, pl.String)
    )
    made = Result(
        incidents=tuple(incidents),
        chronic=(),
        not_judged=(),
        notes=("The time column is 'Start Time'.",),
        grid=grid,
        elements=elements,
        kpis=KPIS,
        detectors=("seasonal",),
        false_incidents_per_day=0.1,
        groups=groups,
        maintenance=(),
        charts=charts,
        scan_scores=lambda: scores,
        scan_kpi_scores=lambda: scores.with_columns(kpi=pl.lit("dl_volume")),
    )
    return replace(made, **changes)


def varied_result():
    """A little of everything, awkward names and numbers included."""
    incidents = (
        incident(1, 144, 150, ("A1", "A2"), kind=Kind.OUTAGE, severity=Severity.CRITICAL),
        incident(2, 300, 336, ("Tromsø 北",), severity=Severity.MAJOR),
        incident(3, 50, 54, (MARKUP,), maintenance=True, kpis=(MARKUP,)),
        incident(
            4,
            220,
            222,
            (FORMULA,),
            kind=Kind.SILENT,
            severity=Severity.WARNING,
            score=np.float32("inf"),
            impact=Impact(np.float32(0.1)),
            evidence=(KpiEvidence("dl_volume", float("nan"), -3.5, float("nan")),),
        ),
    )
    return result(
        incidents,
        chronic=(
            ChronicProblem(FORMULA, Problem.REPEAT_OFFENDER, "Out 4 times.", None, None, None, 4),
            ChronicProblem(MARKUP, Problem.WORSE_THAN_PEERS, MARKUP, "setup_success", 91.2, 99.7),
        ),
        not_judged=(
            NotJudged(None, "attempts", "it never changes"),
            NotJudged("B1", None, "it has 5 hours of history"),
            NotJudged(MARKUP, None, "it has 5 hours of history"),
        ),
        notes=("The time column is 'Start Time'.", MARKUP),
        kpis=(*KPIS, Kpi(MARKUP)),
        maintenance=((int(GRID.edges[48]), int(GRID.edges[56])),),
    )


def neighbour(element, weight, east=0.0, north=0.0):
    """So many kilometres from 60 N 10 E, where a degree east is half as long as one north."""
    position = 60 + north / 111.195, 10 + 2 * east / 111.195
    return Neighbour(element, weight, 1.25, -0.5, float(np.hypot(east, north)), *position)


NEIGHBOURS = (
    neighbour("A2", 0.4),
    neighbour("B1", 0.2, east=2),
    neighbour(MARKUP, 0.1, north=1),
    neighbour(FORMULA, 0.1),
    neighbour("Tromsø 北", 0.05, east=-0.4, north=-0.3),
    Neighbour("Nowhere", 0.05, 1.0, 0.0),
)
CONTEXT = Context("A1", "dl_volume", 60.0, 10.0, NEIGHBOURS, Pattern.UNEXPECTED_VARIATION, 0)
EDGES = (0.0, 1.0, 2.0, 3.0, 4.0)
DISTRIBUTIONS = (
    Distribution("Entropy of the attention", EDGES, (("windows", (10, 30, 60, 0)),), 0.5),
    Distribution("Historical error", EDGES, (("75th", (8, 1, 1, 0)), ("95th", (1, 4, 3, 2))), 2),
    Distribution("Anomaly score", EDGES, (("periods", (9_000_000, 999_999, 0, 1)),), 3),
)


def with_stand_ins(whole, names):
    lines = ((name, whole.expected * (0.6 + 0.17 * at)) for at, name in enumerate(names))
    return replace(whole, stand_ins=tuple(lines))


def neighbours_result(**changes):
    """As the `neighbours` detector leaves it. The changes are to the first incident's context."""
    context = replace(CONTEXT, **changes)
    made = result([incident(1, 144, 150, [context.element], context=context), incident(2, 5, 8)])
    first, *others = made.charts["I1"]
    first = with_stand_ins(first, [each.element for each in context.neighbours[:5]])
    start, end = made.incidents[0].start, made.incidents[0].end
    periods = pl.DataFrame(
        {
            "element": [FORMULA, "Tromsø 北"],
            "kpi": "dl_volume",
            "start": start,
            "end": end,
            "score": pl.Series([5.1, np.inf], dtype=pl.Float32),
            "pattern": ["extreme_shift", None],
        }
    )
    charts = made.charts | {"I1": (first, *others)}
    return replace(made, charts=charts, distributions=DISTRIBUTIONS, anomalous_periods=periods)


def result_by_area(areas, grid=GRID):
    """One element and one incident in each area. Later areas peak later, and lower."""
    numbers = range(areas)
    elements = pl.DataFrame({"element": [f"E{n}" for n in numbers]})
    elements = elements.with_columns(area=pl.col("element").str.replace("E", "Area "))
    periods = [n * grid.periods // areas for n in numbers]
    incidents = [incident(n, at, at + 1, [f"E{n}"], grid) for n, at in enumerate(periods)]
    made = result(incidents, grid, elements)
    made.groups.streams.priority[made.groups.group, periods] = [1000 + areas - n for n in numbers]
    return made


def huge_result():
    """10,000 incidents, 100,000 elements in 20 areas and 300,000 periods."""
    grid = replace(GRID, step_seconds=60, periods=300_000)
    names = [f"REGION{index // 5000:02}_S{index // 9:05}_L{index % 9}" for index in range(100_000)]
    incidents = [incident(0, 1_000, 250_000, names, grid)]
    for number in range(1, 10_000):
        first = number * 7919 % 299_000
        members = names[number * 9 : number * 9 + 1 + number % 9]
        incidents.append(incident(number, first, first + 200, members, grid))
    return result(
        incidents,
        grid,
        elements=pl.DataFrame({"element": names, "area": [name[:8] for name in names]}),
        chronic=tuple(ChronicProblem(name, Problem.DEAD, "No traffic.") for name in names[::10]),
        not_judged=tuple(NotJudged(name, "attempts", "it has no values") for name in names),
    )
