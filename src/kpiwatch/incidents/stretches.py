"""The few stretches of time that matter, summed up so that the data can be let go.

A stretch is a run of periods in which one element shows the same symptoms. Its figures are sums
and maxima, so stretches cut by the end of a chunk join up again into exactly the uncut one.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpiwatch.incidents.signs import Signs
from kpiwatch.incidents.symptoms import POOLED, Symptom
from kpiwatch.panel import HOUR, Panel
from kpiwatch.panel.arrays import Floats, Indices, Mask, Rows
from kpiwatch.panel.compiling import compiled
from kpiwatch.panel.statistics import or_else, ratio
from kpiwatch.settings import Role

NOTABLE_SCORE = 3.5  # no sensitivity asks for less
GAP_PERIODS = 3  # stretches no further apart than this belong together
# More bits beside a stretch's symptoms. The last parts a fault from the noise next to it.
MAY_BE_ASLEEP = 1 << len(Symptom)
SUDDEN = MAY_BE_ASLEEP << 1
_PRONOUNCED = SUDDEN << 1
PRONOUNCED_SIGMAS = 5.0
_OFF_SIGMAS = 2.0
_ALWAYS_NOTABLE = Symptom.DOWN.bit | Symptom.SILENT.bit


_BORNE_SIGMAS = 2.5  # only what lies above this builds up
_MOST_SIGMAS = 11.0  # so that a spike, however high, is not lasting
_LASTING_WEIGHT = 1.6


@dataclass(frozen=True, eq=False)
class Sums(Rows):
    """Sums over a stretch's periods, as [stretch, kpi]."""

    judged: Floats
    actual: Floats
    expected: Floats
    sigmas: Floats
    failures: Floats  # in excess of the expected; 0 where a KPI cannot tell
    missed: Floats  # what was expected in the periods without a value

    def left(self, rows: list[int]) -> Floats:
        """The share of the expected that there was in these, by KPI."""
        return ratio(self.actual[rows].sum(axis=0), self.expected[rows].sum(axis=0))

    def summed(self, first: Indices) -> Sums:
        """The sums over the spells that begin at these rows."""
        return Sums(**{name: _add_up(a, first) for name, a in self.to_arrays().items()})


@compiled
def _add_up(rows: Floats, first: Indices) -> Floats:
    """As `np.add.reduceat`, which is slow where most spells are of one row."""
    sums, spell = np.zeros((len(first), rows.shape[1]), np.float32), 0
    for row in range(len(rows)):
        spell += spell + 1 < len(first) and first[spell + 1] == row
        for column in range(rows.shape[1]):
            sums[spell, column] += rows[row, column]
    return sums


@dataclass(frozen=True, eq=False)
class Stretches(Rows):
    """In order of element and time. Periods count from the start of the run."""

    element: Indices
    start: Indices
    stop: Indices
    symptoms: NDArray[np.uint16]  # bits
    score: Floats  # [stretch, symptom]: the highest; 0 for a symptom that does not show
    size: Floats  # [stretch, symptom]: the mean
    hours: Floats  # a period longer than an hour is one observation still, and counts as one
    first_off: Floats  # [stretch, kpi]: the first period in which it was clearly off, or infinity
    sums: Sums

    def __len__(self) -> int:
        return len(self.element)

    def show(self, symptom: Symptom) -> Mask:
        return self.symptoms & symptom.bit != 0

    def without_sums(self) -> Stretches:
        """For taking many rows, where the figures by KPI are not needed."""
        return replace(self, first_off=self.first_off[:, :0], sums=self.sums.take(np.s_[:, :0]))

    def strength(self, first: Indices) -> Floats:
        """The case for the spells that begin at these rows, as [spell, peak or lasting, symptom].

        A spike can be high, and so can a fault. Only a fault can stay, which is what the second
        measure rewards: the root of the sigma-hours that have built up.
        """
        above = np.clip(self.size, _BORNE_SIGMAS, _MOST_SIGMAS) - _BORNE_SIGMAS
        lasting = _LASTING_WEIGHT * np.sqrt(np.add.reduceat(above * self.hours[:, None], first))
        lasting[:, Symptom.SILENT] = 0
        return np.stack([np.maximum.reduceat(self.score, first), lasting], axis=1)

    def bursts(self) -> Indices:
        """The first row of each series of stretches that lie close together."""
        return np.flatnonzero(self._begins(GAP_PERIODS))

    def joined_up(self) -> Stretches:
        """Sorted, with each stretch that continues the one before merged into it."""
        order = np.lexsort((self.start, self.element))
        rows = self if (np.diff(order) > 0).all() else self.take(order)
        first = np.flatnonzero(rows._begins(0) | (np.diff(rows.symptoms, prepend=0) != 0))
        if len(first) == len(rows):
            return rows
        hours = np.add.reduceat(rows.hours, first)
        return replace(
            rows.take(first),
            stop=np.maximum.reduceat(rows.stop, first),
            score=np.maximum.reduceat(rows.score, first),
            size=np.add.reduceat(rows.size * rows.hours[:, None], first) / hours[:, None],
            hours=hours,
            first_off=np.minimum.reduceat(rows.first_off, first),
            sums=rows.sums.summed(first),
        )

    def notable(self, keep: Mask | bool = False) -> Stretches:
        """Only the stretches that lie close to a high score, or to one to `keep`."""
        first = self.bursts()
        kept = np.logical_or.reduceat(keep | (self.symptoms & _ALWAYS_NOTABLE != 0), first)
        kept |= self.strength(first).max(axis=(1, 2)) >= NOTABLE_SCORE
        return self if kept.all() else self.take(np.repeat(kept, np.diff(first, append=len(self))))

    def without_first(self, periods: int) -> Stretches:
        """Counted from so many periods later. One that is cut keeps its share of each sum."""
        rows = self.take(self.stop > periods)
        start = rows.start.clip(min=periods)
        share = ((rows.stop - start) / (rows.stop - rows.start)).astype(np.float32)
        return replace(
            rows,
            start=start - periods,
            stop=rows.stop - periods,
            hours=rows.hours * share,
            first_off=rows.first_off - np.float32(periods),
            sums=Sums.join([rows.sums], lambda own: own[0] * share[:, None]),
        )

    def _begins(self, gap: int) -> Mask:
        begins = np.ones(len(self), np.bool_)
        begins[1:] = (np.diff(self.element) != 0) | (self.start[1:] - self.stop[:-1] > gap)
        return begins


def no_stretches(kpis: int) -> Stretches:
    index, by_kpi = np.zeros(0, np.intp), np.zeros((0, kpis), np.float32)
    by_symptom, hours = np.zeros((0, len(Symptom)), np.float32), np.zeros(0, np.float32)
    bits, sums = np.zeros(0, np.uint16), Sums(*[by_kpi] * len(fields(Sums)))
    return Stretches(index, index, index, bits, by_symptom, by_symptom, hours, by_kpi, sums)


def find_stretches(
    panel: Panel, expected: Floats, sigmas: Floats, signs: Signs, rows: Indices, first_period: int
) -> Stretches:
    """`rows` and `first_period` say where this panel lies in the run."""
    bits = np.packbits(signs.shows, axis=1, bitorder="little")[:, 0]
    element, time = np.nonzero(bits)
    shown = np.s_[element, :, time]
    marks = signs.may_be_asleep[element, time] * MAY_BE_ASLEEP
    marks += signs.is_sudden[element, time] * SUDDEN
    marks += (signs.size[shown][:, POOLED].max(axis=1) >= PRONOUNCED_SIGMAS) * _PRONOUNCED
    actual, wanted = panel.values[element, time], expected[shown]
    judged = ~np.isnan(sigmas[shown])

    def where_judged(values: NDArray[Any]) -> Floats:
        return np.where(judged, values, np.float32(0))

    periods = Stretches(
        element=rows[element],
        start=first_period + time,
        stop=first_period + time + 1,
        symptoms=bits[element, time] | marks.astype(np.uint16),
        score=np.where(signs.shows[shown], signs.score[shown], 0),
        size=np.where(signs.shows[shown], signs.size[shown], 0),
        hours=np.full(len(time), min(1, panel.grid.step_seconds / HOUR), np.float32),
        first_off=np.where(
            np.abs(sigmas[shown]) >= _OFF_SIGMAS, first_period + time[:, None], np.inf
        ).astype(np.float32),
        sums=Sums(
            judged=judged.astype(np.float32),
            actual=where_judged(actual),
            expected=where_judged(wanted),
            sigmas=where_judged(sigmas[shown]),
            failures=where_judged(_excess_failures(panel, actual, wanted)),
            missed=np.where(judged, 0, or_else(wanted, 0)),
        ),
    ).joined_up()
    # What touches an end of the chunk may yet turn out to be part of something.
    inner = first_period + GAP_PERIODS, first_period + panel.grid.periods - GAP_PERIODS
    return periods.notable(keep=(periods.start <= inner[0]) | (periods.stop >= inner[1]))


def _excess_failures(panel: Panel, actual: Floats, expected: Floats) -> Floats:
    excess = np.zeros_like(actual)
    names = [kpi.name for kpi in panel.kpis]
    for column, kpi in enumerate(panel.kpis):
        rise = actual[:, column] - expected[:, column]
        if kpi.role is Role.FAILURE_COUNT:
            excess[:, column] = rise
        elif kpi.role is Role.SUCCESS_COUNT:
            excess[:, column] = -rise
        elif kpi.full_scale and kpi.exact_denominator in names:
            failing = rise if kpi.role is Role.FAILURE_RATIO else -rise
            excess[:, column] = (
                failing / kpi.full_scale * actual[:, names.index(kpi.exact_denominator)]
            )
    return or_else(excess, 0)
