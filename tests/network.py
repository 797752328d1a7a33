"""A small, plain network for tests to break by hand. It shares no code with the simulator."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from kpiwatch.panel import Kpi, Panel, TimeGrid
from kpiwatch.settings import Direction, Role

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
DEMAND = ("dl_volume_mb", "users", "rrc_attempts")
KPIS = (
    Kpi("dl_volume_mb", Role.TRAFFIC, Direction.LOW),
    Kpi("users", Role.LOAD, Direction.LOW),
    Kpi("rrc_attempts", Role.LOAD, Direction.LOW),
    Kpi("rrc_success_rate", Role.SUCCESS_RATIO, Direction.LOW, "rrc_attempts", full_scale=100),
    Kpi("drop_rate", Role.FAILURE_RATIO, Direction.HIGH, "rrc_attempts", False, full_scale=100),
    Kpi("dl_throughput_mbps", Role.THROUGHPUT, Direction.LOW),
    Kpi("availability", Role.AVAILABILITY, Direction.LOW, full_scale=100),
)


def hours(day, hour=0, length=1):
    """The periods of an hourly network from this hour of this day, both counted from 0."""
    return slice(24 * day + hour, 24 * day + hour + length)


def cell(number):
    return f"C{number:03}"


class Network:
    """Hourly cells, three to a site. `kpi[name]` and `absent` are [cell, period] arrays."""

    def __init__(self, cells=12, days=28, seed=0, start=MONDAY, zone="UTC", sites_per_area=10):
        self.rng = rng = np.random.default_rng(seed)
        self.times = [start + timedelta(hours=hour) for hour in range(24 * days)]
        self.local = [time.astimezone(ZoneInfo(zone)) for time in self.times]
        self.hour = np.array([time.hour for time in self.local])
        weekend = np.array([time.weekday() >= 5 for time in self.local])
        shape = (cells, len(self.times))
        rhythm = (0.6 - 0.45 * np.cos(2 * np.pi * (self.hour - 4) / 24)) * (1 - 0.2 * weekend)
        wander = rng.normal(0, 0.06, shape)
        for period in range(1, shape[1]):
            wander[:, period] += 0.6 * wander[:, period - 1]
        demand = rng.uniform(0.8, 1.25, (cells, 1)) * rhythm * np.exp(wander)
        attempts = rng.poisson(2000 * demand)
        self.kpi = {
            "dl_volume_mb": 5000 * demand * np.exp(0.05 * rng.standard_t(5, shape).clip(-8, 8)),
            "users": 60 * demand * np.exp(rng.normal(0, 0.03, shape)),
            "rrc_attempts": attempts.astype(float),
            "rrc_success_rate": 100 - 100 * rng.binomial(attempts, 0.004) / attempts,
            "drop_rate": 100 * rng.binomial(attempts, 0.005) / attempts,
            "dl_throughput_mbps": 30 * np.exp(0.05 * rng.standard_t(5, shape).clip(-8, 8)),
            "availability": np.full(shape, 100.0),
        }
        self.absent = np.zeros(shape, bool)
        self.names = [cell(number) for number in range(cells)]
        self.sites = [f"S{number // 3:02}" for number in range(cells)]
        self.areas = [f"A{number // (3 * sites_per_area)}" for number in range(cells)]

    def scale_demand(self, cells, periods, factor):
        for name in DEMAND:
            self.kpi[name][cells, periods] *= factor
        self.kpi["rrc_attempts"] = self.kpi["rrc_attempts"].round()

    def switch_off(self, cells, periods, availability=0.0):
        self.scale_demand(cells, periods, 0)
        for name in ("rrc_success_rate", "drop_rate", "dl_throughput_mbps"):
            self.kpi[name][cells, periods] = np.nan
        self.kpi["availability"][cells, periods] = availability

    def degrade(self, cells, periods):
        self.kpi["rrc_success_rate"][cells, periods] -= 15
        self.kpi["drop_rate"][cells, periods] += 6
        self.kpi["dl_throughput_mbps"][cells, periods] *= 0.4

    def frame(self):
        element, period = np.nonzero(~self.absent)
        keys = {
            "time": pl.Series(self.times).gather(period),
            "cell": pl.Series(self.names).gather(element),
        }
        values = {name: array[element, period] for name, array in self.kpi.items()}
        return pl.DataFrame(keys | values).fill_nan(None)

    def elements(self):
        return pl.DataFrame({"element": self.names, "site": self.sites, "area": self.areas})

    def panel(self):
        values = np.stack([self.kpi[kpi.name] for kpi in KPIS], axis=-1).astype(np.float32)
        values[self.absent] = np.nan
        grid = TimeGrid(int(self.times[0].timestamp()), 3600, len(self.times))
        return Panel(values, (~self.absent).astype(np.uint8), grid, self.elements(), KPIS)
