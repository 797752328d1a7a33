"""Progress on standard error: a passing bar for a person, one line per stage for a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from kpiwatch.cli.terminal import Terminal
from kpiwatch.launch import is_leader
from kpiwatch.progress import Progress as Report
from kpiwatch.progress import no_progress


@contextmanager
def shown_progress() -> Iterator[Report]:
    """Yield a function to call with the stage, and how many of how many steps are done."""
    terminal = Terminal(sys.stderr)
    if not (terminal.is_interactive and is_leader()):
        yield _stage_lines(terminal) if is_leader() else no_progress
        return
    name = TextColumn("{task.description}", markup=False)
    columns = name, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def report(stage: str, done: int, total: int) -> None:
            bar.update(task, description=terminal.visible(stage), completed=done, total=total)

        yield report


def _stage_lines(terminal: Terminal) -> Report:
    announced: set[str] = set()

    def report(stage: str, done: int, _total: int) -> None:
        # Not before it has got somewhere, so that a file that cannot be read logs one line only.
        if done and stage not in announced:
            announced.add(stage)
            terminal.say(stage)

    return report
