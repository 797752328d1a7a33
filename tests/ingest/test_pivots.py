"""Pivot tables give what the table that they were made of gives."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from kpiwatch.ingest import limits
from tests.ingest.exports import csv_text, expected, export, load, notes, refusal, save, values_in

SECTORS = tuple(f"OSL{site:03}-{sector}" for site in range(3) for sector in "AB")


def traffic(cells=SECTORS, **options):
    frame = export(cells=cells, **options).drop("success_rate")
    return frame.filter(pl.int_range(pl.len()) % 11 != 3)


def elements_across(frame):
    return frame.pivot("cell", index="time", values=frame.columns[-1])


def times_across(frame):
    as_text = frame.with_columns(pl.col("time").dt.to_string("%d.%m.%Y %H:%M"))
    return as_text.pivot("time", index=frame.columns[1:-1], values=frame.columns[-1])


@pytest.mark.parametrize("pivot", [elements_across, times_across])
@pytest.mark.parametrize("form", ["csv", "semicolons", "parquet", "xlsx", "totals"])
@pytest.mark.parametrize("cells", [SECTORS, tuple(map(str, range(26019001, 26019007)))])
def test_a_pivot_is_its_table(tmp_path, pivot, form, cells):
    frame = traffic(cells, start=datetime(2024, 2, 13)).with_columns(pl.col("traffic") / 4)
    table, path = pivot(frame), tmp_path / "traffic.csv"
    if form == "parquet":
        table.write_parquet(path := path.with_suffix(".parquet"))
    elif form == "xlsx":
        table.write_excel(path := path.with_suffix(".xlsx"))
    elif form == "semicolons":
        save(path, csv_text(table, separator=";", decimal_comma=True))
    elif form == "totals":
        table = table.rename({table.columns[0]: "Row Labels"}).with_columns(
            pl.sum_horizontal(table.columns[1:]).alias("Grand Total")
        )
        footer = "Grand Total" + ",1" * (table.width - 1)
        save(path, f"Sum of traffic,Column Labels\n{csv_text(table)}{footer}\n")
    else:
        save(path, table)
    dataset = load(path)
    assert values_in(dataset) == expected(frame)
    assert "the KPI is 'traffic'" in notes(dataset)


@pytest.mark.parametrize("pivot", [elements_across, times_across])
def test_files_of_other_days_and_other_kpis_are_joined(tmp_path, pivot):
    frame = export(periods=96, cells=SECTORS, start=datetime(2024, 2, 13))
    for (day,), rows in frame.group_by(pl.col("time").dt.date()):
        for kpi in ("traffic", "success_rate"):
            save(tmp_path / f"{kpi}_{day}.csv", pivot(rows.select("time", "cell", kpi)))
    assert values_in(load(tmp_path)) == expected(frame)


def test_a_column_of_kpi_names_holds_several_in_one_table(tmp_path):
    frame = export(cells=SECTORS, start=datetime(2024, 2, 13))
    long = frame.unpivot(index=["time", "cell"], variable_name="KPI")
    for table in (times_across(long), long.pivot("cell", index=["time", "KPI"], values="value")):
        assert values_in(load(save(tmp_path / "export.csv", table))) == expected(frame)


@pytest.mark.parametrize(
    "cells", [("Cell 1", "Cell 2"), ("site_a", "site_b"), ("eNB7_1", "eNB8_1")]
)
def test_columns_named_as_cells_are_elements(tmp_path, cells):
    dataset = load(save(tmp_path / "january.csv", elements_across(traffic(cells))))
    assert values_in(dataset) == expected(traffic(cells).rename({"traffic": "value"}))
    assert "call the file or sheet after it" in notes(dataset)


@pytest.mark.parametrize(
    "names",
    [
        [f"TS{number}" for number in range(1, 13)],
        [f"counter_{number:02}" for number in range(40)],
        [f"M80{group}C{number}" for group in (11, 12, 13) for number in range(3)],
        [f"KPI {group}-{number}" for group in (11, 12, 13) for number in range(3)],
        ["cell_1_traffic", "cell_1_users", "cell_2_traffic", "cell_2_users"],
        [str(number) for number in range(12)],
        [f"{number}.5" for number in range(12)],
        ["10.200.100.101", "10.200.100.102"],
        ["Oslo", "Bergen"],
    ],
)
def test_other_columns_are_kpis_until_said_to_be_elements(tmp_path, names):
    frame = traffic(names)
    path = save(tmp_path / "traffic.csv", elements_across(frame))
    assert {kpi.name for kpi in load(path).kpis} == set(names)
    assert "--elements-across" in notes(load(path))
    assert values_in(load(path, elements_across=True)) == expected(frame)


@pytest.mark.parametrize(
    "written", ["26019{}.0", "26019{}.000", "26,019,{}", "26.019.{}", "26 019 {}"]
)
def test_ids_written_as_numbers_and_a_stray_heading(written):
    endings = ("000", "001", "002", "010", "100")
    frame = traffic((*(f"26019{each}" for each in endings), "(blank)"))
    table = elements_across(frame).rename({f"26019{e}": written.format(e) for e in endings})
    assert values_in(load(table)) == expected(frame.rename({"traffic": "value"}))
    assert len(load(table.rename({"(blank)": "users"})).kpis) == 6


def test_the_guess_can_be_overridden_and_yields_to_a_column_of_elements(tmp_path):
    table = elements_across(traffic())
    assert len(load(table, elements_across=False).kpis) == len(SECTORS)
    for heading in ("site", "nazwa"):
        assert len(load(table.with_columns(pl.lit("A").alias(heading))).kpis) == len(SECTORS)
    assert len(load(table, kpi_columns=["OSL000*"]).kpis) == 2


def test_an_elements_file_that_lists_the_columns_points_to_the_option(tmp_path):
    path = save(tmp_path / "traffic.csv", elements_across(traffic(("Oslo", "Bergen"))))
    listed = save(tmp_path / "cells.csv", "element,area\nOslo,East\nBergen,West\n")
    assert "--elements-across" in refusal(path, elements=listed)


def test_batches_and_a_repeated_autumn_hour(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 200)
    frame = export(cells=SECTORS, start=datetime(2024, 10, 26, 12)).drop("success_rate")
    table = times_across(frame)
    local = frame["time"].unique().sort().dt.replace_time_zone("UTC")
    header = ",".join(["cell", *local.dt.convert_time_zone("Europe/Oslo").dt.to_string("%F %R")])
    path = save(tmp_path / "traffic.csv", f"{header}\n{csv_text(table, include_header=False)}")
    assert values_in(load(path, timezone="Europe/Oslo")) == expected(frame)


def test_numbered_kpis_are_no_dates():
    names = [f"1.2.{number} drop rate" for number in (10, 11, 12)]
    frame = export().with_columns(pl.col("traffic").alias(name) for name in names)
    assert values_in(load(frame)) == expected(frame)


def test_rows_of_data_with_several_times_are_no_header(tmp_path):
    frame = export(periods=1, cells=("A",)).with_columns(
        end=pl.col("time") + timedelta(hours=1), saved=datetime(2024, 3, 1)
    )
    dataset = load(save(tmp_path / "export.csv", frame), period="1h")
    assert values_in(dataset) == expected(frame.drop("end", "saved"))
