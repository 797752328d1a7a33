"""What `evaluate` prints."""

import sys

from kpiwatch.cli.terminal import Terminal
from kpiwatch.evaluation import Evaluation, Measures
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


def _measures(measures: Measures) -> list[str]:
    shares = (
        measures.average_precision,
        measures.event_recall,
        measures.alarm_precision,
        measures.point_precision,
    )
    counts = [f"{measures.events:,}", f"{measures.alarms:,}"]
    return ["-" if share is None else f"{share:.3f}" for share in shares] + counts
