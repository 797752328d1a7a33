"""What is learned of when an element is off."""

import numpy as np
import pytest

from kpiwatch.incidents.habits import Habits, learn_habits
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.panel.runs import spans_of
from tests.network import Network


def habits_of(network, rows=slice(None)):
    panel = network.panel().take(np.arange(len(network.names))[rows])
    return learn_habits(panel, local_calendar(panel.grid))


@pytest.mark.parametrize("seed", range(3))
def test_elements_are_studied_together_as_they_are_one_by_one(seed):
    network = Network(cells=9, days=21, seed=seed)
    chance = network.rng.random(network.absent.shape)
    network.switch_off(1, network.hour < 5)
    network.switch_off(2, (network.hour < 5) & (chance[2] < 0.5), availability=100)
    network.switch_off(3, chance[3] < 0.1, availability=100)
    network.switch_off(4, np.array([time.weekday() >= 5 for time in network.local]))
    network.absent[6:] = chance[6:] < np.array([[0.01], [0.3], [0.8]])
    together = habits_of(network)
    alone = Habits.join([habits_of(network, [row]) for row in range(9)])
    np.testing.assert_equal(together.to_arrays(), alone.to_arrays())
    assert together.idle.usual.all(axis=(1, 2)).nonzero()[0].tolist() == [3]
    for row in (7, 8):
        gaps = [
            stop - start for start, stop in spans_of(network.absent[row]) if 0 < start < stop < 504
        ]
        assert together.absent.longest[row] == 2 * np.quantile(gaps, 0.9, method="lower") + 24
