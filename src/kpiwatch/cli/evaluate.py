"""What `evaluate` prints."""

import sys

from kpiwatch.cli.terminal import Terminal
from kpiwatch.evaluation import Evaluation, FlagEvaluation, Measures
from kpiwatch.ingest.account import counted


def show_evaluation(evaluation: Evaluation) -> None:
    terminal = Terminal(sys.stdout)
    terminal.table(
        ("", "AP", "Event recall", "Alarm precision", "Point precision", "Events", "Alarms"),
        [
            ("This run", *_measures(evaluation.run)),
            ("Random", *_measures(evaluation.random)),
            ("Flag everything", *_measures(evaluation.flag_everything)),
        ],
    )
    terminal.say()
    for kind, measures in evaluation.by_kind.items():
        terminal.say(f"{kind}: found {measures.events_found:,} of {measures.events:,}")
    terminal.say(
        f"Used {counted(evaluation.labels_used, 'label')}; left out "
        f"{evaluation.labels_of_other_elements:,} of other elements and "
        f"{evaluation.labels_of_other_times:,} of other times."
    )
    for note in evaluation.label_notes:
        terminal.prose(note, 4, "- ")
    terminal.say()
    _show_flags(terminal, evaluation.flags)


def _show_flags(terminal: Terminal, flags: FlagEvaluation) -> None:
    terminal.say(("Flags against labels", "bold"), " (precision, recall, F1)")
    comparisons = [*flags.run.items(), ("Random", flags.random)]
    rows = [
        [
            "" if place else measure.capitalize(),
            name,
            *(f"{s.precision:.3f} {s.recall:.3f} {s.f1:.3f}" for s in scores[measure].values()),
        ]
        for measure in flags.random
        for place, (name, scores) in enumerate(comparisons)
    ]
    aggregations = next(iter(flags.random.values()))
    terminal.table(("", "", *map(str.capitalize, aggregations)), rows)
    for note in flags.notes:
        terminal.prose(note, 4, "- ")


def _measures(measures: Measures) -> list[str]:
    shares = (
        measures.average_precision,
        measures.event_recall,
        measures.alarm_precision,
        measures.point_precision,
    )
    counts = [f"{measures.events:,}", f"{measures.alarms:,}"]
    return ["-" if share is None else f"{share:.3f}" for share in shares] + counts
