"""From users and conditions to the KPIs that a cell would report."""

import numpy as np
from numpy.typing import NDArray

from kpiwatch.panel import HOUR, Kpi
from kpiwatch.settings import Direction, Role
from kpiwatch.simulation.conditions import Conditions, served_users
from kpiwatch.simulation.network import Cells, Habit
from kpiwatch.simulation.noise import Floats, persistent_noise

_LOW, _HIGH = Direction.LOW, Direction.HIGH
KPIS = (
    Kpi("availability_pct", Role.AVAILABILITY, _LOW, full_scale=100),
    Kpi("users_mean", Role.LOAD, _LOW),
    Kpi("rrc_setup_attempts", Role.LOAD, _LOW),
    Kpi("rrc_setup_successes", Role.SUCCESS_COUNT, _LOW, "rrc_setup_attempts"),
    Kpi("erab_setup_attempts", Role.LOAD, _LOW),
    Kpi("erab_success_rate", Role.SUCCESS_RATIO, _LOW, "erab_setup_attempts", full_scale=100),
    Kpi("erab_drops", Role.FAILURE_COUNT, _HIGH, "erab_setup_attempts"),
    Kpi("handover_success_rate", Role.SUCCESS_RATIO, _LOW, "rrc_setup_attempts", False, 100),
    Kpi("volume_dl_mb", Role.TRAFFIC, _LOW),
    Kpi("throughput_dl_mbps", Role.THROUGHPUT, _LOW),
    Kpi("prb_utilisation_dl_pct", Role.LOAD, _LOW, full_scale=100),
    Kpi("cqi_mean", Role.RADIO_QUALITY, _LOW),
    Kpi("interference_ul_dbm", Role.RADIO_QUALITY, _HIGH),
)

_CONNECTIONS_PER_USER_HOUR = 120
_HANDOVERS_PER_CONNECTION = 0.2
_MBPS_PER_USER = 0.35
_MBPS_PER_MHZ_AND_CQI = 0.2
_CAMPED_ON_A_SLEEPING_CELL = 0.3  # it keeps counting some users, though it serves none
_LOAD_OF_A_CONGESTED_CELL = 2.5  # times its capacity, in the busy hour
_USUAL_CQI = 10.0


class Counters:
    """Draws the KPIs of one block of cells. Every array is [cell, time]."""

    def __init__(
        self, cells: Cells, conditions: Conditions, per_hour: int, random: np.random.Generator
    ) -> None:
        self._cells, self._conditions, self._per_hour = cells, conditions, per_hour
        # A count uses up more or fewer random numbers according to its size. With a stream apart
        # for counts, a fault leaves the noise of every other cell and period as it was.
        self._random, self._counting = random.spawn(2)

    def measure(self, wanted: Floats) -> dict[str, Floats]:
        state = self._conditions
        switched_on = state["on_air"] * state["awake"]
        wanted = wanted * state["demand"]
        users = served_users(self._cells, wanted, switched_on * state["serving"])
        camped = _CAMPED_ON_A_SLEEPING_CELL * wanted * switched_on * (1 - state["serving"])
        rise_db = 10 * np.log10(state["interference"])
        signalling, admitted = self._signalling(users, stress=1 + rise_db / 5)
        kpis = signalling | self._user_plane(users * admitted, rise_db)
        for name in ("throughput_dl_mbps", "cqi_mean"):
            kpis[name][kpis["volume_dl_mb"] == 0] = np.nan
        kpis["interference_ul_dbm"][state["on_air"] == 0] = np.nan
        kpis["availability_pct"] = 100 * state["on_air"]
        kpis["users_mean"] = users * admitted + camped
        return kpis

    def _signalling(self, users: Floats, stress: Floats) -> tuple[dict[str, Floats], Floats]:
        """The counts, each drawn out of the one before, and the share of users who get a bearer."""
        state, draw = self._conditions, self._counting
        bad_spell = np.exp(0.3 * self._noise(hours=2)) * stress
        access = self._chance(0.002, bad_spell * state["access_failures"])
        bearer = self._chance(0.0015, bad_spell * state["bearer_failures"])
        drop = self._chance(0.002, bad_spell * state["drops"])
        handover = self._chance(0.008, bad_spell * state["handover_failures"])
        per_user = self._per_cell(0.2) * (_CONNECTIONS_PER_USER_HOUR / self._per_hour)
        retries = 1 + access
        attempts = draw.poisson(users * per_user * retries * np.exp(0.05 * self._noise(hours=1)))
        connected = attempts - draw.binomial(attempts, access)
        bearer_attempts = connected + draw.poisson(0.3 * connected)
        bearers = bearer_attempts - draw.binomial(bearer_attempts, bearer)
        handovers = draw.poisson(_HANDOVERS_PER_CONNECTION * connected)
        handed_over = handovers - draw.binomial(handovers, handover)
        kpis = {
            "rrc_setup_attempts": attempts.astype(np.float32),
            "rrc_setup_successes": connected.astype(np.float32),
            "erab_setup_attempts": bearer_attempts.astype(np.float32),
            "erab_success_rate": _percentage(bearers, bearer_attempts),
            "erab_drops": draw.binomial(bearers, drop).astype(np.float32),
            "handover_success_rate": _percentage(handed_over, handovers),
        }
        return kpis, retries * (1 - access) * (1 - bearer) * (bearers > 0)

    def _user_plane(self, users: Floats, rise_db: Floats) -> dict[str, Floats]:
        """Radio quality sets a cell's capacity. Traffic fills it; throughput is what is left."""
        cells, backhaul = self._cells, self._conditions["backhaul"]
        few_users = np.sqrt(1 + 3 / np.maximum(users, 0.5))
        cqi = _USUAL_CQI * self._per_cell(0.08) + 0.2 * few_users * self._noise(hours=2)
        cqi = np.clip(cqi - 0.12 * rise_db, 1, 15)
        capacity = cells.bandwidth_mhz[:, None] * _MBPS_PER_MHZ_AND_CQI * cqi
        appetite = self._appetite() * np.exp(0.12 * few_users * self._noise(hours=0.7))
        load = np.tanh(users * appetite * np.sqrt(backhaul) / capacity)
        speed = capacity * (1 - 0.85 * load) * np.exp(0.06 * few_users * self._noise(hours=0.7))
        floor_dbm = -118 * self._per_cell(0.012) + 0.4 * self._noise(hours=3)
        return {
            "volume_dl_mb": capacity * load * (HOUR / self._per_hour / 8),
            "throughput_dl_mbps": speed * backhaul,
            "prb_utilisation_dl_pct": 100 * load,
            "cqi_mean": cqi,
            "interference_ul_dbm": floor_dbm + 4 * load + rise_db,
        }

    def _appetite(self) -> Floats:
        """[cell, 1]: the Mbit/s that a user asks for."""
        cells = self._cells
        capacity = cells.bandwidth_mhz * _MBPS_PER_MHZ_AND_CQI * _USUAL_CQI
        too_much = _LOAD_OF_A_CONGESTED_CELL * capacity / cells.busy_hour_users
        usual = _MBPS_PER_USER * self._per_cell(0.15)
        return np.where((cells.habit == Habit.CONGESTED)[:, None], too_much[:, None], usual)

    def _chance(self, usual: float, factor: Floats) -> Floats:
        """A probability that grows with the factor, and stays below 1."""
        odds = usual * self._per_cell(0.4) * factor
        chance: Floats = odds / (1 + odds)
        return chance

    def _per_cell(self, spread: float) -> Floats:
        return self._random.lognormal(0, spread, (len(self._cells), 1)).astype(np.float32)

    def _noise(self, hours: float) -> Floats:
        shape = (len(self._cells), self._conditions["on_air"].shape[1])
        return persistent_noise(self._random, shape, hours * self._per_hour)


def _percentage(part: NDArray[np.int64], whole: NDArray[np.int64]) -> Floats:
    """Undefined, rather than 0 or 100, where there was no attempt."""
    undefined = np.full(part.shape, np.nan, np.float32)
    percentage: Floats = np.divide(100 * part, whole, out=undefined, where=whole > 0)
    return percentage
