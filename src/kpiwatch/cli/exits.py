"""The ways in which a command can end, each with its status and at most one message."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cyclopts import CycloptsError, MissingArgumentError
lazy from pydantic import ValidationError

from kpiwatch.cli.terminal import Terminal, complain
from kpiwatch.errors import InputError, InputWarning, os_error
from kpiwatch.launch import is_leader
lazy from kpiwatch.settings import key_and_problem

BAD_INPUT = 2
_MOST_WARNINGS = 10
# As a shell reports SIGINT, SIGPIPE and SIGTERM.
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143


def exit_status(run: Callable[[], None]) -> int:
    """Anything but bad input, a refusal by the system or a signal is a bug, and is raised."""
    with _orderly_signals():
        try:
            with _losses_told_last():
                run()
                sys.stdout.flush()
        except KeyboardInterrupt:
            complain("Interrupted.")
            return INTERRUPTED
        except BrokenPipeError:
            # Python flushes once more as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        except Exception as error:
            message = _message(error)
            if message is None:
                raise
            complain(message)
            return BAD_INPUT
    return 0


def _message(error: Exception) -> str | None:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, CycloptsError):
        command = " ".join(["kpiwatch", *(error.command_chain or ())])
        return f"{_misuse(error)} See `{command} --help`."
    if isinstance(error, MemoryError):
        return "Out of memory. Give fewer elements, KPIs or days at a time."
    if refusal := os_error(error):
        fix = "Check the free space and permissions of the output and temporary folders"
        source = refusal.filename or "A file could not be read or written"
        return str(InputError(source, refusal.strerror or str(refusal), fix))
    return None


def _misuse(error: CycloptsError) -> str:
    if isinstance(error.__cause__, ValidationError):  # of a flag that is a key of the settings
        key, problem = key_and_problem(error.__cause__.errors()[0])
        return f"--{key.partition('.')[0].replace('_', '-')}: {problem}."
    if isinstance(error, MissingArgumentError) and error.argument and not error.keyword:
        # An option of several values may have taken it for one of its own.
        where = ", before the options" if error.argument.is_positional_only() else ""
        return f"{error.argument.name} must be given{where}."
    return " ".join(str(error).split())


@contextmanager
def _losses_told_last() -> Iterator[None]:
    """A file that was skipped must not scroll away with the progress."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        yield
    terminal, said = Terminal(sys.stderr), list(dict.fromkeys(str(w.message) for w in caught))
    if (more := len(said) - _MOST_WARNINGS) > 0:
        said[_MOST_WARNINGS:] = [f"{more:,} more; `kpiwatch inspect` lists them all."]
    for message in said * is_leader():
        terminal.say(("kpiwatch: warning: ", "bold yellow"), message)


@contextmanager
def _orderly_signals() -> Iterator[None]:
    """Make Ctrl-C and `kill` unwind the stack once, so that unfinished files are removed."""

    def unwind(number: int, _frame: object) -> None:
        # polars raises KeyboardInterrupt itself and then passes the signal on; that second one,
        # or an impatient user's, must not cut the clearing up short.
        if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(TERMINATED)

    before = {number: signal.signal(number, unwind) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
