"""What must not raise an alarm, each beside the nearest thing that must."""

from datetime import UTC, datetime

import numpy as np
import pytest

from tests.network import Network, cell, hours


@pytest.mark.parametrize(("cells", "more_kpis"), [(6, 0), (300, 0), (30, 40)])
def test_ordinary_traffic_gives_almost_nothing(judge, cells, more_kpis):
    network = Network(cells, seed=cells)
    for number in range(more_kpis):
        noise = np.exp(0.1 * network.rng.standard_t(4, network.absent.shape))
        network.kpi[f"counter_{number}"] = 10 * noise * (network.kpi["users"] if number % 2 else 1)
    run = judge(network)
    assert len(run.incidents) <= 3
    assert run.chronic == []


def sleep_at_night(network, number, nights):
    for night in nights:
        network.switch_off(number, hours(night, 1, 4))
        for edge in (hours(night, 0), hours(night, 5)):
            share = network.rng.uniform(0.2, 0.9)
            network.scale_demand(number, edge, share)
            network.kpi["availability"][number, edge] = 100 * share


def nap(network, number, days):
    for day in days:
        for hour in network.rng.choice(22, 2, replace=False):
            length = network.rng.integers(1, 5)
            network.switch_off(number, hours(day, hour, length), availability=100)


@pytest.mark.parametrize("suspended", [(), range(5, 12), range(16, 23)])
def test_sleeping_cells_are_left_alone(judge, suspended):
    network = Network()
    days = [day for day in range(28) if day not in suspended]
    for number in (0, 3):
        sleep_at_night(network, number, days)
        nap(network, number + 1, days)
    run = judge(network)
    assert run.faults == []
    assert len(run.incidents) <= 1
    assert run.chronic == []


@pytest.mark.parametrize("availability", [0, 100])
def test_a_night_sleeper_that_is_off_at_noon_is_an_outage(judge, availability):
    network = Network()
    sleep_at_night(network, 0, range(28))
    network.switch_off(0, hours(20, 12, 2), availability)
    incident = judge(network).only()
    assert (incident["kind"], incident["start"]) == ("outage", network.times[20 * 24 + 12])


def test_a_napping_cell_that_never_wakes_is_an_outage(judge):
    network = Network()
    nap(network, 0, range(28))
    network.switch_off(0, hours(20, 0, 96), availability=100)
    assert judge(network).only()["kind"] == "outage"


def test_a_counter_that_was_zero_for_weeks_alerts_at_500_and_not_at_1(judge):
    network = Network()
    rejects = network.kpi["attach_rejects"] = np.zeros(network.absent.shape)
    rejects[2, hours(20, 10)], rejects[7, hours(22, 10)] = 500, 1
    incident = judge(network).only()
    assert (incident["elements"], incident["kpis"][0]) == ([cell(2)], "attach_rejects")
    assert incident["impact"]["excess_failures"] == pytest.approx(500, rel=0.01)


def test_constant_and_empty_kpis_give_nothing(judge):
    network = Network()
    network.kpi["bandwidth"] = np.full(network.absent.shape, 20.0)
    network.kpi["never_counted"] = np.full(network.absent.shape, np.nan)
    run = judge(network)
    assert run.incidents == []
    assert np.isfinite(run.scores["score"].to_numpy()).all()


def test_a_tiny_fall_and_an_improvement_give_nothing(judge):
    network = Network()
    network.kpi["rrc_attempts"] *= 1000
    network.kpi["rrc_success_rate"][:] = 99.99
    network.kpi["rrc_success_rate"][1, hours(20, 0, 48)] = 99.95
    network.kpi["drop_rate"] += 2
    network.kpi["drop_rate"][2, hours(20, 0, 48)] = 0.01
    assert judge(network).incidents == []


@pytest.mark.parametrize("count", ["rrc_attempts", "users"])
def test_half_of_two_attempts_is_chance_and_half_of_a_thousand_is_not(judge, count):
    network = Network()
    network.scale_demand(0, slice(None), 0.002 if count == "rrc_attempts" else 0.04)
    success = network.kpi["rrc_success_rate"]
    success[0], network.kpi["drop_rate"][0] = 100, 0
    network.kpi[count][0, hours(20, 12)] = 2
    success[0, hours(20, 12)] = success[5, hours(22, 12)] = 50
    success[7, hours(23, 0, 9)] = 100.2
    if count == "users":
        del network.kpi["rrc_attempts"]
    assert judge(network).only()["elements"] == [cell(5)]


def test_an_outage_has_no_echo(judge):
    network = Network()
    network.switch_off(4, hours(15, 9, 8))
    run = judge(network)
    assert run.only()["end"] == network.times[15 * 24 + 17]
    for day in (16, 22):
        echo = run.scores.filter(element=cell(4))["score"][-24 * (28 - day) + 9 :][:8]
        assert echo.max() < 3


def test_a_sharp_daily_peak_is_only_news_when_it_is_missing(judge):
    network = Network()
    for day in range(28):
        network.scale_demand(slice(None) if day != 22 else slice(1, None), hours(day, 8), 5)
    incident = judge(network).only()
    assert incident["elements"] == [cell(0)]
    assert (incident["start"], incident["end"]) == tuple(network.times[hours(22, 8, 2)])


@pytest.mark.parametrize("start", [datetime(2026, 3, 9), datetime(2026, 10, 5)])
def test_the_clocks_change(detect, start):
    network = Network(start=start.replace(tzinfo=UTC), zone="Europe/Oslo")
    network.scale_demand(slice(None), network.hour == 8, 5)
    wall_clock = network.frame()["time"].dt.convert_time_zone("Europe/Oslo")
    frame = network.frame().with_columns(wall_clock.dt.replace_time_zone(None))
    run = detect(frame, timezone="Europe/Oslo")
    assert run.incidents == []
    assert run.scores["score"].count() == frame.height


@pytest.mark.parametrize("country", [None, "NO"])
def test_a_holiday_is_demand_and_hides_no_dead_cell(judge, country):
    network = Network(30, start=datetime(2026, 3, 16, tzinfo=UTC))
    easter = hours(17, 0, 48)  # Maundy Thursday and Good Friday
    network.scale_demand(slice(0, 30, 3), easter, 0.15)
    network.scale_demand(slice(1, 30, 6), easter, 2)
    network.switch_off(3, hours(17, 11, 4))
    first, *rest = judge(network, **({"country": country} if country else {})).incidents
    assert (first["kind"], first["elements"]) == ("outage", [cell(3)])
    assert (first["start"], first["end"]) == (network.times[419], network.times[423])
    assert [incident["kind"] for incident in rest] in ([], ["demand"])


@pytest.mark.parametrize("topology", [False, True])
def test_a_full_stadium_is_one_notice_and_hides_no_fault(judge, topology):
    network = Network(60)
    network.kpi["rrc_failures"] = network.rng.poisson(0.01 * network.kpi["rrc_attempts"]) * 1.0
    match = hours(19, 18, 4)
    network.scale_demand(slice(24, 36), match, 5)
    network.kpi["rrc_failures"][24:36, match] *= 5
    network.degrade(26, hours(19, 19, 2))
    first, *rest = judge(network, topology=topology).incidents
    assert (first["kind"], first["elements"]) == ("degradation", [cell(26)])
    assert [incident["kind"] for incident in rest] in ([], ["demand"])


def test_mostly_missing_rows_are_scored_and_are_no_incident(judge):
    network = Network()
    network.absent[:2] = network.rng.random((2, len(network.times))) < 0.7
    network.absent[0, hours(20, 10, 4)] = False
    network.degrade(0, hours(20, 10, 4))
    run = judge(network)
    assert run.only()["elements"] == [cell(0)]
    own = run.scores.filter(element=cell(1))["score"]
    assert own.count() == (~network.absent[1, -len(own) :]).sum()
