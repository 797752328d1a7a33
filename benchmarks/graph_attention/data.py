"""The data sets of these studies, split in time order, with labels for the test split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import kpiwatch
from benchmarks.accuracy_data import DATA_SETS, SINCE
from benchmarks.study import Options
from kpiwatch.detectors.graph_attention.scaling import training_periods
from kpiwatch.evaluation import label_array
from kpiwatch.panel import Panel, instant
from kpiwatch.panel.arrays import Mask
from kpiwatch.settings import Settings

_FAULTS_PER_CELL = 2


@dataclass(frozen=True)
class Splits:
    """Validation is the last share of the periods before `test_from`."""

    name: str
    panel: Panel
    test_from: int
    labels: Mask  # [element, kpi, time], of the test split
    validation_share: float = 0.2
    preset: str = "c-mtad-gat"

    @property
    def history(self) -> Panel:
        return self.panel.between(0, self.test_from)

    @property
    def validation(self) -> slice:
        return slice(training_periods(self.test_from, self.validation_share), self.test_from)

    def take(self, rows: np.ndarray) -> Splits:
        return replace(self, panel=self.panel.take(rows), labels=self.labels[rows])


def real_data(options: Options) -> Iterator[Splits]:
    folder = options.data / "servers-labelled"
    panel = _read(folder / DATA_SETS[folder.name])
    test_from = panel.grid.periods_before(instant(SINCE, "UTC"))
    yield Splits(folder.name, panel, test_from, _labels([folder / "labels.csv"], panel, test_from))

    panel = _read(options.data / "lte-cells" / "kpis.csv.gz")
    test_from = int(0.8 * panel.grid.periods)
    labels = plant_faults(panel.values[:, test_from:])
    yield Splits("lte-cells with planted faults", panel, test_from, labels)


def telco(folder: Path, is_full_size: bool) -> Splits:
    """With its own three splits."""
    files = [folder / f"TELCO_data_{split}.csv" for split in ("train", "val", "test")]
    panel = _read(files)
    validation_from, test_from = (
        panel.grid.periods_before(kpiwatch.read(file).grid.start) for file in files[1:]
    )
    labels = _labels([folder / "TELCO_labels_test.csv"], panel, test_from)
    share = (test_from - validation_from + 0.5) / test_from  # rounded down again in the split
    preset = "paper-telco" if is_full_size else "c-mtad-gat"
    return Splits("TELCO", panel, test_from, labels, share, preset)


def plant_faults(values: np.ndarray) -> Mask:
    """In place: for two to six periods, five busy KPIs of a cell drop to a fifth, or treble."""
    rng = np.random.default_rng(0)
    elements, periods, kpis = values.shape
    labels = np.zeros((elements, kpis, periods), np.bool_)
    for element in np.repeat(np.arange(elements), _FAULTS_PER_CELL):
        first = rng.integers(periods - 6)
        during = slice(first, first + rng.integers(2, 7))
        busy = np.flatnonzero((values[element, during] > 0).all(axis=0))
        chosen = rng.permutation(busy)[:5]
        values[element][during, chosen] *= rng.choice([0.2, 3])
        labels[element][chosen, during] = True
    return labels


def _read(data: Path | list[Path]) -> Panel:
    dataset = kpiwatch.read(data)
    panel = dataset.take(np.arange(dataset.elements.height))
    return panel.with_kpis([kpi for kpi in panel.kpis if kpi.duplicate_of is None])


def _labels(files: list[Path], panel: Panel, first: int) -> Mask:
    grid, kpis = panel.grid.between(first, panel.grid.periods), [kpi.name for kpi in panel.kpis]
    return label_array(files, Settings(), grid, panel.element_names, kpis)
