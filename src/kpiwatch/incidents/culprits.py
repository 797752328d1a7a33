"""The KPIs that contribute most to an incident, with their actual and expected means."""

from collections.abc import Sequence

import numpy as np

from kpiwatch.incidents.records import KpiEvidence
from kpiwatch.incidents.stretches import Sums
from kpiwatch.incidents.symptoms import HARMLESS, Symptom, symptoms_by_side
from kpiwatch.panel import Kpi
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import or_else, ratio
from kpiwatch.settings import Role

_MOST_KPIS = 10
_NAMED_SIGMAS = 1.5
_NAMED_SHARE = 0.15  # of the worst KPI's distance


def worst_kpis(sums: Sums, symptom: Symptom, kpis: Sequence[Kpi]) -> tuple[KpiEvidence, ...]:
    """`sums` are those of the stretches that show `symptom`, the incident's own."""
    judged = sums.judged.sum(axis=0)
    actual, expected, sigmas = (
        ratio(each.sum(axis=0, dtype=np.float64), judged).tolist()
        for each in (sums.actual, sums.expected, sums.sigmas)
    )
    seen = np.sqrt(judged / judged.max(initial=1))  # a KPI with few values has less to say
    order = _worst_first(or_else(np.array(sigmas), 0) * seen, symptom, kpis)
    means: dict[str | None, float] = {kpi.name: actual[k] for k, kpi in enumerate(kpis)}
    return tuple(
        KpiEvidence(
            kpis[k].name, actual[k], expected[k], sigmas[k], means.get(kpis[k].exact_denominator)
        )
        for k in order[:_MOST_KPIS]
    )


def _worst_first(sigmas: Floats, symptom: Symptom, kpis: Sequence[Kpi]) -> list[int]:
    """The KPIs that speak for a fault lead, and in an outage those that measure the service."""
    spoken_for = symptoms_by_side(kpis)[np.arange(len(kpis)), (sigmas > 0).astype(np.intp)]
    distance = np.where(spoken_for == HARMLESS, 0, np.abs(sigmas))
    named = distance >= max(_NAMED_SIGMAS, _NAMED_SHARE * distance.max())
    leads = (spoken_for <= Symptom.LOSS) | (spoken_for == symptom)
    if symptom is Symptom.DOWN:
        leads = np.array([kpi.role in (Role.AVAILABILITY, Role.TRAFFIC) for kpi in kpis])
        named |= leads & (distance >= 1)
    ranked = [column for column in np.lexsort((-distance, ~leads)) if distance[column] > 0]
    return ranked[:1] + [column for column in ranked[1:] if named[column]]
