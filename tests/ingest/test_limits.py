"""Input that would take the machine's memory or time is refused."""

import gzip
from datetime import datetime, timedelta

import polars as pl
import pytest
import xlsxwriter

from kpiwatch.ingest import limits
from tests.ingest.exports import csv_text, expected, export, load, refusal, save, values_in, zipped

FRAME = export()
TEXT = csv_text(FRAME).encode()


@pytest.mark.parametrize(
    ("stray", "option"),
    [
        (datetime(1970, 1, 1), "keep_from"),
        (datetime(2024, 4, 1), "keep_until"),
        (datetime(2999, 1, 1), "keep_until"),
    ],
)
def test_a_stray_time_is_named(stray, option):
    frame = pl.concat([FRAME, export(1, cells=["11"], start=stray)])
    message = refusal(frame)
    assert str(stray) in message
    assert "--" + option.replace("_", "-") in message
    bound = "2024-01-01" if option == "keep_from" else "2024-03-01"
    assert values_in(load(frame, **{option: bound})) == expected(FRAME)


def test_two_campaigns_months_apart_are_no_stray():
    frame = pl.concat([export(336), export(336, start=datetime(2024, 7, 1))])
    assert values_in(load(frame)) == expected(frame)


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a.csv": content})])
def test_an_archive_that_inflates_too_far(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "INFLATION_ALLOWANCE", 1 << 16)
    content = TEXT + b"2024-02-01 00:00:00,11,1,1\n" * 200_000
    assert "inflates" in refusal(save(tmp_path / "a", pack(content)))


@pytest.mark.parametrize(
    "content",
    [gzip.compress(gzip.compress(TEXT)), zipped({"b.zip": zipped({"a.csv": TEXT})})],
    ids=["gzip", "zip"],
)
def test_nested_archives(tmp_path, content):
    assert "nested" in refusal(save(tmp_path / "a", content))


def test_too_many_columns_or_kpis(tmp_path):
    header = ",".join(["time", *(f"k{n}" for n in range(limits.COLUMNS))])
    assert "5,001 columns" in refusal(save(tmp_path / "a.csv", header + "\n2024-01-01,1\n"))
    long = export(2000).select(
        "time", "cell", kpi=pl.format("k{}", pl.row_index()), value="traffic"
    )
    assert "the limit is 5,000" in refusal(long)


def test_an_endless_line(tmp_path):
    assert "longer than" in refusal(save(tmp_path / "a.csv", b"x," * (3 * limits.LINE_BYTES)))


def test_a_cell_far_from_the_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        FRAME.write_excel(book, "data")
        book.get_worksheet_by_name("data").write("XFD1048576", "stray")
    assert "row 1,048,576 and column XFD" in refusal(tmp_path / "a.xlsx")


def test_a_panel_far_sparser_than_its_grid():
    frame = export(4000, timedelta(minutes=1), cells=["a"]).with_columns(cell=pl.row_index())
    assert "would fill under 2% of 4,000 elements" in refusal(frame)
