"""When a model is made, whether it takes over, and the way back."""

import numpy as np
import polars as pl

import kpiwatch
from kpiwatch.monitor.models.background import Training
from tests.live import at, on_both_stores
from tests.network import Network, hours
from tests.servers import until

DAY = 24 * 14


def statuses(live):
    return [each["status"] for each in reversed(live.get("/models"))]


def expected(live, kpi, first, stop):
    grid = live.monitor.grid.spanning(*(int(at(n).timestamp()) for n in (first, stop)))
    return live.monitor.scoring.judgements.curves(Network().names, [kpi], grid)[:, 1, 0]


def test_seasonal_answers_while_another_detector_trains_in_the_background(watch):
    network = Network(days=15)
    network.switch_off(2, hours(14, 9, 3))
    frame, live = network.frame(), watch(detectors=["seasonal", "two-stage"], trainer=Training)
    live.feed(frame, 0, DAY)
    assert statuses(live) == ["active", "training"]
    live.restart()
    live.feed(frame, DAY, DAY + 11)
    first = live.only()
    assert first["detectors"] == ["seasonal"]
    until(lambda: not live.attend() and live.get("/status")["model"]["id"] == 3)
    assert statuses(live) == ["former", "interrupted", "active"]
    assert (live.only()["id"], live.only()["detectors"]) == (first["id"], ["seasonal", "two-stage"])


def test_a_young_workspace_learns_anew_each_time_its_history_doubles(watch):
    live = watch()
    live.feed(Network(days=12).frame(), 0, 24 * 12, every=24)
    assert [each["end"] for each in live.get("/models")] == [
        at(24 * n).isoformat() for n in (8, 4, 2)
    ]


def test_much_older_history_is_looked_back_over(watch):
    network = Network(days=20)
    network.switch_off(7, hours(3, 9, 3))
    frame, live = network.frame(), watch()
    live.feed(frame, 24 * 11, 24 * 20)
    live.feed(frame, 0, 24 * 11)
    live.attend(10)
    assert (statuses(live), live.only()["elements"]) == (["former", "active"], ["C007"])


def test_the_whole_history_after_a_trial_with_a_few_cells_is_learned_at_once(watch):
    network = Network(days=10)
    network.switch_off(7, hours(8, 9, 3))
    frame, live = network.frame(), watch()
    live.feed(frame.filter(pl.col("cell") < "C003"), 0, 240)
    live.feed(frame, 0, 240)
    live.attend(10)
    assert statuses(live) == ["former", "active"]
    assert (live.only()["elements"], live.get("/not-judged")) == (["C007"], [])


@on_both_stores
def test_retraining_comes_on_schedule_leaves_out_incidents_and_can_be_rolled_back(watch):
    network = Network(days=27)
    for day in (16, 23):  # of the two Wednesdays that it learns from, one is a fault
        network.scale_demand(3, hours(day, 8, 8), 0.2)
    network.scale_demand(
        slice(None), np.arange(24 * 27) % 24 == 3, np.where(np.arange(27) > 13, 1.2, 1)
    )
    frame, live = network.frame(), watch(monitor={"retrain_days": 7, "history_days": 14})
    live.feed(frame, 0, DAY)
    live.feed(frame, DAY, 24 * 23)
    assert statuses(live) == ["active"]
    live.feed(frame, 24 * 23, 24 * 25)
    before, listed = expected(live, "users", 24 * 23, 24 * 25), live.incidents()
    live.attend()
    assert statuses(live) == ["former", "active"]
    assert live.get("/models")[0]["note"].startswith("On held-out periods its loss differs by -")
    after = expected(live, "users", 24 * 23, 24 * 25)
    assert np.median(after[:, 3] / before[:, 3]) > 1.04
    assert (after[3, 8:16] / before[3, 8:16]).min() > 0.8
    assert {each["id"] for each in live.incidents()} == {each["id"] for each in listed}

    assert live.client.put("/models/active", json={"id": 2}).status_code == 422
    live.do("PUT", "/models/active", id=1)
    live.attend()
    assert statuses(live) == ["active", "former"]
    np.testing.assert_allclose(expected(live, "users", 24 * 23, 24 * 25), before, rtol=1e-5)
    live.restart()
    live.feed(frame, 24 * 25, 24 * 27)
    assert statuses(live) == ["active", "former"]


def test_a_model_that_validates_worse_does_not_take_over(watch):
    network = Network(days=25)
    for name in ("users", "dl_volume_mb"):
        noise = network.rng.normal(0, 0.5, (12, 24 * 7))
        network.kpi[name][:, DAY : 24 * 21] *= np.exp(noise)
    live = watch(monitor={"history_days": 7}, false_incidents_per_day=1e-30)
    live.feed(frame := network.frame(), 0, DAY)
    live.feed(frame, DAY, 24 * 24)
    live.attend()
    assert statuses(live) == ["active", "refused"]
    assert "its loss differs by +" in live.get("/models")[0]["note"]
    live.feed(frame, 24 * 24, 24 * 25)
    assert statuses(live) == ["active", "refused"]


def test_drift_brings_retraining_forward(watch):
    network = Network(days=20)
    network.kpi["dl_throughput_mbps"][:, DAY + 12 :] *= 1.3
    live = watch()
    live.feed(frame := network.frame(), 0, DAY)
    live.feed(frame, DAY, 24 * 19)
    assert "dl_throughput_mbps is +" in live.get("/models")[0]["reason"]


def test_21_a_new_cell_is_listed_as_not_judged_until_a_model_has_learned_it(watch):
    network = Network(days=22)
    network.absent[11, : DAY + 1] = True
    network.switch_off(11, hours(21, 9, 3))
    live = watch()
    live.feed(frame := network.frame(), 0, DAY)
    live.feed(frame, DAY, 24 * 16)
    assert [each["element"] for each in live.get("/not-judged")] == ["C011"]
    live.feed(frame, 24 * 16, 24 * 21)
    live.attend()
    assert live.get("/models")[0]["reason"] == "There are new elements or KPIs."
    assert live.get("/not-judged") == []
    live.feed(frame, 24 * 21, 24 * 22)
    assert live.only()["elements"] == ["C011"]


def test_35_a_model_learns_a_new_unit_and_its_notice_ends(watch):
    network = Network(days=28)
    network.kpi["dl_volume_mb"][:, 24 * 15 :] *= 1000
    live = watch()
    live.feed(frame := network.frame(), 0, DAY)
    live.feed(frame, DAY, 24 * 28, every=24 * 3)
    assert statuses(live) == ["former", "active"]
    assert (live.only()["kind"], live.only()["state"]) == ("collection", "cleared")


def test_other_settings_bring_a_new_look_and_keep_the_ids(watch):
    network = Network(days=14)
    network.switch_off(1, hours(9, 9, 3))
    live = watch()
    live.feed(network.frame(), 0, DAY)
    first = live.only()["id"]
    live.restart(kpis={"users": {"role": "unknown"}})
    assert live.get("/models")[0]["reason"] == "The settings changed."
    assert live.only()["id"] == first
    assert live.client.put("/models/active", json={"id": 1}).status_code == 422


def test_a_training_that_fails_leaves_the_model_in_use(watch):
    live = watch(detectors=["neighbours"])
    live.feed(Network(cells=1, days=14).frame(), 0, DAY)
    live.attend()
    assert statuses(live) == ["active", "refused"]
    assert "element" in live.get("/models")[0]["note"]
    assert live.get("/status")["model"]["next"] is None


def test_its_models_serve_detect_too(watch):
    network = Network(days=15)
    network.switch_off(1, hours(14, 9, 3))
    live = watch()
    live.feed(frame := network.frame(), 0, DAY)
    found = kpiwatch.detect(frame, since=at(DAY), model=live.folder / "models" / "1").incidents
    assert [each.elements for each in found] == [("C001",)]


def test_regions_take_over_from_cells(watch):
    network = Network(cells=60, days=16)
    network.switch_off(2, hours(3, 9, 3))
    network.scale_demand(slice(30, 60), hours(15, 9, 4), 0.3)
    live = watch(detectors=["two-stage"])
    live.drop(network.elements())
    live.feed(frame := network.frame(), 0, DAY)
    live.attend()
    live.feed(frame, DAY, 24 * 16)
    assert live.only(area="A1", since=at(DAY))["elements"] == ["A1"]
