"""Statuses and messages, and what only a process of its own can show."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version
from unittest.mock import Mock

import pytest
from polars.exceptions import ComputeError

from kpiwatch.cli.exits import exit_status

KPIWATCH = [sys.executable, "-m", "kpiwatch"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_help_imports_nothing_heavy():
    script = """
import sys
from kpiwatch.cli import main
for command in ([], ["detect"], ["inspect"], ["fit"], ["evaluate"], ["simulate"], ["demo"]):
    assert main([*command, "--help"]) == 0
print({"polars", "numpy", "numba", "scipy", "holidays"} & set(sys.modules), file=sys.stderr)
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.stderr == "set()\n"


def test_version(cli):
    assert cli("--version").out.strip() == version("kpiwatch")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("detcet", '"detect"'),
        ("detect a.csv", "--out"),
        ("detect --out run", "DATA"),
        ("detect a.csv --out run --bogus", "--bogus"),
        ("detect a.csv --out run --date-order sideways", "--date-order: Input should be 'day-"),
        ("detect a.csv --out run --steps 0", "--steps: Input should be greater"),
        ("demo --port 9", "--live"),
        ("detect missing.csv --out run", "missing.csv"),
        ("detect a.csv --out run --timezone Mars/Olympus", "Mars/Olympus"),
        ("inspect a.csv --config missing.toml", "missing.toml"),
        ("inspect a.csv --out tidy.csv", ".parquet"),
        ("inspect a.parquet --out ./a.parquet", "overwrite"),
        ("evaluate nowhere --labels labels.csv", "nowhere"),
        ("evaluate --labels labels.csv run", "before the options"),
        ("simulate --out run --cells many", "--cells"),
        ("simulate --out run --cells 0", "cells"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(cli, monkeypatch, tmp_path, arguments, named):
    monkeypatch.chdir(tmp_path)
    ended = cli(*arguments.split())
    assert (ended.status, ended.out) == (2, "")
    (message,) = ended.err.splitlines()
    assert named in message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (
            PermissionError(13, "Permission denied", "run/report.html"),
            "run/report.html: Permission",
        ),
        (ComputeError("underlying IO error: (os error 28)"), "No space left on device"),
        (MemoryError(), "Out of memory"),
    ],
)
def test_what_the_system_refuses_gets_a_message(capsys, error, said):
    assert exit_status(Mock(side_effect=error)) == 2
    assert said in capsys.readouterr().err


def test_a_bug_is_not_passed_off_as_bad_input():
    with pytest.raises(ZeroDivisionError):
        exit_status(lambda: 1 / 0)


@posix_only
def test_a_failed_write_gets_a_message_and_leaves_nothing(tmp_path):
    with_small_files = ["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh"]
    command = [*with_small_files, *KPIWATCH, "simulate", "--cells", "20", "--out", tmp_path / "run"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 2
    assert "free space" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert list(tmp_path.iterdir()) == []


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_write_leaves_nothing(tmp_path, number):
    command = [*KPIWATCH, "simulate", "--cells", "10000", "--out", tmp_path / "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "Simulating\n"
        assert list(tmp_path.iterdir()) != []
        process.send_signal(number)
        rest = process.stderr.read()
    assert process.returncode == 128 + number
    assert rest in ("", "kpiwatch: Interrupted.\n")
    assert list(tmp_path.iterdir()) == []


@posix_only
def test_a_closed_pipe_is_quiet(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*KPIWATCH, "simulate", "--cells", "3", "--out", tmp_path]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, "Simulating\n")
    assert (tmp_path / "kpis.parquet").exists()


@pytest.mark.parametrize(
    ("arguments", "package"),
    [
        ("tune never-read.csv", "optuna"),
        ("fit never-read.csv --out model --cluster tcp://127.0.0.1:1", "distributed"),
        ("serve workspace --port 0", "'psycopg[binary]'"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(cli, monkeypatch, tmp_path, arguments, package):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KPIWATCH_DATABASE", f"postgresql:///kpiwatch?host={tmp_path}")
    monkeypatch.setattr("kpiwatch.errors.find_spec", lambda _: None)
    ended = cli(*arguments.split())
    assert ended.status == 2
    assert f"{sys.executable} -m pip install {package}`" in ended.err
