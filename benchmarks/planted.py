"""Faults planted in real data: which are found above `warning`, and what is raised without them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import kpiwatch
from benchmarks.planting import GRADES, Fault, Grade, Planter
from benchmarks.study import Options, Table
from kpiwatch.incidents.records import Incident, Severity
from kpiwatch.panel import Panel

DATA_SETS = {
    "lte-cells": {},
    "city-areas": {},
    "taxi-grid": {"timezone": "America/New_York", "kpis": {"pickups": {"role": "traffic"}}},
}
ROUNDS, DAYS_OF_HISTORY, MOST_DAYS = 20, 14, 56


@dataclass(frozen=True)
class Trial:
    """One data set, judged from `first` on: as if live, or looking back if that is 0."""

    panel: Panel
    first: int
    settings: dict[str, Any]

    @classmethod
    def of(cls, folder: Path, is_causal: bool, **settings: Any) -> Trial:
        settings |= DATA_SETS[folder.name]
        if (folder / "elements.csv").exists():
            settings["elements"] = folder / "elements.csv"
        dataset = kpiwatch.read(folder / "kpis.csv.gz", **settings)
        panel = dataset.take(np.arange(dataset.elements.height))
        day = panel.grid.periods_per_day
        panel = panel.between(0, min(panel.grid.periods, MOST_DAYS * day))
        return cls(panel, DAYS_OF_HISTORY * day * is_causal, settings)

    def alarms(self, panel: Panel) -> list[Incident]:
        live = {"since": self._time(self.first), "model": self._model} if self.first else {}
        incidents = kpiwatch.detect(panel.to_frame(), **live, **self.settings).incidents
        return [each for each in incidents if each.severity is not Severity.WARNING]

    def outcomes(self, seeds: Sequence[int]) -> tuple[float, dict[Grade, list[tuple[bool, bool]]]]:
        """Incidents a day with nothing planted; whether each fault is found, and named rightly.

        An incident that is there without the fault does not find it.
        """
        planter, grid, found = Planter(self.panel), self.panel.grid, defaultdict(list)
        untouched = self.alarms(self.panel)
        for seed in seeds:
            faults = planter.draw(GRADES, self.first, np.random.default_rng(seed))
            alarms = self.alarms(planter.plant(faults))
            for fault in (each for each in faults if not self.touching(each, untouched)):
                kinds = [each.kind for each in self.touching(fault, alarms)]
                found[fault.grade].append((bool(kinds), kinds[:1] == [fault.grade.kind]))
        return len(untouched) * grid.periods_per_day / (grid.periods - self.first), found

    def touching(self, fault: Fault, incidents: Sequence[Incident]) -> list[Incident]:
        start, end = self._time(fault.periods.start), self._time(fault.periods.stop)
        names = {self.panel.element_names[row] for row in fault.rows}
        return [i for i in incidents if i.start < end and start < i.end and names & {*i.elements}]

    @cached_property
    def _model(self) -> kpiwatch.Model:
        return kpiwatch.fit(self.panel.to_frame(), until=self._time(self.first), **self.settings)

    def _time(self, period: int) -> datetime:
        return self.panel.grid.local_time(self.panel.grid.edges[period])


def run(options: Options) -> Iterator[Table]:
    columns: dict[str, dict[str, float]] = {}
    for name in DATA_SETS:
        for is_causal in (False, True):
            trial = Trial.of(options.data / name, is_causal)
            title = f"{name}, {'causal' if is_causal else 'looking back'}"
            columns[title] = figures(*trial.outcomes(range(options.seeds or ROUNDS)))
    names = dict.fromkeys(*column for column in columns.values())
    rows = [(name, *(column.get(name) for column in columns.values())) for name in names]
    yield Table("The share found above `warning`", ("Fault", *columns), rows)


def figures(per_day: float, found: dict[Grade, list[tuple[bool, bool]]]) -> dict[str, float]:
    grave = [*own for grade, own in found.items() if grade.halves_for_six_hours]
    return {
        "Halved for six hours, or worse": fmean(is_found for is_found, _ in grave),
        "- and of the right kind": fmean(is_right for _, is_right in grave),
        **{str(each): fmean(f for f, _ in found[each]) for each in GRADES if found.get(each)},
        "Incidents a day, with none planted": per_day,
    }
