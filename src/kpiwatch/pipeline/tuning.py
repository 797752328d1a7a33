"""Searches a neural detector's settings with Optuna, by validation loss."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import polars as pl
import tomli_w
from pydantic_core import to_jsonable_python
lazy import optuna

from kpiwatch.detectors import Search, Trainable, create_detector, detectors_asked_for
from kpiwatch.errors import DivergenceError, InputError, require
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.training import History
from kpiwatch.progress import Progress
from kpiwatch.settings import Settings

_USUAL_DETECTOR = "graph-attention"
_MOST_TRIALS = 10_000
_TICKS = 1_000  # of progress in each trial


@dataclass(frozen=True)
class Tuning:
    """`settings` are those given, with the best found. In `trials`, a null `loss` diverged."""

    settings: dict[str, Any]
    trials: pl.DataFrame

    @property
    def verdict(self) -> str:
        losses = self.trials["loss"]
        usual = "diverged" if losses[0] is None else f"gave {losses[0]:.4g}"
        best = cast(float, losses.min())
        return f"The lowest validation loss is {best:.4g}. The usual settings, in trial 1, {usual}."

    def to_toml(self) -> str:
        return f"# {self.verdict}\n{tomli_w.dumps(to_jsonable_python(self.settings))}"


def check_tunable(settings: Settings, trials: int) -> Settings:
    """The same settings with the detector named, or an error before any data is read."""
    require("optuna", "tune")
    if not 1 <= trials <= _MOST_TRIALS:
        raise InputError("--trials", f"is {trials:,}", f"Give from 1 to {_MOST_TRIALS:,}")
    name, *others = detectors_asked_for(settings) or [_USUAL_DETECTOR]
    if others:
        raise InputError("--detector", "one detector is tuned at a time", "Name one")
    if not isinstance(create_detector(name, settings), Trainable):
        raise InputError("--detector", f"{name} has no network to tune", "Leave the option out")
    return settings.model_copy(update={"detectors": (name,)})


def run_tuning(plan: Plan, trials: int, progress: Progress) -> Tuning:
    detector = cast(Trainable, plan.judge.detector)
    search = detector.search(History(plan), plan.judge.directives, progress)
    if not search.ranges:
        cause = f"sets everything under [{search.section}] that could be searched"
        raise InputError("--config", cause, "Remove the settings that you want tuned")
    table = _try_settings(search, trials, plan.settings.training.seed, progress)
    if (best := table["loss"].arg_min()) is None:
        raise DivergenceError("tune", "every trial diverged", "Set a lower learning_rate")
    given = _portable(plan.settings.model_dump(exclude_unset=True, exclude_none=True))
    found = table.select(list(search.ranges)).row(best, named=True)
    return Tuning(given | {search.section: given.get(search.section, {}) | found}, table)


def _try_settings(search: Search, trials: int, seed: int, progress: Progress) -> pl.DataFrame:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # it would announce the study
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, 1 + trials // 3))
    study = optuna.create_study(sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    study.enqueue_trial({name: usual for name, (_, usual, _) in search.ranges.items()})
    rows = []
    for number in range(trials):
        trial = study.ask()
        for name, (lowest, _, highest) in search.ranges.items():
            suggest: Any = trial.suggest_int if isinstance(lowest, int) else trial.suggest_float
            suggest(name, lowest, highest, log=lowest > 0)

        def report(_: str, done: int, total: int, number: int = number) -> None:
            progress("Tuning", _TICKS * number + _TICKS * done // total, _TICKS * trials)

        try:
            loss = search.loss(trial.params, report)
        except DivergenceError:
            loss = None
        study.tell(trial, float("inf") if loss is None else loss)
        rows.append({"trial": number + 1, "loss": loss, **trial.params})
    return pl.DataFrame(rows, schema_overrides={"loss": pl.Float64})


def _portable(settings: dict[str, Any]) -> dict[str, Any]:
    """Paths become absolute, as those in a TOML file are read from that file's folder."""
    portable = dict(settings)
    for name, value in settings.items():
        if isinstance(value, dict):
            portable[name] = _portable(value)
        elif isinstance(value, Path):
            portable[name] = str(value.absolute())
    return portable
