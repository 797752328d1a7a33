"""The main job on the public data sets."""

import pytest

import kpiwatch
from kpiwatch.evaluation import evaluate
from kpiwatch.settings import Settings


def test_a_month_of_lte_cells_gives_a_short_list_with_its_site_outage(shared_data):
    incidents = kpiwatch.detect(shared_data / "lte-cells" / "kpis.csv.gz").incidents
    assert 10 <= len(incidents) < 60
    # These three report no available resource blocks in the same hour.
    site = {"26019017", "26019018", "26019019"}
    assert any(each.kind == "outage" and set(each.elements) == site for each in incidents[:10])


def test_labelled_servers_are_ranked_well(shared_data, tmp_path):
    folder = shared_data / "servers-labelled"
    kpiwatch.detect(folder / "kpis.csv.gz", since="2021-01-31", out=tmp_path)
    measures = evaluate(tmp_path, folder / "labels.csv", Settings()).run.to_dict()
    assert measures["average_precision"] >= 0.6
    assert (
        min(measures["event_recall"], measures["alarm_precision"], measures["point_precision"])
        >= 0.5
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("city-areas", {}),
        ("taxi-grid", {"timezone": "America/New_York", "country": "US"}),
        ("lte-failure-rates", {}),
        ("lte-sites-daily", {"read": {"duplicates": "separate"}}),
    ],
)
def test_other_tables_give_a_readable_list(shared_data, name, settings):
    assert 1 <= len(kpiwatch.detect(shared_data / name, **settings).incidents) < 100
