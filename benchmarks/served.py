"""A real `kpiwatch serve`, for the studies that use it from outside."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import httpx2
import polars as pl
import tomli_w

# On SIGUSR1 it prints what each thread is doing.
_SERVE = (
    "import faulthandler, signal, sys; faulthandler.register(signal.SIGUSR1);"
    "from kpiwatch.cli import main; sys.exit(main())"
)


class Served:
    def __init__(self, workspace: Path, **config: object) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.workspace, self.log = workspace, workspace.with_suffix(".log")
        (workspace / "inbox").mkdir(parents=True, exist_ok=True)
        (workspace / "kpiwatch.toml").write_text(tomli_w.dumps(config))
        self.api = httpx2.Client(base_url=f"http://127.0.0.1:{self.port}/api/v1", timeout=600)
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        command = [sys.executable, "-c", _SERVE, "serve", self.workspace, f"--port={self.port}"]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stderr=log)

    def close(self, number: int = signal.SIGTERM) -> None:
        if self.process:
            self.process.send_signal(number)
            self.process.wait()

    def drop(self, rows: pl.DataFrame, name: str) -> None:
        draft = self.workspace / "inbox" / f"{name}.part"
        (rows.write_parquet if name.endswith(".parquet") else rows.write_csv)(draft)
        draft.rename(draft.with_name(name))

    def until[Answer](self, condition: Callable[[], Answer], seconds: float = 1_800) -> Answer:
        """It asks less often as it waits, so as to take little from what it is timing."""
        started = time.monotonic()
        while (
            (waited := time.monotonic() - started) < seconds
            and self.process
            and self.process.poll() is None
        ):
            with suppress(httpx2.TransportError):
                if answer := condition():
                    return answer
            time.sleep(min(0.02 + waited / 20, 0.25))
        raise RuntimeError(f"The monitor ended or made no progress:\n{self.log.read_text()}")

    def status(self) -> dict:
        return self.api.get("/status").json()

    def until_judged(self, end: int) -> None:
        def is_judged() -> bool:
            status = self.status()
            judged = status["judged_until"] and datetime.fromisoformat(status["judged_until"])
            return bool(status["last_step_seconds"]) and judged.timestamp() >= end

        self.until(is_judged)

    def memory_mib(self, peak: bool = False) -> float:
        lines = Path(f"/proc/{self.process and self.process.pid}/status").read_text().splitlines()
        name = "VmHWM" if peak else "VmRSS"
        return next(int(line.split()[1]) for line in lines if line.startswith(name)) / 1024


def first_look(workspace: Path, files: list[Path], **config: object) -> float:
    """Seconds from the first request until an empty monitor has judged them. Many go zipped."""
    elements, *data = files
    body = data[0]
    if len(data) > 1:
        body = Path(shutil.make_archive(str(workspace), "zip", data[0].parent))
    with closing(Served(workspace, monitor={"grace_minutes": 0}, **config)) as served:
        served.start()
        served.until(served.status)
        started = time.perf_counter()
        for file in (elements, body):
            with file.open("rb") as content:
                named = {"name": file.name}
                served.api.post("/measurements", content=content, params=named).raise_for_status()
        served.until(lambda: served.status()["last_step_seconds"])
        return time.perf_counter() - started
