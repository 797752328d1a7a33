"""The state of a detector that reads windows of scaled values."""

from dataclasses import dataclass, make_dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kpiwatch.panel import TimeGrid
from kpiwatch.panel.arrays import Floats, Rows


@dataclass(frozen=True, eq=False)
class LastWindow(Rows):
    scaler: Rows
    inputs: Floats  # [element, time, kpi]
    end: NDArray[np.int64]  # the instant at which they end

    @classmethod
    def of(cls, scaler: Rows, inputs: Floats, length: int, grid: TimeGrid, **more: Rows) -> Self:
        """The last of these inputs, which end where the grid does."""
        last = after_nothing(inputs[:, -length:], length)[:, -length:].copy()
        return cls(scaler, last, np.full(len(last), grid.end, np.int64), **more)

    def before(self, grid: TimeGrid) -> Floats:
        """The window that ends where this grid starts. Periods that it did not see are missing."""
        length = self.inputs.shape[1]
        skipped = np.rint((grid.start - self.end) / grid.step_seconds).astype(np.intp)[:, None]
        places = (skipped + np.arange(length))[..., None]
        inputs = np.take_along_axis(self.inputs, places.clip(0, length - 1), axis=1)
        return np.where((places >= 0) & (places < length), inputs, np.nan)


def after_nothing(inputs: Floats, periods: int) -> Floats:
    """The inputs of a history, behind a window in which nothing is known."""
    return np.pad(inputs, ((0, 0), (periods, 0), (0, 0)), constant_values=np.nan)


def holding[Record: Rows](record: type[Record], scaler: type[Rows]) -> type[Record]:
    """The same record with its scaler's type declared, which loading it needs."""
    return make_dataclass(
        record.__name__, [("scaler", scaler)], bases=(record,), frozen=True, eq=False
    )
