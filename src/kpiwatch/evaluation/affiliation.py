"""Affiliation precision and recall (Huet, Navarro and Rossi, KDD 2022), in closed form.

Period t is the interval [t, t + 1). Each true event owns a zone: the times of its series that are
nearer to it than to any other. Within a zone, a distance is worth the chance that a time drawn
at random from the zone would lie at least as far off.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kpiwatch.evaluation.events import Events, overlapping

type Reals = NDArray[np.float64]


@dataclass(frozen=True)
class _Pieces:
    """Flagged events, cut at the borders of zones, each with its own zone and true event."""

    zone: NDArray[np.intp]
    start: Reals
    stop: Reals
    zone_start: Reals
    zone_stop: Reals
    true_start: NDArray[np.intp]
    true_stop: NDArray[np.intp]

    @property
    def inside(self) -> Reals:
        """How much of each piece lies in its true event."""
        return self.stop.clip(self.true_start, self.true_stop) - self.start.clip(
            self.true_start, self.true_stop
        )


def affiliation(flagged: Events, true: Events, periods: int) -> tuple[Reals, Reals]:
    """Each true event's precision and recall. With no flag in its zone, they are NaN and 0."""
    pieces, zones = _cut(flagged, true, periods), len(true.start)
    length = np.bincount(pieces.zone, pieces.stop - pieces.start, zones)
    precision = np.bincount(pieces.zone, _precision_integral(pieces), zones)
    recall = np.bincount(pieces.zone, _recall_integral(pieces), zones)
    return precision / np.where(length, length, np.nan), recall / (true.stop - true.start)


def _cut(flagged: Events, true: Events, periods: int) -> _Pieces:
    origin = true.series.astype(np.float64) * periods
    zone_start, zone_stop = _territories(
        true.series, true.start, true.stop, origin, origin + periods
    )
    first, count = overlapping(flagged, zone_start, zone_stop)
    zone = np.arange(count.sum()) + np.repeat(first - (count.cumsum() - count), count)
    low, high = zone_start[zone], zone_stop[zone]
    start = np.maximum(np.repeat(flagged.start, count), low)
    stop = np.minimum(np.repeat(flagged.stop, count), high)
    return _Pieces(zone, start, stop, low, high, true.start[zone], true.stop[zone])


def _territories(
    group: NDArray[np.intp],
    start: NDArray[np.number],
    stop: NDArray[np.number],
    low: Reals,
    high: Reals,
) -> tuple[Reals, Reals]:
    """The times from `low` to `high` that are nearer to each span than to others of its group."""
    low, high = low.copy(), high.copy()
    before = np.flatnonzero(np.diff(group) == 0)
    high[before] = low[before + 1] = (stop[before] + start[before + 1]) / 2
    return low, high


def _precision_integral(p: _Pieces) -> Reals:
    """Over each piece. At distance d from the event, the chance is
    1 - (event's length + d + min(d, the zone's shorter margin)) / zone's length.
    """
    margin = np.minimum(p.true_start - p.zone_start, p.zone_stop - p.true_stop)

    def up_to(distance: Reals) -> Reals:
        d = distance.clip(0)
        nearer = (p.true_stop - p.true_start) * d + d**2 / 2 + _capped_ramp(d, margin)
        return d - nearer / (p.zone_stop - p.zone_start)

    early = up_to(p.true_start - p.start) - up_to(p.true_start - p.stop)
    late = up_to(p.stop - p.true_stop) - up_to(p.start - p.true_stop)
    return early + p.inside + late


def _recall_integral(p: _Pieces) -> Reals:
    """Over the part of the event that is nearest to each piece. At distance d from the piece, the
    chance is 1 - min(2d, the room from the piece to that side's border) / zone's length.
    """
    territory = _territories(p.zone, p.start, p.stop, p.zone_start, p.zone_stop)
    low, high = (edge.clip(p.true_start, p.true_stop) for edge in territory)

    def between(near: Reals, far: Reals, room: Reals) -> Reals:
        near, far = near.clip(0), far.clip(0)
        nearer = 2 * (_capped_ramp(far, room / 2) - _capped_ramp(near, room / 2))
        return far - near - nearer / (p.zone_stop - p.zone_start)

    before = between(p.start - high, p.start - low, p.start - p.zone_start)
    after = between(low - p.stop, high - p.stop, p.zone_stop - p.stop)
    return before + p.inside + after


def _capped_ramp(distance: Reals, cap: Reals) -> Reals:
    """The integral of min(d, cap) from 0 to `distance`."""
    rising = np.minimum(distance, cap)
    return rising * (distance - rising / 2)
