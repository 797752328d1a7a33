"""Every management system's layout, with no options."""

import tomllib
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.ingest import vendors
from tests.ingest.exports import load, notes, refusal, save, series, suspects_in, values_in
from tests.ingest.vendors import Counters, write


def name(writer):
    return writer.__name__


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("writer", vendors.FORMATS, ids=name)
def test_generated_counters_come_back(tmp_path, writer, seed):
    data = Counters.random(seed)
    dataset = load(write(tmp_path, writer(data)))
    assert values_in(dataset) == data.expected(writer is vendors.omes and vendors.nokia_name)
    assert dataset.grid.step_seconds == 60 * data.minutes
    assert suspects_in(dataset) == (data.suspects() if writer in vendors.MARKING else set())
    sites, cells = data.values.shape[:2]
    site = (lambda number: f"MRBTS-{number}") if writer is vendors.omes else data.site
    assert dataset.elements["site"].to_list() == [
        site(s) for s in range(sites) for _ in range(cells)
    ]
    assert not dataset.account.warnings


@pytest.mark.parametrize("writer", vendors.FORMATS, ids=name)
def test_the_config_that_was_worked_out_reads_the_same(tmp_path, writer):
    names = (
        ("RRC Att", "RRC Succ", "Drops") if writer is vendors.zte else ("rrcAtt", "rrcSucc", "x")
    )
    folder = write(tmp_path / "data", writer(Counters.random(1, (2, 2, 5, 3), names)))
    first = load(folder)
    again = load(folder, config=save(tmp_path / "a.toml", first.config()))
    assert (values_in(again), again.kpis) == (values_in(first), first.kpis)
    assert again.elements.equals(first.elements)
    assert tomllib.loads(first.config())["kpis"][names[0]]["role"] == "load"


@pytest.mark.parametrize(
    "writer", [vendors.huawei_northbound, vendors.huawei_query, vendors.zte, vendors.eniq], ids=name
)
def test_one_period_is_enough_where_its_length_is_stated(tmp_path, writer):
    data = Counters.random(2, (2, 2, 1, 2))
    dataset = load(write(tmp_path, writer(data)))
    assert (dataset.grid.step_seconds, values_in(dataset)) == (60 * data.minutes, data.expected())


REPORT = """

Cell KPIs
Save Time :2024-02-20 09:10:11
User Name :ops

Date,eNodeB Name,Cell FDD TDD Indication,Cell Name,LocalCell Id,Integrity,RRC SR(%),Volume (GB)
2024-02-13,Oslo,CELL_FDD,0011,1,100%,99.5,12.25
2024-02-14,Oslo,CELL_FDD,0011,1,50%,NIL,6
2024-02-15,Oslo,CELL_FDD,0011,1,100%,/0,0
Total 3 Records
"""


def test_a_huawei_report(tmp_path):
    dataset = load(save(tmp_path / "a.csv", REPORT))
    assert [kpi.name for kpi in dataset.kpis] == ["RRC SR(%)", "Volume (GB)"]
    assert series(dataset, "RRC SR(%)") == [99.5, None, None]
    assert series(dataset, "Volume (GB)") == [12.25, 6, 0]
    assert suspects_in(dataset) == {(datetime(2024, 2, 14, tzinfo=UTC).timestamp(), "0011")}


@pytest.mark.parametrize(
    ("footer", "cause"),
    [("Total 1200 Records\n", "says 1,200 records, and it has 3"), ("", "lacks the footer")],
)
def test_a_truncated_report_is_read_with_a_warning(tmp_path, footer, cause):
    dataset = load(save(tmp_path / "a.csv", REPORT.replace("Total 3 Records\n", footer)))
    assert series(dataset, "Volume (GB)") == [12.25, 6, 0]
    (warning,) = dataset.account.warnings
    assert cause in warning


@pytest.mark.parametrize(
    "header",
    [
        "Fecha,Nombre del sitio,Identificador de celda,Nombre de celda,Región,Integridad,Tráfico",
        "时间,基站名称,本地小区标识,小区名称,地市,完整度,流量",
        "Дата,Базовая станция,ID,Сота,Регион,Целостность,Трафик",
        "Date,Nom du site,Cell ID,LTE Cell Name,Région,Intégrité (%),Trafic",
    ],
)
def test_other_languages(tmp_path, header):
    rows = [
        f"2024-02-{13 + d},Oslo,{c},Oslo-{c},North,{100 - 20 * d * c},{10 * d + c}"
        for d in range(2)
        for c in range(2)
    ]
    dataset = load(save(tmp_path / "a.csv", "\n".join([header, *rows, ""])))
    assert dataset.elements["element", "site", "area"].row(1) == ("Oslo-1", "Oslo", "North")
    assert [series(dataset, kpi.name, 1) for kpi in dataset.kpis] == [[1, 11]]
    assert len(suspects_in(dataset)) == 1


def test_a_language_that_is_not_known(tmp_path):
    rows = [f"2024-02-{13 + d},{700 + c},Oulu-{c},{10 * d + c}" for d in range(3) for c in range(2)]
    dataset = load(save(tmp_path / "a.csv", "\n".join(["Aika,Tunnus,Solu,Liikenne", *rows, ""])))
    assert [kpi.name for kpi in dataset.kpis] == ["Liikenne"]
    assert dataset.elements["element"].to_list() == ["Oulu-0", "Oulu-1"]


def test_keys_in_a_language_that_is_not_known(tmp_path):
    data = Counters.random(0, (2, 2, 4, 2))
    keys = "Tukiaseman nimi={0}, Solun tunnus={1}, Solun nimi={2}, Solun tila=FDD"
    files = vendors.huawei_query(data, ("Alku", "Period", "NE", "Solu"), keys)
    assert values_in(load(write(tmp_path, files))) == data.expected()


def test_cells_of_one_name_on_two_nodes_stay_apart(tmp_path, monkeypatch):
    data = replace(Counters.random(0, (2, 1, 3, 1)), town="Oslo")
    monkeypatch.setattr(Counters, "cell", lambda *_: "Macro")
    for writer in (vendors.huawei_northbound, vendors.ts_32435):
        dataset = load(write(tmp_path / name(writer), writer(data)))
        assert values_in(dataset) == data.expected(lambda site, cell: f"Oslo{site}/Macro")


def test_northbound_files_of_other_classes_are_left_out(tmp_path):
    data = replace(Counters.random(3, (2, 2, 3, 2)), town="Oslo", minutes=15)
    boards = "Result Time,Granularity Period,Object Name,Reliability,VS.CPU.Mean\n"
    boards += '2024-02-13 22:00,60,"Oslo0/Board:Cabinet No.=0, Slot No.=7",Reliable,31\n'
    write(tmp_path, vendors.huawei_northbound(data) | {"pmresult_1_60.csv": boards.encode()})
    dataset = load(tmp_path)
    assert values_in(dataset) == data.expected()
    assert "class 'Cell', and not 'Board'" in notes(dataset)
    assert list(values_in(load(tmp_path, object_class=["board"])).values()) == [31]
    assert "classes 'Cell', 'Board'" in refusal(tmp_path, object_class=["Link"])


def test_single_periods_of_different_lengths_are_never_mixed(tmp_path):
    data = Counters.random(3, (1, 2, 2, 1))
    for minutes in (15, 60):
        write(tmp_path, vendors.huawei_northbound(replace(data, minutes=minutes)))
    assert "different periods" in refusal(tmp_path)
    assert values_in(load(tmp_path, period="1h")) == replace(data, minutes=60).expected()


@pytest.mark.parametrize(
    ("heading", "marks"),
    [
        ("Integrity", ["1", "0.5", ""]),
        ("Integrity", ["100", "1", "NIL"]),
        ("Reliability", ["Luotettava", "Epäluotettava", "Luotettava"]),
        ("Status", ["Reliable", "Unreliable", "RELIABLE"]),
        ("suspect", ["0", "1", "null"]),
    ],
)
def test_ways_to_mark_a_row(tmp_path, heading, marks):
    rows = [f"2024-02-{13 + day},A,{mark},{day}" for day, mark in enumerate(marks)]
    dataset = load(save(tmp_path / "a.csv", "\n".join([f"date,cell,{heading},x", *rows, ""])))
    assert dataset.take(np.array([0])).status.tolist() == [[1, 2, 1]]
    assert [kpi.name for kpi in dataset.kpis] == ["x"]


def test_a_column_can_be_named_as_the_mark(tmp_path):
    path = save(tmp_path / "a.csv", "date,cell,doubt,x\n2024-02-13,A,0,1\n2024-02-14,A,1,2\n")
    assert len(suspects_in(load(path, suspect_column="Doubt"))) == 1
    assert "no table has a column 'flag'" in refusal(path, suspect_column="flag")
