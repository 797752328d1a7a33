"""The database and the Parquet files: their format, their failures, and their size over time."""

import resource
import shutil
from contextlib import contextmanager
from itertools import product

import numpy as np
import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from polars.testing import assert_frame_equal
from sqlalchemy import insert, select, text

from kpiwatch.errors import InputError
from kpiwatch.ingest import Account
from kpiwatch.ingest.readings import Delivery, Readings
from kpiwatch.monitor.series.sheets import Sheets
from kpiwatch.monitor.store.facts import set_fact
from kpiwatch.monitor.store.fetching import all_at_once
from kpiwatch.monitor.store.schema import deliveries, facts, metadata
from kpiwatch.panel import TimeGrid
from tests.live import Live, at, on_both_stores
from tests.network import Network, hours

DAY = 24 * 7
ALL = ("",)


def outage():
    network = Network(days=8)
    network.switch_off(1, hours(7, 9, 15))
    return network.frame()


@on_both_stores
def test_the_migrations_make_the_schema(watch):
    with watch().monitor.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@on_both_stores
def test_a_schema_of_a_later_release_is_refused(watch):
    live = watch()
    with live.monitor.database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(InputError, match="later release"):
        live.restart()


@on_both_stores
def test_one_monitor_to_a_workspace(watch):
    live = watch()
    with pytest.raises(InputError, match="another monitor is running"):
        Live(live.folder, **live.config)
    live.restart()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_database_is_one_workspace_s_and_one_monitor_s(watch, tmp_path, postgres):
    live = watch()
    shutil.copytree(live.folder, tmp_path / "copy")
    with pytest.raises(InputError, match="another monitor is using it"):
        Live(tmp_path / "copy", **live.config)
    live.stop()
    with pytest.raises(InputError, match="belongs to another workspace"):
        watch()
    with pytest.raises(InputError, match="incidents are in another"):
        live.restart(monitor={"database": postgres.new_database()})


@pytest.mark.parametrize(
    "url", ["mysql://u:SECRET@127.0.0.1/x", "SECRET", "postgresql://u:SECRET@/x?host={}"]
)
def test_a_database_that_cannot_be_used_is_named_without_its_password(watch, url, tmp_path):
    with pytest.raises(InputError, match="database") as refusal:
        watch(monitor={"database": url.format(tmp_path)})
    assert "SECRET" not in str(refusal.value)


def test_stored_times_are_never_read_in_another_zone(watch):
    live = watch()
    live.feed(outage(), 0, 5)
    with pytest.raises(InputError, match="was read in UTC"):
        live.restart(timezone="Europe/Oslo")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_an_unreachable_database_loses_nothing_and_lets_no_alert_expire(watch, postgres, webhook):
    frame, live = outage(), watch(monitor={"alertmanager": [{"url": webhook.url}]})
    live.feed(frame, 0, DAY)
    live.feed(frame, DAY, DAY + 10)
    incident = live.only()["id"]
    postgres.stop()
    try:
        webhook.requests.clear()
        live.feed(frame, DAY + 10, DAY + 12, every=1, failing=ALL)
        assert webhook.taken[-1][0]["labels"]["incident"] == incident
        assert live.client.put(f"/incidents/{incident}/acknowledgement").status_code == 503
        assert live.client.get("http://localhost/healthz").status_code == 503
        assert (
            'kpiwatch_duty_failing{duty="scoring"} 1'
            in live.client.get("http://localhost/metrics").text
        )
    finally:
        postgres.start()
    live.attend(3600)
    assert (live.only()["id"], live.only()["end"]) == (incident, at(DAY + 12).isoformat())
    assert_frame_equal(live.stored(), frame.filter(pl.col("time") < at(DAY + 12)))


@contextmanager
def no_file_beyond(size):
    """Writes fail part of the way, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@on_both_stores
@pytest.mark.parametrize("size", [500, 8_000])
def test_a_full_disk_loses_nothing(watch, size):
    frame, live = outage(), watch()
    live.feed(frame, 0, DAY)
    live.feed(frame, DAY, DAY + 10)
    live.drop(frame.filter(pl.col("time") >= at(DAY + 10)))
    live.now = at(DAY + 24).timestamp()
    with no_file_beyond(size):
        problems = live.attend(1, ALL)
    assert problems
    assert not any("error in kpiwatch" in each for each in problems.values())
    assert not (live.folder / "rejected").exists()
    live.attend(3600)
    assert_frame_equal(live.stored(), frame)
    assert live.only(kind="outage")["end"] == at(DAY + 24).isoformat()
    assert not list(live.workspace.scratch.iterdir())


@pytest.mark.parametrize("name", ["ledger.json", "elements.parquet", "workspace.json"])
def test_a_file_that_cannot_be_looked_at_is_not_taken_for_absent(watch, name):
    live = watch()
    live.feed(outage(), 0, DAY)
    live.stop()
    path = live.workspace.store / name
    path.unlink()
    path.symlink_to(path)  # of the errors of `stat`, the one that even root gets
    with pytest.raises(OSError, match="symbolic links"):
        live.start()


@on_both_stores
def test_compaction_and_retention_bound_what_is_kept(watch):
    network = Network(cells=3, days=90)
    network.switch_off(1, hours(8, 9, 3))
    network.switch_off(2, hours(80, 9, 3))
    kept = {"keep_series_days": 20, "keep_incidents_days": 60, "history_days": 7, "retrain_days": 0}
    frame, live = network.frame(), watch(monitor=kept)
    live.feed(frame, 0, 24 * 9)
    live.do("POST", f"/incidents/{live.only()['id']}/comments", text="Old.")
    live.feed(frame, 24 * 9, 24 * 88)
    live.feed(frame, 24 * 88, 24 * 90, every=12)
    assert_frame_equal(live.stored(), frame.filter(pl.col("time") >= at(24 * 70)))
    assert live.monitor.scoring.judgements.alarms.oldest == at(24 * 70).timestamp()
    for table in ("measurements", "alarms", "values", "bands", "scores"):
        assert 3 <= len(list((live.workspace.store / table).iterdir())) <= 20
    assert len(list(live.folder.glob("models/*/checkpoints/*"))) == 4
    live.attend(3600)
    assert live.only()["elements"] == ["C002"]


def test_a_history_takes_few_files_and_later_rows_correct_it(watch):
    network = Network(cells=3, days=70)
    network.switch_off(1, hours(40, 9, 3))
    frame, live = network.frame(), watch()
    live.feed(frame, 0, 24 * 70)
    for table in ("measurements", "alarms"):
        assert len(list((live.workspace.store / table).iterdir())) <= 4
    watched, alarms = live.monitor.scoring.watch, live.monitor.scoring.judgements.alarms
    findings = watched.findings[0]
    shown = alarms.timeline(findings.topology.names, findings.timeline, watched.grid)
    assert findings.timeline.streams.alarms.any()
    np.testing.assert_equal(vars(shown.streams), vars(findings.timeline.streams))
    for period in (24 * 68, 24 * 68 + 1):
        network.kpi["users"][0, period] += 1
        live.feed(network.frame(), period, period + 1)
    assert_frame_equal(live.stored(), network.frame())


@pytest.mark.parametrize("seed", range(3))
def test_sheets_are_what_a_dictionary_would_hold(watch, seed):
    rng, workspace, held = np.random.default_rng(seed), watch().workspace, {}
    sheets, every = Sheets(workspace, "tried", np.array([-1.0])), 43_200 * np.arange(50)
    for _ in range(25):
        names, columns = (rng.permutation(list(each))[:3].tolist() for each in ("abcde", "wxyz"))
        times = every[rng.integers(8) :][: rng.choice([1, 3, 40])]
        values = rng.random((3, len(times), 1, 3))
        sheets.write(names, times, columns, values)
        for (row, name), (place, time) in product(enumerate(names), enumerate(times)):
            held[name, time] = dict(zip(columns, values[row, place, 0], strict=True))
        if rng.random() < 0.3:
            sheets.compact(every[-1])
            assert {len(parts) for parts in sheets.by_day().values()} <= {1}
            sheets = Sheets(workspace, "tried", np.array([-1.0]))
        asked = list("dabef"), every[1::2], list("zwx")
        expected = [held.get((n, t), {}).get(c, -1) for n, t, c in product(*asked)]
        assert sheets.read(*asked).ravel().tolist() == expected


@pytest.mark.parametrize("step", [3_600, 86_400])
@pytest.mark.parametrize("seed", range(3))
def test_the_measurements_are_what_a_dictionary_would_hold(watch, seed, step):
    """A later value replaces an earlier one, but a suspect one only fills a gap."""
    rng, live = np.random.default_rng(seed), watch()
    measurements, start, sound, suspect = live.monitor.measurements, int(at(20).timestamp()), {}, {}
    start -= start % step
    for _ in range(12):
        names = sorted(rng.choice(list("abcde"), 3, replace=False).tolist())
        counters = tuple(rng.choice(list("xyz"), 2, replace=False).tolist())
        first = int(rng.integers(5))
        values = np.where(rng.random((3, 4, 2)) < 0.3, np.nan, rng.random((3, 4, 2)))
        is_suspect = rng.random((3, 4)) < 0.2
        for e, t, k in zip(*np.nonzero(~np.isnan(values)), strict=True):
            own = suspect if is_suspect[e, t] else sound
            own[names[e], first + t, counters[k]] = values[e, t, k]
        grid, given = TimeGrid(start + step * first, step, 4), (values, is_suspect)
        readings = Readings(
            grid, pl.DataFrame({"element": names}), counters, (), lambda _, g=given: g
        )
        measurements.add(Delivery("", readings, Account((), 0, ())))
        if rng.random() < 0.3:
            measurements.table.compact(lambda _: True, 2**40)
    stored = measurements.readings(
        TimeGrid(start, step, 8), pl.DataFrame({"element": [*"abcde"]}), (*"xyz",)
    )
    values, is_suspect = stored.take(np.arange(5))
    found = {("abcde"[e], t, "xyz"[k]): v for (e, t, k), v in np.ndenumerate(values) if v == v}
    assert found == suspect | sound
    doubted = {("abcde"[e], t) for e, t in zip(*is_suspect.nonzero(), strict=True)}
    assert doubted == {key[:2] for key in suspect.keys() - sound.keys()}


@on_both_stores
def test_rows_fetched_at_once_are_those_fetched_one_by_one(watch):
    awkward = ['a "quoted" \\ name', "[1, 2]", "true", "7", "", "Zürich ☎ 𝄞\n\t", None]
    rows = [
        {"made_at": 2**40 - n, "source": "inbox", "name": "x", "is_accepted": n % 2 == 0}
        | {"rows": n * 5 % 7, "problem": problem}
        for n, problem in enumerate(awkward)
    ]
    with watch().monitor.database.writing() as connection:
        connection.execute(insert(deliveries), rows)
        set_fact(connection, "awkward", {"texts": awkward, "number": 0.1 + 0.2})
        queries = select(deliveries).order_by(deliveries.c.rows.desc()), select(facts)
        for query in (*queries, select(facts).where(facts.c.name == "none")):
            expected = [row._asdict() for row in connection.execute(query)]
            assert repr([vars(row) for row in all_at_once(connection, query)]) == repr(expected)
