"""Several detectors' incidents as one list."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.fusion import Opinion, fuse
from kpiwatch.incidents.records import Impact, Incident, Kind, KpiEvidence, Severity
from kpiwatch.incidents.symptoms import Symptom

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def placed(elements, start, stop, kind="degradation", symptom=Symptom.LOSS, severity=None):
    severity = severity or ("warning" if kind in ("demand", "collection") else "major")
    names, evidence = tuple(map(str, elements)), (KpiEvidence("users", 1, 2, -5),)
    described = (
        f"{names}{start}",
        Kind(kind),
        Severity(severity),
        NOW,
        NOW,
        False,
        names,
        ("users",),
    )
    incident = Incident(*described, "It fell.", "", 9.0, False, Impact(1.0), evidence)
    edges = (np.full(len(elements), edge) for edge in (start, stop))
    return Placed(incident, symptom, 0.5, np.array(elements), *edges, kind == "collection")


def fused(first, second, score=9.0, excuse=False, kpis=("users",)):
    scores = np.full((20, 200), score)
    listed, _ = fuse(
        [Opinion("a", first, scores, kpis), Opinion("b", second, scores, kpis, excuse)]
    )
    return sorted(
        (p.incident.kind, p.element.tolist(), "".join(p.incident.detectors)) for p in listed
    )


def test_one_fault_is_one_incident_and_others_are_added():
    first, second = [placed([1, 2], 10, 20)], [placed([1], 12, 19), placed([2], 9, 15)]
    assert fused(first, [*second, placed([1], 50, 55)]) == [
        ("degradation", [1], "b"),
        ("degradation", [1, 2], "ab"),
    ]


def test_the_graver_account_stands_unless_it_leaves_elements_out():
    outage = placed([1], 10, 20, "outage", Symptom.DOWN)
    assert fused([placed([1], 10, 20)], [outage]) == [("outage", [1], "ba")]
    assert fused([placed([1, 2], 10, 20)], [outage]) == [("degradation", [1, 2], "ab")]


@pytest.mark.parametrize("host", ["demand", "shift"])
def test_a_fault_in_a_crowd_or_a_long_decline_is_its_own(host):
    listed = fused([placed([1], 0, 190, host, severity="warning")], [placed([1], 50, 56)])
    assert listed == [("degradation", [1], "b"), (host, [1], "a")]


def test_lost_counters_explain_a_loss_but_not_bad_quality():
    lost = [placed([1], 10, 20, "collection", Symptom.SILENT)]
    assert fused([placed([1], 10, 20)], lost) == [("collection", [1], "ba")]
    assert len(fused([placed([1], 10, 20, symptom=Symptom.QUALITY)], lost)) == 2


@pytest.mark.parametrize(
    ("incident", "options", "kind"),
    [
        (placed([1], 10, 20), {}, None),
        (placed([1], 10, 20), {"score": np.nan}, "degradation"),
        (placed([1], 10, 20), {"score": 4.0}, "degradation"),
        (placed([1], 10, 20), {"kpis": ["volume"]}, "degradation"),
        (placed([1], 10, 20), {"excuse": False}, "degradation"),
        (placed([1], 10, 20, symptom=Symptom.QUALITY), {}, "degradation"),
        (placed([1], 10, 20, "outage", Symptom.DOWN), {}, "outage"),
        (placed(list(range(20)), 10, 20), {}, "degradation"),
    ],
)
def test_only_a_small_loss_that_was_watched_is_excused(incident, options, kind):
    left = fused([incident], [], **{"score": 1.0, "excuse": True} | options)
    assert [each[0] for each in left] == [kind] * bool(kind)


def test_an_outage_that_only_a_later_detector_sees_is_left_out():
    assert fused([], [placed([1], 10, 11, "outage", Symptom.DOWN)]) == []


def test_lost_counters_next_to_a_failure_do_not_explain_that_too():
    both = [placed([1], 5, 10, "collection", Symptom.SILENT), placed([1], 10, 20)]
    assert fused([placed([1], 8, 20)], both) == [
        ("collection", [1], "b"),
        ("degradation", [1], "ab"),
    ]


def changed(one, **fields):
    return replace(one, incident=replace(one.incident, **fields))


def test_unless_the_first_cannot_judge_that_element():
    assert len(fused([], [placed([1], 10, 11, "outage", Symptom.DOWN)], score=np.nan)) == 1


def test_lost_counters_do_not_explain_lost_availability():
    outage = placed([1], 10, 20, "outage", Symptom.DOWN)
    outage = changed(outage, impact=Impact(1.0, minutes_unavailable=600))
    listed = fused([outage], [placed([1], 10, 20, "collection", Symptom.SILENT)])
    assert ("outage", [1], "a") in listed


def test_users_who_left_do_not_excuse_far_more_traffic_that_is_gone():
    evidence = KpiEvidence("volume", 2, 100, -20), KpiEvidence("users", 60, 100, -4)
    assert len(fused([changed(placed([1], 10, 20), evidence=evidence)], [], 1.0, True)) == 1


def test_ids_stay_unique():
    notice, fault, scores = placed([1], 10, 20, "demand"), placed([1], 10, 20), np.ones((2, 30))
    listed, _ = fuse([Opinion("a", [notice], scores, ()), Opinion("b", [fault], scores, ())])
    assert len({each.incident.id for each in listed}) == 2
