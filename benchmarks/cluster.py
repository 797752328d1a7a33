"""`detect` on two Dask workers, against one process; and how much of it is not shared out."""

import json
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.commands import command
from benchmarks.scale import simulated
from benchmarks.study import Options, Table


def run(options: Options) -> Iterator[Table]:
    folder, rows, lists = simulated(options, 12_000, as_csv=True), [], []

    def detect(name: str, *more: str) -> float:
        given = folder / "kpis.csv", "--elements", folder / "elements.csv", "--out", folder / "run"
        cost = command("detect", *given, *more)
        lists.append(json.loads((folder / "run" / "incidents.json").read_text()))
        rows.append((name, *cost, len(lists[-1]), sum(each not in lists[0] for each in lists[-1])))
        return cost.seconds

    detect("One process")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as stack:

        def start(*arguments: str) -> subprocess.Popen[bytes]:
            local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            dask = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(dask, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
            return process

        start("scheduler", "--port", str(port))
        address = f"tcp://127.0.0.1:{port}"
        victim, _ = (start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2))
        seconds = detect("Two workers", "--cluster", address)
        threading.Timer(seconds / 2, victim.kill).start()
        detect("- one killed halfway", "--cluster", address)
    heading = "Run", "Seconds", "Peak GiB", "CPU seconds", "Incidents", "That differ"
    yield Table("Memory and CPU are those of the command alone", heading, rows)
