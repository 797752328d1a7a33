"""Published data reads as it is."""

import polars as pl
import pytest

from tests.ingest.exports import load, refusal


@pytest.mark.parametrize(
    ("name", "elements", "kpis", "step"),
    [
        ("lte-cells", 58, 67, 3600),
        ("servers-labelled", 6, 19, 300),
        ("machines-labelled", 4, 38, 60),
        ("services-labelled", 4, 1, 60),
        ("taxi-grid", 102, 1, 3600),
        ("city-areas", 158, 4, 3600),
        ("lte-failure-rates", 1, 2, 3600),
        ("lte-failure-rates/E_RAB_DR_LTE.xlsx", 1, 1, 3600),
    ],
)
def test_reads_with_no_option(shared_data, name, elements, kpis, step):
    dataset = load(shared_data / name)
    assert (dataset.elements.height, len(dataset.kpis)) == (elements, kpis)
    assert dataset.grid.step_seconds == step


def test_local_times_over_a_clock_change(shared_data):
    dataset = load(shared_data / "taxi-grid", timezone="America/New_York")
    assert dataset.describe()["present_share"] == 1
    assert dataset.elements["latitude"].null_count() == 0


def test_several_rows_per_site_and_day(shared_data):
    path = shared_data / "lte-sites-daily" / "kpis.csv"
    assert "--duplicates" in refusal(path)
    dataset = load(path, duplicates="sum")
    assert (dataset.elements.height, len(dataset.kpis), dataset.grid.periods) == (327, 4, 31)
    total = dataset.scan().select(pl.col("DL_TP").cast(pl.Float64).sum()).collect().item()
    assert total == pytest.approx(pl.read_csv(path)["DL_TP"].sum())
