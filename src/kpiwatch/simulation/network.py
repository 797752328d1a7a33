"""The network's layout: areas of sites, each with three sectors of one to three bands."""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.spatial import KDTree

from kpiwatch.simulation.noise import Floats
from kpiwatch.simulation.scenario import Scenario

LAND_USES = ("residential", "office", "shopping", "transport")
BANDS = ("L800", "L1800", "L2600")  # a site with fewer has the lower ones
_BANDWIDTH_MHZ = np.array([10, 20, 20], np.float32)
_SECTORS = 3
_MOST_SITES_IN_AN_AREA = 30
_NEIGHBOURS = 3
_KM_BETWEEN_AREAS = 12.0
_KM_PER_DEGREE = 111.2
_CENTRE = (48.0, 15.0)


class Habit(IntEnum):
    """What sets a cell apart throughout. The last three are chronic problems."""

    ORDINARY = 0
    SLEEPS_AT_NIGHT = 1
    SLEEPS_IRREGULARLY = 2
    DEAD = 3
    POOR_QUALITY = 4
    CONGESTED = 5


@dataclass(frozen=True)
class Cells:
    """One entry per cell, sorted by area, site and sector, whose numbers are network-wide."""

    area: NDArray[np.intp]
    site: NDArray[np.intp]
    sector: NDArray[np.intp]
    band: NDArray[np.intp]
    habit: NDArray[np.intp]
    neighbours: NDArray[np.intp]  # [cell, 3]: the area's nearest other sites, or else its own
    kilometres: Floats  # [cell, 2]: north and east of the centre
    land_use: Floats  # [cell, land use]: shares of the cell's users
    busy_hour_users: Floats

    def __len__(self) -> int:
        return len(self.site)

    def __getitem__(self, rows: slice) -> Cells:
        return Cells(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def bandwidth_mhz(self) -> Floats:
        return _BANDWIDTH_MHZ[self.band]

    def to_frame(self) -> pl.DataFrame:
        """What an operator's inventory would say. Habits are left for a detector to find."""
        north, east = self.kilometres.astype(np.float64).T / _KM_PER_DEGREE
        site = pl.format("S{}", (pl.col("site") + 1).cast(pl.String).str.zfill(5))
        letter = (pl.col("sector") % _SECTORS).replace_strict(dict(enumerate("ABC")))
        sector = pl.format("{}-{}", site, letter)
        numbers = {name: getattr(self, name) for name in ("area", "site", "sector", "band")}
        return pl.DataFrame(numbers).select(
            element=pl.format("{}{}", sector, pl.col("band") + 1),
            site=site,
            sector=sector,
            area=pl.format("A{}", (pl.col("area") + 1).cast(pl.String).str.zfill(3)),
            band=pl.col("band").replace_strict(dict(enumerate(BANDS))),
            latitude=pl.Series(_CENTRE[0] + north).round(5),
            longitude=pl.Series(_CENTRE[1] + east / np.cos(np.radians(_CENTRE[0]))).round(5),
            azimuth=(pl.col("site") * 7 % 12 * 10 + pl.col("sector") % _SECTORS * 120),
        )


def build_network(scenario: Scenario) -> Cells:
    random = scenario.random("network")
    site, sector, band = _equip_sites(random, scenario.cells)
    sites = int(site[-1]) + 1
    area_of_site = np.arange(sites) // int(np.clip(-(-sites // 4), 2, _MOST_SITES_IN_AN_AREA))
    position = _place_sites(random, area_of_site)
    users = 30 * random.lognormal(0, 0.5, sites)[site] * random.lognormal(0, 0.45, len(site))
    return Cells(
        area=area_of_site[site],
        site=site,
        sector=sector,
        band=band,
        habit=_choose_habits(scenario.random("habits"), band, with_chronic=scenario.faults),
        neighbours=_nearest_sites(position, area_of_site)[site],
        kilometres=position[site],
        land_use=_mix_land_uses(random, site),
        busy_hour_users=(np.minimum(users, 100) * _BANDWIDTH_MHZ[band] / 20).astype(np.float32),
    )


def _equip_sites(random: np.random.Generator, cells: int) -> tuple[NDArray[np.intp], ...]:
    """Each cell's site, sector and band. The last site is cut short to make the count exact."""
    bands_of_site = random.choice([1, 2, 3], cells // _SECTORS + 1, p=[0.25, 0.5, 0.25])
    bands_of_sector = np.repeat(bands_of_site, _SECTORS)
    sector = np.repeat(np.arange(len(bands_of_sector)), bands_of_sector)[:cells]
    return sector // _SECTORS, sector, np.arange(cells) - np.searchsorted(sector, sector)


def _place_sites(random: np.random.Generator, area: NDArray[np.intp]) -> Floats:
    """Towns on a square grid, each denser towards its middle."""
    side = int(np.ceil(np.sqrt(area[-1] + 1)))
    town = (np.stack(np.divmod(area, side), axis=1) - (side - 1) / 2) * _KM_BETWEEN_AREAS
    position: Floats = (town + random.normal(0, 1.3, town.shape)).astype(np.float32)
    return position


def _nearest_sites(position: Floats, area: NDArray[np.intp]) -> NDArray[np.intp]:
    own = np.arange(len(area))[:, None]
    far_apart_by_area = np.column_stack([position, area * 1e4])
    _, nearest = KDTree(far_apart_by_area).query(
        far_apart_by_area, k=range(2, _NEIGHBOURS + 2), distance_upper_bound=1e3
    )
    return np.where(nearest < len(area), nearest, own)


def _mix_land_uses(random: np.random.Generator, site: NDArray[np.intp]) -> Floats:
    main = random.choice(len(LAND_USES), site[-1] + 1, p=[0.5, 0.22, 0.16, 0.12])[site]
    shares = 0.3 * random.dirichlet(np.full(len(LAND_USES), 0.5), len(site))
    shares[np.arange(len(site)), main] += 0.7
    return shares.astype(np.float32)


def _choose_habits(
    random: np.random.Generator, band: NDArray[np.intp], with_chronic: bool
) -> NDArray[np.intp]:
    """Only capacity bands sleep: the lowest band stays on to keep the coverage."""
    sleep = [Habit.ORDINARY, Habit.SLEEPS_AT_NIGHT, Habit.SLEEPS_IRREGULARLY]
    habit = np.where(band > 0, random.choice(sleep, len(band), p=[0.78, 0.16, 0.06]), 0)
    if with_chronic and len(band) >= 30:
        chronic = [Habit.DEAD, Habit.POOR_QUALITY, Habit.CONGESTED]
        candidates = random.permutation(np.flatnonzero(habit == Habit.ORDINARY))
        chosen = candidates[: max(len(chronic), len(band) // 200)]
        habit[chosen] = np.resize(chronic, len(chosen))
    return habit
