"""What an incident cost, in the data's own units and in one unit that ranks them all.

That unit is the service hour: an element with the fleet's mean traffic, wholly out for an hour.
Each episode counts with the share of its service that was harmed, times the traffic that its
element should have carried.
"""

from collections.abc import Sequence

import numpy as np

from kpiwatch.incidents.episodes import Episode
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.group import Group
from kpiwatch.incidents.records import Impact
from kpiwatch.incidents.stretches import Stretches, Sums
from kpiwatch.incidents.symptoms import Symptom, columns_with, main_traffic_column, traffic_columns
from kpiwatch.incidents.topology import UNKNOWN
from kpiwatch.panel import HOUR, Kpi, TimeGrid
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import MAD_TO_SIGMA, median, or_else, ratio
from kpiwatch.settings import Direction, Role

_INVOLVED_SIGMAS = 2.0  # a KPI that moved less than this over an episode only shows its noise
_SLOW_SERVICE = 0.5  # half the throughput harms a quarter of the service
_SILENCE = 0.25  # a silent element may well be working
_PER_SIGMA = 0.002  # where a KPI's unit says nothing of harm, its distance has to
_ABSORBED = 0.75  # traffic that a sibling took was served, if less well


class ImpactMeter:
    """Its arrays have one row per episode."""

    def __init__(self, findings: Findings, stretches: Stretches, episodes: list[Episode]) -> None:
        self._findings, kpis = findings, findings.kpis
        self._row = {episode: row for row, episode in enumerate(episodes)}
        own = stretches.take(np.array([*each.rows for each in episodes], np.intp))
        first = np.cumsum([0] + [len(episode.rows) for episode in episodes])[:-1]
        sums = own.sums.summed(first)
        periods = np.add.reduceat(own.stop - own.start, first)

        def share_showing(symptom: Symptom) -> Floats:
            return ratio(
                np.add.reduceat((own.stop - own.start) * own.show(symptom), first), periods
            )

        blank, is_down = share_showing(Symptom.SILENT), share_showing(Symptom.DOWN) > 0
        sigmas = np.abs(or_else(ratio(sums.sigmas, sums.judged), 0))
        involved = (sigmas >= _INVOLVED_SIGMAS) | is_down[:, None]
        # Traffic is noisy, so it takes less where the steadier measures of demand show a loss.
        traffic = traffic_columns(kpis)
        losing = share_showing(Symptom.LOSS) >= 0.5
        involved[:, traffic] |= losing[:, None] & (sigmas[:, traffic] >= _INVOLVED_SIGMAS / 3)
        shares = involved * np.clip(or_else(_harmed_shares(kpis, sums), 0), 0, 1)
        self._shares = np.maximum(shares, _PER_SIGMA * np.minimum(sigmas, 20))
        harm = self._shares.max(axis=1)
        self._harm = (1 - blank) * harm + blank * np.where(is_down, 1, _SILENCE)
        self._failures = np.where(involved & ~is_down[:, None], sums.failures, 0).max(axis=1)
        availability = columns_with(kpis, Role.AVAILABILITY)
        self._unavailable = (shares * sums.judged)[:, availability].max(axis=1, initial=0)

        self._traffic, self._main = traffic, main_traffic_column(kpis)
        self._usual = sums.expected + sums.missed
        self._lost = shares * sums.expected + is_down[:, None] * sums.missed
        self._weighted_periods = periods.astype(np.float64)
        if (main := self._main) is not None:
            fleet_mean = ratio(findings.tally.expected.sum(0), findings.tally.judged.sum(0))[main]
            weighted = ratio(self._usual[:, main], fleet_mean)
            self._weighted_periods = np.where(weighted > 0, weighted, periods)

    def harmed_periods(self, episodes: Sequence[Episode]) -> float:
        rows = self._rows(episodes)
        return float(self._harm[rows] @ self._weighted_periods[rows])

    def harmed_share(self, episodes: Sequence[Episode]) -> float:
        """How much of the elements' service was harmed, on average."""
        whole = self._weighted_periods[self._rows(episodes)].sum()
        return self.harmed_periods(episodes) / float(whole)

    def harm_by_kpi(self, episodes: Sequence[Episode]) -> dict[str, float]:
        rows, names = self._rows(episodes), (kpi.name for kpi in self._findings.kpis)
        return dict(zip(names, self._weighted_periods[rows] @ self._shares[rows], strict=True))

    def measure(self, group: Group) -> Impact:
        rows, kpis = self._rows(group.episodes), self._findings.kpis
        step = self._findings.grid.step_seconds
        column = self._column_of_loss(rows)
        lost = 0.0 if column is None else float(self._lost[rows, column].sum(dtype=np.float64))
        absorbed = self._absorbed(group) if lost and column == self._main else None
        hours = self.harmed_periods(group.episodes) * step / HOUR
        failures = float(self._failures[rows].sum())
        minutes = float(self._unavailable[rows].sum()) * step / 60
        return Impact(
            service_hours=hours * (1 - _ABSORBED * absorbed / lost if absorbed else 1),
            traffic_kpi=None if column is None else kpis[column].name,
            traffic_lost=None if column is None else lost,
            traffic_absorbed=absorbed if self._findings.topology.sites else None,
            excess_failures=failures if failures >= 1 else None,
            minutes_unavailable=minutes if columns_with(kpis, Role.AVAILABILITY) else None,
        )

    def _rows(self, episodes: Sequence[Episode]) -> list[int]:
        return [self._row[episode] for episode in episodes]

    def _column_of_loss(self, rows: list[int]) -> int | None:
        """The main traffic KPI, unless another one suffered far more."""
        if self._main is None or self._findings.kpis[self._main].full_scale:
            return None  # percentages do not add up to an amount
        share = or_else(ratio(self._lost[rows].sum(axis=0), self._usual[rows].sum(axis=0)), 0)
        worst = max(self._traffic, key=lambda column: share[column])
        return self._main if 2 * share[self._main] >= share[worst] else worst

    def _absorbed(self, group: Group) -> float:
        """Per site: what the elements lost, less what the site as a whole is short of."""
        topology = self._findings.topology
        site = topology.site[[episode.element for episode in group.episodes]]
        sites, of_episode = np.unique(site, return_inverse=True)
        members = np.unique(topology.site[group.elements], return_counts=True)[1]
        has_siblings = (sites != UNKNOWN) & (members < np.append(topology.site_sizes, 0)[sites])
        lost = np.bincount(of_episode, self._lost[self._rows(group.episodes), self._main])
        lost = lost[has_siblings]
        extra = self._findings.site_extra_traffic[sites[has_siblings]]
        return float(np.minimum(clear_gain(extra, lost, group, self._findings.grid), lost).sum())


def clear_gain(extra: Floats, lost: Floats | float, group: Group, grid: TimeGrid) -> Floats:
    """What each row of [place, time] gained meanwhile, had `lost` not been; 0 if that is usual."""
    running = np.zeros((len(extra), grid.periods + 1))
    np.cumsum(extra, axis=1, dtype=np.float64, out=running[:, 1:])
    taken = lost + running[:, group.stop] - running[:, group.start]
    # Traffic is off by so much in these hours of any day, and more if they are many.
    day = grid.periods_per_day
    width = min(group.periods, day)
    alike = np.arange(group.start % day, grid.periods - width + 1, day)
    swing = median(np.abs(running[:, alike + width] - running[:, alike])) if len(alike) > 2 else 0
    return np.where(taken > 2 * MAD_TO_SIGMA * swing * np.sqrt(group.periods / width), taken, 0)


def _harmed_shares(kpis: Sequence[Kpi], sums: Sums) -> Floats:
    """The share of the service that each KPI shows to be harmed, as [episode, kpi]."""
    names, traffic = [kpi.name for kpi in kpis], traffic_columns(kpis)
    shares = np.zeros_like(sums.actual)
    for column, kpi in enumerate(kpis):
        worse = sums.expected[:, column] - sums.actual[:, column]
        if kpi.bad_direction is Direction.HIGH:
            worse = -worse
        if kpi.is_share and kpi.full_scale:
            shares[:, column] = ratio(worse, kpi.full_scale * sums.judged[:, column])
        elif column in traffic:
            shares[:, column] = ratio(worse, sums.expected[:, column])
        elif kpi.role is Role.THROUGHPUT:
            shares[:, column] = _SLOW_SERVICE * ratio(worse, sums.expected[:, column])
        elif kpi.exact_denominator in names:
            shares[:, column] = ratio(worse, sums.actual[:, names.index(kpi.exact_denominator)])
    return shares
