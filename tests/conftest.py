"""Fixtures for every package's tests."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.live import Live
from tests.servers import Postgres, Webhook, program

QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which lie beside the checkout because they may not be copied."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium-browser") or program("chromium", "chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def webhook():
    hook = Webhook()
    yield hook
    hook.stop()


@pytest.fixture
def database(request):
    """Its URL, or None for SQLite. `on_both_stores` asks for each in turn."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def watch(tmp_path, database):
    """Starts a monitor with this config."""
    started = []

    def start(**config):
        monitor = config.pop("monitor", {}) | ({"database": database} if database else {})
        started.append(Live(tmp_path / f"workspace-{len(started)}", monitor=monitor, **config))
        return started[-1]

    yield start
    for live in started:
        live.stop()
