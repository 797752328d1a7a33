"""Learns in a process of its own, which yields the cores and gives its memory back."""

import json
import os
import pickle
import subprocess
import sys
import threading
from dataclasses import asdict

from kpiwatch.errors import InputError
from kpiwatch.monitor.models.learning import Job, learn
from kpiwatch.monitor.models.validation import Verdict
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.workspace import Workspace

_NICENESS = 10


class Training:
    """The job goes down a pipe, whose end tells the process that the monitor is gone."""

    def __init__(self, job: Job, workspace: Workspace) -> None:
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        assert self._process.stdin is not None
        pickle.dump((job, Workspace(workspace.root, workspace.settings)), self._process.stdin)
        self._process.stdin.flush()
        self._verdict: Verdict | None = None

    def verdict(self) -> Verdict | None:
        """None while it runs."""
        if self._verdict is None and (status := self._process.poll()) is not None:
            said, _ = self._process.communicate()
            failure = Verdict(False, f"Its process ended with status {status}; see the log.")
            self._verdict = failure if status else Verdict(**json.loads(said))
        return self._verdict

    def cancel(self) -> None:
        if self._verdict is None:
            self._process.kill()
            self._process.communicate()


def attempt(job: Job, workspace: Workspace) -> Verdict:
    try:
        return learn(job, workspace, Measurements(workspace))
    except InputError as error:
        return Verdict(False, str(error))


def _main() -> None:
    def follow_the_monitor() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    os.nice(_NICENESS)
    job, workspace = pickle.load(sys.stdin.buffer)
    threading.Thread(target=follow_the_monitor, daemon=True).start()
    print(json.dumps(asdict(attempt(job, workspace))))


if __name__ == "__main__":
    _main()
