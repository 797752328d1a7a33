"""What a run cannot see is said, so that silence does not pass for health."""

from datetime import datetime

import numpy as np
import pytest

import kpiwatch
from kpiwatch.errors import InputWarning
from tests.network import Network, hours


def test_a_kpi_that_stops_coming_is_named_with_the_time(watch):
    network = Network(cells=3, days=12)
    network.kpi["users"][:, hours(10, 6, 42)] = np.nan
    network.kpi["drop_rate"][:, hours(8, 0, 30)] = np.nan
    network.kpi["dl_throughput_mbps"][:, hours(9, 0, 5)] = np.nan
    network.absent[:, hours(3, 0, 30)] = True
    said = {
        "users": "it has no values since 2026-01-15 06:00",
        "drop_rate": "it has no values from 2026-01-13 00:00 to 2026-01-14 06:00",
    }
    result = kpiwatch.detect(network.frame())
    assert {each.kpi: each.reason for each in result.not_judged} == said
    assert f"users: {said['users']}. The report names 1 more KPI with gaps." in result.notes
    live = watch()
    live.feed(network.frame(), 0, 24 * 8)
    live.feed(network.frame(), 24 * 8, 24 * 12)
    assert {each["kpi"]: each["reason"] for each in live.get("/not-judged")} == said


def test_a_cell_that_sleeps_at_any_hour_is_named():
    network = Network(cells=3, days=14)
    network.switch_off(1, network.rng.random(24 * 14) < 0.1, availability=100)
    network.switch_off(2, network.hour < 5, availability=100)
    (entry,) = kpiwatch.detect(network.frame()).not_judged
    assert (entry.element, entry.kpi) == ("C001", "dl_volume_mb")


def test_a_baseline_that_is_accepted_for_no_element_is_warned_of():
    accept = [{"element": name, "since": datetime(2026, 1, 8)} for name in ("C001", "C00X")]
    with pytest.warns(InputWarning, match="lacks: 'C00X'\\."):
        kpiwatch.detect(Network(cells=3, days=7).frame(), accept=accept)
