"""Partial losses in noisy cells, KPIs of unknown meaning, and hints at a cause."""

import numpy as np
import polars as pl

from tests.network import DEMAND, Network, cell, hours


def noisy(cells=12):
    network = Network(cells)
    for name, noise in zip(DEMAND, (0.4, 0.06, 0.2), strict=True):
        network.kpi[name] *= np.exp(network.rng.normal(0, noise, network.absent.shape))
    network.scale_demand(0, 0, 1)
    return network


def test_a_noisy_cell_at_half_its_traffic_is_found_from_the_first_hour(judge):
    network, span = noisy(), hours(22, 12, 6)
    network.scale_demand(3, span, 0.5)
    incident = judge(network).only()
    assert (incident["kind"], incident["elements"]) == ("degradation", [cell(3)])
    assert (incident["start"], incident["severity"] == "warning") == (
        network.times[span.start],
        False,
    )


def test_a_loss_in_the_afternoon_of_a_holiday_is_a_fault(judge):
    network = Network(30)
    network.scale_demand(slice(0, 8), hours(22, 6, 18), 0.3)
    network.scale_demand(slice(8, 14), hours(22, 6, 18), 1.8)
    network.scale_demand(20, hours(22, 15, 6), 0.4)
    assert [each["elements"] for each in judge(network).faults] == [[cell(20)]]


def test_a_sudden_loss_is_not_hidden_by_a_long_mild_one(detect):
    network = Network()
    network.scale_demand(3, hours(16, 0, 24 * 12), 0.62)
    network.scale_demand(3, hours(24, 12, 6), 0.3)
    starts = [each["start"] for each in detect(network, since="2026-01-19").faults]
    assert {*network.times[hours(24, 12, 2)]} & {*starts}


def unknown(network):
    network.kpi = {
        f"k{n}": network.kpi["users"] * network.rng.lognormal(0, 0.03, (12, 672)) for n in range(9)
    }
    return network


def test_unknown_kpis_alarm_by_a_jump_and_not_by_a_daily_peak(judge):
    network = unknown(Network())
    for values in network.kpi.values():
        values[:, network.hour == 8] *= 3
        values[5, hours(20, 14, 2)] *= 2.5
    incident = judge(network).only()
    assert (incident["elements"], incident["start"]) == ([cell(5)], network.times[20 * 24 + 14])


def test_unknown_kpis_that_stay_at_a_fifth_are_one_incident(judge):
    network = unknown(Network())
    for values in network.kpi.values():
        values[5, hours(16, 9, 240)] *= 0.2
    assert network.times[26 * 24] <= judge(network).only()["end"] <= network.times[26 * 24 + 9]


def test_hints_name_the_part_the_first_element_and_the_first_kpi(detect):
    network = Network(60)
    bands = np.array(["L800", "L1800", "L2600"])[np.arange(60) % 3]
    network.degrade(slice(30, 60, 3), hours(20, 10, 8))
    network.kpi["drop_rate"][33, hours(20, 8, 2)] += 6
    frame = network.frame().join(
        network.elements().with_columns(band=bands), left_on="cell", right_on="element"
    )
    cause = detect(frame).only()["root_cause"]
    assert cause["part"] == {"name": "band L800, area A1", "elements": 10}
    assert (cause["began_at"], cause["moved_first"]) == ([cell(33)], ["drop_rate"])


def test_hints_say_whether_the_nearest_sites_took_the_traffic(detect):
    network, taken, lost = Network(60), hours(20, 12, 6), hours(24, 12, 6)
    volume = network.kpi["dl_volume_mb"]
    given = volume[30:33, taken].copy()
    volume[33:36, taken] += 0.8 * given
    for span in (taken, lost):
        network.switch_off(slice(30, 33), span)
    places = network.elements().with_columns(
        latitude=59 + np.arange(60) // 3 / 100, longitude=pl.lit(10.0)
    )
    run = detect(network.frame().join(places, left_on="cell", right_on="element"))
    nearby = [
        each["root_cause"]["traffic_taken_nearby"]
        for each in sorted(run.faults, key=lambda i: i["start"])
    ]
    assert 0.5 < nearby[0] / given.sum() < 1.1
    assert nearby[1] == 0
