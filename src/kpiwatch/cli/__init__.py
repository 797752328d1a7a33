"""The command line. Nothing heavy is imported until a command runs, so `--help` is quick."""

import io
import sys
from collections.abc import Sequence

from kpiwatch.cli.exits import exit_status
from kpiwatch.cli.terminal import Terminal
from kpiwatch.launch import is_leader
lazy from kpiwatch.cli.commands import app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""

    def run() -> None:
        if not is_leader():
            sys.stdout = io.StringIO()
        app(arguments, console=Terminal(sys.stdout))

    return exit_status(run)
