"""Events: the runs of consecutive periods in a mask of [series, time]."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kpiwatch.evaluation.measures import Mask
from kpiwatch.panel.runs import find_runs


@dataclass(frozen=True)
class Events:
    """In order, on one axis that lays the series end to end. None reaches into the next series."""

    series: NDArray[np.intp]
    start: NDArray[np.intp]
    stop: NDArray[np.intp]

    @classmethod
    def of(cls, mask: Mask) -> Events:
        series, start, stop = find_runs(mask)
        origin = series * mask.shape[1]
        return cls(series, origin + start, origin + stop)


def overlapping(
    events: Events, start: NDArray[np.number], stop: NDArray[np.number]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each event, the first of these ordered, disjoint spans that it overlaps, and how many."""
    first = np.searchsorted(stop, events.start, "right")
    return first, np.searchsorted(start, events.stop, "left") - first
