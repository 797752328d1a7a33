"""Faults of many elements: what is one incident, what is two, and what is no fault at all."""

import numpy as np
import pytest

from tests.network import Network, cell, hours

ALSO_LIVE = True


def test_an_area_that_degrades_is_one_incident_that_names_it(judge):
    network = Network(180, sites_per_area=30)
    for site in range(30, 60):
        periods = hours(20, 10 + site % 2, 6)
        network.degrade(slice(3 * site, 3 * site + 3), periods)
        network.scale_demand(slice(3 * site, 3 * site + 3), periods, 0.6)
    incident = judge(network, topology=True).faults[0]
    assert (incident["kind"], len(incident["elements"])) == ("degradation", 90)
    assert "area A1" in incident["summary"]


@pytest.mark.parametrize("topology", [False, True])
def test_two_cells_far_apart_are_two_incidents(judge, topology):
    network = Network(60)
    network.switch_off([2, 50], hours(20, 10, 3))
    incidents = judge(network, topology=topology).incidents
    assert sorted(incident["elements"] for incident in incidents) == [[cell(2)], [cell(50)]]


@pytest.mark.parametrize("length", [1, 6])
def test_no_rows_at_all_is_one_collection_incident(judge, length):
    network = Network()
    network.absent[:, hours(20, 10, length)] = True
    incident = judge(network).only()
    assert (incident["kind"], incident["start"]) == ("collection", network.times[490])


def test_an_area_that_loses_traffic_and_availability_is_an_outage(judge):
    network = Network(90)
    network.scale_demand(slice(30, 60), hours(20, 10, 8), 0.3)
    network.kpi["availability"][30:60, hours(20, 10, 8)] = 30
    network.scale_demand(slice(60, 70), hours(20, 10, 8), 2)
    (incident,) = judge(network, topology=True).faults
    assert (incident["kind"], incident["severity"]) == ("outage", "critical")
    assert len(incident["elements"]) == 30


def test_a_whole_fleet_that_loses_traffic_is_no_holiday(judge):
    network = Network(30)
    network.scale_demand(slice(None), hours(20, 8, 12), 0.3)
    assert judge(network).only()["kind"] == "degradation"


def test_a_site_at_60_percent_is_one_outage_stated_in_minutes(judge):
    network = Network()
    network.kpi["availability"][3:6, hours(20, 10)] = 60
    network.scale_demand(slice(3, 6), hours(20, 10), 0.6)
    incident = judge(network, topology=True).only()
    assert (incident["kind"], len(incident["elements"])) == ("outage", 3)
    assert incident["impact"]["minutes_unavailable"] == pytest.approx(72)
    assert "72 minutes" in incident["summary"]


@pytest.mark.parametrize("fault", ["switch_off", "degrade"])
def test_three_cells_in_step_are_one_incident_without_topology(judge, fault):
    network = Network(30)
    getattr(network, fault)([2, 11, 25], hours(20, 10, 4))
    assert sorted(judge(network).only()["elements"]) == [cell(2), cell(11), cell(25)]


def test_a_loss_that_siblings_absorb_ranks_lower(judge):
    network = Network(30)
    first, second = hours(20, 10, 6), hours(22, 10, 6)
    network.scale_demand(0, slice(None), 1.5)  # the busier of the two
    for name in ("dl_volume_mb", "users"):
        network.kpi[name][1:3, first] += network.kpi[name][0, first] / 2
    network.switch_off(0, first)
    network.switch_off(9, second)
    incidents = judge(network, topology=True).incidents
    assert [incident["elements"] for incident in incidents] == [[cell(9)], [cell(0)]]


@pytest.mark.parametrize("share", [0.25, 0.6])
def test_an_unfinished_last_period_is_one_notice(judge, share):
    network = Network(30)
    network.scale_demand(slice(None), -1, share)
    incident = judge(network).only()
    assert (incident["kind"], incident["start"]) == ("collection", network.times[-1])


@pytest.mark.parametrize("factor", [1000, 1 / 1024, 8])
def test_a_new_unit_is_one_notice_and_hides_no_fault(judge, factor):
    network = Network(30)
    network.kpi["dl_volume_mb"][:, 18 * 24 :] *= factor
    network.kpi["dl_volume_mb"][3, hours(24, 10, 6)] *= 0.2
    fault, notice = judge(network).incidents
    assert (fault["kind"], fault["elements"]) == ("degradation", [cell(3)])
    assert (notice["kind"], notice["kpis"]) == ("collection", ["dl_volume_mb"])


def test_a_cell_that_stays_dead_after_its_area_recovers_has_its_own_incident(judge):
    network = Network(60)
    network.switch_off(slice(0, 30), hours(26, 10, 4))
    network.switch_off(7, slice(26 * 24 + 10, None))
    own, area = sorted(judge(network, topology=True).incidents, key=lambda i: len(i["elements"]))
    assert (area["open"], area["end"]) == (False, network.times[26 * 24 + 14])
    assert (own["open"], own["elements"]) == (True, [cell(7)])


def test_a_long_site_fault_does_not_swallow_a_later_outage(judge):
    network = Network()
    network.degrade(slice(3, 5), slice(16 * 24, None))
    network.switch_off(5, hours(22, 10, 3))
    incidents = judge(network, topology=True).incidents
    assert [(each["kind"], len(each["elements"])) for each in incidents] == [
        ("degradation", 2),
        ("outage", 1),
    ]


def test_a_storm_with_ragged_edges_is_one_incident(judge):
    network = Network(40)
    for number in range(30):
        network.degrade(number, hours(20, number % 9, 12 + number % 13))
    assert len(judge(network).only()["elements"]) == 30


def test_seconds_of_downtime_count_as_availability(judge):
    network = Network()
    network.kpi["pmCellDowntimeAuto"] = 0 * network.kpi.pop("availability")
    network.kpi["pmCellDowntimeAuto"][3:6, hours(20, 10)] = 1440
    incident = judge(network, topology=True).only()
    assert (incident["kind"], incident["impact"]["minutes_unavailable"]) == ("outage", 72)


def test_noise_on_a_site_is_not_absorbed_traffic(detect):
    network = Network(30)
    network.kpi["dl_volume_mb"] *= np.exp(network.rng.normal(0, 0.3, network.absent.shape))
    for site in range(10):
        network.switch_off(3 * site, hours(5 + 2 * site, 12, 4))
    absorbed = [i["impact"]["traffic_absorbed"] for i in detect(network, topology=True).incidents]
    assert len(absorbed) == 10
    assert sum(taken > 0 for taken in absorbed) <= 1


@pytest.mark.parametrize(("factor", "day"), [(1 / 8, 18), (1e-3, 24), (1000, 8)])
def test_a_new_unit_is_found_in_noisy_traffic(detect, factor, day):
    network = Network(30)
    network.kpi["dl_volume_mb"] *= np.exp(network.rng.normal(0, 0.6, network.absent.shape))
    network.kpi["dl_volume_mb"][:, day * 24 :] *= factor
    incident = detect(network).only()
    assert (incident["kind"], incident["start"]) == ("collection", network.times[day * 24])
    assert f"{max(factor, 1 / factor):,.0f} times" in incident["summary"]


def test_a_holiday_excuses_no_cell_whose_users_stayed(judge):
    network = Network(12)
    holiday = hours(22, 0, 48)
    network.scale_demand(slice(1, 12, 3), holiday, 0.25)
    network.scale_demand(slice(2, 12, 3), holiday, 1.6)
    network.kpi["dl_volume_mb"][0, hours(22, 10, 6)] *= 0.1
    fault, notice = judge(network, topology=True).incidents
    assert (fault["kind"], fault["elements"], notice["kind"]) == (
        "degradation",
        [cell(0)],
        "demand",
    )


@pytest.mark.parametrize(("length", "with_users"), [(8, False), (72, True)])
def test_a_fleet_left_with_a_tenth_of_its_traffic_has_no_new_unit(judge, length, with_users):
    network = Network(30)
    if with_users:
        network.scale_demand(slice(None), slice(-length, None), 0.1)
    else:
        network.kpi["dl_volume_mb"][:, -length:] *= 0.1
    incident = judge(network).only()
    assert (incident["kind"], incident["open"]) == ("degradation", True)
