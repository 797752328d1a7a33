"""What report.html shows of a result, kept to a size that can be mailed and opens at once.

Lists are cut from the bottom, and each comes with its full count so that the page can say so.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from kpiwatch.incidents.records import Incident, Severity
from kpiwatch.pipeline.result import NotJudged, Result
from kpiwatch.report.histograms import histogram
from kpiwatch.report.page import embedded_json
from kpiwatch.report.plain import plain
from kpiwatch.report.series import chart_series, group_series, learning_series, timeline_series

LIST_BYTES = 9_600_000  # about 10,000 incidents in brief
DETAIL_BYTES = 1_400_000  # the top of the list in full
GROUP_BYTES = 1_500_000  # the timeline by area or host
SHARED_BYTES = 12_500_000  # charts get what the three above leave of this
TABLE_BYTES = 500_000  # each of the other tables

BRIEF_ELEMENTS, BRIEF_KPIS = 5, 3
FULL_ELEMENTS, FULL_KPIS = 2_000, 100
NAMES_PER_REASON = 200
DIGITS = 6


def page_content(result: Result) -> dict[str, Any]:
    groups = _groups(result)
    return {
        "run": _run(result),
        "timeline": timeline_series(result),
        "groups": groups,
        "incidents": _incidents(result, SHARED_BYTES - len(embedded_json(groups))),
        "chronic": _table(map(plain, result.chronic), len(result.chronic)),
        "not_judged": not_judged_table(result.not_judged),
        "distributions": [histogram(each) for each in result.distributions],
        "clouds": _clouds(result),
        "learning": result.prequential and learning_series(result.prequential),
        "notes": _table(result.notes, len(result.notes)),
        "kpis": _table(map(plain, result.kpis), len(result.kpis)),
    }


def _run(result: Result) -> dict[str, Any]:
    grid, elements = result.grid, result.elements
    severities = Counter(incident.severity for incident in result.incidents)
    return {
        "version": version("kpiwatch"),
        "start": int(grid.start),
        "end": grid.end,
        "step_seconds": int(grid.step_seconds),
        "timezone": grid.timezone,
        "elements": elements.height,
        "sites": elements["site"].drop_nulls().n_unique() if "site" in elements else 0,
        "detectors": result.detectors,
        "false_incidents_per_day": plain(result.false_incidents_per_day),
        "severities": {severity: severities[severity] for severity in Severity},
    }


def _clouds(result: Result) -> list[dict[str, Any]]:
    """Of the KPIs that incidents name, in the order of the list."""
    named = (s.kpi for each in result.incidents if each.concept for s in each.concept.scores)
    by_kpi = {cloud.kpi: cloud for cloud in result.clouds}
    return _as_many_as_fit((plain(by_kpi[kpi], 5) for kpi in dict.fromkeys(named)), TABLE_BYTES)


def _groups(result: Result) -> dict[str, Any] | None:
    count = len(result.groups.names)
    if count == 1:
        return None
    bins, rows = group_series(result)
    return {
        "by": result.groups.by,
        "file": "timeline.parquet",
        **bins,
        **_table(rows, count, GROUP_BYTES),
    }


def _incidents(result: Result, room: int) -> dict[str, Any]:
    incidents = result.incidents
    group_of = dict(zip(result.elements["element"], result.groups.group.tolist(), strict=True))
    in_brief = (_in_brief(each, group_of) for each in incidents)
    rows = _as_many_as_fit(in_brief, LIST_BYTES)
    in_full = (
        _incident(each, group_of, FULL_ELEMENTS, FULL_KPIS) for each in incidents[: len(rows)]
    )
    top = _as_many_as_fit(in_full, DETAIL_BYTES)
    rows[: len(top)] = top

    charts = ([chart_series(chart) for chart in result.charts.get(row["id"], ())] for row in rows)
    room -= len(embedded_json(rows))
    for row, series in zip(rows, _as_many_as_fit(charts, room), strict=False):
        if series:
            row["charts"] = series
    return {"rows": rows, "count": len(incidents)}


def _in_brief(incident: Incident, group_of: dict[str, int]) -> dict[str, Any]:
    """Of a context only the pattern stays: the neighbours would treble the row."""
    row = _incident(
        replace(incident, context=None, concept=None, root_cause=None),
        group_of,
        BRIEF_ELEMENTS,
        BRIEF_KPIS,
    )
    del row["concept"], row["root_cause"], row["detectors"]
    if incident.context:
        row["context"] = {"pattern": incident.context.pattern}
    return row


def _incident(
    incident: Incident, group_of: dict[str, int], elements: int, kpis: int
) -> dict[str, Any]:
    """The record of incidents.json, with shortened lists, their full lengths, and its groups."""
    shortened = replace(
        incident,
        elements=incident.elements[:elements],
        kpis=incident.kpis[:kpis],
        evidence=incident.evidence[:kpis],
    )
    counts = {"element_count": len(incident.elements), "evidence_count": len(incident.evidence)}
    groups = sorted({group_of[name] for name in incident.elements})
    return {**plain(shortened, DIGITS), **counts, "groups": groups}


def not_judged_table(entries: Sequence[NotJudged]) -> dict[str, Any]:
    """First what holds for all elements, by reason. Then the rest by reason and KPI, most first."""
    kpis_of: dict[str, list[str | None]] = defaultdict(list)
    elements_of: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for entry in entries:
        if entry.element is None:
            kpis_of[entry.reason].append(entry.kpi)
        else:
            elements_of[entry.reason, entry.kpi].append(entry.element)
    most_first = sorted(elements_of.items(), key=lambda group: -len(group[1]))
    rows = [
        *(_unjudged(reason, kpis, [None]) for reason, kpis in kpis_of.items()),
        *(_unjudged(reason, [kpi], names) for (reason, kpi), names in most_first),
    ]
    return _table(rows, len(rows))


def _unjudged(
    reason: str, kpis: Sequence[str | None], elements: Sequence[str | None]
) -> dict[str, Any]:
    return {
        "reason": reason,
        "kpis": None if None in kpis else kpis[:NAMES_PER_REASON],
        "kpi_count": len(kpis),
        "elements": None if None in elements else elements[:NAMES_PER_REASON],
        "element_count": len(elements),
    }


def _table(rows: Iterable[Any], count: int, room: int = TABLE_BYTES) -> dict[str, Any]:
    return {"rows": _as_many_as_fit(rows, room), "count": count}


def _as_many_as_fit(items: Iterable[Any], room: int) -> list[Any]:
    kept = []
    for item in items:
        room -= len(embedded_json(item)) + 1
        if room < 0:
            break
        kept.append(item)
    return kept
