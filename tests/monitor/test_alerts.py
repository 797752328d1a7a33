"""Page once: not for history, not again, and not for what is over."""

import json

import polars as pl
import pytest

from tests.live import at, on_both_stores
from tests.network import Network, hours

DAY = 24 * 7
RAISED, CLEARED = ("raised", "critical"), ("cleared", "cleared")
DOWN = ("webhook", "alertmanager")


@pytest.fixture
def outage():
    network = Network(days=9)
    network.switch_off(slice(0, 3), hours(7, 9, 5))
    return network


@pytest.fixture
def alerting(watch, webhook):
    def start(network, kind="webhook", receiver=None, **monitor):
        live = watch(monitor={kind: [{"url": webhook.url} | (receiver or {})], **monitor})
        live.drop(network.elements())
        live.feed(frame := network.frame(), 0, DAY)
        return live, frame

    return start


@on_both_stores
def test_one_fault_is_raised_once_and_cleared_once(alerting, webhook, outage):
    live, frame = alerting(outage, receiver={"token": "s3cret", "labels": {"network": "lte"}})
    live.feed(frame, DAY, DAY + 10)
    live.restart()
    live.feed(frame, DAY + 10, DAY + 15, every=2)
    assert webhook.events == [RAISED]
    live.feed(frame, DAY + 15, DAY + 16)
    assert webhook.events == [RAISED, CLEARED]
    (raised, cleared), incident = webhook.taken, live.only()
    assert raised["alarmId"] == cleared["alarmId"] == incident["id"]
    assert raised["managedObjectInstance"] == "3 elements of site S00"
    assert raised["probableCause"] == "underlyingResourceUnavailable"
    assert raised["additionalInformation"]["url"].endswith(f"/#incident/{incident['id']}")
    assert (
        raised["additionalInformation"]["labels"].items()
        >= {"network": "lte", "site": "S00"}.items()
    )
    headers = webhook.requests[0][1]
    assert headers["Idempotency-Key"] == raised["notificationIdentifier"]
    assert headers["Authorization"] == "Bearer s3cret"
    sent = [(each["event"], each["status"]) for each in live.get("/alerts")]
    assert sent == [("cleared", "delivered"), ("raised", "delivered")]


@pytest.mark.parametrize(("least", "is_wanted"), [("warning", True), ("critical", False)])
def test_an_incident_speaks_of_its_alert_only_if_a_receiver_wants_it(alerting, least, is_wanted):
    network = Network(days=8)
    network.absent[1, DAY + 2 :] = True
    live, frame = alerting(network, receiver={"least_severity": least})
    live.feed(frame, DAY, DAY + 8)
    incident = live.get(f"/incidents/{live.only()['id']}")
    assert incident["alert"]
    assert len(incident["receivers"]) == is_wanted == ("alert" in incident["clearing"])
    live.do("POST", "/mutes", incident=incident["id"], minutes=5)
    assert (incident["muted"], live.get(f"/incidents/{incident['id']}")["muted"]) == (
        False,
        is_wanted,
    )


def test_16_a_brief_recovery_does_not_page_again(alerting, webhook):
    network = Network(days=8)
    network.switch_off(1, [DAY + 9, DAY + 11])
    live, frame = alerting(network)
    live.feed(frame, DAY, DAY + 9)
    live.feed(frame, DAY + 9, DAY + 14, every=1)
    assert webhook.events == [RAISED, CLEARED]


def test_history_pages_nobody_until_new_data_shows_that_it_goes_on(alerting, webhook):
    network = Network(days=8)
    network.switch_off(1, hours(2, 9, 3))
    network.switch_off(5, hours(6, 20, 12))
    live, frame = alerting(network)
    live.restart()
    assert (len(live.incidents()), webhook.taken) == (2, [])
    live.feed(frame, DAY, DAY + 1)
    assert [each["managedObjectInstance"] for each in webhook.taken] == ["C005"]


def test_backfill_pages_nobody_however_slowly_it_comes(alerting, webhook, outage):
    live, frame = alerting(outage, feed_timeout_minutes=1e6)
    live.now = at(DAY + 24 * 5).timestamp()
    live.feed(frame, DAY, DAY + 12, every=5)
    assert (live.only()["state"], webhook.taken) == ("open", [])
    assert live.get("/status")["is_backfill"]


def test_a_correction_does_not_page_again(alerting, webhook, outage):
    live, frame = alerting(outage)
    live.feed(frame, DAY, DAY + 12)
    live.drop(
        frame.filter(pl.col("time") == at(DAY + 8), pl.col("cell") == "C001").with_columns(
            availability=0
        )
    )
    live.attend()
    assert (live.only()["start"], webhook.events) == (at(DAY + 8).isoformat(), [RAISED])


@on_both_stores
def test_it_is_retried_with_the_same_key_until_it_is_taken(alerting, webhook, outage):
    live, frame = alerting(outage)
    webhook.status = 500
    live.feed(frame, DAY, DAY + 10, failing=DOWN)
    live.attend(60, DOWN)
    assert live.get("/status")["receivers"][0]["problem"].endswith("answered with status 500")
    assert live.client.get("http://localhost/healthz").status_code == 200
    webhook.status = 200
    live.now += 60
    live.restart()
    live.attend(60)
    assert webhook.events == [RAISED]
    assert len(webhook.requests) == 3
    assert len({headers["Idempotency-Key"] for _, headers, *_ in webhook.requests}) == 1


@on_both_stores
@pytest.mark.parametrize(("status", "events"), [(None, []), (503, []), (504, [CLEARED])])
def test_what_cleared_while_the_receiver_was_down_pages_nobody(
    alerting, webhook, outage, status, events
):
    """After a proxy's timeout it may have arrived, and must not be left standing."""
    live, frame = alerting(outage)
    webhook.status = status
    if status is None:
        webhook.stop()
    live.feed(frame, DAY, DAY + 20, every=10, failing=DOWN)
    if status is None:
        webhook.start()
    webhook.status = 200
    live.attend(120)
    assert webhook.events == events


def test_a_clearance_that_could_not_be_sent_is_sent_later(alerting, webhook, outage):
    live, frame = alerting(outage)
    live.feed(frame, DAY, DAY + 10)
    webhook.stop()
    live.feed(frame, DAY + 10, DAY + 20, failing=DOWN)
    webhook.start()
    live.attend(120)
    assert webhook.events == [RAISED, CLEARED]


@on_both_stores
def test_a_mute_expires(alerting, webhook, outage):
    outage.switch_off(7, hours(7, 5, 19))
    live, frame = alerting(outage)
    live.now = at(DAY + 10).timestamp()
    live.do("POST", "/mutes", site="S00", minutes=90, reason="Known.")
    live.do("POST", "/mutes", kind="silent", minutes=900)
    live.feed(frame, DAY, DAY + 10)
    assert [each["managedObjectInstance"] for each in webhook.taken] == ["C007"]
    live.feed(frame, DAY + 10, DAY + 12)
    assert [each["managedObjectInstance"] for each in webhook.taken][1:] == [
        "3 elements of site S00"
    ]
    assert [each["kind"] for each in live.get("/mutes")] == ["silent"]


def test_27_planned_work_pages_only_when_it_overruns(alerting, webhook, outage):
    live, frame = alerting(outage)
    times = {"start": at(DAY + 9).isoformat(), "end": at(DAY + 12).isoformat()}
    live.do("POST", "/maintenance", site="S00", **times)
    live.feed(frame, DAY, DAY + 12)
    assert (live.only()["maintenance"], webhook.taken) == (True, [])
    live.feed(frame, DAY + 12, DAY + 13)
    assert webhook.events == [RAISED]


def test_34_a_cell_that_keeps_dropping_out_stops_paging(alerting, webhook):
    network = Network(days=23)
    for day in (8, 11, 14, 17, 20):
        network.switch_off(1, hours(day, 9, 2))
    live, frame = alerting(network, retrain_days=0)
    live.feed(frame, DAY, 24 * 8 + 11)
    live.feed(frame, 24 * 8 + 11, 24 * 23, every=36)
    assert webhook.events == [RAISED, CLEARED] * 3
    assert [each["problem"] for each in live.get("/chronic")] == ["repeat_offender"]


def test_a_feed_that_stops_pages_and_clears(alerting, webhook):
    live, frame = alerting(Network(days=8))
    live.attend(3 * 3600)
    live.attend(3 * 3600)
    live.feed(frame, DAY, DAY + 6)
    assert webhook.events == [("raised", "major"), CLEARED]
    assert live.only()["state"] == "cleared"


def test_alertmanager_hears_of_a_graver_alert_as_the_end_of_one_and_a_new_one(alerting, webhook):
    network = Network(days=8)
    network.kpi["rrc_success_rate"][1, hours(7, 9, 2)] -= 8
    network.switch_off(1, hours(7, 11, 4))
    live, frame = alerting(network, "alertmanager")
    live.feed(frame, DAY, DAY + 11)
    (minor,) = webhook.taken[0]
    webhook.requests.clear()
    live.feed(frame, DAY + 11, DAY + 13)
    ended, graver = webhook.taken[0]
    assert ended["labels"] == minor["labels"] == graver["labels"] | {"severity": "minor"}
    assert graver["labels"]["severity"] == "critical"
    assert ended["startsAt"] < ended["endsAt"] < at(DAY + 13.01).isoformat() < graver["endsAt"]
    assert {path for path, *_ in webhook.requests} == {"/api/v2/alerts"}
    webhook.requests.clear()
    live.attend(30)
    assert [alert["labels"] for alert in webhook.taken[0]] == [graver["labels"]]


def test_secrets_stay_out_of_the_log_the_api_and_the_files(watch, webhook, outage, caplog):
    url = webhook.url.replace("//", "//user:SECRET1@") + "/SECRET2?key=SECRET3"
    endpoint = {"url": url, "token": "SECRET4"}
    source = endpoint | {"queries": {"users": "up"}, "period_minutes": 60}
    live = watch(monitor={"webhook": [endpoint], "prometheus": [source]})
    webhook.status, failing = 500, (*DOWN, "prometheus")
    live.feed(frame := outage.frame(), 0, DAY, failing=failing)
    live.feed(frame, DAY, DAY + 10, failing=failing)
    assert "/SECRET2?key=SECRET3" in [path for path, *_ in webhook.requests]
    said = json.dumps([live.get(each) for each in ("/status", "/alerts", "/deliveries", "/models")])
    said += live.client.get("http://localhost/metrics").text + caplog.text
    assert "status 500" in caplog.text
    assert "SECRET" not in said
    holding = [
        p.name for p in live.folder.rglob("*") if p.is_file() and b"SECRET" in p.read_bytes()
    ]
    assert holding == ["kpiwatch.toml"]
