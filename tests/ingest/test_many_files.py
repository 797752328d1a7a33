"""Files that come twice, late or corrected, and elements that are renamed."""

import os
import random
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest.bundles import Bundles
from tests.ingest import vendors
from tests.ingest.exports import (
    csv_text,
    expected,
    export,
    load,
    notes,
    refusal,
    save,
    suspects_in,
    values_in,
)  # fmt: skip
from tests.ingest.vendors import Counters, write

WRITERS = [vendors.huawei_northbound, vendors.eniq, vendors.ts_32435, vendors.ts_28532]
DATA = Counters.random(5, (2, 2, 6, 3))
DATA = replace(DATA, values=np.nan_to_num(DATA.values), suspect=np.zeros_like(DATA.suspect))


def deliver(folder, files, age):
    for path in write(folder, files).iterdir():
        os.utime(path, (1.7e9 - age,) * 2)


def first_periods(count, suspect=False):
    values = DATA.values[:, :, :count] + 1
    return replace(DATA, values=values, suspect=np.full(values.shape[:3], suspect))


@pytest.mark.parametrize("writer", WRITERS)
def test_the_same_rows_again_change_nothing(tmp_path, writer):
    write(tmp_path / "a", writer(DATA))
    write(tmp_path / "b", {name: text + b"\n" for name, text in writer(DATA).items()})
    assert values_in(load([tmp_path, tmp_path / "a"])) == DATA.expected()


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("folders", ["ab", "ba"])
def test_the_newer_file_replaces(tmp_path, writer, folders):
    deliver(tmp_path / folders[0], writer(DATA), age=600)
    deliver(tmp_path / folders[1], writer(first_periods(4)), age=0)
    dataset = load(tmp_path)
    assert values_in(dataset) == DATA.expected() | first_periods(4).expected()
    assert "A later file replaced values in 16 periods" in notes(dataset)


def test_a_correction_with_other_counters_replaces_in_xml(tmp_path):
    files = vendors.ts_32435(DATA)
    correction = replace(first_periods(1), values=DATA.values[:1, :, :1] + 1).some(slice(1))
    files["A0000_0_b.xml"] = vendors.ts_32435(correction)["A0000_0.xml"]
    assert values_in(load(write(tmp_path, files))) == DATA.expected() | correction.expected()


def test_a_file_that_differs_throughout_must_say_that_it_corrects(tmp_path):
    save(tmp_path / "week.csv", export())
    other = save(tmp_path / "b.csv", export(seed=1))
    assert "--duplicates" in refusal(tmp_path)
    other.rename(tmp_path / "a_corrected.csv")
    assert values_in(load(tmp_path)) == expected(export(seed=1))


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("age", [0, 1200])
@pytest.mark.parametrize("duplicates", [None, "mean"])
def test_reliable_beats_suspect_whichever_came_later(tmp_path, writer, age, duplicates):
    reliable = replace(DATA, values=DATA.values[:, :, :2], suspect=DATA.suspect[:, :, :2])
    suspect = first_periods(3, suspect=True)
    deliver(tmp_path / "a", writer(reliable), age=600)
    deliver(tmp_path / "b", writer(suspect), age)
    dataset = load(tmp_path, duplicates=duplicates)
    assert values_in(dataset) == suspect.expected() | reliable.expected()
    assert {time for time, _ in suspects_in(dataset)} == {DATA.time(2).timestamp()}


def test_a_table_that_is_cut_off_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setattr("kpiwatch.ingest.limits.BATCH_BYTES", 1_000)
    save(tmp_path / "a.csv", export())
    save(tmp_path / "b.csv", csv_text(export(cells=["X", "Y"]))[:-12])
    dataset = load(tmp_path)
    assert (values_in(dataset), len(dataset.elements)) == (expected(export()), 3)
    assert dataset.describe()["skipped"][0]["damaged"]
    assert "b.csv: skipped, as it seems cut off" in dataset.account.warnings[0]


def renamed(frame):
    hour = pl.col("time").dt.hour() + 24 * (pl.col("time").dt.day() - 1)
    was = pl.when(hour < 10).then(pl.lit("A")).when(hour < 30).then(pl.lit("Z")).otherwise("cell")
    names = pl.when(pl.col("cell") == "0012").then(was).otherwise("cell")
    return frame.with_columns(cell=names).with_columns(site="S" + pl.col("cell"))


@pytest.mark.parametrize(
    "text", ["old,new\nZ,0012\nA,Z\n", "Element;Alias\n0012;A\n0012;Z\n11;11\n"]
)
def test_a_renamed_cell_keeps_its_history(tmp_path, text):
    dataset = load(renamed(export()), aliases=save(tmp_path / "aliases.csv", text))
    assert values_in(dataset) == expected(export())
    assert dataset.elements["site"].to_list() == ["S0011", "S0012", "S11"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("old,new\nA,B\nB,A\n", "go round in a circle"),
        ("old,new\nA,B\nA,C\n", "'A' becomes both 'B', 'C'"),
        ("one,other\nA,B\n", "one column `old` and one `new`"),
    ],
)
def test_aliases_that_cannot_be_used(tmp_path, text, cause):
    assert cause in refusal(export(), aliases=save(tmp_path / "aliases.csv", text))


def _answer(folder):
    try:
        dataset = load(folder)
    except InputError as error:
        return type(error)
    account = dataset.account
    return values_in(dataset), suspects_in(dataset), account.tables, account.warnings


@pytest.mark.parametrize("seed", range(24))
def test_small_files_read_together_give_what_they_give_one_by_one(tmp_path, monkeypatch, seed):
    data, chance = Counters.random(seed, (2, 2, 8, 4)), random.Random(seed)
    files = vendors.huawei_northbound(data)
    name = chance.choice(sorted(files)[2:])
    later = replace(data, start=data.time(24), minutes=2 * data.minutes)
    changes = [
        {},
        {name: files[name][: chance.randrange(len(files[name]))]},
        {name: files[name].rstrip()},
        {"z" + name: vendors.huawei_northbound(replace(data, values=data.values + 1))[name]},
        vendors.huawei_northbound(later),
        {name: files[name].replace(b"2024-", b"24-x")},
    ]
    folder = write(tmp_path, files | changes[seed % len(changes)])
    together = _answer(folder)
    monkeypatch.setattr(Bundles, "holds", lambda *_: False)
    assert together == _answer(folder)


def test_small_files_are_recognised_once(tmp_path):
    folder = write(tmp_path, vendors.huawei_northbound(Counters.random(1, (2, 2, 40, 4))))
    layouts = load(folder).account.lists["layouts"]
    assert sorted(len(each["tables"]) for each in layouts) == [1, 1, 39, 39]


def test_files_that_do_not_state_their_different_periods_are_not_joined(tmp_path):
    for day, step in enumerate([15, 15, 15, 60, 60], 1):
        rows = (f"2024-02-0{day} {m // 60:02}:{m % 60:02},A,{m}" for m in range(0, 1440, step))
        save(tmp_path / f"{day}.csv", "\n".join(["time,cell,traffic", *rows, ""]))
    assert "different periods" in refusal(tmp_path)


def test_nor_are_those_of_other_elements(tmp_path):
    for number in range(8):
        every = 4 if number == 5 else 1
        save(tmp_path / f"{number}.csv", export(cells=[f"C{number}"]).gather_every(every))
    assert "different periods" in refusal(tmp_path)


def daily_files(folder, days, resaved, form):
    frame = export(periods=24 * days, start=datetime(2021, 9, 1))
    for (day,), rows in frame.group_by(pl.col("time").dt.day()):
        written = {"datetime_format": form} if day == resaved else {}
        save(folder / f"day_{day:02}.csv", csv_text(rows, **written))
    return frame


@pytest.mark.parametrize("form", ["%d.%m.%Y %H:%M", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize("resaved", [8, 10])
def test_a_file_saved_with_other_dates_is_the_day_that_the_rest_lack(tmp_path, resaved, form):
    frame = daily_files(tmp_path, 20, resaved, form)
    assert values_in(load(tmp_path)) == expected(frame)


def test_if_the_rest_do_not_settle_its_dates_the_file_is_named(tmp_path):
    daily_files(tmp_path, 20, 10, "%d.%m.%Y %H:%M")
    (tmp_path / "day_05.csv").unlink()
    assert "day_10.csv: '10.09.2021 00:00' may be day-first" in refusal(tmp_path)


def test_a_doubtful_date_is_not_laid_over_a_day_that_is_there(tmp_path):
    save(tmp_path / "winter.csv", export(periods=24 * 89, start=datetime(2021, 1, 1)))
    april = export(periods=24, start=datetime(2021, 4, 1))
    save(tmp_path / "april.csv", csv_text(april, datetime_format="%d.%m.%Y %H:%M"))
    assert "april.csv: '01.04.2021 00:00' may be day-first" in refusal(tmp_path)
