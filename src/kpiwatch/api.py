"""The Python interface. The command line calls these same functions."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any

from kpiwatch import ingest
from kpiwatch.changes import Comparison
from kpiwatch.changes import compare as compare_windows
from kpiwatch.detectors import detectors_asked_for
from kpiwatch.errors import InputError, InputWarning
from kpiwatch.folders import replace_folder
from kpiwatch.ingest import Data, Dataset, parse_time
from kpiwatch.launch import is_leader
from kpiwatch.pipeline.ensemble import plan_each
from kpiwatch.pipeline.model import Model, load_model, model_files
from kpiwatch.pipeline.planning import plan_detection, plan_fit
from kpiwatch.pipeline.result import Result
from kpiwatch.pipeline.run import run_detection, run_fit
from kpiwatch.pipeline.training import unused_settings
from kpiwatch.pipeline.tuning import Tuning, check_tunable, run_tuning
from kpiwatch.progress import Progress, no_progress
from kpiwatch.report import OUTPUT_FILES, write_outputs
from kpiwatch.report.spreadsheets import write_frame
from kpiwatch.resources import Resources, on_cluster, using
from kpiwatch.settings import Settings, load_settings

type Moment = str | datetime | date
type Location = str | Path
_COMPARISON_FILES = ("comparison.csv", "comparison_groups.csv")

__all__ = [
    "Comparison",
    "Dataset",
    "Model",
    "Result",
    "Tuning",
    "compare",
    "detect",
    "fit",
    "load_model",
    "read",
    "tune",
]


def read(data: Data, *, config: Location | None = None, **settings: Any) -> Dataset:
    """Read KPIs as `fit` and `detect` would. The result's `account` says what was guessed."""
    chosen = load_settings(config, **settings)
    with _running(chosen):
        return _dataset(data, chosen, no_progress)


def fit(
    data: Data | Dataset,
    *,
    out: Location | None = None,
    until: Moment | None = None,
    model: Model | Location | None = None,
    only: Sequence[str] = (),
    labels: Data | None = None,
    config: Location | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Model:
    """Learn what is normal from the data before `until`, and save the model if `out` is given.

    With `model`, that model's network is fine-tuned in place of training a new one. With `only`
    too, the fine-tuned network serves those elements, and the others keep theirs.
    """
    chosen, base = _with_model(_settings_for(data, config, settings), model)
    told = None if labels is None else ingest.read_labels(labels, chosen)
    only = [only] if isinstance(only, str) else only
    stop = None if until is None else parse_time(until, chosen.timezone, "--until")
    with _running(chosen, out, model_files(Path(out)) if out else ()) as folder:
        dataset = _dataset(data, chosen, progress, base)
        base = base and base.renamed(dataset.aliases)
        plans = plan_each(
            lambda own, its: plan_fit(dataset, dataset.name, own, stop, its, only),
            chosen,
            base,
            told,
        )
        if base and not any(plan.shared for plan in plans):
            cause = f"is of the {plans[0].detector} detector, which has no network to fine-tune"
            raise InputError("--model", cause, "Leave it out")
        for note in unused_settings(plans):
            warnings.warn(note, InputWarning, stacklevel=2)
        fitted = run_fit(plans, progress).stating(derivation=dataset.derivation)
        if folder:
            fitted.write(folder)
    return fitted


def detect(
    data: Data | Dataset,
    *,
    out: Location | None = None,
    since: Moment | None = None,
    model: Model | Location | None = None,
    kpi_scores: bool = False,
    labels: Data | None = None,
    config: Location | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Result:
    """Find the incidents in the data, and write the report and the tables if `out` is given.

    By default this looks back: it learns from all of the data and judges all of it. With `since`
    it learns from what lies before and judges the rest as it would live. With `model` it learns
    nothing. `labels` are files or frames of what spans turned out to be, for `two-stage`. Other
    keywords are settings, such as `timezone`, `elements` or `country`.
    """
    chosen, model = _with_model(_settings_for(data, config, settings), model)
    told = None if labels is None else ingest.read_labels(labels, chosen)
    start = None if since is None else parse_time(since, chosen.timezone, "--since")
    with _running(chosen, out, OUTPUT_FILES) as folder:
        dataset = _dataset(data, chosen, progress, model)
        model = model and model.renamed(dataset.aliases)
        plans = plan_each(
            lambda own, its: plan_detection(dataset, dataset.name, own, start, its),
            chosen,
            model,
            told,
        )
        result = run_detection(plans, dataset.account.notes, progress)
        if folder:
            progress("Writing", 0, 1)
            write_outputs(result, folder, kpi_scores)
            progress("Writing", 1, 1)
    return result


def tune(
    data: Data | Dataset,
    *,
    out: Location | None = None,
    trials: int = 20,
    until: Moment | None = None,
    config: Location | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Tuning:
    """Search a neural detector's settings for the lowest validation loss. No labels are used.

    The result's `settings` can be given to `fit` and `detect`. `out` names a TOML file for them.
    """
    chosen = check_tunable(_settings_for(data, config, settings), trials)
    stop = None if until is None else parse_time(until, chosen.timezone, "--until")
    file = Path(out) if out else None
    if file and file.suffix.lower() != ".toml":
        raise InputError(file, "--out writes TOML", "Give a name that ends in .toml")
    with _running(chosen, file and file.parent, [file.name] if file else ()) as folder:
        dataset = _dataset(data, chosen, progress)
        tuning = run_tuning(plan_fit(dataset, dataset.name, chosen, stop), trials, progress)
        if file and folder:
            (folder / file.name).write_text(tuning.to_toml(), encoding="utf-8")
    return tuning


def compare(
    data: Data | Dataset,
    *,
    at: Moment,
    until: Moment | None = None,
    changed: Sequence[Location] | Location = (),
    days: int = 14,
    out: Location | None = None,
    config: Location | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Comparison:
    """Compare up to `days` days after a change with the weeks before it, by element and KPI.

    The work lasted from `at` until `until`. `changed` names the elements, sites or areas that it
    was done to, or files that list them; without it, most elements are taken to be untouched.
    """
    chosen = _settings_for(data, config, settings)
    start = parse_time(at, chosen.timezone, "--at")
    stop = start if until is None else parse_time(until, chosen.timezone, "--until")
    if stop < start:
        raise InputError("--until", "it is before --at", "Give the time at which the work ended")
    if not 1 <= days <= 366:
        raise InputError("--days", f"{days} is not from 1 to 366", "Correct it")
    changed = [changed] if isinstance(changed, str | Path) else list(changed)
    with _running(chosen, out, _COMPARISON_FILES) as folder:
        dataset = _dataset(data, chosen, progress)
        comparison = compare_windows(dataset, (start, stop), changed, days, chosen)
        if folder:
            write_frame(comparison.elements, folder / _COMPARISON_FILES[0])
            write_frame(comparison.groups, folder / _COMPARISON_FILES[1])
    return comparison


@contextmanager
def _running(
    settings: Settings, out: Location | None = None, files: Sequence[str] = ()
) -> Iterator[Path | None]:
    """With the memory and the cluster of the settings. It yields the folder to write in, if any."""
    given = Resources(settings.memory) if settings.memory else Resources()
    with ExitStack() as stack:
        folder = None
        if out and is_leader():
            folder = stack.enter_context(replace_folder(Path(out), files))
        if settings.cluster:
            given = stack.enter_context(on_cluster(settings.cluster, given))
        with using(given):
            yield folder


def _dataset(
    data: Data | Dataset, settings: Settings, progress: Progress, model: Model | None = None
) -> Dataset:
    if isinstance(data, Dataset):
        return data
    progress("Reading", 0, 1)
    step, kpis = (model.manifest.history.step_seconds, model.manifest.kpis) if model else (None, ())
    dataset = ingest.read(data, settings, step, kpis, progress)
    progress("Reading", 1, 1)
    for warning in dataset.account.warnings:
        warnings.warn(warning, InputWarning, stacklevel=3)
    return dataset


def _settings_for(
    data: Data | Dataset, config: Location | None, overrides: dict[str, Any]
) -> Settings:
    settings = load_settings(config, **overrides)
    detectors_asked_for(settings)  # refuses a wrong choice before any data is read
    return data.completing(settings) if isinstance(data, Dataset) else settings


def _with_model(
    settings: Settings, model: Model | Location | None
) -> tuple[Settings, Model | None]:
    if model is None:
        return settings, None
    model = model if isinstance(model, Model) else load_model(model)
    return model.completing(settings), model
