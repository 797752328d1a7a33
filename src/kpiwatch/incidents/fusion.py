"""Makes one list of several detectors' incidents. One fault is one incident, whoever saw it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.listing import importance
from kpiwatch.incidents.records import Kind, KpiEvidence, Severity
from kpiwatch.incidents.stretches import GAP_PERIODS, NOTABLE_SCORE
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.ingest.account import counted
from kpiwatch.panel.arrays import Floats

_LARGEST_EXCUSED = 3  # elements. The neighbours of a wider loss are part of it
_FALLS_ALIKE = 0.7
_NO_FAULTS = (Kind.DEMAND, Kind.COLLECTION)


@dataclass(frozen=True)
class Opinion:
    """One detector's incidents, and its scores as [element, time]."""

    detector: str
    incidents: Sequence[Placed]
    score: Floats
    kpis: Collection[str]
    knows_demand: bool = False  # it has allowed for users who moved, in those KPIs


def fuse(opinions: Sequence[Opinion]) -> tuple[list[Placed], list[str]]:
    """Of two accounts of one fault the graver stands, and of equals the earlier detector's.

    The sentences tell of those that were left out.
    """
    first, *others = opinions
    fused, notes = [_seen_by(each, first.detector) for each in first.incidents], []
    for opinion in others:
        both = _with(fused, opinion, first.score)
        fused = [each for each in both if not _is_excused(each, opinion)]
        if excused := len(both) - len(fused):
            what = counted(excused, "change")
            notes.append(f"Left out {what} in traffic that {opinion.detector} had expected.")
    return sorted(fused, key=importance), notes


def _with(known: list[Placed], opinion: Opinion, first_score: Floats) -> list[Placed]:
    spans: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for number, placed in enumerate(known):
        for element, start, stop in zip(placed.element, placed.start, placed.stop, strict=True):
            spans[element].append((start, stop, number))
    kept, added = dict(enumerate(known)), []
    for each in sorted(opinion.incidents, key=lambda each: each.explains_loss):
        placed = _seen_by(each, opinion.detector)
        touched = {
            number: known[number]
            for element, start, stop in zip(placed.element, placed.start, placed.stop, strict=True)
            for first, end, number in spans[element]
            if first <= stop + GAP_PERIODS and start <= end + GAP_PERIODS
        }
        same = {number: each for number, each in touched.items() if _is_same(each, placed)}
        if placed.explains_loss:  # but not one that this same detector takes for a failure
            same = {n: each for n, each in same.items() if kept.get(n) is each}
        is_plain = placed.incident.kind in (Kind.OUTAGE, Kind.SILENT)
        if not same and is_plain and not np.isnan(first_score[placed.element]).all(axis=1).any():
            continue  # any detector sees these if they are real
        if all(_gives_way(each, placed) for each in same.values()):
            seen = (*each.incident.detectors for each in same.values())
            added.append(_seen_by(placed, *seen))
            for number in same:
                kept.pop(number, None)
        else:
            kept |= {n: _seen_by(kept[n], opinion.detector) for n in same if n in kept}
    taken = {each.incident.id for each in kept.values()}
    return [*kept.values(), *(_apart_from(taken, each) for each in added)]


def _apart_from(ids: Collection[str], placed: Placed) -> Placed:
    incident = placed.incident
    own = f"{incident.id}-{incident.detectors[0]}" if incident.id in ids else incident.id
    return replace(placed, incident=replace(incident, id=own))


def _seen_by(placed: Placed, *detectors: str) -> Placed:
    """The first name is that of the detector whose account it is."""
    names = tuple(dict.fromkeys([*placed.incident.detectors, *detectors]))
    return replace(placed, incident=replace(placed.incident, detectors=names))


def _is_same(known: Placed, new: Placed) -> bool:
    """A fault within a crowd, or within a far longer decline, is an incident of its own."""
    kind, new_kind = known.incident.kind, new.incident.kind
    if new.explains_loss and kind not in _NO_FAULTS:
        impact = known.incident.impact
        is_traffic_alone = not (impact.minutes_unavailable or impact.excess_failures)
        is_traffic_alone &= known.symptom in (Symptom.DOWN, Symptom.LOSS)
        return is_traffic_alone and _periods(known) <= 2 * _periods(new) + GAP_PERIODS
    if kind in _NO_FAULTS or new_kind in _NO_FAULTS:
        return kind is new_kind or new_kind is Kind.DEMAND
    return not (_gravity(new) > _gravity(known) and _periods(known) > 10 * _periods(new))


def _gives_way(known: Placed, new: Placed) -> bool:
    if new.explains_loss and known.incident.kind is not Kind.COLLECTION:
        return True
    return _gravity(new) > _gravity(known) and {*known.element} <= {*new.element}


def _gravity(placed: Placed) -> int:
    """A notice, a fault, or an outage."""
    return (placed.incident.severity is not Severity.WARNING) + (
        placed.incident.kind is Kind.OUTAGE
    )


def _periods(placed: Placed) -> int:
    return int(placed.stop.max() - placed.start.min())


def _left(evidence: KpiEvidence) -> float:
    return max(evidence.actual, 0) / evidence.expected if evidence.expected > 0 else 1


def _is_excused(placed: Placed, opinion: Opinion) -> bool:
    """Only traffic and load can be excused, and only by a detector that was watching them."""
    incident = placed.incident
    watched = [each for each in incident.evidence if each.kpi in opinion.kpis]
    if (
        not (opinion.knows_demand and watched)
        or opinion.detector in incident.detectors
        or incident.kind is not Kind.DEGRADATION
        or placed.symptom not in (Symptom.LOSS, Symptom.UNEXPLAINED)
        or (watched[0].deviation < 0 and len(incident.elements) > _LARGEST_EXCUSED)
        or min(map(_left, incident.evidence)) < _FALLS_ALIKE * min(_left(watched[0]), 1)
    ):
        return False
    spans = zip(placed.element, placed.start, placed.stop, strict=True)
    scores = np.concatenate([opinion.score[element, start:stop] for element, start, stop in spans])
    return bool((scores < NOTABLE_SCORE).all())  # and not where it could not judge
