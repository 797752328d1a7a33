"""Whole commands, timed from outside."""

import os
import subprocess
import sys
from typing import NamedTuple

_MAXRSS_PER_GIB = 2**30 if sys.platform == "darwin" else 2**20
# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_maxrss, used.ru_utime + used.ru_stime)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    peak_gib: float
    cpu_seconds: float


def python(*arguments: object) -> Cost:
    command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:{os.linesep}{done.stderr}")
    seconds, peak, cpu_seconds = map(float, done.stdout.split())
    return Cost(seconds, peak / _MAXRSS_PER_GIB, cpu_seconds)


def command(*arguments: object) -> Cost:
    return python("-m", "kpiwatch", *arguments)
