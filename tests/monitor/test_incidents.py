"""An incident keeps its id and what was said of it, from its first period to its last."""

import pytest

from kpiwatch.monitor.incidents.matching import Footprint, match
from tests.live import at, on_both_stores
from tests.network import Network, hours

DAY = 24 * 14


def watching(watch, network, **config):
    live, frame = watch(**config), network.frame()
    live.drop(network.elements())
    live.feed(frame, 0, DAY)
    return live, frame


def kinds_of_events(incident):
    return [each["kind"] for each in incident["history"]]


@on_both_stores
def test_it_opens_grows_is_acknowledged_and_clears_under_one_id(watch):
    network = Network(cells=30, days=15)
    network.switch_off(2, hours(14, 9, 5))
    network.switch_off(slice(0, 2), hours(14, 10, 4))
    live, frame = watching(watch, network)
    live.feed(frame, DAY, DAY + 10)
    first = live.only()
    assert (first["state"], first["elements"]) == ("open", ["C002"])
    path = f"/incidents/{first['id']}"
    assert live.do("PUT", f"{path}/acknowledgement?author=night shift")["state"] == "acknowledged"
    live.do("POST", f"{path}/comments", text="Power is out. <b>\0")
    live.feed(frame, DAY + 10, DAY + 13)
    grown = live.only(state="acknowledged")
    assert (grown["id"], grown["scope"]) == (first["id"], "3 elements of site S00")
    live.feed(frame, DAY + 13, DAY + 20)
    live.restart()
    last = live.get(path)
    assert (last["state"], last["end"]) == ("cleared", at(DAY + 14).isoformat())
    assert kinds_of_events(last) == ["acknowledged", "comment", "cleared"]
    assert last["history"][0]["author"] == "night shift"
    assert last["history"][1]["text"].startswith("Power is out. <b>")


@on_both_stores
def test_two_that_turn_out_to_be_one_are_merged_with_their_comments(watch):
    network = Network(cells=60, days=15)
    network.degrade([0, 12], hours(14, 9, 6))
    network.degrade([n for n in range(1, 30) if n != 12], hours(14, 10, 5))
    live, frame = watching(watch, network)
    live.feed(frame, DAY, DAY + 10)
    ids = [each["id"] for each in live.incidents()]
    assert len(ids) == 2
    for own in ids:
        live.do("POST", f"/incidents/{own}/comments", text=own)
    live.feed(frame, DAY + 10, DAY + 14)
    whole, absorbed = live.only(), live.only(state="merged")
    assert {whole["id"], absorbed["id"]} == set(ids)
    assert (whole["scope"], absorbed["merged_into"]) == ("30 elements of area A0", whole["id"])
    after = live.do("PUT", f"/incidents/{absorbed['id']}/acknowledgement")
    assert (after["id"], after["state"]) == (whole["id"], "acknowledged")
    assert set(ids) <= {each["text"] for each in after["history"]}


def test_39_an_area_recovers_but_for_one_cell(watch):
    network = Network(cells=60, days=16)
    network.switch_off(slice(0, 30), hours(14, 9, 4))
    network.switch_off(7, hours(14, 9, 39))
    live, frame = watching(watch, network)
    live.feed(frame, DAY, DAY + 12)
    area = live.only()["id"]
    live.feed(frame, DAY + 12, DAY + 24, every=3)
    assert live.only(state="cleared")["id"] == area
    assert live.only(state="open")["elements"] == ["C007"]


@on_both_stores
def test_13_a_new_level_is_accepted_and_that_is_undone(watch):
    network = Network(days=18)
    network.scale_demand(4, slice(DAY + 9, None), 0.3)
    live, frame = watching(watch, network)
    live.feed(frame, DAY, DAY + 36)
    path = f"/incidents/{live.only()['id']}"
    assert live.do("PUT", f"{path}/baseline")["state"] == "cleared"
    live.feed(frame, DAY + 36, DAY + 72, every=12)
    assert (live.only()["state"], live.only()["end"]) == ("cleared", at(DAY + 36).isoformat())
    live.do("DELETE", f"{path}/baseline")
    live.attend()
    assert (live.only()["state"], live.only()["end"]) == ("open", at(DAY + 72).isoformat())
    assert kinds_of_events(live.get(path)) == ["accepted", "unaccepted", "reopened"]


def test_13_an_acceptance_outlasts_retraining_and_can_be_undone_long_after(watch):
    network = Network(days=26)
    network.scale_demand(4, slice(DAY + 9, None), 0.3)
    live, frame = watching(watch, network)
    live.feed(frame, DAY, DAY + 36)
    path = f"/incidents/{live.only()['id']}"
    live.do("PUT", f"{path}/baseline")
    live.feed(frame, DAY + 36, 24 * 25, every=60)
    live.attend()
    assert live.get("/status")["model"]["id"] == 2
    assert live.incidents(open=True) == []
    live.do("DELETE", f"{path}/baseline")
    live.feed(frame, 24 * 25, 24 * 26, every=12)
    assert live.only(open=True)["elements"] == ["C004"]


def test_an_outage_has_no_level_to_accept(watch):
    network = Network(days=15)
    network.switch_off(1, hours(13, 20, 9))
    live, _ = watching(watch, network)
    refusal = live.client.put(f"/incidents/{live.only()['id']}/baseline")
    assert (refusal.status_code, live.only()["state"]) == (422, "open")


@on_both_stores
@pytest.mark.parametrize("days_later", [0, 30])
def test_27_a_window_that_is_entered_afterwards_marks_the_incident(watch, days_later):
    network = Network(days=16 + days_later)
    network.switch_off(slice(3, 6), hours(14, 9, 3))
    live, frame = watching(watch, network, monitor={"retrain_days": 0})
    live.feed(frame, DAY, 24 * (15 + days_later))
    times = {"start": at(DAY + 9).isoformat(), "end": at(DAY + 12).isoformat()}
    window = live.do("POST", "/maintenance", site="S01", **times)
    assert live.only()["maintenance"]
    assert live.get("/console/incidents")["rows"][0]["maintenance"]
    live.feed(frame, 24 * (15 + days_later), 24 * (16 + days_later))
    assert live.only()["maintenance"]
    window = live.do("PUT", f"/maintenance/{window['id']}", site="S02", **times)
    live.attend()
    assert (live.only()["maintenance"], live.get("/maintenance")) == (False, [window])


def test_one_that_outlasts_the_findings_and_the_history_keeps_its_id_and_its_start(watch):
    network = Network(days=72)
    network.scale_demand(4, slice(DAY + 9, None), 0.3)
    network.switch_off(9, hours(15, 9, 3))
    live, frame = watching(watch, network, monitor={"history_days": 21})
    live.feed(frame, DAY, DAY + 48)
    before = live.incidents(sort="oldest")
    live.feed(frame, DAY + 48, 24 * 72, every=24 * 7)
    shift, outage = live.incidents(sort="oldest", kind=["shift", "outage"])
    assert live.get("/status")["model"]["learned_until"] > at(24 * 50).isoformat()
    assert [(e["id"], e["start"]) for e in (shift, outage)] == [
        (e["id"], e["start"]) for e in before
    ]
    assert (shift["state"], shift["kind"], outage["state"]) == ("open", "shift", "cleared")
    assert "It began earlier" in shift["summary"]
    assert live.monitor.scoring.watch.grid.periods <= 24 * 36


@on_both_stores
def test_a_feed_that_stops_is_one_incident_also_once_the_gap_shows(watch):
    live, frame = watching(watch, Network(days=15))
    live.attend(2 * 3600)
    assert live.incidents() == []
    live.attend(3600)
    stop = live.only()
    assert (stop["kind"], stop["state"], stop["start"]) == (
        "collection",
        "open",
        at(DAY).isoformat(),
    )
    live.feed(frame, DAY + 4, DAY + 6)
    assert live.only()["summary"].endswith("from all 12 elements of area A0 for 4 hours.")
    assert live.get(f"/incidents/{stop['id']}")["merged_into"] == live.only()["id"]


def test_a_feed_that_brings_a_day_at_a_time_has_not_stopped(watch):
    live, frame = watching(watch, Network(days=18))
    live.feed(frame, DAY, 24 * 17, every=24)
    live.attend(30 * 3600)
    assert live.incidents() == []
    live.attend(10 * 3600)
    assert live.only()["scope"] == "the feed"


def test_feedback_reaches_two_stage_as_a_label_that_is_known_from_then_on(watch):
    network = Network(days=16)
    network.scale_demand(4, hours(14, 9, 4), 0.3)
    taught = []
    for verdict in (None, "false_alarm"):
        live, frame = watching(watch, network, detectors=["seasonal", "two-stage"])
        live.attend()
        live.feed(frame, DAY, DAY + 20)
        if verdict:
            live.do("PUT", f"/incidents/{live.only()['id']}/feedback", verdict=verdict)
            label = (
                "C004",
                *(at(DAY + n).timestamp() for n in (9, 13)),
                "normal",
                at(DAY + 20).timestamp(),
            )
            assert live.monitor.scoring.orders.current()[0].labels.rows() == [label]
        live.feed(frame, DAY + 20, DAY + 22)
        taught.append(live.monitor.scoring.watch.model.members[1].blocks[0].state.rule[4])
    assert abs(taught[0] - taught[1]).max() > 1e-3


def fault(*spans, kind="outage", **more):
    return Footprint(kind, spans, **more)


@pytest.mark.parametrize(
    ("stored", "listed", "stored_of", "within"),
    [
        ([fault(("a", 0, 2), kind="silent")], [fault(("a", 0, 9))], {0: 0}, {}),
        ([fault(("a", 0, 2))], [fault(("a", 9, 12))], {}, {}),
        ([fault(("a", 0, 2))], [fault(("b", 0, 2))], {}, {}),
        # The one that has paged lives on.
        (
            [fault(("a", 0, 2)), fault(("b", 0, 1), was_alerted=True)],
            [fault(("a", 0, 9), ("b", 0, 9))],
            {0: 1},
            {0: 0},
        ),
        # A fault within a crowd is not that crowd.
        (
            [fault(("a", 0, 20), kind="demand")],
            [fault(("a", 5, 7)), fault(("a", 0, 21), kind="demand")],
            {1: 0},
            {},
        ),
        # A long decline does not take the id of an outage within it that has gone.
        (
            [fault(("a", 0, 90)), fault(("a", 5, 7), was_alerted=True)],
            [fault(("a", 0, 91))],
            {0: 0},
            {1: 0},
        ),
        ([fault(("a", 0, 5), kind="degradation")], [fault(("a", 0, 6), kind="demand")], {0: 0}, {}),
    ],
)
def test_matching(stored, listed, stored_of, within):
    matches = match(stored, listed, step=1)
    assert (matches.stored_of, matches.within) == (stored_of, within)
