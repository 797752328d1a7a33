"""Times, periods and clock changes."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest import parse_time
from tests.ingest.exports import START, expected, export, load, notes, refusal, save, values_in

FRAME = export()
TIME = pl.col("time")
OSLO = "Europe/Oslo"


def spelt(form, frame=FRAME):
    return frame.with_columns(TIME.dt.strftime(form))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S%.3f",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%m.%d.%Y %H:%M:%S",
        "%-m/%-d/%y %-I:%M %p",
        "%d/%m/%Y %H",
        "%d-%b-%y %H:%M",
        "%a, %d %B %Y %H:%M:%S GMT",
        "%b %-d, %Y %I %p",
        "%Y年%m月%d日 %H:%M",
        "%Y%m%d%H",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
    ],
)
def test_spellings(form):
    assert values_in(load(spelt(form))) == expected(FRAME)


@pytest.mark.parametrize(
    "time",
    [
        *(TIME.dt.epoch(unit) for unit in ("s", "ms", "us", "ns")),
        (TIME.dt.epoch("s") / 86_400 + 25_569).round(6),
        (TIME + timedelta(hours=5, minutes=30)).dt.strftime("%FT%T+05:30"),
        (TIME - timedelta(hours=4)).dt.strftime("%F %T -0400"),
    ],
)
def test_numbers_and_offsets(time):
    assert values_in(load(FRAME.with_columns(time))) == expected(FRAME)


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": TIME.dt.date(), "Hour": TIME.dt.hour()},
        {"Date": TIME.dt.strftime("%d/%m/%Y"), "Time": TIME.dt.strftime("%H:%M")},
        {"day": TIME.dt.strftime("%Y%m%d"), "time": TIME.dt.time()},
        {"date": TIME.dt.date(), "hour": TIME.dt.strftime("%H:00-%H:59")},
        {"date": TIME.dt.date(), "hour": TIME.dt.hour(), "minute": pl.lit(0)},
        {"End Time": TIME + timedelta(hours=1), "Begin Time": TIME, "week": pl.lit(5)},
        {"End Time": TIME + timedelta(hours=1)},
        {"Exported": pl.lit(datetime(2024, 5, 1, 9)), "Zeitpunkt": TIME},
    ],
)
def test_time_columns(columns):
    frame = FRAME.select(pl.exclude("time"), **columns)
    assert values_in(load(frame)) == expected(FRAME)


def test_overrides():
    assert "--time-format" in refusal(spelt("%j/%Y %Hh"))
    assert values_in(load(spelt("%j/%Y %H%M"), time_format="%j/%Y %H%M")) == expected(FRAME)
    late = FRAME.with_columns(TIME + timedelta(hours=1))
    assert values_in(load(late, time_marks="end")) == expected(FRAME)
    apart = FRAME.select(pl.exclude("time"), d=TIME.dt.epoch("d") + 25_569, h=TIME.dt.hour())
    assert values_in(load(apart, time_column="D", hour_column="h")) == expected(FRAME)


def test_date_order():
    one_day = spelt("%d/%m/%Y %H:%M", export(24))
    assert "--date-order" in refusal(one_day)
    assert values_in(load(one_day, date_order="day-first")) == expected(export(24))
    assert load(one_day, date_order="month-first").describe()["start"].startswith("2024-01-02")
    late = export(start=datetime(2024, 2, 20))
    assert "not all" in refusal([spelt("%d/%m/%Y %H:%M", late), spelt("%m/%d/%Y %H:%M", late)])


def test_a_broken_time_is_named():
    broken = spelt("%F %T").with_columns(TIME.replace("2024-02-02 03:00:00", "2024-02-31 03:00:00"))
    assert "'2024-02-31 03:00:00' in column 'time' is not a time" in refusal(broken)


@pytest.mark.parametrize("seconds", [60, 90, 300, 420, 900, 3600, 6 * 3600, 86_400])
def test_any_period_with_gaps(seconds):
    frame = export(120, timedelta(seconds=seconds)).sample(fraction=0.6, shuffle=True, seed=1)
    dataset = load(frame)
    assert dataset.grid.step_seconds == seconds
    assert values_in(dataset) == expected(frame)


def test_periods_that_start_off_the_hour():
    frame = export(start=START + timedelta(minutes=30))
    assert values_in(load(frame)) == expected(frame)


def test_jitter_is_snapped():
    frame = export(200, timedelta(minutes=15))
    jitter = pl.Series(np.random.default_rng(0).integers(-40, 41, frame.height))
    dataset = load(frame.with_columns(TIME + pl.duration(seconds=jitter)))
    assert values_in(dataset) == expected(frame)
    assert f"Snapped {(jitter != 0).sum()} rows" in notes(dataset)


@pytest.mark.parametrize(("again", "said"), [(3, "Merged identical"), (9, "kept the last")])
def test_uneven_and_repeated_times(tmp_path, again, said):
    rows = ["09:00,1", "09:15,2", "09:45,3", f"09:45,{again}", "09:59:30,4"]
    dataset = load(
        save(tmp_path / "a.csv", "time,x\n" + "".join(f"2024-01-01 {r}\n" for r in rows))
    )
    table = dataset.scan().collect().select(TIME.dt.strftime("%H:%M"), "x")
    assert table.rows() == [("09:00", 1), ("09:15", 2), ("09:45", again), ("10:00", 4)]
    assert said in notes(dataset)
    assert "Snapped 1 row to the start of a period, such as '2024-01-01 09:59:30'" in notes(dataset)


def local(frame, zone=OSLO):
    return frame.with_columns(TIME.dt.convert_time_zone(zone).dt.replace_time_zone(None))


@pytest.mark.parametrize("start", [datetime(2024, 3, 30), datetime(2024, 10, 26)])
@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame,
        lambda frame: frame.reverse(),
        lambda frame: frame.sort("cell", maintain_order=True),
        lambda frame: frame.unpivot(index=["time", "cell"], variable_name="kpi"),
        lambda frame: [frame.drop("traffic"), frame.drop("success_rate"), frame],
    ],
)
def test_no_row_is_lost_when_the_clocks_change(start, minutes, arrange):
    frame = export(48 * 60 // minutes, timedelta(minutes=minutes), start=start)
    dataset = load(arrange(local(frame)), timezone=OSLO)
    assert values_in(dataset) == expected(frame)
    assert dataset.grid.periods == 48 * 60 // minutes


def test_the_autumn_hour_asks_for_the_zone():
    frame = local(export(start=datetime(2024, 10, 26)))
    assert "2024-10-27 02:00 comes twice" in refusal(frame)
    assert "--timezone" in refusal(frame)
    assert values_in(load(frame, duplicates="last")) == expected(frame)


def test_utc_times_of_a_network_in_another_zone():
    frame = export(start=datetime(2024, 3, 30))
    assert "--data-timezone" in refusal(frame, timezone=OSLO)
    assert values_in(load(frame, timezone=OSLO, data_timezone="UTC")) == expected(frame)


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [
        (OSLO, datetime(2024, 3, 30), [24, 23, 24, 24]),
        (OSLO, datetime(2024, 10, 26), [24, 25, 24, 24]),
        ("America/Santiago", datetime(2024, 9, 7), [24, 23, 24, 24]),  # a day without a midnight
    ],
)
def test_daily_grids_follow_local_days(zone, start, hours):
    frame = export(4, timedelta(days=1), start=start).with_columns(TIME.dt.date())
    dataset = load(frame, timezone=zone)
    assert (np.diff(dataset.grid.edges) // 3600).tolist() == hours
    assert len(values_in(dataset)) == 2 * frame.height
    assert "Snapped" not in notes(dataset)


def test_hourly_and_daily_files_are_never_mixed(tmp_path):
    daily = export(5, timedelta(days=1), cells=["0011", "99"], seed=1).with_columns(extra=1)
    save(tmp_path / "hourly.csv", FRAME)
    save(tmp_path / "daily.csv", daily)
    assert "different periods (1h in" in refusal(tmp_path)
    assert values_in(load(tmp_path, period="1h")) == expected(FRAME)
    assert len(load(tmp_path, period="1h").kpis) == 2
    assert values_in(load(tmp_path, period="1d")) == expected(daily)


def test_hourly_and_daily_rows_in_one_table():
    daily = export(2, timedelta(days=1), seed=1)
    dataset = load(pl.concat([spelt("%F %T"), spelt("%F", daily)]))
    assert values_in(dataset) == expected(FRAME)
    assert "Skipped 6 rows for whole days" in notes(dataset)
    assert "daily totals seem to be mixed" in refusal(pl.concat([FRAME, daily]))
    older = export(5, timedelta(days=1), start=START - timedelta(days=5))
    assert "daily rows" in refusal(pl.concat([older, FRAME]))
    offset = datetime.fromisoformat("2024-02-01T01:00+01:00")
    for first in ("2024-02-01", date(2024, 2, 1), datetime(2024, 1, 31, 23, 59, 59, 5), offset):
        assert values_in(load(pl.concat([older, FRAME]), keep_from=first)) == expected(FRAME)


def test_elements_with_a_period_of_their_own():
    daily = export(8, timedelta(days=1), cells=["d"])
    assert "only every 1d for 1 element ('d')" in notes(load(pl.concat([export(192), daily])))
    staggered = FRAME.with_columns(TIME + pl.duration(minutes=pl.row_index() % 3 * 13))
    assert "--period" in refusal(staggered)
    assert values_in(load(staggered, period="1h")) == expected(FRAME)


def test_a_placeholder_date_is_named():
    frame = pl.concat([FRAME, export(1, start=datetime(9999, 12, 31))])
    assert "'9999-12-31 00:00:00" in refusal(frame)


def test_periods_that_cannot_be_used():
    assert "--period" in refusal(export(1))
    assert load(export(1), period="15min").grid.step_seconds == 900
    assert "longest period is a day" in refusal(export(6, timedelta(days=7)))
    assert "from a minute to a day" in refusal(FRAME, period="2d")


def test_parse_time():
    midnight = int(datetime(2024, 1, 31, tzinfo=UTC).timestamp())
    assert parse_time("2024-01-31", "UTC") == parse_time(date(2024, 1, 31), "UTC") == midnight
    assert parse_time("31/01/2024 01:00", OSLO) == parse_time("2024-01-31T00:00Z", OSLO) == midnight
    assert parse_time(datetime(2024, 1, 31, 1), OSLO) == midnight
    for text in ("01/02/2024", "yesterday", ""):
        with pytest.raises(InputError, match="2024-01-31"):
            parse_time(text, "UTC")
