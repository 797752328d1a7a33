"""Planted faults keep the counters consistent, and touch nothing else."""

import numpy as np
import pytest

import kpiwatch
from benchmarks.planting import GRADES, Planter
from tests.network import Network


@pytest.mark.parametrize("seed", range(3))
def test_every_grade(seed):
    network = Network(90, 14, seed)
    attempts = network.kpi["rrc_attempts"]
    network.kpi |= {
        "rrc_successes": attempts - 1,
        "c1": 3 * attempts,
        "c2": network.rng.random(attempts.shape),
    }
    panel = kpiwatch.read(network.frame()).take(np.arange(90))
    planter, column = Planter(panel), [kpi.name for kpi in panel.kpis].index
    faults = planter.draw(GRADES, 100, np.random.default_rng(seed))
    values, inside = planter.plant(faults).values, np.zeros(attempts.shape, bool)
    assert [fault.grade for fault in faults] == list(GRADES)
    for fault in faults:
        at = np.s_[fault.rows, fault.periods]
        assert fault.periods.start >= 100
        assert not inside[fault.rows].any()
        inside[at], left = True, (values[at] + 1e-6) / (panel.values[at] + 1e-6)
        assert (left != 1).any()
        if fault.grade.sort == "partial loss":
            assert left[..., [column("users"), column("c1")]] == pytest.approx(
                fault.grade.left, abs=0.01
            )
            assert (left[..., [column("c2"), column("availability")]] == 1).all()
    assert (values[~inside] == panel.values[~inside]).all()
    assert not (values[..., column("rrc_successes")] > values[..., column("rrc_attempts")]).any()
