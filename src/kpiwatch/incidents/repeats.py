"""Moves what keeps happening to the same element from the incidents to the chronic list."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.records import ChronicProblem, Kind, Problem
from kpiwatch.incidents.sentences import duration
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.panel import DAY, TimeGrid

WITHIN_SECONDS = 21 * DAY
_TIMES = 4  # on separate days
_LARGEST_GROUP = 12  # a large site; an area that keeps failing stays on the incident list
_WORSE_THAN_USUAL = 3.0
_LEAST_DEEPER, _MOST_DEEPER = 0.02, 0.3  # of the service
_WHAT = {Symptom.DOWN: "out of service", Symptom.SILENT: "silent"}


@dataclass(frozen=True)
class Occurrence:
    """One element's part in an incident that might recur. Times are instants."""

    element: str
    symptom: Symptom
    kpi: str | None
    start: int
    seconds: int
    harmed_share: float


def occurrences_in(placed: Placed, names: Sequence[str], grid: TimeGrid) -> list[Occurrence]:
    """None for notices, planned work and KPIs of unknown meaning, whose repeats say little."""
    incident = placed.incident
    if (
        incident.kind not in (Kind.OUTAGE, Kind.DEGRADATION, Kind.SILENT)
        or placed.symptom is Symptom.UNEXPLAINED
        or incident.maintenance
        or len(incident.elements) > _LARGEST_GROUP
    ):
        return []
    kpi = incident.kpis[0] if incident.kpis else None
    spans = zip(placed.element, grid.edges[placed.start], grid.edges[placed.stop], strict=True)
    return [
        Occurrence(
            names[row], placed.symptom, kpi, int(start), int(end - start), placed.harmed_share
        )
        for row, start, end in spans
    ]


def fold_repeats(
    incidents: Sequence[Placed], past: Sequence[Occurrence], names: Sequence[str], grid: TimeGrid
) -> tuple[list[Placed], list[ChronicProblem]]:
    """`past` are the occurrences before this run. One far worse than usual stays an incident."""
    own = [occurrences_in(placed, names, grid) for placed in incidents]
    records: dict[tuple[str, Symptom], list[Occurrence]] = defaultdict(list)
    for occurrence in [*(each for each in past if each.start < grid.start), *_flat(own)]:
        records[occurrence.element, occurrence.symptom].append(occurrence)
    routine = set(_flat([_routine(record) for record in records.values()]))

    kept, offenders = [], {}
    for placed, occurrences in zip(incidents, own, strict=True):
        is_routine = bool(occurrences) and routine.issuperset(occurrences)
        if is_routine:
            offenders.update(dict.fromkeys((each.element, each.symptom) for each in occurrences))
        if not is_routine or placed.incident.open:  # what is broken now is always shown
            kept.append(replace(placed, is_routine=is_routine))
    return kept, [_problem(records[key], grid) for key in offenders]


def _routine(record: list[Occurrence]) -> list[Occurrence]:
    """What is deep for the whole record is routine only if it recurs itself."""
    record.sort(key=lambda each: each.start)
    deepest = _deepest_usual(record)
    usual = [each for each in record if each.harmed_share <= deepest]
    return _recurring(usual) + _recurring([e for e in record if e.harmed_share > deepest])


def _recurring(record: list[Occurrence]) -> list[Occurrence]:
    starts = [each.start for each in record]
    routine: list[Occurrence] = []
    for first, opening in enumerate(record):
        spell = record[first : bisect_right(starts, opening.start + WITHIN_SECONDS)]
        usual = median(each.seconds * each.harmed_share for each in spell)
        deepest = _deepest_usual(spell)
        alike = [e for e in spell if e.seconds * e.harmed_share <= _WORSE_THAN_USUAL * usual]
        alike = [each for each in alike if each.harmed_share <= deepest]
        if len({each.start // DAY for each in alike}) >= _TIMES:
            routine += alike
    return routine


def _deepest_usual(occurrences: list[Occurrence]) -> float:
    depth = median(each.harmed_share for each in occurrences)
    return min(max(_WORSE_THAN_USUAL * depth, depth + _LEAST_DEEPER), depth + _MOST_DEEPER)


def _problem(record: list[Occurrence], grid: TimeGrid) -> ChronicProblem:
    first, last = record[0], record[-1]
    seconds = sum(each.seconds for each in record)
    worst = max(record, key=lambda each: each.harmed_share)
    worst_at, last_at = (f"{grid.local_time(each.start):%Y-%m-%d %H:%M}" for each in (worst, last))
    deepest = f"most deeply at {worst_at} and " * (worst.harmed_share > last.harmed_share)
    what = _WHAT.get(first.symptom, f"degraded in {last.kpi}")
    return ChronicProblem(
        element=first.element,
        problem=Problem.REPEAT_OFFENDER,
        summary=(
            f"{first.element} was {what} {len(record)} times, for {duration(seconds)} in all, "
            f"{deepest}most recently at {last_at}."
        ),
        kpi=last.kpi,
        count=len(record),
        downtime_minutes=seconds / 60,
    )


def _flat(lists: list[list[Occurrence]]) -> list[Occurrence]:
    return [*occurrences for occurrences in lists]
