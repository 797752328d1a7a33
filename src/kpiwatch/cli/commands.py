"""The commands. Their docstrings are the help text, and what they need is imported as they run."""

from collections.abc import Iterable
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import kpiwatch
from kpiwatch.cli import summaries
from kpiwatch.cli.options import (
    NO_OPTIONS,
    AsJson,
    Cluster,
    Config,
    Country,
    Data,
    DataOptions,
    Detectors,
    Labels,
    NeuralDetector,
    Preset,
    Timezone,
    Training,
    given,
)
from kpiwatch.cli.progress import shown_progress
from kpiwatch.cli.terminal import print_json
from kpiwatch.errors import InputError
from kpiwatch.folders import is_present, replace_folder
from kpiwatch.settings import load_settings
lazy from kpiwatch import evaluation, simulation
lazy from kpiwatch.cli.compare import show_comparison
lazy from kpiwatch.cli.evaluate import show_evaluation
lazy from kpiwatch.cli.live import serve_demo, serve_workspace

app = App(
    name="kpiwatch",
    help="Finds faults in mobile networks from their KPIs, with no labels needed.",
    version=lambda: version("kpiwatch"),
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
    # exits.py turns all of these into a message and a status.
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
)

Folder = Annotated[Path, Parameter(metavar="DIR")]
OptionalFolder = Annotated[Path | None, Parameter(metavar="DIR")]
Time = Annotated[str | None, Parameter(metavar="TIME")]
Names = Annotated[tuple[str, ...], Parameter(json_list=False, show_default=False)]
OptionalFile = Annotated[Path | None, Parameter(metavar="FILE")]


@app.command(sort_key=0)
def demo(
    *,
    out: OptionalFolder = None,
    live: Annotated[bool, Parameter(negative=())] = False,
    port: int | None = None,
) -> None:
    """Simulate a small network, find its faults and write the report.

    Args:
        out: The folder for the results. The simulated input goes in its subfolder `simulated`.
            Default: kpiwatch-demo, or with --live kpiwatch-live.
        live: Replay the network into a workspace, an hour every few seconds, and serve that.
        port: With --live, the port to listen on. Default: 8737.
    """
    if live:
        return serve_demo(out or Path("kpiwatch-live"), port)
    if port is not None:
        raise InputError("--port", "only the live demo listens on one", "Add --live")
    out = out or Path("kpiwatch-demo")
    network, zone, country = out / "simulated", "Europe/Oslo", "NO"
    with shown_progress() as progress:
        simulation.simulate(
            network, cells=120, days=28, timezone=zone, country=country, progress=progress
        )
        result = kpiwatch.detect(
            network / "kpis.parquet",
            out=out,
            elements=network / "elements.csv",
            timezone=zone,
            country=country,
            progress=progress,
        )
    return summaries.show_demo(result, out, network / "labels.csv")


@app.command(sort_key=1)
def detect(
    data: Data,
    /,
    *,
    out: Folder,
    since: Time = None,
    detectors: Detectors = None,
    preset: Preset = None,
    model: OptionalFolder = None,
    kpi_scores: Annotated[bool, Parameter(negative=())] = False,
    maintenance: OptionalFile = None,
    labels: Labels = None,
    false_incidents_per_day: float | None = None,
    cluster: Cluster = None,
    training: Training = None,
    options: DataOptions = NO_OPTIONS,
) -> None:
    """Find and rank the incidents in a KPI export, and write the report.

    Args:
        out: The folder for report.html and the other results.
        since: Learn from what lies before this time, and judge the rest as if live.
            Without it, all of the data is learned from and judged.
        model: Judge with a model that `fit` saved.
        kpi_scores: Also write actual, expected and score for every KPI.
        maintenance: A table of maintenance windows: element, start, end.
        false_incidents_per_day: The sensitivity: how many false incidents a day you will put up
            with in the whole network. More finds weaker faults.
    """
    with shown_progress() as progress:
        result = kpiwatch.detect(
            data,
            out=out,
            since=since,
            model=model,
            kpi_scores=kpi_scores,
            labels=labels,
            detectors=detectors,
            preset=preset,
            maintenance=maintenance,
            false_incidents_per_day=false_incidents_per_day,
            cluster=cluster,
            training=given(training),
            progress=progress,
            **options.keywords(),
        )
    summaries.show_run(result, out)


@app.command(sort_key=1.5)
def serve(
    workspace: Path,
    /,
    *,
    port: int | None = None,
    host: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    model: OptionalFolder = None,
) -> None:
    """Watch a network as its data arrives: the live monitor, its API and its console.

    Args:
        workspace: A folder, which may be new. Exports go in its `inbox`, and settings in its
            `kpiwatch.toml`.
        port: The port to listen on. Default: 8737.
        host: The address to listen on. Default: 127.0.0.1. Any other needs KPIWATCH_TOKEN.
        model: Begin with a model that `fit` saved, in place of learning from the first data.
    """
    serve_workspace(workspace, port=port, host=host, model=model and model.absolute())


@app.command(sort_key=2)
def inspect(
    data: Data,
    /,
    *,
    as_json: AsJson = False,
    out: OptionalFile = None,
    write_config: OptionalFile = None,
    options: DataOptions = NO_OPTIONS,
) -> None:
    """Show what is read from the data, what is guessed and what is skipped.

    Args:
        out: A .parquet file for the data as read: time, element and one column per KPI.
        write_config: A new .toml file for what was worked out, to edit and give to --config.
    """
    if write_config and write_config.suffix.lower() != ".toml":
        raise InputError(
            write_config, "--write-config writes TOML", "Give a name that ends in .toml"
        )
    if write_config and is_present(write_config):
        raise InputError(write_config, "it exists, and may hold your edits", "Give another name")
    if out and out.suffix.lower() != ".parquet":
        raise InputError(out, "--out writes Parquet", "Give a name that ends in .parquet")
    if out:
        _check_apart(out, [*data, *filter(None, [options.elements])])
    with shown_progress():
        dataset = kpiwatch.read(data, **options.keywords())
        if out:
            _check_apart(out, dataset.account.tables)  # what the globs turned out to match
            with replace_folder(out.parent, [out.name]) as staging:
                dataset.scan().sink_parquet(staging / out.name)
        if write_config:
            with replace_folder(write_config.parent, [write_config.name]) as staging:
                (staging / write_config.name).write_text(dataset.config(), encoding="utf-8")
    if as_json:
        print_json(dataset.describe())
    else:
        summaries.show_dataset(dataset, [out, write_config])


def _check_apart(out: Path, inputs: Iterable[str | Path]) -> None:
    target = out.resolve()
    for path in (Path(name).resolve() for name in inputs):
        if target == path:
            raise InputError(out, "is the input, and --out would overwrite it", "Give another name")
        if target.is_relative_to(path) and path.is_dir():
            cause = "is in the input folder, where it would be read as data"
            raise InputError(out, cause, "Give --out a place outside it")


@app.command(sort_key=2.5)
def compare(
    data: Data,
    /,
    *,
    at: Annotated[str, Parameter(metavar="TIME")],
    until: Time = None,
    changed: Annotated[Names, Parameter(metavar="NAME")] = (),
    days: int = 14,
    out: OptionalFolder = None,
    as_json: AsJson = False,
    options: DataOptions = NO_OPTIONS,
) -> None:
    """Compare before and after a change, net of what the untouched elements did.

    Args:
        at: When the change was made.
        until: When the work ended, if it took a while. What lies between is left out.
        changed: An element, site or area that was changed, or a file that lists them. Can be
            repeated. Without it, most elements are taken to be untouched.
        days: How many days after the change to use, at most.
        out: A folder for comparison.csv, which has every element and KPI, and
            comparison_groups.csv.
    """
    asked: dict[str, Any] = {"at": at, "until": until, "changed": changed, "days": days, "out": out}
    with shown_progress() as progress:
        comparison = kpiwatch.compare(data, progress=progress, **asked, **options.keywords())
    if as_json:
        print_json(comparison.to_dict())
    else:
        show_comparison(comparison, out)


@app.command(sort_key=3)
def fit(
    data: Data,
    /,
    *,
    out: Folder,
    until: Time = None,
    detectors: Detectors = None,
    preset: Preset = None,
    model: OptionalFolder = None,
    only: Annotated[Names, Parameter(metavar="ELEMENT")] = (),
    labels: Labels = None,
    maintenance: OptionalFile = None,
    cluster: Cluster = None,
    training: Training = None,
    options: DataOptions = NO_OPTIONS,
) -> None:
    """Learn what is normal and save it, for `detect --model`.

    Args:
        out: The folder for the model.
        until: Learn only from what lies before this time.
        model: Fine-tune this saved model's network, in place of training a new one.
        only: Fine-tune for this element, and leave the others their network. Can be repeated.
        maintenance: A table of maintenance windows: element, start, end.
    """
    with shown_progress() as progress:
        fitted = kpiwatch.fit(
            data,
            out=out,
            until=until,
            detectors=detectors,
            preset=preset,
            model=model,
            only=only,
            labels=labels,
            maintenance=maintenance,
            cluster=cluster,
            training=given(training),
            progress=progress,
            **options.keywords(),
        )
    summaries.show_model(fitted, out)


@app.command(sort_key=3.5)
def tune(
    data: Data,
    /,
    *,
    out: OptionalFile = None,
    trials: int = 20,
    until: Time = None,
    detectors: NeuralDetector = None,
    preset: Preset = None,
    maintenance: OptionalFile = None,
    training: Training = None,
    options: DataOptions = NO_OPTIONS,
) -> None:
    """Search a neural detector's settings for the lowest validation loss, without labels.

    Args:
        out: A .toml file for the best settings, to give to --config. Without it they are printed.
        trials: How many networks to train. The first has the usual settings.
        until: Learn only from what lies before this time.
        maintenance: A table of maintenance windows: element, start, end.
    """
    with shown_progress() as progress:
        tuning = kpiwatch.tune(
            data,
            out=out,
            trials=trials,
            until=until,
            detectors=detectors,
            preset=preset,
            maintenance=maintenance,
            training=given(training),
            progress=progress,
            **options.keywords(),
        )
    summaries.show_tuning(tuning, out)


@app.command(sort_key=4, usage="Usage: kpiwatch evaluate DIR --labels FILE... [OPTIONS]")
def evaluate(
    run: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    labels: Annotated[list[str], Parameter(metavar="FILE", consume_multiple=True, json_list=False)],
    as_json: AsJson = False,
    timezone: Timezone = None,
    date_order: Literal["day-first", "month-first"] | None = None,
    encoding: str | None = None,
    config: Config = None,
) -> None:
    """Score a run against known events, beside baselines that know nothing.

    Args:
        run: A folder that `detect` wrote. With its --kpi-scores, each KPI is scored too.
        labels: Files or globs of events: element, start, end and optionally kpi; or a time column
            and one column of 0 and 1 for each KPI.
        date_order: How to read a date such as 01/02/2024 in the labels.
        encoding: The labels' encoding, if it is not Unicode: cp1252, gbk.
    """
    read = {"date_order": date_order, "encoding": encoding}
    outcome = evaluation.evaluate(run, labels, load_settings(config, timezone=timezone, read=read))
    if as_json:
        print_json(outcome.to_dict())
    else:
        show_evaluation(outcome)


@app.command(sort_key=5)
def simulate(
    *,
    out: Folder,
    scenario: Literal["radio", "core", "daily"] = "radio",
    cells: Annotated[int | None, Parameter(name=("--cells", "--regions"))] = None,
    days: int | None = None,
    seed: int = 0,
    step_minutes: int | None = None,
    start: date | None = None,
    faults: bool = True,
    timezone: Timezone = None,
    country: Country = None,
) -> None:
    """Write a simulated network with planted faults and their labels.

    Args:
        out: The folder for kpis.parquet, elements.csv and labels.csv.
        scenario: Cells with radio KPIs, a core's traffic by region, or sectors' drops by day.
        cells: How many cells or regions, up to 100,000. Default: 120, 8 or 1,200, by scenario.
        days: How many days. Default: 28, 365 or 150.
        seed: The same seed gives the same network.
        step_minutes: The length of a period. Default: 60, 15 or 1,440.
        start: The first day, as YYYY-MM-DD.
        faults: Whether to plant faults.
    """
    asked: dict[str, Any] = {
        "cells": cells,
        "days": days,
        "step_minutes": step_minutes,
        "start": start,
    }
    asked |= {"timezone": timezone, "country": country, "network": scenario}
    given = {name: value for name, value in asked.items() if value is not None}
    with shown_progress() as progress:
        made = simulation.simulate(
            out, seed=seed, faults=faults, progress=progress, **simulation.USUAL[scenario] | given
        )
    summaries.show_simulation(made, out)
