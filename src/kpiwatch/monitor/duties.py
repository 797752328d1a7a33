"""Work that is done over and over. A failure is noted and tried again, and stops nothing else."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from polars.exceptions import PanicException
from sqlalchemy.exc import DBAPIError

from kpiwatch.errors import InputError, os_error
from kpiwatch.monitor.endpoints import RemoteError
from kpiwatch.monitor.store.database import cause_of

_LONGEST_PAUSE = 30
log = logging.getLogger(__name__)


@dataclass
class Duty:
    """`problem` is why the last attempt failed. One that is not `vital` leaves health as it is."""

    name: str
    work: Callable[[], object]
    clock: Callable[[], float]
    every: float = 0
    is_vital: bool = True
    problem: str | None = None
    failures: int = 0  # in a row
    _due: float = 0

    def attend(self) -> None:
        if self.clock() < self._due:
            return
        try:
            self.work()
        except (Exception, PanicException) as error:
            said = explained(error)
            problem = said or f"an error in kpiwatch ({type(error).__name__}); see the log"
            if problem != self.problem:
                log.error("%s: %s", self.name, problem, exc_info=not said)
            self.problem, self.failures = problem, self.failures + 1
        else:
            if self.problem:
                log.info("%s works again.", self.name)
            self.problem, self.failures = None, 0
        pause = min(2 ** min(self.failures - 1, 10), _LONGEST_PAUSE) if self.failures else 0
        self._due = self.clock() + max(self.every, pause)


def explained(error: BaseException) -> str | None:
    """None for a bug."""
    if isinstance(error, InputError | RemoteError):
        return str(error)
    if isinstance(error, DBAPIError):
        return cause_of(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if refusal := os_error(error):
        return f"a file could not be read or written ({refusal.strerror or refusal})"
    return None


def attend_until(stop: threading.Event, duties: Sequence[Duty], pause: float) -> None:
    while not stop.is_set():
        for duty in duties:
            duty.attend()
        stop.wait(pause)
