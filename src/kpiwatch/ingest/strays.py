"""Rows whose dates lie far from all that a live feed has brought. They must not move its clock."""

from dataclasses import dataclass

import numpy as np

from kpiwatch.ingest.spacing import Seconds
from kpiwatch.panel import DAY
from kpiwatch.panel.arrays import Mask

_JUMP = 2 * DAY  # without a row. Zones and daily periods explain less
_LONG_JUMP = 30 * DAY
_MOST_OF_THE_FLEET = 0.5
_SERIES = 3  # times


@dataclass(frozen=True)
class Feed:
    """The time on the wall, and the span and the number of elements of the data so far."""

    now: float
    span: tuple[int, int] | None = None
    elements: int = 0

    def strays(self, seconds: Seconds, rows: Seconds) -> Mask:
        """Of some stamps and their rows. Times that follow on from known ones are believed."""
        times, position = np.unique(seconds, return_inverse=True)
        counts = np.bincount(position, rows)
        cuts = np.flatnonzero(np.diff(times) > _JUMP) + 1
        clusters = np.split(np.arange(len(times)), cuts)
        main = max(clusters, key=lambda own: (counts[own].sum(), times[own[0]] <= self.now))
        first, last = self.span or times[main[[0, -1]]]
        usual = self.elements or np.median(counts[main])
        is_stray = np.zeros(len(times), np.bool_)
        for own in clusters:
            start, end = times[own[[0, -1]]]
            is_few = counts[own].max() < _MOST_OF_THE_FLEET * usual
            is_lone = len(own) < _SERIES
            if start - last > _JUMP:
                is_unlikely = is_lone and start - last > _LONG_JUMP and self.now - end > _JUMP
                is_stray[own] = is_few or is_unlikely or start > self.now + DAY
            elif first - end > _LONG_JUMP:
                is_stray[own] = is_few or is_lone
            last = last if is_stray[own[0]] else max(last, end)
        return is_stray[position]
