"""Groups each element's stretches over time and symptoms into episodes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from kpiwatch.incidents.demand import Movements
from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.stretches import (
    GAP_PERIODS,
    MAY_BE_ASLEEP,
    PRONOUNCED_SIGMAS,
    SUDDEN,
    Stretches,
)
from kpiwatch.incidents.symptoms import POOLED, Symptom, demand_columns
from kpiwatch.panel import DAY, HOUR, Kpi, TimeGrid
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import median

_BRIDGE_SHARE = 0.5  # a gap this long, next to an episode's length, is a lull in it
_FAINT_EDGE = np.array([0.35, 0.55])  # of the episode's usual size: always, and if not pronounced
_LONGEST_EDGE = 6 * HOUR  # any longer, and it is how the fault began or ended
_DEEPER = 0.75
_MOSTLY = 0.6  # of its periods, in times when the users moved
_BITS = [(symptom, symptom.bit) for symptom in Symptom]
_BLANK = Symptom.SILENT.bit | Symptom.DOWN.bit
_ABSORBS_UP_TO = 3  # times its own length


@dataclass(eq=False)
class Episode:
    """One thing that happened to one element. `rows` index the run's stretches."""

    element: int
    symptom: Symptom  # the gravest
    rows: list[int]
    start: int
    stop: int
    is_demand: bool
    users_moved: bool
    kind: Kind = Kind.DEGRADATION
    sheds_users: bool = False

    def touches(self, other: Episode, gap: int = 0) -> bool:
        return self.start <= other.stop + gap and other.start <= self.stop + gap

    def absorb(self, other: Episode) -> None:
        self.rows = sorted({*self.rows, *other.rows})
        self.start, self.stop = min(self.start, other.start), max(self.stop, other.stop)


def find_episodes(
    stretches: Stretches,
    thresholds: Floats,
    movements: Movements | None,
    grid: TimeGrid,
    kpis: Sequence[Kpi],
) -> list[Episode]:
    """`stretches` are in order of element and time, and so are the episodes."""
    finder = _Finder(stretches, thresholds, movements, grid, kpis)
    alarmed = np.unique(stretches.element[finder.opens.any(axis=1)])
    firsts, stops = (
        np.searchsorted(stretches.element, alarmed, side) for side in ("left", "right")
    )
    return [*finder.of_one_element(first, stop) for first, stop in zip(firsts, stops, strict=True)]


class _Finder:
    def __init__(
        self,
        stretches: Stretches,
        thresholds: Floats,
        movements: Movements | None,
        grid: TimeGrid,
        kpis: Sequence[Kpi],
    ) -> None:
        self._stretches, self._movements = stretches, movements
        self._demand = demand_columns(kpis)
        self._longest_lull = max(GAP_PERIODS, grid.periods_in(DAY))
        self._longest_edge = max(GAP_PERIODS, grid.periods_in(_LONGEST_EDGE))
        self._alarming = stretches.score >= thresholds[0]
        self.opens = self._alarming.copy()
        for symptom in Symptom:
            rows = np.flatnonzero(stretches.show(symptom))
            showing = stretches.without_sums().take(rows)
            first = showing.bursts()
            strong = (showing.strength(first) >= thresholds)[:, :, symptom].any(axis=1)
            self.opens[rows, symptom] = np.repeat(strong, np.diff(first, append=len(rows)))
        self.opens[:, Symptom.SILENT] &= stretches.stop - stretches.start > 1
        # The rest looks at a few rows at a time, for which lists are much faster than arrays.
        self._start, self._stop = stretches.start.tolist(), stretches.stop.tolist()
        self._bits = stretches.symptoms.tolist()
        self._opened = np.packbits(self.opens, axis=1, bitorder="little")[:, 0].tolist()
        self._moved = movements.periods_within(stretches).tolist() if movements else []

    def of_one_element(self, first: int, stop: int) -> list[Episode]:
        """Graver symptoms claim their periods first; lesser ones join them or keep the rest."""
        rows, opened = range(first, stop), reduce(or_, self._opened[first:stop])
        episodes: list[Episode] = []
        for symptom, bit in _BITS:
            if opened & bit:
                for run in self._runs(self._showing(rows, bit), symptom):
                    for fault in self._faults_within(run) if symptom is Symptom.LOSS else ():
                        episodes = self._place(fault, episodes)
                    episodes = self._place(run, episodes)
        blanks = self._showing(rows, _BLANK)
        for episode in episodes:
            self._settle_kind(episode, blanks, episodes)
        return sorted(episodes, key=lambda episode: episode.start)

    def _showing(self, rows: Iterable[int], bits: int) -> list[int]:
        return [row for row in rows if self._bits[row] & bits]

    def _periods(self, rows: Iterable[int]) -> int:
        return sum(self._stop[row] - self._start[row] for row in rows)

    def _faults_within(self, loss: Episode) -> Iterator[Episode]:
        """A loss that came in one step and alone is a fault, on a holiday or in a long decline."""
        movements = self._movements
        for run in self._runs(self._showing(loss.rows, SUDDEN), Symptom.LOSS):
            is_later = run.start > loss.start + self._longest_edge
            stands_out = not is_later
            if not loss.is_demand:
                stands_out = is_later and self._left(run) < _DEEPER * self._left(loss)
            is_shared = (
                run.is_demand and movements and movements.is_spreading(run.element, run.start)
            )
            if stands_out and not is_shared and self._alarming[run.rows, Symptom.LOSS].any():
                yield replace(run, is_demand=False, users_moved=False)

    def _left(self, episode: Episode) -> float:
        """The share of the expected that there was, for the KPI in the middle."""
        return float(median(self._stretches.sums.left(episode.rows)[self._demand]))

    def _runs(self, rows: list[int], symptom: Symptom) -> Iterator[Episode]:
        """The spells of one symptom that reach its threshold."""
        start, stop, bit = self._start, self._stop, symptom.bit
        spells: list[list[int]] = []
        for row in rows:
            spells.append([row])
            while len(spells) > 1:
                earlier, later = spells[-2:]
                lengths = [stop[spell[-1]] - start[spell[0]] for spell in (earlier, later)]
                lull = min(_BRIDGE_SHARE * max(lengths), 3 * min(lengths), self._longest_lull)
                if start[later[0]] - stop[earlier[-1]] > max(GAP_PERIODS, lull):
                    break
                earlier += spells.pop()
        for spell in spells:
            if any(self._opened[row] & bit for row in spell):
                yield self._episode(self._trimmed(spell, symptom), symptom)

    def _trimmed(self, rows: list[int], symptom: Symptom, host: Episode | None = None) -> list[int]:
        """Noise that happens to lie next to a fault must not move its start or its end."""
        if symptom not in POOLED or (len(rows) == 1 and host is None):
            return rows
        size = self._stretches.size[rows, symptom]
        start, stop = self._stretches.start[rows], self._stretches.stop[rows]
        periods = stop - start
        least, most = _FAINT_EDGE * (size * size @ periods) / (size @ periods)
        is_clear = size >= min(max(PRONOUNCED_SIGMAS, least), np.inf if host else most)
        if host:
            is_clear |= (start < host.stop) & (stop > host.start)
        if not is_clear.any():
            return rows if periods.sum() > self._longest_edge else []
        first, last = np.flatnonzero(is_clear)[[0, -1]]
        first *= periods[:first].sum() <= self._longest_edge
        return rows[first : last + 1 if periods[last + 1 :].sum() <= self._longest_edge else None]

    def _episode(self, rows: list[int], symptom: Symptom) -> Episode:
        element = int(self._stretches.element[rows[0]])
        asleep = symptom is Symptom.DOWN and self._showing(rows, MAY_BE_ASLEEP) == rows
        may_be_demand = asleep or symptom >= Symptom.LOSS
        movements = self._movements if may_be_demand else None
        moved = (
            movements is not None
            and sum(self._moved[row] for row in rows) >= _MOSTLY * self._periods(rows)
            and movements.users_left(self._stretches.sums.left(rows))
        )
        is_demand = moved or symptom is Symptom.SURGE
        start, stop = self._start[rows[0]], self._stop[rows[-1]]
        return Episode(element, symptom, rows, start, stop, is_demand, moved)

    def _place(self, run: Episode, episodes: list[Episode]) -> list[Episode]:
        hosts = [each for each in episodes if self._belongs_to(run, each)]
        covered = sum(host.stop - host.start for host in hosts)
        if hosts and run.stop - run.start <= _ABSORBS_UP_TO * covered + 2 * GAP_PERIODS:
            merged, *others = sorted(hosts, key=lambda host: host.symptom)
            if run.symptom is Symptom.UNEXPLAINED:  # it follows anything, and so links nothing
                merged, others = max(hosts, key=lambda host: host.stop - host.start), []
            for other in others:
                merged.absorb(other)
            if rows := self._trimmed(run.rows, run.symptom, merged):
                merged.absorb(self._episode(rows, run.symptom))
            return [each for each in episodes if each not in others]
        taken = {*each.rows for each in episodes}
        rest = [row for row in run.rows if row not in taken]
        if 2 * len(rest) <= len(run.rows) and not self._alarming[rest, run.symptom].any():
            return episodes
        return [*episodes, run if rest == run.rows else self._episode(rest, run.symptom)]

    @staticmethod
    def _belongs_to(run: Episode, host: Episode) -> bool:
        if run.symptom is Symptom.UNEXPLAINED:
            return run.touches(host, GAP_PERIODS)
        return run.is_demand == host.is_demand and run.touches(host, GAP_PERIODS)

    def _settle_kind(self, episode: Episode, blanks: list[int], episodes: list[Episode]) -> None:
        episode.sheds_users = bool(self._showing(episode.rows, _BLANK | Symptom.LOSS.bit))
        if episode.is_demand:
            episode.kind = Kind.DEMAND
        elif self._is_outage(episode):
            episode.kind = Kind.OUTAGE
            self._take_in(blanks, episode, episodes)
        elif episode.symptom is Symptom.SILENT:
            episode.kind = Kind.SILENT
        elif episode.symptom is Symptom.DOWN:
            episode.symptom = Symptom.LOSS

    def _take_in(self, blanks: list[int], outage: Episode, episodes: list[Episode]) -> None:
        """Blank rows next to an outage are part of it, however few."""
        taken = {*each.rows for each in episodes}
        start, stop = self._start, self._stop
        for row in [*reversed(blanks), *blanks]:
            if row not in taken and start[row] <= outage.stop and outage.start <= stop[row]:
                outage.absorb(self._episode([row], Symptom.SILENT))

    def _is_outage(self, episode: Episode) -> bool:
        """A cell that dozes off while its traffic is low anyway has lost traffic, not service."""
        down = self._showing(episode.rows, Symptom.DOWN.bit)
        if episode.symptom is Symptom.DOWN and self._showing(down, MAY_BE_ASLEEP) != down:
            return True
        silent = self._showing(episode.rows, Symptom.SILENT.bit)
        reported = self._periods(episode.rows) - self._periods(silent)
        return bool(down) and 2 * self._periods(down) >= reported
