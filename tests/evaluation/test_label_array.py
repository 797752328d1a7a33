import numpy as np
import pytest

from kpiwatch.errors import InputError
from kpiwatch.evaluation import label_array
from kpiwatch.panel import TimeGrid
from kpiwatch.settings import Settings
from tests.ingest.exports import save

GRID = TimeGrid(1_704_067_200, 3600, 4)  # from 2024-01-01 00:00 UTC


def marked(tmp_path, *texts):
    paths = [save(tmp_path / f"{number}.csv", text) for number, text in enumerate(texts)]
    found = label_array(paths, Settings(), GRID, ["b", "a"], ["y", "x"])
    return [" ".join(map("".join, element)) for element in np.where(found, "x", ".")]


def test_a_list_of_events(tmp_path):
    text = (
        "element,kpi,start,end\n"
        "a,X,2024-01-01 00:30,2024-01-01 01:10\n"
        "b,,2024-01-01 02:00,2024-01-01 03:00\n"
        ",y,2024-01-01 03:00,2024-01-02 00:00\n"
        "a,other,2024-01-01 00:00,2024-01-02 00:00\n"
    )
    assert marked(tmp_path, text) == ["..xx ..x.", "...x xx.."]


def test_without_a_kpi_column_every_kpi_is_marked(tmp_path):
    text = "element,start,end\na,2024-01-01 01:00,2024-01-01 02:00\n"
    assert marked(tmp_path, text) == [".... ....", ".x.. .x.."]


def test_wide_tables(tmp_path):
    first = "time,x,y\n2023-12-31 23:00,1,0\n2024-01-01 00:00,1,0\n2024-01-01 01:00,0,0\n"
    second = "time,y,x\n2024-01-01 02:00+00:00,1.0,0.0\n2024-01-01 03:00+00:00,0.0,1.0\n"
    assert marked(tmp_path, second, first) == ["..x. x..x"] * 2


def test_labels_of_other_kpis_only_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"none of its KPIs \('z'\)"):
        marked(tmp_path, "kpi,start,end\nz,2024-01-01,2024-01-02\n")
