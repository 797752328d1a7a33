from datetime import date

import numpy as np
import pytest

from kpiwatch.incidents.records import Kind
from kpiwatch.ingest.roles import ColumnSummary, describe_kpis
from kpiwatch.panel import Status
from kpiwatch.simulation import KPIS, Scenario, Simulation
from kpiwatch.simulation.conditions import served_users
from kpiwatch.simulation.events import CROWD, FAULTS
from kpiwatch.simulation.network import LAND_USES, Habit
from kpiwatch.simulation.noise import persistent_noise


def by_name(panel):
    return {kpi.name: panel.values[:, :, index] for index, kpi in enumerate(panel.kpis)}


@pytest.fixture(scope="module")
def simulation():
    return Simulation(Scenario(cells=1000, days=21, seed=3))


@pytest.fixture(scope="module")
def panel(simulation):
    return simulation.panel()


@pytest.fixture(scope="module")
def kpis(panel):
    return by_name(panel)


@pytest.fixture(scope="module")
def uneventful(simulation):
    twin = Simulation(simulation.scenario)
    twin.events = ()
    return by_name(twin.panel())


def test_the_seed_decides_everything():
    first, again, other = (Simulation(Scenario(30, 5, seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.panel().values, again.panel().values)
    assert first.labels.equals(again.labels)
    assert not np.array_equal(first.panel().values, other.panel().values, equal_nan=True)


def test_blocks_hold_whole_areas_in_order(simulation):
    blocks = list(simulation.blocks())
    names = [name for block in blocks for name in block.element_names]
    assert len(blocks) > 1
    assert names == sorted(set(names)) == simulation.elements["element"].to_list()
    areas = sum(block.elements["area"].n_unique() for block in blocks)
    assert areas == simulation.elements["area"].n_unique()


def test_counters_obey_their_arithmetic(panel, kpis):
    row = {name: values[panel.status == Status.PRESENT] for name, values in kpis.items()}
    assert not np.isinf(panel.values).any()
    assert (row["rrc_setup_successes"] <= row["rrc_setup_attempts"]).all()
    idle = row["erab_setup_attempts"] == 0
    assert idle.any()
    np.testing.assert_array_equal(np.isnan(row["erab_success_rate"]), idle)
    assert (row["volume_dl_mb"][idle] == 0).all()
    assert np.isnan(row["throughput_dl_mbps"][idle]).all()
    bearers = (row["erab_success_rate"] * row["erab_setup_attempts"] / 100)[~idle]
    np.testing.assert_allclose(bearers, bearers.round(), atol=0.02)
    assert (row["erab_drops"][~idle] <= bearers.round()).all()
    for kpi in KPIS:
        if kpi.full_scale:
            assert 0 <= np.nanmin(row[kpi.name]) <= np.nanmax(row[kpi.name]) <= 100


def test_the_reader_would_guess_the_declared_roles(kpis):
    columns = [
        ColumnSummary(name, np.nanmin(v), np.nanmax(v), np.nanmean(v), not np.nansum(v % 1))
        for name, v in kpis.items()
    ]
    assert describe_kpis(columns, {}) == KPIS


def test_offices_empty_at_night_at_weekends_and_on_holidays(simulation, uneventful):
    def users(land_use, day, hour):
        cells = simulation.cells.land_use[:, LAND_USES.index(land_use)] > 0.8
        return np.nanmean(uneventful["users_mean"][cells, 24 * day + hour])

    wednesday, saturday, may_day = 9, 12, 16
    for day, hour in ((wednesday, 3), (saturday, 11), (may_day, 11)):
        assert users("office", day, hour) < 0.5 * users("office", wednesday, 11)
    assert users("residential", may_day, 11) > 1.2 * users("residential", wednesday, 11)


def test_rhythm_follows_the_local_clock_and_the_country():
    start = date(2024, 3, 25)  # the clocks go forward on the 31st, and 1 April is Easter Monday
    scenario = Scenario(200, 14, faults=False, start=start, timezone="Europe/Oslo", country="no")
    simulation = Simulation(scenario)
    offices = simulation.cells.land_use[:, LAND_USES.index("office")] > 0.7
    users = np.nanmean(by_name(simulation.panel())["users_mean"][offices], axis=0)
    assert len(users) == 14 * 24 - 1
    tuesday_at_8, a_week_on = 24 + 8, 7 * 24 - 1
    assert users[tuesday_at_8 + a_week_on] == pytest.approx(users[tuesday_at_8], rel=0.2)
    assert users[10 + a_week_on] < 0.6 * users[10]


def test_noise_persists_and_has_heavy_tails():
    noise = persistent_noise(np.random.default_rng(0), (500, 2000), memory_in_periods=1)
    assert noise.std() == pytest.approx(1, abs=0.02)
    assert np.mean(noise[:, 1:] * noise[:, :-1]) == pytest.approx(np.exp(-1), abs=0.02)
    assert np.mean(np.abs(noise) > 4) > 20 * 6.3e-5  # twenty times the Gaussian share


def test_displaced_users_match_a_slow_reference():
    cells = Simulation(Scenario(150, 1)).cells
    cells = cells[int(np.searchsorted(cells.area, 1)) :]  # a block that does not start at row 0
    random = np.random.default_rng(0)
    wanted = random.uniform(1, 9, len(cells)).astype(np.float32)
    up = random.choice([0, 0, 0.5, 1], len(cells)).astype(np.float32)
    expected, room = wanted * up, up * cells.bandwidth_mhz

    def give(users, takers):
        if room[takers].sum():
            expected[takers] += users * room[takers] / room[takers].sum()

    for cell in range(len(cells)):
        displaced, siblings = wanted[cell] * (1 - up[cell]), cells.sector == cells.sector[cell]
        covered = min(1, up[siblings].sum())
        give(0.85 * displaced * covered, siblings)
        for site in cells.neighbours[cell]:
            give(0.4 / 3 * displaced * (1 - covered), cells.site == site)
    served = served_users(cells, wanted[:, None], up[:, None])[:, 0]
    np.testing.assert_allclose(served, expected, rtol=1e-5)
    assert (wanted * up).sum() < served.sum() < wanted.sum()


def test_habits_show_in_the_kpis(simulation, uneventful):
    def of(habit, name):
        return uneventful[name][simulation.cells.habit == habit]

    night = of(Habit.SLEEPS_AT_NIGHT, "availability_pct")
    assert (np.nanmax(night[:, 3::24]), np.nanmin(night[:, 12::24])) == (0, 100)
    assert ((night > 0) & (night < 100)).any()
    assert np.nanmin(of(Habit.SLEEPS_IRREGULARLY, "availability_pct")) == 100
    assert (of(Habit.SLEEPS_IRREGULARLY, "volume_dl_mb")[:, 12::24] == 0).any()
    assert np.nanmax(of(Habit.DEAD, "availability_pct")) == 0
    assert np.nanmax(of(Habit.CONGESTED, "prb_utilisation_dl_pct"), axis=1).min() > 90
    poor, ordinary = (
        np.nansum(of(habit, "erab_drops")) / np.nansum(of(habit, "erab_setup_attempts"))
        for habit in (Habit.POOR_QUALITY, Habit.ORDINARY)
    )
    assert poor > 5 * ordinary
    assert 0 < np.isnan(of(Habit.ORDINARY, "users_mean")).mean() < 0.01  # gaps


@pytest.mark.parametrize("cause", FAULTS, ids=lambda cause: cause.name)
def test_every_fault_shows_where_its_label_says(cause, simulation, kpis, uneventful):
    events = [event for event in simulation.faults if event.cause is cause]
    name = cause.kpi or "availability_pct"
    worse = 1 if next(kpi for kpi in KPIS if kpi.name == name).bad_direction == "high" else -1
    assert events
    for event in events:
        during = np.s_[event.cells, event.first : event.stop]
        actual, usual = kpis[name][during], uneventful[name][during]
        if cause.kind in (Kind.SILENT, Kind.COLLECTION):
            assert np.isnan(actual).all()
            continue
        if name == "rrc_setup_successes":
            actual = actual / kpis["rrc_setup_attempts"][during]
            usual = usual / uneventful["rrc_setup_attempts"][during]
        assert worse * np.nanmean(actual - usual) > 0


def test_availability_differs_from_the_uneventful_only_where_labelled(simulation, kpis, uneventful):
    differs = ~np.isclose(kpis["availability_pct"], uneventful["availability_pct"], equal_nan=True)
    assert differs.any()
    for fault in simulation.faults:
        differs[fault.cells, fault.first : fault.stop] = False
    assert not differs.any()


def test_a_sleeping_cell_looks_alive_and_carries_nothing(simulation, kpis):
    event = next(event for event in simulation.faults if event.cause.name == "sleeping_cell")
    during = np.s_[event.cells, event.first : event.stop]
    assert np.nanmin(kpis["availability_pct"][during]) == 100
    assert np.nanmin(kpis["users_mean"][during]) > 0
    assert np.nanmax(kpis["volume_dl_mb"][during]) == 0


def test_crowds_raise_the_load_and_have_no_label(simulation, kpis, uneventful):
    crowd = next(event for event in simulation.events if event.cause.kind is Kind.DEMAND)
    during = np.s_[crowd.cells, crowd.first : crowd.stop]
    assert np.nansum(kpis["users_mean"][during]) > 1.8 * np.nansum(uneventful["users_mean"][during])
    assert "demand" not in simulation.labels["kind"]


@pytest.mark.parametrize("seed", range(8))
def test_a_small_network_holds_one_fault_of_every_cause(seed):
    planted = [event.cause.name for event in Simulation(Scenario(90, 21, seed)).events]
    assert sorted(planted) == sorted(cause.name for cause in (*FAULTS, CROWD))


def test_a_large_network_has_room_for_every_cause_at_the_stated_rate():
    faults = Simulation(Scenario(40_000, 30)).faults
    assert {fault.cause for fault in faults} == set(FAULTS)
    assert len(faults) == pytest.approx(40_000 * 30 / 400, rel=0.01)


def test_a_fault_free_network_has_no_labels_or_chronic_cells():
    simulation = Simulation(Scenario(90, 21, faults=False))
    assert simulation.labels.is_empty()
    assert simulation.cells.habit.max() < Habit.DEAD


@pytest.mark.parametrize(
    ("cells", "days", "step"), [(1, 1, 60), (2, 3, 1), (7, 2, 15), (31, 16, 30)]
)
def test_any_small_size_works(cells, days, step):
    simulation = Simulation(Scenario(cells, days, step_minutes=step))
    assert simulation.panel().values.shape == (cells, days * 24 * 60 // step, 13)
    assert simulation.labels.height == sum(len(fault.cells) for fault in simulation.faults)
