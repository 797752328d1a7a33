import numpy as np
import pytest

from kpiwatch.incidents.streaks import weigh_streaks
from tests.network import Network


@pytest.mark.parametrize(("knows_demand", "hours"), [(False, 9), (True, 4)])
def test_a_deep_loss_gains_weight_once_it_has_lasted(knows_demand, hours):
    panel = Network(1, 1).panel()
    expected = 3 * panel.values.swapaxes(1, 2)
    residual, carried = np.full_like(expected, -3), np.zeros((1, 7), np.float32)
    weighted, _ = weigh_streaks(panel, expected, residual, carried, knows_demand)
    assert weighted[0, 0].tolist() == [-3] * (hours - 1) + [-6] * (25 - hours)
    assert (weighted[0, 3:] == -3).all()  # quality is left alone
