"""The one data type that every other package works on."""

from kpiwatch.panel.grid import DAY, HOUR, TimeGrid, instant
from kpiwatch.panel.kpi import Kpi
from kpiwatch.panel.panel import Panel, PanelSource, Status, block_size, sample_size

__all__ = [
    "DAY",
    "HOUR",
    "Kpi",
    "Panel",
    "PanelSource",
    "Status",
    "TimeGrid",
    "block_size",
    "instant",
    "sample_size",
]
