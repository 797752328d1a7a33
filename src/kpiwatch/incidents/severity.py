"""Grades an incident as ITU-T X.733 does: by its effect on service, however rare it is."""

from dataclasses import dataclass

from kpiwatch.incidents.records import Kind, Severity
from kpiwatch.incidents.symptoms import Symptom

_CRITICAL_HOURS, _MAJOR_HOURS, _MINOR_HOURS = 0.25, 1.0, 0.02
_MAJOR_SHARE = 0.1
_SLIGHT_LOSS, _DEEP_LOSS = 0.05, 0.38
_FAINT_SCORE, _SHARP_SCORE = 4.0, 8.0


@dataclass(frozen=True)
class Harm:
    service_hours: float
    share: float  # of the affected elements' service
    score: float


def grade(kind: Kind, symptom: Symptom, harm: Harm, tells_quality: bool) -> Severity:
    if kind is Kind.DEMAND:
        return Severity.WARNING
    if kind is Kind.OUTAGE:
        return Severity.CRITICAL if harm.service_hours >= _CRITICAL_HOURS else Severity.MAJOR
    if symptom is Symptom.UNEXPLAINED:
        return Severity.WARNING if tells_quality else Severity.MINOR
    if symptom is Symptom.LOSS and _may_be_the_users(harm):
        return Severity.WARNING
    if harm.service_hours >= _MAJOR_HOURS and harm.share >= _MAJOR_SHARE:
        return Severity.MAJOR
    return Severity.MINOR if harm.service_hours >= _MINOR_HOURS else Severity.WARNING


def _may_be_the_users(harm: Harm) -> bool:
    """With quality intact, a loss is the network's doing only if it is deep or sharp."""
    least = _SLIGHT_LOSS if harm.score >= _SHARP_SCORE else _DEEP_LOSS
    return harm.share < least or harm.score < _FAINT_SCORE
