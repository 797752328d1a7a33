"""Files as they really arrive: slowly, twice, damaged, in any order and with wrong dates."""

import gzip
import io
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from kpiwatch.errors import InputError
from tests.live import at, on_both_stores
from tests.network import Network, hours

FRAME = Network(cells=6, days=9).frame()


def rows(first, stop=None, frame=FRAME):
    stop = first + 1 if stop is None else stop
    return frame.filter(pl.col("time").is_between(at(first), at(stop), closed="left"))


def names_in(live, folder):
    return sorted(path.name for path in (live.folder / folder).rglob("*") if path.is_file())


def assert_stored(live, frame):
    assert_frame_equal(live.stored(), frame.sort("cell", "time"), check_exact=True)


@pytest.fixture
def live(watch):
    """With a day of data, which is too little to judge."""
    live = watch(monitor={"settle_seconds": 2})
    live.now = at(24).timestamp()
    live.drop(rows(0, 24), "first.csv")
    live.attend()
    live.attend(2)
    return live


def test_an_empty_folder_is_a_workspace_that_says_what_it_waits_for(watch):
    live = watch()
    live.attend()
    assert live.get("/status")["waiting_for"] == "There is no data yet."
    assert live.incidents() == []
    live.feed(FRAME, 0, 2, every=1)
    assert len(names_in(live, "inbox")) == 2  # two times may have a gap between them
    live.feed(FRAME, 2, 24, every=11)
    assert live.get("/status")["waiting_for"].startswith(
        "There is data for 1 day, and judging needs 2"
    )
    assert_stored(live, rows(0, 24))
    live.feed(FRAME, 24, 48)
    assert live.judged_until == at(48)


def test_a_file_waits_while_it_is_being_written(live):
    text, path = rows(24).write_csv(), live.workspace.inbox / "slow.csv"
    path.write_text(text[:200])
    live.attend(1)
    path.write_text(text[:-3])  # and there the writer stalls, within a number
    live.attend(2)
    live.attend(3)
    assert_stored(live, rows(0, 24))
    path.write_text(text)
    live.attend(1)
    live.attend(2)
    assert_stored(live, rows(0, 25))
    assert names_in(live, "archive") == ["first.csv", "slow.csv"]


@pytest.mark.parametrize("name", ["stalled.csv", "stalled.csv.gz"])
def test_a_writer_that_stalls_for_long_loses_nothing(live, name):
    content = rows(24, 27).write_csv().encode()
    content = gzip.compress(content) if name.endswith(".gz") else content
    with (live.workspace.inbox / name).open("wb", buffering=0) as file:
        file.write(content[: len(content) // 2])
        live.attend()
        live.attend(60)
        assert names_in(live, "inbox") == []
        file.write(content[len(content) // 2 :])
    live.attend(60)
    live.attend(2)
    assert_stored(live, rows(0, 27))
    assert names_in(live, "rejected") == []


@on_both_stores
def test_bad_files_are_set_aside_with_the_reason_and_the_good_ones_taken(live):
    inbox = live.workspace.inbox
    bad = {
        "empty.csv": b"",
        "cut.csv.gz": gzip.compress(rows(30).write_csv().encode())[:-20],
        "notes.txt": b"Call the field team.\n",
        "daily.csv": b"date,cell,users\n2026-01-06,C001,5\n",
        "export.csv": b"start,end,severity,summary,elements,score\n"
        + b"2026-01-06T03:00Z,2026-01-06T04:00Z,major,Down.,C001,7.5\n",
        "untimed.csv": b"cell,users\nC001,5\n",
        "cut.xml": b'<?xml version="1.0"?><measCollecFile><measData>',
        "caf\udce9\n.pdf": b"%PDF-1.4\0\1\2",
    }
    for name, content in bad.items():
        (inbox / name).write_bytes(content)
    (inbox / "node").mkdir()
    live.drop(rows(24), "node/a.csv")
    rows(25).write_parquet(inbox / "b.parquet")
    (inbox / "c.csv.part").write_text("time")
    for seconds in (0, 2, 20):
        live.attend(seconds)
    assert_stored(live, rows(0, 26))
    assert names_in(live, "inbox") == ["c.csv.part"]
    assert names_in(live, "archive") == ["a.csv", "b.parquet", "first.csv"]
    for name, content in bad.items():
        assert (live.folder / "rejected" / name).read_bytes() == content
    reason = (live.folder / "rejected" / "daily.csv.reason.txt").read_text()
    assert reason.startswith("it has periods of 1d, and not of 1h")
    assert "read.time_column" in (live.folder / "rejected" / "untimed.csv.reason.txt").read_text()
    rejected = live.get("/deliveries", accepted=False)
    assert len(rejected) == len(bad)
    assert all(each["problem"] for each in rejected)


@pytest.mark.parametrize("name", ["altered.parquet", "altered.parquet.gz", "altered.zip"])
def test_a_file_that_would_abort_the_reader_is_set_aside(live, monkeypatch, name):
    rows(24).write_parquet(buffer := io.BytesIO())
    content, path = buffer.getvalue(), live.workspace.inbox / name

    def crash(*_, input, **__):
        assert Path(input.decode()).read_bytes() == content
        return subprocess.CompletedProcess([], returncode=-6)

    monkeypatch.setattr(subprocess, "run", crash)
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("day/kpis.parquet.gz", gzip.compress(content))
    else:
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    live.drop(rows(25))
    for seconds in (0, 2, 20):
        live.attend(seconds)
    assert names_in(live, "rejected") == [name, f"{name}.reason.txt"]
    assert_stored(live, pl.concat([rows(0, 24), rows(25)]))


def test_a_repeat_changes_nothing_and_a_correction_only_its_values(live):
    parts = live.monitor.measurements.table.parts
    live.drop(rows(0, 24), "first.csv")
    live.attend()
    live.attend(2)
    assert live.monitor.measurements.table.parts == parts
    assert names_in(live, "archive") == ["2-first.csv", "first.csv"]
    live.drop(rows(3).select("time", "cell", USERS=1.5))
    live.attend()
    live.attend(2)
    users = pl.when(pl.col("time") == at(3)).then(1.5).otherwise("users")
    assert_stored(live, rows(0, 24).with_columns(users=users))


def test_what_the_first_files_settled_holds_for_one_that_alone_is_ambiguous(watch):
    def as_exported(frame):
        number = pl.col("cell").str.slice(1).cast(int)
        named = {"site": pl.format("S{}", number // 3), "cell": number % 3}
        return frame.with_columns(pl.col("time").dt.strftime("%d/%m/%Y %H:%M"), **named)

    live = watch()
    live.now = at(24 * 9).timestamp()
    for part in (rows(0, 24 * 6), rows(24 * 6).head(3)):
        live.drop(as_exported(part))
        live.attend(1)
    last = live.stored().filter(pl.col("time") >= at(24 * 6))
    assert last.select("time", "cell").rows() == [(at(24 * 6), f"S0/{n}") for n in range(3)]


@pytest.mark.parametrize("wall_clock_days_later", [0, 365, 2_000])
def test_38_a_row_dated_next_year_is_set_aside(watch, wall_clock_days_later):
    live = watch()
    live.now = at(24 * (8 + wall_clock_days_later)).timestamp()
    live.feed(FRAME, 0, 192)
    stray = rows(192).head(1).with_columns(pl.col("time").dt.offset_by("1y"))
    live.drop(pl.concat([rows(192), stray]))
    live.attend(1)
    live.drop(stray, "alone.csv")
    live.attend(1)
    assert live.judged_until == at(193)
    assert_stored(live, rows(0, 193))
    assert live.incidents() == []
    alone, among_others, _ = live.get("/deliveries")
    assert among_others["problem"].startswith("Set aside 1 row dated far from all other data")
    assert "'2027-01-13" in alone["problem"]
    assert not alone["is_accepted"]


def test_38_nor_does_a_whole_file_of_next_year_or_a_cell_that_is_hours_ahead_move_the_clock(watch):
    live = watch()
    live.feed(FRAME, 0, 192)
    live.drop(rows(192).with_columns(pl.col("time").dt.offset_by("1y")))
    live.attend(1)
    for period in range(192, 196):
        live.drop(rows(period + 4).head(1))
        live.attend(600)
        assert live.judged_until == at(period)
        live.feed(FRAME, period, period + 1)
    assert live.incidents() == []


def test_stragglers_get_their_grace_and_a_whole_period_waits_for_nothing(watch):
    live = watch()
    live.feed(FRAME, 0, 192)
    live.now = at(193).timestamp()
    live.drop(rows(192).head(4))
    live.attend(10)
    live.attend(200)
    assert live.judged_until == at(192)
    live.drop(rows(192).tail(2))
    live.attend(1)
    assert live.judged_until == at(193)
    live.now = at(194).timestamp()
    live.drop(rows(193).head(4))
    live.attend(10)
    live.attend(300)
    assert live.judged_until == at(194)


def test_17_the_hour_that_comes_twice_comes_in_two_files(watch):
    start = datetime(2026, 10, 20, tzinfo=UTC)
    frame = Network(cells=3, days=6, start=start).frame()
    local = pl.col("time").dt.convert_time_zone("Europe/Oslo").dt.replace_time_zone(None)
    live, change = watch(timezone="Europe/Oslo"), start + timedelta(days=5)
    live.now = (start + timedelta(days=6)).timestamp()
    hour = (pl.col("time") - change).dt.total_hours().clip(-2, 3)
    for _, own in frame.sort("time").group_by(hour, maintain_order=True):
        live.drop(own.with_columns(local))
        live.attend(1)
    assert_stored(live, frame)


def test_a_table_of_elements_may_come_at_any_time(watch):
    network, live = Network(cells=30, days=9), watch()
    network.switch_off(slice(0, 3), hours(8, 10, 3))
    live.feed(network.frame(), 0, 24 * 9)
    assert live.only()["scope"] == "3 elements"
    live.drop(network.elements(), "where.csv")
    live.attend(1)
    assert live.only()["scope"] == "3 elements of site S00"
    (live.folder / "elements" / "where.csv").write_text("element,latitude\nC000,1234\n")
    live.attend(1)
    assert "'1234'" in live.get("/status")["problems"]["elements"]
    assert live.only()["scope"] == "3 elements of site S00"


def test_xml_is_read_as_detect_reads_it(watch, shared_data):
    compared = 0
    for sample in sorted((shared_data / "pm-xml").rglob("*.xml"))[::3]:
        try:
            expected = kpiwatch.read(sample)
        except InputError:
            continue
        live = watch()
        live.now = expected.grid.end
        (live.workspace.inbox / sample.name).write_bytes(sample.read_bytes())
        live.attend()
        grid, settings = expected.grid, live.workspace.settings
        found = live.monitor.measurements.dataset(grid.start, grid.end, settings)
        assert_frame_equal(found.scan().collect(), expected.scan().collect())
        compared += 1
    assert compared >= 3


def test_a_renamed_element_keeps_its_history(watch, tmp_path):
    network, live = Network(cells=6, days=9), watch()
    network.switch_off(2, hours(8, 10, 3))
    live.feed(network.frame(), 0, 192)
    (tmp_path / "aliases.csv").write_text("old,new\nC002,A-new\n")
    live.restart(read={"aliases": str(tmp_path / "aliases.csv")})
    live.feed(network.frame().with_columns(pl.col("cell").replace("C002", "A-new")), 192, 216)
    assert (live.only()["kind"], live.only()["elements"]) == ("outage", ["A-new"])
