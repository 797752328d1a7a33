"""Performance files in XML, beyond the round trips of test_vendors."""

import gzip
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from kpiwatch.ingest import limits
from kpiwatch.ingest.pm_xml import dialects, reading
from kpiwatch.resources import Resources
from tests.ingest import vendors
from tests.ingest.exports import load, notes, refusal, save, suspects_in, values_in, zipped
from tests.ingest.vendors import Counters, measurement_file, write

DATA = replace(Counters.random(4, (3, 2, 4, 4)), town="Oslo", minutes=15)
NOON = int(datetime.fromisoformat("2024-02-13T12:00Z").timestamp())


def block(content, end="2024-02-13T12:15:00Z", duration="PT900S"):
    return f'<measInfo><granPeriod duration="{duration}" endTime="{end}"/>{content}</measInfo>'


def listed(counters, values, name="EUtranCellFDD=A", **period):
    row = f'<measValue measObjLdn="{name}"><measResults>{values}</measResults></measValue>'
    return block(f"<measTypes>{counters}</measTypes>{row}", **period)


def file(tmp_path, *blocks, name="a.xml", **options):
    return save(tmp_path / name, measurement_file([("Oslo", "".join(blocks))], **options))


def at_noon(dataset):
    assert dataset.grid.start == NOON
    return {key[1:]: value for key, value in values_in(dataset).items()}


def test_positions_may_be_in_any_order_or_missing(tmp_path):
    types = '<measType p="7">a</measType><measType p="2">b</measType><measType p="3">c</measType>'
    row = '<measValue measObjLdn="Cell=A"><r p="3"> 30\n</r><!-- b --><r p="7">10</r>'
    row += "<suspect>1</suspect></measValue>"
    dataset = load(file(tmp_path, block(types + row)))
    assert at_noon(dataset) == {("A", "a"): 10, ("A", "c"): 30}
    assert suspects_in(dataset) == {(NOON, "A")}


def test_lists_may_be_spread_over_lines(tmp_path):
    dataset = load(file(tmp_path, listed("a\n\tb  c", "\n1\n NULL\t3e2 ")))
    assert at_noon(dataset) == {("A", "a"): 1, ("A", "c"): 300}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (listed("x y z", "1 2"), "differ in length"),
        (listed("x", "1", duration="soon"), "'soon', is not from a minute to a day"),
        (listed("x", "1", end="never"), "'never' is not a time"),
        (
            block(
                '<measType p="1">x</measType>'
                '<measValue measObjLdn="EUtranCellFDD=A"><r p="2">1</r></measValue>'
            ),
            "positions",
        ),
    ],
)
def test_a_bad_block_is_reported_and_the_rest_is_kept(tmp_path, bad, cause):
    dataset = load(file(tmp_path, listed("a", "5"), bad, listed("b", "6")))
    assert at_noon(dataset) == {("A", "a"): 5, ("A", "b"): 6}
    (warning,) = dataset.account.warnings
    assert cause in warning
    assert cause in refusal(file(tmp_path, bad))


def test_a_histogram_is_not_a_number_even_where_it_has_one_bin(tmp_path):
    blocks = listed("a h", "5 1,2,3"), listed("a h", "6 0", "EUtranCellFDD=B")
    dataset = load(file(tmp_path, *blocks))
    assert at_noon(dataset) == {("A", "a"): 5, ("B", "a"): 6}
    assert "histograms, which are not one number: 'h'" in notes(dataset)


def test_durations_that_differ_are_not_mixed(tmp_path):
    path = file(
        tmp_path,
        listed("a b", "1 2"),
        listed("a", "4", duration="PT1H", end="2024-02-13T13:00:00Z"),
    )
    dataset = load(path)
    assert at_noon(dataset) == {("A", "a"): 1, ("A", "b"): 2}
    assert "periods of 1h" in dataset.account.warnings[0]
    assert at_noon(load(path, period="1h")) == {("A", "a"): 4}


def test_an_end_off_the_grid_is_snapped(tmp_path):
    assert at_noon(load(file(tmp_path, listed("a", "1", end="2024-02-13T14:14:30+02:00")))) == {
        ("A", "a"): 1
    }


def test_an_end_without_an_offset_just_after_the_clocks_went_forward(tmp_path):
    dataset = load(
        file(tmp_path, listed("a", "1", end="2024-03-31T03:00:00")), timezone="Europe/Oslo"
    )
    assert dataset.describe()["start"] == "2024-03-31T01:45:00+01:00"


def test_an_object_is_unique_only_with_its_prefix_and_node(tmp_path):
    for number, area in enumerate(["North", "South"]):
        file(
            tmp_path,
            listed("a", number, "EUtranCellFDD=1"),
            name=f"{area}.xml",
            prefix=f"SubNetwork={area}",
        )
    dataset = load(tmp_path)
    assert list(at_noon(dataset).values()) == [0, 1]
    assert dataset.elements["area"].to_list() == ["North", "South"]


def test_the_two_halves_of_a_5g_cell_join(tmp_path):
    halves = ("a", "GNBCUCPFunction=1,NRCellCU=N1"), ("b", "GNBDUFunction=1,NRCellDU=N1")
    dataset = load(file(tmp_path, *(listed(counter, 1, name) for counter, name in halves)))
    assert at_noon(dataset) == {("N1", "a"): 1, ("N1", "b"): 1}


def test_cells_are_read_though_the_surveyed_files_have_none(tmp_path):
    for number in range(6):
        file(tmp_path, listed("x y", "1 2", f"Port={number}"), name=f"{number}.xml")
    assert len(load(tmp_path).elements) == 6
    file(
        tmp_path,
        listed("a", 5),
        listed("h", 9, "EUtranCellFDD=A,EUtranCellRelation=B"),
        name="1b.xml",
    )
    assert at_noon(load(tmp_path)) == {("A", "a"): 5}
    assert list(at_noon(load(tmp_path, object_class=["EUtranCellRelation"])).values()) == [9]


def test_operators_that_share_a_cell_stay_apart(tmp_path):
    results = "".join(
        f"<PMMOResult><MO><DN>PLMN-PLMN/MRBTS-1/LNCEL-1</DN></MO><MO><DN>PLMN-PLMN/MCC-242/MNC-{n}</DN></MO>"
        f'<PMTarget measurementType="T"><a>{n}</a></PMTarget></PMMOResult>'
        for n in (1, 2)
    )
    text = (
        f'<OMeS><PMSetup startTime="2024-02-13T12:00:00Z" interval="15">{results}</PMSetup></OMeS>'
    )
    names = [f"MRBTS-1/LNCEL-1/MCC-242/MNC-{n}" for n in (1, 2)]
    assert at_noon(load(save(tmp_path / "a.xml", text))) == {(names[0], "a"): 1, (names[1], "a"): 2}


OTHER = vendors.ts_28532(replace(DATA, town="Bergen"))["C.xml"]
BAD_FILES = {
    "cut.xml": (OTHER[:-200], "broken or cut off"),
    "cut.xml.gz": (gzip.compress(OTHER)[:-30], "cannot be read"),
    "empty.xml": (b"", "it is empty"),
    "cut.zip": (zipped({"a.xml": OTHER})[:-30], "cannot be read"),
    "entity.xml": (
        b'<!DOCTYPE mdc [<!ENTITY e SYSTEM "secret.txt">]><mdc>&e;</mdc>',
        "declares entities",
    ),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_nothing_of_a_bad_file_is_kept(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "XML_BATCH_VALUES", 5)
    content, cause = BAD_FILES[name]
    dataset = load(write(tmp_path, vendors.ts_32435(DATA) | {name: content}))
    assert values_in(dataset) == DATA.expected()
    assert len(dataset.elements) == 6
    (warning,) = dataset.account.warnings
    assert name in warning
    assert cause in warning
    assert cause in refusal(tmp_path / name)


def test_empty_and_foreign_files_are_no_loss(tmp_path):
    others = {"none.xml": measurement_file([]), "config.xml": b"<raml><cmData/></raml>"}
    dataset = load(list(write(tmp_path, vendors.mdc(DATA) | others).iterdir()))
    assert (values_in(dataset), dataset.account.warnings) == (DATA.expected(), ())
    assert "holds no measurements" in refusal(tmp_path / "none.xml")


@pytest.mark.parametrize("writer", [vendors.ts_32435_lists, vendors.ts_28532, vendors.omes])
@pytest.mark.parametrize("way", ["in small pieces", "in a zip", "in processes"])
def test_the_way_of_reading_changes_nothing(tmp_path, monkeypatch, writer, way):
    files = writer(DATA)
    if way == "in small pieces":
        monkeypatch.setattr(limits, "XML_BATCH_VALUES", 5)
        monkeypatch.setattr(limits, "XML_MEMORY_BYTES", 100)
        monkeypatch.setattr(dialects, "_HELD_VALUES", 2)
    else:
        files = {"all.zip": zipped(files)}
    if way == "in processes":
        monkeypatch.setattr(reading, "_TASK_BYTES", 2_000)
        monkeypatch.setattr(reading, "_PARALLEL_BYTES", 0)
        monkeypatch.setattr(Resources, "threads", 2)
    expected = DATA.expected(writer is vendors.omes and vendors.nokia_name)
    assert values_in(load(write(tmp_path, files))) == expected


@pytest.mark.parametrize("encoding", ["UTF-16", "ISO-8859-1"])
def test_the_declared_encoding_holds(tmp_path, encoding):
    data = replace(DATA, town="Tromsø")
    text = vendors.ts_28532(data)["C.xml"].decode().replace("UTF-8", encoding)
    assert values_in(load(save(tmp_path / "a.xml", text.encode(encoding)))) == data.expected()


def test_of_thousands_of_counters_the_ready_made_kpis_are_taken(tmp_path):
    names = (
        "pmRrcConnEstabAtt",
        "pmPdcpVolDlDrb",
        "pmRrcConnEstabSucc",
        *(f"pmX{n}" for n in range(2_000)),
    )
    data = Counters(np.ones((1, 2, 2, len(names))), np.zeros((1, 2, 2), bool), names)
    data.values[..., :3] = 200, 16_000, 150
    write(tmp_path, vendors.ts_32435(data))
    dataset = load(tmp_path)
    values = {key[2]: value for key, value in values_in(dataset).items()}
    assert values == {"volume_dl_mb": 2, "rrc_setup_attempts": 200, "rrc_setup_success_rate": 75}
    assert "Of 2,003 counters, took the ready-made KPIs of ericsson-lte" in notes(dataset)
    assert len(load(tmp_path, kpi_columns=["pmx19*"]).kpis) == 111
    assert len(load(tmp_path, kpi_columns=["*"]).kpis) == 2_003
    assert "there is no KPI 'pmY'" in refusal(tmp_path, kpi_columns=["pmY"])


SAMPLES = Path(__file__).parents[3] / "shared/data/pm-xml"
ONE, MANY = {"a": 86, "b": 67, "c": 14}, {"a": 76, "b": 27, "c": 98}
IRISH = {
    "meas_results": {"objLdn": MANY},
    "no_sw_version": {"some measObjLdn": ONE},
    "meas_type_and_r": {"some measObjLdn": ONE},
    "meas_type_and_r_many_meas_values": {
        "some measObjLdn": ONE,
        "some other measObjLdn": {"a": 5, "b": 6, "c": 14},
    },
    "meas_types_and_meas_results_many_meas_values": {
        "objLdn": MANY,
        "some other objLdn": {"a": 1, "b": 2, "c": 9},
    },
    "type_a_1_event": {"objLdn": {"z": 99, "a": 1, "zz": 27, "b": 2}},
}


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the real data is not beside the checkout")
@pytest.mark.parametrize(
    "path", sorted(SAMPLES.rglob("*.xml*")), ids=lambda path: "/".join(path.parts[-3:])
)
def test_published_samples(path):
    if "no_measdata" in str(path):
        assert "holds no measurements" in refusal(path)
    elif "no_managed_element" in path.name:
        assert "'some duration', is not from a minute to a day" in refusal(path)
    elif path.name.startswith("C") or "type_c" in str(path):  # of three lengths, and years apart
        assert "periods of 100s, 200s, 5min" in refusal(path)
        dataset = load(path, period="5min")
        assert dataset.describe()["start"] == "2003-10-02T12:10:00+00:00"
        assert list(values_in(dataset).values()) == [3, 33, 333, 3333]
    elif path.parent.name in IRISH:
        start = datetime.fromisoformat("2018-10-02T12:00Z").timestamp()
        objects = IRISH[path.parent.name].items()
        assert values_in(load(path)) == {
            (start, name, k): v for name, own in objects for k, v in own.items()
        }
    else:
        dataset, start = load(path), datetime.fromisoformat("2000-03-01T12:00Z").timestamp()
        found = values_in(dataset)
        assert len(found) == 24
        assert [found[start, f"Gbg-{n}", "attTCHSeizures"] for n in (997, 998, 999)] == [
            234,
            890,
            456,
        ]
        assert found[start, "Gbg-999", "succImmediateAssignProcs8"] == 785
        assert suspects_in(dataset) == {(start, "Gbg-999")}
        assert dataset.elements["area"].unique().to_list() == ["RNC-Gbg-1"]
        assert list(values_in(load(path, object_class=["ENodeBFunction"])).values()) == [4, 40, 90]
