"""The state that cells are in, and where users go when their cell cannot serve them."""

from collections.abc import Iterable
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kpiwatch.simulation.events import Event, Lever
from kpiwatch.simulation.network import Cells, Habit
from kpiwatch.simulation.noise import Floats, persistent_noise
from kpiwatch.simulation.scenario import Scenario

# [cell, time] for each lever; 1 is normal. `on_air` is the share of the period that the cell
# reports as available. Of that, it is `awake` for a share, and of that, `serving` for a share.
type Conditions = dict[Lever, Floats]

_TAKEN_BY_SIBLINGS = 0.85
_TAKEN_BY_NEIGHBOURS = 0.4
_ROWS_LOST = 0.0005
_ROWS_LOST_BY_FLAKY_CELLS = 0.02
_FLAKY_CELLS = 0.02


def usual_conditions(scenario: Scenario, cells: Cells, random: np.random.Generator) -> Conditions:
    """Sleep, gaps and chronic problems: all that is no event."""
    shape = (len(cells), scenario.grid.periods)
    conditions: Conditions = {lever: np.ones(shape, np.float32) for lever in get_args(Lever)}
    at_night = cells.habit == Habit.SLEEPS_AT_NIGHT
    conditions["on_air"][at_night] = _awake_by_schedule(scenario, int(at_night.sum()), random)
    irregular = cells.habit == Habit.SLEEPS_IRREGULARLY
    conditions["awake"][irregular] = _awake_by_load(scenario, int(irregular.sum()), random)
    flaky = random.random((len(cells), 1)) < _FLAKY_CELLS
    lost = random.random(shape, np.float32) < np.where(flaky, _ROWS_LOST_BY_FLAKY_CELLS, _ROWS_LOST)
    conditions["reporting"][lost] = 0
    conditions["on_air"][cells.habit == Habit.DEAD] = 0
    conditions["drops"][cells.habit == Habit.POOR_QUALITY] = 20
    conditions["access_failures"][cells.habit == Habit.POOR_QUALITY] = 25
    return conditions


def _awake_by_schedule(scenario: Scenario, count: int, random: np.random.Generator) -> Floats:
    """Off for most of the night. The edges move a little from day to day and split periods."""
    hour, step = scenario.local_hour, scenario.step_minutes / 60
    day = np.cumsum(np.diff(hour, prepend=hour[0]) < -12)
    jitter = random.uniform(0, 0.5, (2, count, day[-1] + 1))[:, :, day]
    off = random.uniform(0, 1.5, (count, 1)) + jitter[0]
    on = random.uniform(4.5, 6, (count, 1)) + jitter[1]
    asleep = np.minimum(hour + step / 2, on) - np.maximum(hour - step / 2, off)
    awake: Floats = np.clip(1 - asleep / step, 0, 1).round(3).astype(np.float32)
    return awake


def _awake_by_load(scenario: Scenario, count: int, random: np.random.Generator) -> Floats:
    """Off for hours at a time: most nights, and on some days too."""
    need = persistent_noise(random, (count, scenario.grid.periods), 4 * scenario.periods_per_hour)
    by_day = np.cos((scenario.local_hour - 15) * (np.pi / 12))
    awake: Floats = np.clip(3 * (need + 0.6 * by_day + 0.7), 0, 1)
    return awake


def apply_events(conditions: Conditions, events: Iterable[Event], rows: slice) -> None:
    """`conditions` cover these rows of the network."""
    for event in events:
        first, stop = np.searchsorted(event.cells, [rows.start, rows.stop])
        here = event.cells[first:stop] - rows.start
        conditions[event.cause.lever][here, event.first : event.stop] *= event.strength


def served_users(cells: Cells, wanted: Floats, in_service: Floats) -> Floats:
    """Displaced users try their sector's other bands, or else nearby sites. The rest are lost."""
    sector, site = cells.sector - cells.sector[0], cells.site - cells.site[0]
    room = in_service * cells.bandwidth_mhz[:, None]
    displaced = _total_by(sector, wanted * (1 - in_service))
    covered = np.minimum(_total_by(sector, in_service), 1)
    from_siblings = _share_out(_TAKEN_BY_SIBLINGS * displaced * covered, sector, room)
    stranded = _total_by(site[np.unique(sector, return_index=True)[1]], displaced * (1 - covered))
    neighbours = cells.neighbours[np.unique(site, return_index=True)[1]] - cells.site[0]
    to_each = stranded * np.float32(_TAKEN_BY_NEIGHBOURS / neighbours.shape[1])
    arriving = np.add.reduce([_total_by(other, to_each, len(to_each)) for other in neighbours.T])
    return wanted * in_service + from_siblings + _share_out(arriving, site, room)


def _total_by(group: NDArray[np.intp], values: Floats, groups: int | None = None) -> Floats:
    members = np.arange(len(group))
    shape = (groups or int(group[-1]) + 1, len(group))
    total: Floats = csr_array((np.ones(len(group), np.float32), (group, members)), shape) @ values
    return total


def _share_out(users: Floats, group: NDArray[np.intp], room: Floats) -> Floats:
    """Divide each group's users among its cells in proportion to their room."""
    shares: Floats = (users / _total_by(group, room).clip(min=1e-6))[group] * room
    return shares
