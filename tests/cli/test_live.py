"""`kpiwatch demo --live`, as a newcomer runs it."""

import sys

import httpx2

from kpiwatch.cli import main
from tests.servers import free_port, running, until


def test_the_demo_serves_incidents_and_ends_cleanly(tmp_path):
    port, folder = free_port(), tmp_path / "live"
    command = sys.executable, "-m", "kpiwatch", "demo", "--live", "--port", port, "--out", folder
    with running(*command) as process:
        listed = until(lambda: httpx2.get(f"http://127.0.0.1:{port}/api/v1/incidents").json(), 180)
    assert "outage" in {each["kind"] for each in listed}
    assert process.returncode == 143


def test_the_demo_keeps_out_of_a_real_workspace(tmp_path, capsys):
    (tmp_path / "kpiwatch.toml").write_text('timezone = "Asia/Tokyo"')
    assert main(["demo", "--live", "--out", str(tmp_path)]) == 2
    assert "other files than a demo's" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["kpiwatch.toml"]
