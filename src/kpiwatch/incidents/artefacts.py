"""The periods that a classifier put down to lost counters, joined into collection faults."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors import Evidence
from kpiwatch.detectors.directives import ARTEFACT, FAILURE
from kpiwatch.incidents.collection import Cause, CollectionFault
from kpiwatch.incidents.records import KpiEvidence
from kpiwatch.incidents.stretches import GAP_PERIODS
from kpiwatch.panel import Kpi, Panel
from kpiwatch.panel.arrays import Floats, Indices, Rows
from kpiwatch.panel.statistics import mean
from kpiwatch.settings import Role


@dataclass(frozen=True, eq=False)
class Artefacts(Rows):
    """One row for each such period of an element."""

    element: Indices
    period: Indices
    figures: Floats  # [row, actual / expected / sigmas, kpi]

    @classmethod
    def of(
        cls, panel: Panel, evidence: Evidence, sigmas: Floats, rows: Indices, first_period: int
    ) -> Artefacts:
        element = time = np.zeros(0, np.intp)
        if decisions := evidence.decisions:
            is_artefact = (decisions.verdict == ARTEFACT) & (sigmas[:, decisions.columns] != 0)
            has_failed = (decisions.verdict == FAILURE).any(axis=1)
            element, time = np.nonzero(is_artefact.any(axis=1) & ~has_failed)
        by_kpi = panel.values.swapaxes(1, 2), evidence.expected, sigmas
        figures = np.stack([each[element, :, time] for each in by_kpi], axis=1)
        return cls(rows[element], first_period + time, figures)

    def faults(self, kpis: tuple[Kpi, ...]) -> list[CollectionFault]:
        """What begins and ends together in several regions is one fault."""
        ordered = self.take(np.lexsort((self.period, self.element)))
        apart = (np.diff(ordered.element) != 0) | (np.diff(ordered.period) > 1 + GAP_PERIODS)
        spells: dict[tuple[int, int], list[int]] = defaultdict(list)
        for rows in filter(len, np.split(np.arange(len(self.period)), np.flatnonzero(apart) + 1)):
            spells[int(ordered.period[rows[0]]), int(ordered.period[rows[-1]]) + 1] += rows.tolist()
        return [
            CollectionFault(
                Cause.LOST_COUNTERS,
                *span,
                elements=tuple(dict.fromkeys(ordered.element[rows].tolist())),
                evidence=_evidence(mean(ordered.figures[rows], axis=0), kpis),
            )
            for span, rows in spells.items()
        ]


def _evidence(means: Floats, kpis: tuple[Kpi, ...]) -> tuple[KpiEvidence, ...]:
    """The KPI that fell furthest, and then the count of reporters that did."""
    actual, expected, sigmas = np.nan_to_num(means)
    is_count = np.array([kpi.role is Role.REPORTERS for kpi in kpis])
    left = np.where(is_count & ~np.isnan(means[0]), actual / expected.clip(min=1e-9), np.inf)
    columns = np.where(is_count, np.inf, sigmas).argmin(), left.argmin()
    return tuple(
        KpiEvidence(kpis[k].name, *map(float, (actual[k], expected[k], sigmas[k]))) for k in columns
    )
