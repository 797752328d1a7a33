"""One plain sentence per incident."""

from collections.abc import Sequence

from kpiwatch.incidents.collection import Cause, CollectionFault
from kpiwatch.incidents.records import Impact, Kind, KpiEvidence
from kpiwatch.ingest.account import counted
from kpiwatch.panel import DAY, HOUR, Kpi
from kpiwatch.settings import Role


def outage_opening(scope: str, seconds: int, seconds_down: int) -> str:
    lasted, down = duration(seconds), duration(seconds_down)
    in_all = f", and affected for {lasted}" if down != lasted else ""
    return f"{scope} out of service for {down}{in_all}"


def other_opening(scope: str, seconds: int, kind: Kind) -> str:
    lasted = duration(seconds)
    return {
        Kind.DEGRADATION: f"{scope} degraded for {lasted}",
        Kind.SILENT: f"{scope} sent no data for {lasted}",
        Kind.COLLECTION: f"{scope} sent suspect or incomplete data for {lasted}",
        Kind.SHIFT: f"{scope} at a new level for {lasted}",
        Kind.DEMAND: f"Demand moved at {scope} for {lasted}",
    }[kind]


def incident_sentence(
    opening: str,
    kind: Kind,
    quoted: Sequence[KpiEvidence],
    kpis: dict[str, Kpi],
    impact: Impact,
    remark: str,
) -> str:
    facts = [_comparison(each, kpis[each.kpi]) for each in quoted]
    if kind is Kind.COLLECTION:
        facts = ["it is worse than expected, so counters were lost or service was interrupted"]
    elif kind is not Kind.DEMAND:
        facts += _costs(kind, impact)
    facts += [remark] if remark else []
    return f"{opening}: {'; '.join(facts)}." if facts else f"{opening}."


def collection_sentence(fault: CollectionFault, scope: str, seconds: int) -> str:
    if fault.cause is Cause.NO_ROWS:
        return f"No data was collected from {scope} for {duration(seconds)}."
    if fault.cause is Cause.UNFINISHED_PERIOD:
        return f"The last period looks unfinished: {scope} are short of traffic in it."
    if fault.cause is Cause.LOST_COUNTERS:
        fell, count = (_comparison(each, Kpi(each.kpi)) for each in fault.evidence)
        return f"{scope} lost counters for {duration(seconds)}: {fell}, while {count}."
    times = max(fault.factor, 1 / fault.factor)
    change = "larger" if fault.factor > 1 else "smaller"
    return (
        f"{fault.kpi} became about {times:,.0f} times {change} on {scope} "
        "at once, which looks like a change of unit, so it is judged in its old unit."
    )


def duration(seconds: float) -> str:
    if seconds >= 2 * DAY or seconds == DAY:
        return counted(round(seconds / DAY, 1), "day")
    if seconds >= 2 * HOUR or seconds == HOUR:
        return counted(round(seconds / HOUR, 1), "hour")
    return counted(round(seconds / 60), "minute")


def number(value: float, kpi: Kpi | None = None) -> str:
    """Three significant digits, and enough decimals in a percentage to tell 99.95 from 99.99."""
    if kpi is not None and kpi.full_scale:
        percent = 100 * value / kpi.full_scale
        return f"{percent:.3g}%" if abs(percent) < 90 else f"{round(percent, 2):g}%"
    for size, prefix in ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:.3g}{prefix}" if abs(value) < 999.5 * size else f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _comparison(evidence: KpiEvidence, kpi: Kpi) -> str:
    if kpi.role is Role.SUCCESS_COUNT and evidence.attempts:
        share = Kpi(kpi.name, full_scale=evidence.attempts)
        actual, expected = number(evidence.actual, share), number(evidence.expected, share)
        return f"{kpi.name} was {actual} of attempts against {expected} expected"
    actual, expected = number(evidence.actual, kpi), number(evidence.expected, kpi)
    return f"{kpi.name} was {actual} against {expected} expected"


def _costs(kind: Kind, impact: Impact) -> list[str]:
    costs = []
    if impact.minutes_unavailable and impact.minutes_unavailable >= 1:
        costs.append(f"{impact.minutes_unavailable:,.0f} minutes of service lost")
    if impact.excess_failures and kind is not Kind.OUTAGE:
        costs.append(f"{number(round(impact.excess_failures))} excess failures")
    if impact.traffic_lost:
        cost = f"{number(impact.traffic_lost)} of {impact.traffic_kpi} lost"
        if (taken := (impact.traffic_absorbed or 0) / impact.traffic_lost) >= 0.25:
            cost += f", of which the site's other cells took {taken:.0%}"
        costs.append(cost)
    return costs
