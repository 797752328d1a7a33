"""What each command prints when it is done."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kpiwatch.cli.terminal import Terminal
from kpiwatch.errors import examples
lazy from kpiwatch.incidents.records import Incident
lazy from kpiwatch.ingest import Dataset
lazy from kpiwatch.panel import Kpi, TimeGrid
lazy from kpiwatch.pipeline.model import Model
lazy from kpiwatch.pipeline.result import Result
lazy from kpiwatch.pipeline.tuning import Tuning
lazy from kpiwatch.simulation import AnySimulation

TOP_INCIDENTS = 10
TOP_TRIALS = 10
BRIEF_NOTES = 12
_SEVERITY_STYLES = {"critical": "bold red", "major": "red", "minor": "yellow", "warning": "cyan"}
_MINUTE = "%Y-%m-%d %H:%M"


def show_run(result: Result, out: Path) -> None:
    terminal = Terminal(sys.stdout)
    _show_notes(terminal, "How it was read and judged", result.notes[:BRIEF_NOTES])
    if len(result.notes) > BRIEF_NOTES:
        more = _counted(len(result.notes) - BRIEF_NOTES, "more note")
        terminal.prose(f"The report has {more}.", 4, "- ")
    terminal.say()
    _show_findings(terminal, result, out)


def show_demo(result: Result, out: Path, labels: Path) -> None:
    terminal = Terminal(sys.stdout)
    terminal.say(f"This network is simulated. The faults planted in it are listed in {labels}.")
    _show_findings(terminal, result, out)


def show_dataset(dataset: Dataset, written: Sequence[Path | None]) -> None:
    terminal, account = Terminal(sys.stdout), dataset.describe()
    terminal.say((dataset.name, "bold"))
    terminal.say(_extent(dataset.elements.height, len(dataset.kpis), dataset.grid))
    terminal.say(f"Elements: {examples(dataset.elements['element'], 5)}")
    if account["topology"]:
        terminal.say(f"Known of them: {examples(account['topology'], 12)}")
    tables = _counted(len(account["tables"]), "table")
    terminal.say(f"Read {_counted(account['rows'], 'row')} from {tables}")
    _show_gaps(terminal, account)
    terminal.say()
    _show_notes(terminal, "What was read", dataset.account.notes)
    terminal.say()
    rows = ((kpi.name, kpi.role, kpi.bad_direction, _remarks(kpi)) for kpi in dataset.kpis)
    terminal.table(("KPI", "Role", "Bad direction", ""), rows)
    terminal.say()
    for path in filter(None, written):
        terminal.say(f"Wrote {path}")
    terminal.say("--json has every list in full.")


def _show_gaps(terminal: Terminal, account: dict[str, Any]) -> None:
    terminal.say(f"There is a row in {account['present_share']:.1%} of the elements' periods")
    if gaps := account["gaps"]:
        spans = (" to ".join(t[:16].replace("T", " ") for t in gap.values()) for gap in gaps)
        terminal.prose(f"{_counted(len(gaps), 'gap')} with no rows: {examples(spans)}", 4, "- ")
    for key, what in (
        ("missing_periods", "gaps of their own"),
        ("suspect_periods", "suspect rows"),
    ):
        if periods := account[key]:
            worst = ", ".join(f"{examples([n])} ({periods[n]:,})" for n in list(periods)[:3])
            terminal.prose(f"{_counted(len(periods), 'element')} with {what}: {worst}", 4, "- ")


def show_model(model: Model, out: Path) -> None:
    terminal = Terminal(sys.stdout)
    for note in model.notes:
        terminal.prose(note, 0)
    terminal.say(f"Saved the model in {out}. Give it to `detect` with --model.")


def show_tuning(tuning: Tuning, out: Path | None) -> None:
    """Without `out`, standard output is the TOML file and nothing else."""
    terminal = Terminal(sys.stdout if out else sys.stderr)
    rows = (
        ["diverged" if value is None else f"{value:.4g}" for value in row]
        for row in tuning.trials.sort("loss", nulls_last=True).head(TOP_TRIALS).rows()
    )
    terminal.table(tuning.trials.columns, rows)
    terminal.say()
    terminal.say(tuning.verdict)
    if out:
        terminal.say(f"Wrote {out}. Give it to `fit` or `detect` with --config.")
    else:
        print(tuning.to_toml(), end="")


def show_simulation(simulation: AnySimulation, out: Path) -> None:
    terminal, scenario = Terminal(sys.stdout), simulation.scenario
    noun = "region" if scenario.network == "core" else "cell"
    terminal.say(f"Simulated {_counted(scenario.cells, noun)}, {_span(scenario.grid)}")
    labels = _counted(len(simulation.labels), "label")
    terminal.say(f"Wrote the KPIs, the elements and {labels} to {out}")


def _show_notes(terminal: Terminal, title: str, notes: Sequence[str]) -> None:
    terminal.say((title, "bold"))
    for note in notes:
        terminal.prose(note, 4, "- ")


def _show_findings(terminal: Terminal, result: Result, out: Path) -> None:
    terminal.say(f"Judged {_extent(result.elements.height, len(result.kpis), result.grid)}")
    totals = Counter(incident.severity.value for incident in result.incidents)
    by_severity = ", ".join(f"{totals[name]:,} {name}" for name in _SEVERITY_STYLES if totals[name])
    found = f"{_counted(len(result.incidents), 'incident')}: {by_severity}"
    terminal.say((found if result.incidents else "No incidents", "bold"))
    terminal.say()
    for rank, incident in enumerate(result.incidents[:TOP_INCIDENTS], 1):
        _show_incident(terminal, rank, incident)
    elsewhere = [
        _counted(number, noun)
        for number, noun in [
            (len(result.incidents) - TOP_INCIDENTS, "more incident"),
            (len(result.chronic), "chronic problem"),
            (len(result.not_judged), "unjudged item"),
        ]
        if number > 0
    ]
    if result.incidents:
        terminal.say()
    if result.prequential and (final := result.prequential.curves.row(-1, named=True))["f1"]:
        terminal.prose(
            f"Against the labels, each decided before it was known: macro F1 {final['f1']:.3f}, "
            f"false-positive rate {final['false_positive_rate']:.3%}, AUC {final['auc']:.3f}.",
            0,
        )
    if elsewhere:
        terminal.say(f"Also in the report: {', '.join(elsewhere)}.")
    terminal.say("Report: ", (str(out.absolute() / "report.html"), "bold"))


def _show_incident(terminal: Terminal, rank: int, incident: Incident) -> None:
    end = "still open" if incident.open else f"to {incident.end:{_MINUTE}}"
    terminal.say(
        f"{rank:>2}  ",
        (f"{incident.severity:<9}", _SEVERITY_STYLES[incident.severity]),
        (f"{incident.kind:<12}", "bold"),
        f"{incident.start:{_MINUTE}} {end}",
        " (maintenance)" if incident.maintenance else "",
    )
    terminal.prose(incident.summary, 4)


def _extent(elements: int, kpis: int, grid: TimeGrid) -> str:
    return f"{_counted(elements, 'element')} x {_counted(kpis, 'KPI')}, {_span(grid)}"


def _span(grid: TimeGrid) -> str:
    start, end = (f"{grid.local_time(edge):{_MINUTE}}" for edge in (grid.start, grid.end))
    periods = f"{_counted(grid.periods, 'period')} of {grid.step_seconds / 60:g} min"
    return f"{periods} from {start} to {end} ({grid.timezone})"


def _remarks(kpi: Kpi) -> str:
    share = "out of" if kpi.denominator_is_exact else "attempts estimated from"
    remarks = {
        share: kpi.denominator,
        "full scale": kpi.full_scale and f"{kpi.full_scale:g}",
        "target": None if kpi.target is None else f"{kpi.target:g}",
        "rolled up by": kpi.roll_up,
        "same as": kpi.duplicate_of,
    }
    return "; ".join(f"{words} {value}" for words, value in remarks.items() if value)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
