"""Faults of one element: found at their onset, named rightly and reported once."""

import numpy as np
import pytest

from tests.network import Network, cell, hours

ALSO_LIVE = True


def span(incident, network):
    """An incident's periods."""
    first, end = ((incident[key] - network.times[0]).total_seconds() for key in ("start", "end"))
    return slice(int(first // 3600), int(end // 3600))


@pytest.mark.parametrize("length", [1, 6])
def test_a_cell_that_counts_users_but_carries_nothing_is_an_outage(judge, length):
    network = Network()
    network.kpi["dl_volume_mb"][3, hours(20, 14, length)] = 0
    incident = judge(network).only()
    assert (incident["kind"], incident["elements"]) == ("outage", [cell(3)])
    assert span(incident, network) == hours(20, 14, length)
    assert incident["kpis"][0] == "dl_volume_mb"


def test_absent_rows_are_silent_from_the_first(judge):
    network = Network()
    network.absent[3, hours(20, 10, 6)] = True
    incident = judge(network).only()
    assert (incident["kind"], span(incident, network)) == ("silent", hours(20, 10, 6))


def test_ten_days_at_a_fifth_are_one_incident(judge):
    network = Network()
    lost = 0.8 * network.kpi["dl_volume_mb"][3, hours(15, 0, 240)].sum()
    network.scale_demand(3, hours(15, 0, 240), 0.2)
    run = judge(network)
    incident = run.only()
    assert (incident["kind"], incident["open"]) == ("degradation", False)
    assert span(incident, network) == hours(15, 0, 240)
    assert incident["impact"]["traffic_lost"] == pytest.approx(lost, rel=0.1)
    assert run.affected_periods == 240


@pytest.mark.parametrize("first_day", [2, 9])
def test_looking_back_finds_ten_bad_days_wherever_they_lie(detect, first_day):
    network = Network()
    network.scale_demand(3, hours(first_day, 0, 240), 0.2)
    assert span(detect(network).only(), network) == hours(first_day, 0, 240)


@pytest.mark.parametrize(("days", "kind"), [(26, "degradation"), (50, "shift")])
def test_a_harmful_new_level_stays_open_and_becomes_a_shift(judge, days, kind):
    network = Network(days=days)
    network.scale_demand(3, slice(16 * 24, None), 0.4)
    incident = judge(network).only()
    assert (incident["kind"], incident["open"]) == (kind, True)
    assert incident["start"] == network.times[16 * 24]


def test_a_harmless_new_level_is_accepted_unasked(judge):
    network = Network(days=50)
    network.scale_demand(3, slice(16 * 24, None), 2.5)
    incident = judge(network).only()
    assert (incident["kind"], incident["open"], incident["severity"]) == ("shift", False, "warning")


def test_an_accepted_level_is_the_new_baseline(judge, tmp_path):
    network = Network(days=50)
    network.scale_demand(3, slice(16 * 24, None), 0.4)
    network.scale_demand(3, hours(45, 10, 6), 0.3)
    accepted = network.times[33 * 24]
    config = tmp_path / "kpiwatch.toml"
    config.write_text(f'[[accept]]\nelement = "{cell(3)}"\nsince = {accepted.isoformat()}\n')
    shift, later = judge(network, config=config).incidents
    assert (shift["kind"], shift["end"]) == ("shift", accepted)
    assert span(later, network) == hours(45, 10, 6)


def test_two_spikes_one_step_apart_are_one_incident(judge):
    network = Network()
    for hour in (10, 12):
        network.kpi["drop_rate"][3, hours(20, hour)] = 12
    run = judge(network)
    assert span(run.only(), network) == hours(20, 10, 3)
    highest = run.scores.top_k(2, by="score")["time"]
    assert network.times[20 * 24 + 12] in highest


def test_a_removed_cell_gets_one_notice_and_is_retired(judge):
    network = Network(days=40)
    network.absent[3, 18 * 24 :] = True
    incident = judge(network).only()
    assert (incident["kind"], incident["open"]) == ("silent", False)
    assert "retired" in incident["summary"]


def test_three_days_are_enough(detect):
    network = Network(days=3)
    network.degrade(3, hours(1, 10, 4))
    assert span(detect(network).only(), network) == hours(1, 10, 4)


def test_an_incident_in_a_maintenance_window_is_shown_and_marked(judge, tmp_path):
    network = Network()
    network.switch_off(3, hours(20, 10, 3))
    network.switch_off(7, hours(22, 10, 9))  # overruns its window
    windows = tmp_path / "planned.csv"
    windows.write_text(
        "element,start,end\n"
        f"{cell(3)},2026-01-25 10:00,2026-01-25 13:00\n"
        f"{cell(7)},2026-01-27 10:00,2026-01-27 13:00\n"
    )
    incidents = judge(network, maintenance=windows).incidents
    assert [(each["elements"], each["maintenance"]) for each in incidents] == [
        ([cell(7)], False),
        ([cell(3)], True),
    ]


@pytest.mark.parametrize("fault", ["outage", "loss", "quality"])
def test_looking_back_finds_a_fault_on_the_second_day_of_a_week(detect, fault):
    network, periods = Network(days=7), hours(1, 9, 8)
    {
        "outage": lambda: network.switch_off(3, periods),
        "loss": lambda: network.scale_demand(3, periods, 0.3),
        "quality": lambda: network.degrade(3, periods),
    }[fault]()
    assert span(detect(network).only(), network) == periods


@pytest.mark.parametrize("blanks", [1, 4])
def test_blank_rows_and_then_no_availability_are_one_outage(judge, blanks):
    network = Network()
    for values in network.kpi.values():
        values[3, hours(20, 10, blanks)] = np.nan
    network.switch_off(3, hours(20, 10 + blanks, 3))
    incident = judge(network).only()
    assert (incident["kind"], span(incident, network)) == ("outage", hours(20, 10, blanks + 3))


def test_an_outage_that_is_slow_to_end_gives_both_of_its_lengths(judge):
    network = Network()
    network.switch_off(3, hours(20, 10, 3))
    network.scale_demand(3, hours(20, 13), 0.1)
    assert (
        "out of service for 3 hours, and affected for 4 hours:" in judge(network).only()["summary"]
    )


def dead(network):
    network.switch_off(3, slice(None))


def far_worse_than_peers(network):
    network.kpi["drop_rate"][3] += 8


def congests_every_evening(network):
    network.kpi["dl_throughput_mbps"][3, (network.hour >= 19) & (network.hour < 22)] *= 0.1


def fills_up_every_evening(network):
    used = network.kpi["prb_utilisation_pct"] = 0.6 * network.kpi["users"]
    used[3, (network.hour >= 19) & (network.hour < 22)] = 98


def drops_out_at_the_same_hour(network):
    for day in range(1, 28, 3):
        network.switch_off(3, hours(day, 14, 2))


def drops_out_at_any_hour(network):
    for day in range(1, 28, 4):
        network.switch_off(3, hours(day, network.rng.integers(8, 21), 2))


@pytest.mark.parametrize(
    ("ailment", "problem"),
    [
        (dead, "dead"),
        (far_worse_than_peers, "worse_than_peers"),
        (congests_every_evening, "worse_than_peers"),
        (fills_up_every_evening, "congested"),
        (drops_out_at_the_same_hour, "repeat_offender"),
        (drops_out_at_any_hour, "repeat_offender"),
    ],
)
def test_what_is_always_bad_is_one_chronic_entry(judge, ailment, problem):
    network = Network()
    ailment(network)
    run = judge(network)
    assert run.incidents == []
    assert [(entry["element"], entry["problem"]) for entry in run.chronic] == [(cell(3), problem)]


def test_a_repeat_offender_is_counted_and_its_long_outage_is_still_an_incident(detect):
    network = Network()
    drops_out_at_the_same_hour(network)
    assert [(e["count"], e["downtime_minutes"]) for e in detect(network).chronic] == [(9, 9 * 120)]
    network.switch_off(3, hours(20, 6, 16))
    assert span(detect(network).only(), network) == hours(20, 6, 16)


def test_a_target_in_the_config_is_checked(detect, tmp_path):
    network = Network()
    network.kpi["rrc_success_rate"][3] -= 0.8
    config = tmp_path / "kpiwatch.toml"
    config.write_text("[kpis.rrc_success_rate]\ntarget = 99\n")
    (entry,) = detect(network, config=config).chronic
    assert (entry["element"], entry["problem"]) == (cell(3), "misses_target")
    assert (entry["value"], entry["reference"]) == pytest.approx((98.8, 99), abs=0.1)


def test_a_fault_that_fills_the_judged_day_is_not_chronic(detect):
    network = Network()
    network.switch_off(3, hours(27, 0, 24))
    network.degrade(7, hours(27, 0, 24))
    run = detect(network, since=network.times[27 * 24].isoformat())
    assert (len(run.incidents), run.chronic) == (2, [])


def test_ten_days_at_a_fifth_are_found_in_very_noisy_traffic(judge):
    network = Network()
    network.kpi["dl_volume_mb"] *= np.exp(network.rng.normal(0, 0.7, network.absent.shape))
    network.kpi["dl_volume_mb"][3, hours(16, 0, 240)] *= 0.2
    found = span(judge(network).only(), network)
    assert (found.start, found.stop) == pytest.approx((16 * 24, 26 * 24), abs=24)


def test_one_short_period_of_heavy_failures_is_found(detect):
    network = Network(6, days=4 * 12)
    network.times = [network.times[0] + (time - network.times[0]) / 12 for time in network.times]
    network.kpi = {name: network.kpi[name] for name in ("rrc_attempts", "rrc_success_rate")}
    network.kpi["rrc_attempts"][:] = 1000
    network.kpi["rrc_success_rate"][3, 900] = 50
    incident = detect(network).only()
    assert (incident["start"], incident["end"]) == tuple(network.times[900:902])


def test_a_sharp_peak_among_long_and_mild_repeats_is_still_an_incident(detect):
    network = Network()
    for day in range(4, 24, 3):
        network.kpi["rrc_success_rate"][1, hours(day, 9 + day % 5, 6)] -= 4
    network.kpi["rrc_success_rate"][1, hours(14, 15)] -= 25
    assert detect(network).only()["start"] == network.times[14 * 24 + 15]


def test_the_deepest_of_a_long_record_is_an_incident_though_its_weeks_were_bad(detect):
    network = Network(cells=3, days=100)
    for day in range(4, 96, 4):
        network.kpi["rrc_success_rate"][1, hours(day, 9 + day % 5, 4)] -= 9 if day > 70 else 4
    network.kpi["rrc_success_rate"][1, hours(82, 15, 4)] -= 20
    assert detect(network).only()["start"] == network.times[82 * 24 + 15]


def test_the_sentence_names_the_kpi_that_decides_the_rank(detect):
    network = Network()
    network.kpi["rrc_success_rate"][1, hours(20, 9, 6)] -= 9
    assert "dl_throughput_mbps" not in detect(network).only()["summary"]
    network.kpi["dl_throughput_mbps"][1, hours(20, 9, 6)] *= 0.55
    incident = detect(network).only()
    assert incident["kpis"][0] == "rrc_success_rate"
    assert "expected; dl_throughput_mbps was" in incident["summary"]


def test_a_gap_in_figures_of_the_whole_network_is_one_of_collection(detect):
    network = Network(cells=1)
    network.absent[0, hours(20, 9, 12)] = True
    assert detect(network).only()["kind"] == "silent"
    assert detect(network.frame().drop("cell")).only()["kind"] == "collection"


def test_a_repeat_offender_that_is_down_now_is_an_incident_too(judge):
    network = Network()
    drops_out_at_any_hour(network)
    network.switch_off(3, slice(-2, None))
    run = judge(network)
    assert (run.only()["open"], len(run.chronic)) == (True, 1)


def test_a_failure_count_is_compared_with_its_peers_by_attempts(detect):
    network = Network()
    rate = np.where(np.arange(12) == 3, 0.06, 0.003)[:, None]
    network.kpi["dropped_calls"] = network.rng.poisson(rate * network.kpi["rrc_attempts"]) * 1.0
    (entry,) = detect(network).chronic
    assert (entry["element"], entry["value"]) == (cell(3), pytest.approx(0.06, rel=0.1))
