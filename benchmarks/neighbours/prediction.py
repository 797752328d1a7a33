"""Table I: how well load is predicted, in regions that training did not see."""

from collections.abc import Iterator

import numpy as np

from benchmarks.neighbours.data import city, real, simulated
from benchmarks.study import Options, Table
from kpiwatch.detectors.directives import NO_DIRECTIVES
from kpiwatch.detectors.neighbours import Neighbours
from kpiwatch.detectors.neighbours.presets import choose_kpis
from kpiwatch.panel import DAY, Panel
from kpiwatch.progress import no_progress
from kpiwatch.settings import Settings

CELLS, DAYS, STEPS = 7_890, 28, 1_200
_HISTORY_DAYS, _MOST_DAYS = 21, 84
# No pre-filter, and one window for each period: every model is scored on the same values.
_EVERY_VALUE = {"least_entropy": 0, "most_error": 1e9, "stride": 24, "test_share": 0.2}
MODELS = {
    "c-ANEMON": ("c-anemon", {}),
    "- without auto-scaler": ("c-anemon", {"auto_scaler": False}),
    "- without linear combination": ("c-anemon", {"readout": "network"}),
    "default": ("default", {}),
}


def run(options: Options) -> Iterator[Table]:
    fleets = {name: real(options, name) for name in ("taxi-grid", "city-areas")}
    cells = options.cells or CELLS
    fleets[f"{cells:,} simulated cells"] = simulated(city(cells, DAYS), ["prb_utilisation_dl_pct"])
    for name, panel in fleets.items():
        yield table_one(name, panel.with_kpis(choose_kpis(panel, ())), options)


def table_one(name: str, panel: Panel, options: Options, models: dict = MODELS) -> Table:
    """Training sees the first weeks of one region. Every region is scored on the weeks after."""
    panel = panel.between(0, min(panel.grid.periods, panel.grid.periods_in(_MOST_DAYS * DAY)))
    first, week = (panel.grid.periods_in(days * DAY) for days in (_HISTORY_DAYS, 7))
    actual, predictions = panel.values[:, first:, 0], {}
    for title, (preset, variant) in models.items():
        steps = options.steps or (None if preset == "default" else STEPS)
        given = {"neighbours": _EVERY_VALUE | variant, "training": {"steps": steps}}
        predictions[title], regions = _predict(panel, first, Settings(preset=preset, **given))
    predictions["Same hour last week"] = panel.values[:, first - week : -week, 0]
    scored = ~np.isnan([actual, *predictions.values()]).any(axis=0)
    unit = np.nanmean(panel.values[regions[0], :first])
    rows = []
    for title, predicted in predictions.items():
        pairs = [[each[own][scored[own]] for each in (actual, predicted)] for own in regions]
        errors = [np.abs(true - said).mean() for true, said in pairs]
        explained = [1 - np.square(true - said).mean() / true.var() for true, said in pairs]
        rows.append((title, *(each / unit for each in errors), *explained, errors[-1]))
    splits = ("training", "validation", "test")
    heading = [f"{measure}, {split}" for measure in ("Norm. MAE", "R2") for split in splits]
    return Table(f"{name}: {panel.kpis[0].name}", ("Model", *heading, "MAE, test"), rows)


def _predict(panel: Panel, first: int, settings: Settings) -> tuple[np.ndarray, list[np.ndarray]]:
    history, later = panel.between(0, first), panel.between(first, panel.grid.periods)
    alone = Neighbours(settings)
    alone = alone.using(alone.train(history))
    _, lessons = alone.lessons(history, NO_DIRECTIVES, no_progress)
    fit = alone.fit(history)
    spans = [(later, alone.score(fit.model, fit.state, later)[0])]
    fleet = alone.sight(fit.model, fit.state, spans, later.grid, NO_DIRECTIVES)
    among = alone.among(fleet, panel.elements, later.grid, no_progress)
    expected = among.score(fit.model, fit.state, later)[0].expected[:, 0]
    return expected, [lessons.training, lessons.validation, lessons.test]
