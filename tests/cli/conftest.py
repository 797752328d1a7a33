from types import SimpleNamespace

import pytest

from kpiwatch.cli import main


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, as from a script that captures its output."""
    for forced in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(forced, raising=False)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
