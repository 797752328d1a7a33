"""The API's lists, what it takes, and what it refuses."""

import base64
import gzip
import json
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from kpiwatch.cli import main
from kpiwatch.web import guards
from tests.live import Live, at, on_both_stores
from tests.network import Network, hours

TOKEN = "a secret of some length"
ROOT = "http://localhost"


def several_incidents(live):
    network = Network(cells=60, days=14)
    network.names[40] = "<script>_50%"
    network.switch_off(slice(0, 3), hours(3, 9, 5))
    network.degrade(40, hours(6, 9, 5))
    network.absent[50, hours(9, 9, 6)] = True
    network.switch_off(20, hours(13, 20, 4))
    live.drop(network.elements())
    live.feed(network.frame(), 0, 24 * 14)
    return live


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    live = several_incidents(Live(tmp_path_factory.mktemp("busy")))
    yield live
    live.stop()


@on_both_stores
def test_filters_order_and_pages(watch):
    live = several_incidents(watch())

    def days(**query):
        return [
            int(each["start"][8:10]) - 5 for each in live.incidents(**{"sort": "oldest"} | query)
        ]

    assert days() == [3, 6, 9, 13]
    assert days(sort="newest") == [13, 9, 6, 3]
    assert days(sort="importance")[0] == 3
    assert days(sort="urgency")[:2] == [13, 3]
    assert days(kind=["silent", "degradation"]) == [6, 9]
    assert days(severity="critical", open=False) == [3]
    assert days(state="open") == days(element="C020") == days(site="S06") == [13]
    assert days(area="A1") == [6, 9]
    assert days(since=at(24 * 6 + 13).isoformat(), until="2026-01-14T09:01") == [6, 9]
    assert days(search="SCRIPT>_50% degraded") == days(search="_50%") == [6]
    assert days(search="c002") == [3]
    assert days(search="\0") == days(maintenance=True) == []
    assert len(live.client.get("/incidents?since=2026-01-18T00:00:00+01:00").json()) == 1
    first = live.client.get("/incidents", params={"limit": 3, "sort": "oldest"})
    rest = live.client.get(ROOT + first.links["next"]["url"])
    assert first.json() + rest.json() == live.incidents(sort="oldest")
    assert (first.headers["X-Total-Count"], rest.links) == ("4", {})


def test_the_description_names_every_field_of_an_incident(busy):
    description = busy.get("/openapi.json")
    schemas, incident = description["components"]["schemas"], busy.incidents()[0]
    assert incident.keys() == schemas["StoredIncident"]["properties"].keys()
    assert (
        busy.get(f"/incidents/{incident['id']}").keys()
        == schemas["IncidentInFull"]["properties"].keys()
    )
    assert busy.client.get(f"{ROOT}/docs").status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "said"),
    [
        ("GET", "/incidents?kind=fire", None, 422, "query.kind"),
        ("GET", "/incidents?severty=major", None, 422, "query.severty"),
        ("GET", "/incidents?since=0001-01-01", None, 422, "year"),
        ("GET", "/incidents/none%00", None, 404, "no such incident"),
        ("PUT", "/incidents/none/feedback", {"verdict": "artefact"}, 404, "no such incident"),
        ("PUT", "/incidents/none/feedback", {"verdict": "maybe"}, 422, "real_fault"),
        ("POST", "/maintenance", {"start": "2026-01-09", "end": "2026-01-08"}, 422, "not after"),
        (
            "POST",
            "/maintenance",
            {"start": "2026-01-09", "end": "2026-01-10", "site": "s1"},
            422,
            "no site",
        ),
        ("PUT", "/maintenance/1", {"start": "2026-01-09", "end": "2026-01-10"}, 404, "no such"),
        ("DELETE", "/maintenance/99999999999", None, 422, "path.number"),
        ("POST", "/mutes", {"site": "S01"}, 422, "minutes"),
        ("POST", "/mutes", {"minutes": 1e9}, 422, "minutes"),
        ("POST", "/mutes", {"minutes": 1, "reason": "\ud800"}, 422, "reason"),
        ("DELETE", "/mutes/7", None, 404, "no such mute"),
        ("POST", "/measurements", [], 422, "list of objects"),
        ("POST", "/measurements", {"rows": [{"time": 1}]}, 422, "more than text and numbers"),
        ("POST", "/measurements", [{"time": "soon", "cell": "A", "x": 1}], 422, "time"),
        ("POST", "/measurements", [{f"k{n}": 1} for n in range(6_000)], 422, "5,000"),
    ],
    ids=lambda value: str(value)[:30].encode(errors="replace").decode(),
)
def test_a_bad_request_is_told_what_is_wrong(busy, method, path, body, status, said):
    content = None if body is None else json.dumps(body)
    response = busy.client.request(
        method, path, content=content, headers={"content-type": "application/json"}
    )
    assert (response.status_code, said in response.json()["detail"]) == (status, True), (
        response.text
    )
    assert busy.get("/maintenance") == busy.get("/mutes") == []


def test_measurements_come_as_rows_or_as_any_file(watch):
    live, frame = watch(), Network(cells=3, days=1).frame()
    live.now = at(24).timestamp()
    hour = [frame.filter(pl.col("time") == at(n)) for n in range(7)]
    as_rows = [each.with_columns(pl.col("time").dt.to_string("iso:strict")) for each in hour]
    for rows in as_rows[:3]:
        assert live.client.post("/measurements", json=rows.to_dicts()).json()["rows"] is None
    live.restart()
    long = as_rows[3].unpivot(index=["time", "cell"], variable_name="kpi").to_dicts()
    assert live.client.post("/measurements", json=long).status_code == 202
    for row in as_rows[4].to_dicts():
        assert live.client.post("/measurements", json=row).json()["rows"] == 1
    packed = gzip.compress(hour[5].write_csv(separator=";", decimal_comma=True).encode())
    assert live.client.post("/measurements?name=../../a.csv.gz", content=packed).json()["rows"] == 3
    assert [path.name for path in live.folder.parent.rglob("*a.csv.gz")] == ["_.._a.csv.gz"]
    assert_frame_equal(live.stored(), pl.concat(hour[:6]).sort("cell", "time"))
    refused = live.client.post("/measurements", content=b"[" * 100_000)
    assert (refused.status_code, "not valid JSON" in refused.text) == (422, True)


def test_a_body_of_another_type_is_told_which_it_needs(busy):
    assert "application/json" in busy.client.post("/mutes", data={"minutes": 5}).json()["detail"]


def test_requests_are_limited_in_size_whether_or_not_they_say_it(busy, monkeypatch):
    monkeypatch.setattr(guards, "MOST_FILE_BYTES", 1_000)
    for path, size in (("/mutes", guards.MOST_BYTES), ("/measurements", 1_000)):
        for content in (b" " * (size + 1), iter([b" " * size, b" "])):
            assert busy.client.post(path, content=content).status_code == 413
    assert not list(busy.workspace.scratch.iterdir())


@pytest.mark.parametrize(
    ("headers", "reads", "writes"),
    [
        ({"Host": "127.0.0.1:8737"}, True, True),
        ({"Host": "[::1]:8737", "Origin": "http://[::1]:8737"}, True, True),
        ({"Sec-Fetch-Site": "same-origin"}, True, True),
        ({"Host": "other.example"}, False, False),
        ({"Host": "localhost.other.example"}, False, False),
        ({"Host": "other.example@localhost"}, False, False),
        ({"Origin": "http://other.example"}, True, False),
        ({"Origin": "http://localhost:3000"}, True, False),
        ({"Origin": "null"}, True, False),
        ({"Sec-Fetch-Site": "same-site"}, True, False),
    ],
)
def test_foreign_hosts_and_cross_site_writes_are_refused(busy, headers, reads, writes):
    assert busy.client.get("/incidents", headers=headers).status_code == (200 if reads else 403)
    assert busy.client.delete("/mutes/7", headers=headers).status_code == (404 if writes else 403)


def test_with_a_token_everything_but_healthz_needs_it(watch):
    client = watch(monitor={"token": TOKEN}).client
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for path in ("/incidents", "/openapi.json", f"{ROOT}/metrics"):
        for wrong in (
            "",
            "Bearer",
            f"Bearer {TOKEN}x",
            TOKEN,
            "Basic ???",
            "Bearer \xe9".encode("latin-1"),
        ):
            assert client.get(path, headers={"Authorization": wrong}).status_code == 401
        for right in (f"Bearer {TOKEN}", f"Basic {basic}"):
            assert client.get(
                path, headers={"Authorization": right, "Host": "noc.example"}
            ).is_success
    assert client.get(f"{ROOT}/healthz").json()["status"] == "ok"
    from_elsewhere = {"Authorization": f"Basic {basic}", "Origin": "http://other.example"}
    assert client.post("/models", headers=from_elsewhere).status_code == 403


@pytest.mark.parametrize(
    ("options", "token", "said"),
    [
        (["--host", "0.0.0.0"], "", "KPIWATCH_TOKEN"),
        (["--host", "0.0.0.0"], "SECRET", "monitor.token"),
        (["--host", "noc"], "", "not an IP address"),
    ],
)
def test_it_will_not_start_unguarded(tmp_path, capsys, monkeypatch, options, token, said):
    monkeypatch.setenv("KPIWATCH_TOKEN", token)
    assert main(["serve", str(tmp_path / "new"), *options]) == 2
    assert re.fullmatch(f"(?!.*SECRET).*{said}.*\n", capsys.readouterr().err)
    assert not (tmp_path / "new").exists()
