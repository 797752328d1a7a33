import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import study
from benchmarks.commands import python
from benchmarks.runner import render, run_study
from benchmarks.study import Figure, Options
from kpiwatch.errors import InputError


def test_a_figure_stands_beside_its_peer_with_the_ratio():
    lines = render([Figure("rate", 25_000, 0.5, "other"), Figure("alone", 0.12345)]).splitlines()
    cells = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]
    assert cells == [["rate", "25,000", "0.5", "50,000", "other"], ["alone", "0.123", "-", "-", ""]]


def test_the_warm_up_is_not_counted(monkeypatch):
    clock = [0]
    monkeypatch.setattr(study, "perf_counter", lambda: clock[0])

    def job(*durations):
        remaining = list(durations)
        return lambda: clock.insert(0, clock[0] + remaining.pop(0))

    assert study.best_seconds(job(1, 7, 5, 6), job(9, 2, 3, 4)) == [5, 2]


def test_a_missing_peer_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "statsforecast.models", None)
    with pytest.raises(InputError, match="needs statsforecast"):
        run_study("speed", Options(tmp_path, cells=3))


def test_a_study_runs_from_the_command_line():
    command = [sys.executable, "-m", "benchmarks", "reading", "--cells", "6"]
    root = Path(__file__).parents[2]
    printed = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    assert "cores" in printed
    assert "read_csv" in printed


def test_a_commands_peak_memory_is_its_own():
    held = np.ones(50_000_000)
    small, large = (python("-c", f"b'x' * {size}").peak_gib for size in (1, 2**28))
    assert small < 0.1 < 0.25 < large < held.nbytes / 2**30
