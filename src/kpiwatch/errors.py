"""The errors that users are meant to see."""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import islice


class InputError(ValueError):
    """Bad input: where it is, what is wrong and how to put it right."""

    def __init__(self, source: object, cause: str, fix: str) -> None:
        super().__init__(str(source), cause, fix)
        self.source, self.cause, self.fix = str(source), cause, fix

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}. {self.fix}."


class MachineError(InputError):
    """The machines are at fault and not the data, so no part of a run may be left out for it."""


class InputWarning(UserWarning):
    """Part of the input was lost, such as a damaged file among good ones."""


class DivergenceError(InputError):
    """Training gave no finite weights."""


def require(package: str, needed_by: str) -> None:
    """For the extras. The command names this very Python, whose environment may not be active."""
    if find_spec(module := package.partition("[")[0]) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", package])
        raise InputError(needed_by, f"it needs the package {module!r}", f"Run `{command}`")


def examples(values: Iterable[object], most: int = 3) -> str:
    """Quote the first few values for a message, however many or long they are."""
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def os_error(error: BaseException) -> OSError | None:
    """polars turns a failed write into an error of its own, which only its text gives away."""
    if isinstance(error, OSError):
        return error
    if number := re.search(r"\(os error (\d+)\)", str(error)):
        return OSError(os.strerror(int(number[1])))
    if "Invalid thrift: transport error" in str(error):  # it failed in a Parquet header or footer
        return OSError("the disk may be full")
    return None
