"""Against the real Prometheus and Alertmanager, and a stand-in for what those will not do."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs

import httpx2
import numpy as np
import polars as pl
import pytest
import tomli_w

from tests.live import at
from tests.network import Network
from tests.servers import free_port, program, running, until

QUIET = {"stderr": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
QUERIES = {
    "dl_volume_mb": "sum by (cell, site) (increase(volume_total[$period]))",
    "users": "avg_over_time(users[$period])",
    "availability": "avg_over_time(availability[$period])",
}


@pytest.fixture
def alertmanager(tmp_path, webhook):
    """It notifies the webhook at once, and again only if something changes."""
    route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    receiver = {"name": "hook", "webhook_configs": [{"url": webhook.url}]}
    (config := tmp_path / "alertmanager.yml").write_text(
        json.dumps({"route": route, "receivers": [receiver]})
    )
    address = f"127.0.0.1:{free_port()}"
    with running(
        program("prometheus-alertmanager", "prometheus-alertmanager"),
        f"--config.file={config}",
        f"--storage.path={tmp_path / 'alertmanager'}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
        **QUIET,
    ):
        until(lambda: httpx2.get(f"http://{address}/-/ready").is_success)
        yield f"http://{address}"


def firing(alertmanager):
    return httpx2.get(f"{alertmanager}/api/v2/alerts").json()


def open_metrics(network):
    """A sample a quarter of an hour, in the middle of each. Volume is a counter."""
    times = network.times[0].timestamp() + 450 + 900 * np.arange(4 * len(network.times))
    series = {name: np.repeat(network.kpi[name], 4, axis=1) for name in QUERIES}
    series["volume_total"] = (series.pop("dl_volume_mb") / 4).cumsum(axis=1)
    for name, values in series.items():
        for cell, site, own in zip(network.names, network.sites, values, strict=True):
            labels = f'{{cell="{cell}",site="{site}"}}'
            yield from (f"{name}{labels} {v} {t:.0f}\n" for v, t in zip(own, times, strict=True))
    yield "# EOF\n"


@pytest.fixture
def prometheus(tmp_path):
    """With four days that end at the last full hour, and an outage in its last four."""
    promtool, server = (program(name, "prometheus") for name in ("promtool", "prometheus"))
    end = int(time.time()) // 3600 * 3600
    network = Network(cells=6, days=4, start=datetime.fromtimestamp(end - 96 * 3600, UTC))
    network.switch_off(slice(0, 3), slice(90, 94))
    (samples := tmp_path / "samples.txt").write_text("".join(open_metrics(network)))
    blocks = [promtool, "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=200h"]
    subprocess.run([*blocks, samples, tmp_path / "tsdb"], check=True, **QUIET)
    (config := tmp_path / "prometheus.yml").write_text("{}")
    address = f"127.0.0.1:{free_port()}"
    options = f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'tsdb'}"
    with running(server, *options, f"--web.listen-address={address}", **QUIET):
        until(lambda: httpx2.get(f"http://{address}/-/ready").is_success)
        source = {"queries": QUERIES, "element_labels": ["cell"], "period_minutes": 60}
        yield source | {"url": f"http://{address}", "backfill_days": 5}, network


def test_an_incident_fires_keeps_firing_between_periods_and_resolves(
    watch, prometheus, alertmanager, webhook
):
    """Its clock is hours behind Alertmanager's, so alerts get the times of the real one."""
    source, network = prometheus
    live = watch(monitor={"prometheus": [source], "alertmanager": [{"url": alertmanager}]})
    (courier,), start = live.monitor.couriers, network.times[0].timestamp()
    send, keep_firing = courier.receiver.send, courier.receiver.keep_firing
    courier.receiver.send = lambda notice, key, _: send(notice, key, int(time.time()))
    courier.receiver.keep_firing = lambda notices, _: keep_firing(notices, time.time())

    live.now = start + 90 * 3600 + 30
    live.attend()
    users = live.stored().filter(cell="C004")
    assert users["time"].to_list() == network.times[:90]
    np.testing.assert_allclose(users["users"], network.kpi["users"][4, :90])
    assert firing(alertmanager) == []

    live.attend(3600)
    (alert,) = firing(alertmanager)
    assert alert["labels"] == {
        "alertname": "KpiwatchIncident",
        "incident": live.only(open=True)["id"],
        **{"kind": "outage", "severity": "critical", "site": "S00"},
    }
    until(lambda: webhook.taken)
    for seconds in (1800, 1800, 3600 * 2):
        live.attend(seconds)
        (again,) = firing(alertmanager)
        assert (again["fingerprint"], again["startsAt"]) == (
            alert["fingerprint"],
            alert["startsAt"],
        )
        assert again["endsAt"] > alert["endsAt"]
        alert = again
    assert "4 hours" in alert["annotations"]["summary"]
    live.attend(2 * 3600)
    assert firing(alertmanager) == []
    until(lambda: len(webhook.taken) > 1)
    assert [each["status"] for each in webhook.taken] == ["firing", "resolved"]


def test_serve_on_the_real_clock(tmp_path, alertmanager):
    """From files to Alertmanager through the command, with data that is hours old."""
    start = datetime.fromtimestamp((time.time() // 3600 - 100) * 3600, UTC)
    network, port = Network(cells=6, days=4, start=start), free_port()
    network.scale_demand(1, slice(None), 10)  # so that an hour out is critical at night too
    network.switch_off(1, slice(90, 92))
    config = {"settle_seconds": 0.2, "alertmanager": [{"url": alertmanager}]}
    (tmp_path / "kpiwatch.toml").write_text(tomli_w.dumps({"monitor": config}))
    command = sys.executable, "-m", "kpiwatch", "serve", tmp_path, "--port", port
    with running(*command) as server, httpx2.Client(base_url=f"http://127.0.0.1:{port}") as api:

        def send(first, stop):
            rows = network.frame().filter(pl.col("time").is_in(network.times[first:stop]))
            assert (
                api.post("/api/v1/measurements", content=rows.write_csv(), timeout=60).status_code
                == 202
            )

        until(lambda: api.get("/healthz").is_success)
        send(0, 90)
        until(lambda: api.get("/api/v1/status").json()["model"])
        send(90, 91)
        (alert,) = until(lambda: firing(alertmanager))
        assert alert["generatorURL"].startswith(f"http://127.0.0.1:{port}/#incident/")
        metrics = api.get("/metrics").text
        assert 'kpiwatch_open_incidents{severity="critical"} 1' in metrics
        subprocess.run(
            [program("promtool", "prometheus"), "check", "metrics"],
            input=metrics,
            text=True,
            check=True,
        )
        send(91, 96)
        until(lambda: not firing(alertmanager))
    assert server.returncode == 143


def test_the_server_s_complaint_about_a_query_is_passed_on(watch, prometheus):
    source, network = prometheus
    broken = [{"queries": {"users": "sum(users"}}, {"element_labels": ["site"]}]
    for change, said in zip(
        broken, ["parse error", "several series at once for 'S00'"], strict=True
    ):
        live = watch(monitor={"prometheus": [source | change]})
        live.now = network.times[-1].timestamp()
        (problem,) = live.attend(failing=["prometheus"]).values()
        assert said in problem


def test_a_query_that_matches_nothing_is_a_problem(watch, prometheus):
    source, network = prometheus
    live = watch(monitor={"prometheus": [source | {"queries": QUERIES | {"x": "usres"}}]})
    live.now = network.times[-1].timestamp()
    live.attend()
    (problem,) = live.get("/status")["problems"].values()
    assert problem.startswith("No series has come for 'x'.")


def test_a_long_backfill_is_asked_for_in_parts_and_taken_up_where_it_broke_off(watch, webhook):
    asked = []

    def answer(body):
        start, end, step = (
            int(parse_qs(body.decode())[key][0]) for key in ("start", "end", "step")
        )
        asked.append((end - start) // step + 1)
        if len(asked) == 2:
            return b"<html>A proxy's page</html>"
        values = [
            [t, ["NaN", "+Inf"][t // 60 % 2] if t % 6_000 < 120 else str(t % 7)]
            for t in range(start, end + 1, step)
        ]
        series = {"metric": {"instance": "amf"}, "values": values}
        return json.dumps({"data": {"result": [series]}, "warnings": ["Partial."]}).encode()

    webhook.reply = answer
    source = {"url": webhook.url, "queries": {"x": "x"}, "period_minutes": 1, "backfill_days": 15}
    live = watch(monitor={"prometheus": [source]})
    live.now = at(24 * 15).timestamp() + 30
    assert "gave no range of values" in str(live.attend(failing=["prometheus"]))
    live.now += 2
    live.monitor.prometheus[0].poll()
    ends = np.arange(at(0).timestamp(), at(24 * 15).timestamp() + 1, 60)
    ends = ends[ends % 6_000 >= 120]
    stored = live.stored()
    assert stored["time"].dt.epoch("s").to_list() == (ends - 60).tolist()
    assert stored["x"].to_list() == (ends % 7).tolist()
    assert 5_000 < max(asked) <= 11_000
    assert live.get("/deliveries")[0]["problem"] == "Partial."
