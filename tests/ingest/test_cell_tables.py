"""Cell tables as engineers keep them."""

import pytest

from tests.ingest.exports import export, load, notes, save
from tests.ingest.vendors import workbook

DATA = export(cells=["OSL001-A", "OSL001-B", "OSL001-E", "OSL002-A", "NEW"])
ROWS = [
    [1, "osl001_a", "OSL001", 10.75, 59.91, 355, 1650],
    [2, "OSL001-B ", "OSL001", 10.75, 59.91, 120, 1650],
    [3, "OSL001-E", "OSL001", 10.75, 59.91, 5, 6300],
    [4, "OSL002-A", "OSL002", "10°45'36\" E", "S 33°30'", "omni", 1650],
    [5, "PLANNED", "OSL003", 11, 60, 0, 1650],
]


@pytest.mark.parametrize(
    "header",
    [
        ["No.", "Cell Name", "Site ID", "Longitude", "Latitude", "Azimuth", "DL EARFCN"],
        [
            "#",
            "LTE_CellName",
            "eNodeB Name",
            "Antenna Long",
            "Antenna Lat",
            "Azimuth (°)",
            "Channel",
        ],
        ["序号", "小区名称", "基站名称", "经度", "纬度", "方位角", "下行频点"],
        ["N", "Sector lógico", "Sitio", "Longitud", "Latitud", "Azimut", "Canal"],
    ],
)
def test_a_workbook_under_its_own_headings(tmp_path, header):
    sheets = {
        "Change log": [["Date", "Who"]],
        "Cells": [["Site database"], [], header, *ROWS[:3]],
        "Indoor": [header, *ROWS[3:]],
    }
    dataset = load(DATA, elements=save(tmp_path / "cells.xlsx", workbook(sheets)))
    assert dataset.elements[
        "element", "site", "sector", "band", "latitude", "longitude", "azimuth"
    ].rows() == [
        ("NEW", None, None, None, None, None, None),
        ("OSL001-A", "OSL001", "355°", "1650", 59.91, 10.75, 355),
        ("OSL001-B", "OSL001", "120°", "1650", 59.91, 10.75, 120),
        ("OSL001-E", "OSL001", "355°", "6300", 59.91, 10.75, 5),
        ("OSL002-A", "OSL002", None, "1650", -33.5, pytest.approx(10.76), None),
    ]
    account = dataset.describe()
    assert (account["unlisted_elements"], account["listed_without_data"]) == (["NEW"], ["PLANNED"])
    assert "does not list 1 element: 'NEW'" in notes(dataset)


def test_a_site_with_a_cell_id_names_an_element(tmp_path):
    path = save(tmp_path / "cells.csv", "eNodeB ID,Cell ID,City\n701,1,Oslo\n701,2,Moss\n")
    assert load(export(cells=["701_1", "701_2"]), elements=path).elements["area"].to_list() == [
        "Oslo",
        "Moss",
    ]


def test_names_that_differ_only_in_case_are_not_confused(tmp_path):
    path = save(tmp_path / "cells.csv", "cell,site\nab,1\nAb,2\n")
    assert load(export(cells=["AB", "ab"]), elements=path).elements["site"].to_list() == [None, "1"]


@pytest.mark.parametrize("azimuth", ["1e999", "inf", "NaN"])
def test_an_azimuth_that_is_no_direction_gives_no_sector(tmp_path, azimuth):
    text = f"cell,site,azimuth\nOSL001-A,S,{azimuth}\nOSL001-B,S,120\n"
    elements = load(DATA, elements=save(tmp_path / "cells.csv", text)).elements
    assert elements["sector"].drop_nulls().to_list() == ["120°"]
