"""Rows that the management system marks as suspect or incomplete, and ratios from counters."""

import numpy as np
import polars as pl

from tests.network import Network, cell, hours


def marked(network, cells, periods):
    suspect = np.zeros_like(network.absent)
    suspect[cells, periods] = True
    plain = network.frame
    network.frame = lambda: plain().with_columns(Integrity=np.where(suspect, 40, 100).ravel())
    return network


def test_a_dip_in_them_is_a_collection_problem(judge):
    network, span = Network(), hours(20, 9, 5)
    network.scale_demand(3, span, 0.3)
    network.degrade(3, span)
    incident = judge(marked(network, 3, span)).only()
    assert (incident["kind"], incident["elements"]) == ("collection", [cell(3)])
    assert (incident["start"], incident["end"]) == (
        network.times[span.start],
        network.times[span.stop],
    )
    assert "suspect or incomplete" in incident["summary"]


def test_the_whole_fleet_at_once_is_one_problem(judge):
    network, span = Network(), hours(20, 9, 3)
    network.switch_off(slice(None), span, availability=100)
    incident = judge(marked(network, slice(None), span)).only()
    assert (incident["kind"], len(incident["elements"])) == ("collection", 12)


def test_with_usual_values_they_are_nothing(judge):
    run = judge(marked(Network(), 3, hours(20, 9, 5)))
    assert not run.incidents
    assert not run.scores["score"].has_nulls()


def test_they_begin_an_outage(judge):
    network = Network()
    network.scale_demand(3, hours(20, 9), 0.2)
    network.switch_off(3, hours(20, 10, 4))
    incident = judge(marked(network, 3, hours(20, 9, 5))).only()
    assert (incident["kind"], incident["start"]) == ("outage", network.times[20 * 24 + 9])


def test_they_are_not_learned_from(detect):
    network, span = Network(), hours(2, 0, 24 * 11)
    network.scale_demand(3, span, 0.2)
    assert not detect(marked(network, 3, span), since=network.times[21 * 24].isoformat()).incidents


def test_a_formula_alarms_by_its_attempts_and_counts_the_failures(detect, tmp_path):
    network, span = Network(), hours(20, 9, 3)
    attempts = network.kpi["rrc_attempts"]
    attempts[1] = np.random.default_rng(0).poisson(2, attempts.shape[1])
    attempts[1, span], attempts[2, span] = 2, 1_000
    successes = np.random.default_rng(1).binomial(attempts.astype(int), 0.996)
    successes[1, span.start], successes[2, span] = 1, 500
    network.kpi = {"C1": attempts, "C2": successes}
    config = tmp_path / "kpis.toml"
    config.write_text("""kpis.rrc_sr.formula = '100 * "C2" / "C1"'""")
    incident = detect(network.frame().with_columns(pl.col("C1").cast(int)), config=config).only()
    assert (incident["elements"], incident["kpis"][0]) == ([cell(2)], "rrc_sr")
    assert abs(incident["impact"]["excess_failures"] - 3 * 496) < 10
