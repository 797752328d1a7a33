"""The measures, on arrays of [element, time]. There is no point adjustment."""

from dataclasses import asdict, astuple, dataclass
from operator import add

import numpy as np
from numpy.typing import NDArray

type Mask = NDArray[np.bool_]
type Scores = NDArray[np.floating]  # higher is worse; NaN is "not judged"
type Alarms = NDArray[np.integer]  # 0 for none; on one element, equal numbers are one alarm

LONGEST_GAP_IN_AN_ALARM = 3


@dataclass(frozen=True)
class Measures:
    """Counts, which add up over groups of elements. A share of nothing is None."""

    labelled_elements: int = 0
    total_average_precision: float = 0.0
    events: int = 0
    events_found: int = 0
    alarms: int = 0
    true_alarms: int = 0
    alarm_periods: int = 0
    true_alarm_periods: int = 0

    def __add__(self, other: Measures) -> Measures:
        return Measures(*map(add, astuple(self), astuple(other), strict=True))

    @property
    def average_precision(self) -> float | None:
        return _share(self.total_average_precision, self.labelled_elements)

    @property
    def event_recall(self) -> float | None:
        return _share(self.events_found, self.events)

    @property
    def alarm_precision(self) -> float | None:
        return _share(self.true_alarms, self.alarms)

    @property
    def point_precision(self) -> float | None:
        return _share(self.true_alarm_periods, self.alarm_periods)

    def to_dict(self) -> dict[str, float | None]:
        shares = ("average_precision", "event_recall", "alarm_precision", "point_precision")
        counts = asdict(self)
        del counts["total_average_precision"]
        return {name: getattr(self, name) for name in shares} | counts


def _share(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def measure(scores: Scores, alarms: Alarms, truth: Mask) -> Measures:
    """Compare one detector's scores and alarms with the labelled periods, `truth`."""
    labelled = truth.any(axis=1)
    raised = alarms != 0
    events, events_found = count_events(truth, raised)
    return Measures(
        labelled_elements=int(labelled.sum()),
        total_average_precision=float(average_precision(scores[labelled], truth[labelled]).sum()),
        events=events,
        events_found=events_found,
        alarms=_count_distinct(alarms, raised),
        true_alarms=_count_distinct(alarms, raised & truth),
        alarm_periods=int(raised.sum()),
        true_alarm_periods=int((raised & truth).sum()),
    )


def average_precision(scores: Scores, truth: Mask) -> NDArray[np.float64]:
    """Per element, each with a labelled period: the mean precision at its labelled periods.

    Equal scores pass a threshold together, so each takes the precision at the end of its tie, as
    in scikit-learn's `average_precision_score`. NaN ranks last.
    """
    order = np.argsort(-scores, axis=1)
    ranked, hits = np.take_along_axis(scores, order, 1), np.take_along_axis(truth, order, 1)
    ends_a_tie = np.ones(truth.shape, np.bool_)
    ends_a_tie[:, :-1] = (ranked[:, :-1] != ranked[:, 1:]) & ~np.isnan(ranked[:, :-1])
    tie_ends, labelled = np.flatnonzero(ends_a_tie), np.flatnonzero(hits)
    element, rank = np.divmod(tie_ends[np.searchsorted(tie_ends, labelled)], truth.shape[1])
    precision = hits.cumsum(axis=1)[element, rank] / (rank + 1)
    mean: NDArray[np.float64] = np.bincount(element, precision, len(truth)) / truth.sum(axis=1)
    return mean


def count_events(truth: Mask, raised: Mask) -> tuple[int, int]:
    """How many runs of labelled periods there are, and how many of them an alarm touches."""
    events = _number_runs(truth)
    return int(events.max(axis=1, initial=0).sum()), _count_distinct(events, truth & raised)


def alarms_from_flags(flags: Mask, longest_gap: int = LONGEST_GAP_IN_AN_ALARM) -> Alarms:
    """The alarms of a detector that only flags points: runs of flags, with short gaps closed."""
    element, period = np.nonzero(flags)
    gap = np.diff(period) - 1
    closes = (np.diff(element) == 0) & (gap <= longest_gap)
    closed = flags.copy()
    for offset in range(1, longest_gap + 1):
        before = np.flatnonzero(closes & (gap >= offset))
        closed[element[before], period[before] + offset] = True
    return _number_runs(closed)


def _number_runs(mask: Mask) -> NDArray[np.int32]:
    """Each element's runs, numbered from 1, and 0 outside them."""
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    numbers: NDArray[np.int32] = starts.cumsum(axis=1, dtype=np.int32) * mask
    return numbers


def _count_distinct(numbers: Alarms, where: Mask) -> int:
    """How many pairs of element and number occur in these periods."""
    kept = np.sort(numbers * where, axis=1)
    return int(np.count_nonzero(kept * (np.diff(kept, axis=1, prepend=0) != 0)))
