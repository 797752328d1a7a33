"""Before against after, on a network that is changed by hand."""

import json

import numpy as np
import polars as pl
import pytest

import kpiwatch
from kpiwatch.cli import main
from tests.ingest.exports import save
from tests.network import DEMAND, Network, cell

AT, AFTER = "2026-01-26", slice(21 * 24, None)
CHANGED = [cell(0), cell(1), cell(2)]


def found(comparison):
    return {(e, k): v for e, k, v in comparison.changes.select("element", "kpi", "verdict").rows()}


def row(comparison, number, kpi):
    return comparison.elements.filter(element=cell(number), kpi=kpi).row(0, named=True)


@pytest.mark.parametrize("changed", [CHANGED, ()])
@pytest.mark.parametrize("seed", range(3))
def test_what_happened_everywhere_is_no_effect(seed, changed):
    network = Network(30, seed=seed)
    network.scale_demand(slice(None), AFTER, 1.4)
    comparison = kpiwatch.compare(network.frame(), at=AT, changed=changed)
    assert found(comparison) == {}
    assert set(comparison.groups.filter(verdict="higher")["kpi"]) == set(DEMAND[1:])


@pytest.mark.parametrize("changed", [CHANGED, ()])
def test_harm_and_gain_are_both_found_net_of_the_others(changed):
    network = Network(30)
    network.scale_demand(slice(None), AFTER, 1.4)
    network.kpi["dl_throughput_mbps"][0, AFTER] *= 1.2
    network.kpi["rrc_success_rate"][1, AFTER] -= 1
    network.kpi["dl_volume_mb"][2, AFTER] *= 0.7
    comparison = kpiwatch.compare(network.frame(), at=AT, changed=changed)
    assert found(comparison) == {
        (cell(0), "dl_throughput_mbps"): "better",
        (cell(1), "rrc_success_rate"): "worse",
        (cell(2), "dl_volume_mb"): "worse",
    }
    assert row(comparison, 0, "dl_throughput_mbps")["net_percent"] == pytest.approx(20, abs=2)
    assert row(comparison, 1, "rrc_success_rate")["net_change"] == pytest.approx(-1, abs=0.05)
    assert row(comparison, 2, "dl_volume_mb")["net_percent"] == pytest.approx(-30, abs=3)


def test_the_figures_are_those_of_matching_hours():
    network = Network(12, days=22)
    comparison = kpiwatch.compare(network.frame(), at=f"{AT} 08:00", changed=cell(0))
    users, attempts, rate = (network.kpi[n][0] for n in (*DEMAND[1:], "rrc_success_rate"))
    after = np.arange(21 * 24 + 8, 22 * 24)
    mondays = after - 168 * np.arange(1, 4)[:, None]
    own = row(comparison, 0, "users")
    assert (own["before"], own["after"]) == pytest.approx(
        (users[mondays].mean(), users[after].mean()), rel=1e-4
    )
    pooled = np.average(rate[after], weights=attempts[after])
    assert row(comparison, 0, "rrc_success_rate")["after"] == pytest.approx(pooled, rel=1e-5)


def test_the_work_itself_and_suspect_rows_count_on_neither_side():
    network = Network(12)
    network.switch_off(0, slice(21 * 24, 23 * 24))
    network.scale_demand(1, slice(25 * 24, None), 0.1)
    integrity = np.full(network.absent.shape, 100)
    integrity[1, 25 * 24 :] = 10
    frame = network.frame().with_columns(Integrity=integrity.ravel())
    assert found(kpiwatch.compare(frame, at=AT, until="2026-01-28", changed=CHANGED)) == {}


def test_an_element_without_data_on_one_side_is_not_called_unchanged():
    network = Network(12)
    network.absent[0, AFTER] = network.absent[1, : AFTER.start] = True
    table = kpiwatch.compare(network.frame(), at=AT).elements
    assert set(table.filter(verdict="too little data")["element"]) == {cell(0), cell(1)}


def test_one_element_alone_is_compared_with_its_past():
    network = Network(1)
    network.kpi["dl_volume_mb"][0, AFTER] *= 0.5
    comparison = kpiwatch.compare(network.frame(), at=AT)
    assert found(comparison) == {(cell(0), "dl_volume_mb"): "worse"}
    assert "No untouched elements" in comparison.notes[-1]


@pytest.mark.parametrize(
    "listed", ["C000\nC001\nC002\n", "Site;Why\nS00;tilt\n", "cell\nS00\n", ""]
)
def test_the_changed_are_named_by_site_or_in_a_file(tmp_path, listed):
    network, changed = Network(12), save(tmp_path / "list.csv", listed) if listed else "S00"
    frame = network.frame().join(network.elements(), left_on="cell", right_on="element")
    table = kpiwatch.compare(frame, at=AT, changed=changed).elements
    assert set(table.filter("changed")["element"]) == set(CHANGED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "2026-01-06"}, "3 days before"),
        ({"at": "2027-01-01"}, "a whole period after"),
        ({"at": AT, "until": "2026-01-20"}, "before --at"),
        ({"at": AT, "changed": ["C999"]}, "no element, site or area 'C999'"),
        ({"at": AT, "days": 0}, "--days"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(kpiwatch.InputError, match=message):
        kpiwatch.compare(Network(3).frame(), **options)


def test_the_command(tmp_path, capsys):
    network = Network(12)
    network.names[0] = "=cmd()"
    network.degrade(0, AFTER)
    asked = ["compare", str(save(tmp_path / "a.csv", network.frame())), "--at", AT]
    assert main([*asked, "--changed", "=cmd()", "--out", str(tmp_path / "out")]) == 0
    assert "Each changed element: 4 unchanged, 3 worse" in capsys.readouterr().out
    written = pl.read_csv(tmp_path / "out" / "comparison.csv")
    assert (written.height, written["element"][0]) == (12 * 7, "'=cmd()")
    assert main([*asked, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["elements"][0]["verdict"] == "worse"
