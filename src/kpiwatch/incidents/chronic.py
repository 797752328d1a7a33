"""What is always bad, and so is never news to a detector that learns each element's normal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kpiwatch.incidents.habits import unavailable_share
from kpiwatch.incidents.records import ChronicProblem, Problem
from kpiwatch.incidents.sentences import number
from kpiwatch.incidents.symptoms import traffic_columns
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel import DAY, Kpi, Panel, Status, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Mask, Rows
from kpiwatch.panel.calendar import Calendar
from kpiwatch.panel.stacks import stacks_of
from kpiwatch.panel.statistics import MAD_TO_SIGMA, median, quantile, quantiles, ratio
from kpiwatch.settings import Direction, Role

_LEAST_SECONDS = 3 * DAY  # any less, and a fault cannot be told from a habit
_MOST_DAYS = 0.75
_WORST_HOURS = 0.93  # about the third worst hour of a day
_LEAST_ATTEMPTS = 50
_LEAST_STAND_IN = 10
_LEAST_PEERS = 5
_PEER_SIGMAS = 4.0
_TIMES_WORSE = 3.0
_LEAST_SHARE = 0.01  # a point of failures more than the peers
_CONGESTED = 0.9
_DEAD = 0.95
_WHEN = ("on most days", "in its worst hours on most days")


@dataclass(frozen=True, eq=False)
class Standing(Rows):
    """How each element usually does. Ratios are the share that failed."""

    badness: Floats  # [element, kpi, all day or worst hours]; negated where low is bad
    reported: Floats  # periods
    dead: Floats  # periods


def measure_standing(panel: Panel, awake: Mask, calendar: Calendar) -> Standing:
    panel = _with_failures_as_ratios(panel)
    badness = np.full((len(awake), len(panel.kpis), 2), np.nan, np.float32)
    columns = [
        column
        for column, kpi in enumerate(panel.kpis)
        if kpi.target is not None or _is_utilisation(kpi) or _compares_with_peers(kpi)
    ]
    for stack in stacks_of(panel, columns):
        quantity, kpi, counts = stack.quantity, stack.quantity.kpi, awake[stack.elements]
        if quantity.attempts is not None:
            least = _LEAST_ATTEMPTS if kpi.denominator_is_exact else _LEAST_STAND_IN
            counts = counts & (quantity.attempts >= least)
        sign = 1 if kpi.is_share else _sign(kpi)
        by_day = calendar.by_day(np.where(counts, sign * quantity.observed, np.nan))
        for when, of_each_day in enumerate(quantiles(by_day, (0.5, _WORST_HOURS))):
            badness[*stack.index, when] = quantile(of_each_day, 1 - _MOST_DAYS)
    traffic = panel.values[:, :, traffic_columns(panel.kpis)]
    dead = (unavailable_share(panel) >= _DEAD) | (
        np.fmax.reduce(np.abs(traffic), 2, initial=np.nan) == 0
    )
    reported = (panel.status != Status.ABSENT).sum(axis=1, dtype=np.float32)
    return Standing(badness, reported, dead.sum(axis=1, dtype=np.float32))


def find_chronic(
    standing: Standing, kpis: Sequence[Kpi], topology: Topology, grid: TimeGrid
) -> list[ChronicProblem]:
    """Each element's problems, worst first within each kind."""
    problems: list[ChronicProblem] = []
    if grid.end - grid.start < _LEAST_SECONDS:
        return problems
    for row in np.flatnonzero(ratio(standing.dead, standing.reported) >= _DEAD):
        name, minutes = topology.names[row], float(standing.dead[row]) * grid.step_seconds / 60
        summary = f"{name} has been out of service for all or nearly all of the data."
        problems.append(ChronicProblem(name, Problem.DEAD, summary, downtime_minutes=minutes))
    ranked = [
        *_kpi_problems(kpi, standing.badness[:, column], topology)
        for column, kpi in enumerate(map(_as_ratio, kpis))
    ]
    return problems + [problem for _, problem in sorted(ranked, key=lambda found: -found[0])]


def _with_failures_as_ratios(panel: Panel) -> Panel:
    names, kpis = [kpi.name for kpi in panel.kpis], tuple(map(_as_ratio, panel.kpis))
    values = panel.values if kpis == panel.kpis else panel.values.copy()
    for column, kpi in enumerate(kpis):
        if kpi != panel.kpis[column] and kpi.denominator:
            attempts = values[:, :, names.index(kpi.denominator)]
            values[:, :, column] = ratio(values[:, :, column], attempts)
    return replace(panel, values=values, kpis=kpis)


def _as_ratio(kpi: Kpi) -> Kpi:
    """A failure count has peers once it is set against the attempts."""
    if kpi.role is not Role.FAILURE_COUNT or kpi.denominator is None or kpi.target is not None:
        return kpi
    return Kpi(kpi.name, Role.FAILURE_RATIO, Direction.HIGH, kpi.denominator, full_scale=1)


def _kpi_problems(
    kpi: Kpi, badness: Floats, topology: Topology
) -> Iterator[tuple[float, ChronicProblem]]:
    def report(
        problem: Problem, bad: Mask, when: int, reference: Floats, against: str
    ) -> Iterator[tuple[float, ChronicProblem]]:
        for row in np.flatnonzero(bad):
            name, own, other = topology.names[row], badness[row, when], reference[row]
            value, limit = _as_value(kpi, own), _as_value(kpi, other)
            shown = kpi if kpi.role is not Role.SUCCESS_COUNT else Kpi(kpi.name, full_scale=1)
            summary = (
                f"{name} has {kpi.name} at {number(value, shown)} {_WHEN[when]}, "
                f"against {against.format(number(limit, shown))}."
            )
            margin = float((own - other) / max(abs(own), abs(other)))
            yield margin, ChronicProblem(name, problem, summary, kpi.name, value, limit)

    everyone = np.ones(len(badness), np.float32)
    if kpi.target is not None:
        when, target = int(_is_utilisation(kpi)), everyone * _as_badness(kpi, kpi.target)
        bad = badness[:, when] > target + 1e-6 * np.abs(target)
        yield from report(Problem.MISSES_TARGET, bad, when, target, "a target of {}")
    elif _is_utilisation(kpi):
        limit = everyone * _CONGESTED * (kpi.full_scale or 1)
        yield from report(Problem.CONGESTED, badness[:, 1] >= limit, 1, limit, "a limit of {}")
    if _compares_with_peers(kpi):
        for when in (0, 1):
            peers, bad = _against_peers(kpi, badness[:, when], topology.band)
            yield from report(Problem.WORSE_THAN_PEERS, bad, when, peers, "{} among its peers")


def _against_peers(kpi: Kpi, badness: Floats, band: Indices) -> tuple[Floats, Mask]:
    """Peers are the elements of the same band. Worse must be both unusual and material."""
    peers, bad = np.full_like(badness, np.nan), np.zeros(len(badness), np.bool_)
    for code in np.unique(band):
        rows = (band == code) & ~np.isnan(badness)
        if rows.sum() < _LEAST_PEERS:
            continue
        own = badness[rows]
        usual = peers[rows] = median(own)
        if kpi.is_share:
            even = np.log(np.maximum(own, 0) + _LEAST_SHARE / 2)
            material = own >= max(_TIMES_WORSE * usual, usual + _LEAST_SHARE)
        elif kpi.role is Role.THROUGHPUT:
            even, material = -np.log(np.maximum(-own, 1e-30)), _TIMES_WORSE * own >= usual
        else:
            even, material = own, own - usual >= 0.1 * abs(usual)
        above = even - median(even)
        bad[rows] = material & (above > _PEER_SIGMAS * MAD_TO_SIGMA * median(np.abs(above)))
    return peers, bad


def _compares_with_peers(kpi: Kpi) -> bool:
    """Counts grow with an element's size, so only ratios and rates have peers."""
    return kpi.is_share or kpi.role in (Role.THROUGHPUT, Role.RADIO_QUALITY)


def _is_utilisation(kpi: Kpi) -> bool:
    return kpi.role is Role.LOAD and kpi.full_scale is not None


def _sign(kpi: Kpi) -> int:
    return -1 if kpi.bad_direction is Direction.LOW and not _is_utilisation(kpi) else 1


def _as_badness(kpi: Kpi, value: float) -> float:
    if not kpi.is_share:
        return _sign(kpi) * value
    return (_sign(kpi) < 0) + _sign(kpi) * value / (kpi.full_scale or 1)


def _as_value(kpi: Kpi, badness: float) -> float:
    if not kpi.is_share:
        return float(_sign(kpi) * badness)
    return float(((_sign(kpi) < 0) + _sign(kpi) * badness) * (kpi.full_scale or 1))
