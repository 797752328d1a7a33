"""`serve` and `demo --live`, which run until they are stopped and tell what they do in a log."""

import logging
import sys
import threading
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from kpiwatch.cli.terminal import Terminal
from kpiwatch.errors import InputError
from kpiwatch.monitor.workspace import CONFIG, Workspace
from kpiwatch.panel import Panel
from kpiwatch.simulation import Scenario, Simulation
from kpiwatch.web.server import serving

_DEMO_CONFIG = '# A simulated network.\ntimezone = "Europe/Oslo"\ncountry = "NO"\n'
_DEMO_CELLS, _DEMO_HISTORY_DAYS, _DEMO_LIVE_DAYS = 240, 21, 14
_DEMO_SECONDS_PER_PERIOD = 3


class _AsText(logging.Formatter):
    """Names of files and elements must not forge a line of the log."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return Terminal(sys.stderr).visible(super().formatMessage(record))


def serve_workspace(folder: Path, **monitor: Any) -> None:
    with serving(Workspace.at(folder, **monitor)) as serve:
        _log_to_standard_error()
        serve()


def serve_demo(folder: Path, port: int | None) -> None:
    """Run again on the same folder, it goes on where it was."""
    config = folder / CONFIG
    if not config.exists() and not (folder.exists() and any(folder.iterdir())):
        folder.mkdir(parents=True, exist_ok=True)
        first = date.today() - timedelta(days=_DEMO_HISTORY_DAYS + _DEMO_LIVE_DAYS)
        config.write_text(f"{_DEMO_CONFIG}# It begins on {first}", encoding="utf-8")
    text = config.read_text(encoding="utf-8") if config.exists() else ""
    if not text.startswith(_DEMO_CONFIG):
        raise InputError(folder, "it holds other files than a demo's", "Give another --out")
    _log_to_standard_error()
    workspace, stop = Workspace.at(folder, port=port, database=None), threading.Event()
    first = date.fromisoformat(text.partition("begins on ")[2][:10])
    days, zone = _DEMO_HISTORY_DAYS + _DEMO_LIVE_DAYS, workspace.settings.timezone
    network = Simulation(Scenario(_DEMO_CELLS, days, start=first, timezone=zone, country="NO"))
    with serving(workspace) as serve:
        workspace.topology.mkdir(exist_ok=True)
        network.elements.write_csv(workspace.topology / "elements.csv")
        replay = threading.Thread(target=_replay, args=(network.panel(), workspace, stop))
        logging.getLogger(__name__).info("Replaying a simulated network of %d cells.", _DEMO_CELLS)
        replay.start()
        try:
            serve()
        finally:
            stop.set()
            replay.join()


def _replay(panel: Panel, workspace: Workspace, stop: threading.Event) -> None:
    delivered = {path.name for path in workspace.root.glob("archive/*/*.csv")}
    stops = range(24 * _DEMO_HISTORY_DAYS, panel.grid.periods + 1)
    for first, end in zip([0, *stops], stops, strict=False):
        name = f"kpis-{panel.grid.times()[first]:%Y%m%d-%H%M}.csv"
        if name not in delivered and (rows := panel.between(first, end).to_frame()).height:
            with workspace.writing(workspace.inbox / name) as draft:
                rows.write_csv(draft)
            if stop.wait(_DEMO_SECONDS_PER_PERIOD * (1 if first else 4)):
                return


def _log_to_standard_error() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_AsText("%(asctime)s %(levelname)s %(message)s"))
    # Libraries keep to warnings: httpx2 would log each URL, with any key in it.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("kpiwatch").setLevel(logging.INFO)
