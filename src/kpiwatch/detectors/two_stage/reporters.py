"""Follows the usual number of reporters, and says when some are missing (section III-C)."""

from typing import NamedTuple

from kpiwatch.detectors.lanes import Lanes, spread, where
from kpiwatch.detectors.two_stage.clock import Now
from kpiwatch.detectors.two_stage.records import (
    JITTER,
    MOST,
    OVER_FOR,
    SHORT_BY,
    SHORT_FOR,
    Rules,
    Series,
)
from kpiwatch.panel.compiling import inlined

_LEAST_TOLERANCE = 0.5  # so that one reporter counts, where their number never varies
_TOLERANCE = 4.0  # times the mean jitter
_DAILY_PULL = 0.2
_JITTER_DAYS = 2.0
_JITTER_PERIODS = 2  # a shortfall that lasts any longer is no jitter


class RollCall(NamedTuple):
    """Each holds if it does for any count of reporters."""

    is_short: Lanes
    is_new: Lanes  # it was not short before, or by another number
    has_settled: Lanes  # after a day, this number has become the usual one


@inlined
def call_roll(
    series: Series,
    counts: Lanes,
    now: Now,
    learnable: Lanes,
    rules: Rules,
    usual: Lanes,
    missing: Lanes,
) -> RollCall:
    """It fills in each count's `usual` number and its `missing` share. NaN passes for usual."""
    is_short = is_new = has_settled = spread(0)
    hour, gain = now.hour, 1 / max(_JITTER_DAYS * rules.day, 8)
    for kind in range(len(counts)):
        own, count = series.counts[kind], counts[kind]
        learns = learnable & (count == count)
        is_first = learns & ~(own[hour] == own[hour])
        usual[kind] = where(is_first, count, own[hour])
        lack, tolerance = usual[kind] - count, max(_TOLERANCE * own[JITTER], _LEAST_TOLERANCE)
        short = lack > tolerance
        missing[kind] = where(short, min(lack / max(usual[kind], tolerance), 0.999), 0)
        is_short = is_short | short
        is_new = is_new | (short & ((abs(lack - own[SHORT_BY]) > tolerance) | ~own[SHORT_FOR]))

        # A record number must last some hours, or one doubled row would make all others short.
        own[OVER_FOR] = where(learns, (own[OVER_FOR] + 1) * (count > own[MOST]), own[OVER_FOR])
        is_believed = is_first | (learns & (own[OVER_FOR] >= max(rules.day / 4, 3)))
        own[MOST] = where(is_believed, max(count, own[MOST]), own[MOST])
        # Up to that, more are believed at once. Fewer must recur day after day, or last for one.
        settles = short & learns & (own[SHORT_FOR] >= max(rules.day, 3))
        pulled = usual[kind] - _DAILY_PULL * now.ends_hour * lack
        pulled = where(lack < -tolerance, max(min(count, own[MOST]), usual[kind]), pulled)
        own[hour] = where(learns & ~settles, pulled, usual[kind])
        if any(settles):
            has_settled, short = has_settled | settles, short & ~settles
            own[MOST] -= where(settles, lack, 0)
            for each in range(JITTER):
                own[each] -= where(settles, lack, 0)
        own[SHORT_BY] = where(learns, lack * short, own[SHORT_BY])
        own[SHORT_FOR] = where(learns, (own[SHORT_FOR] + 1) * short, own[SHORT_FOR])
        jitter = own[JITTER] + (min(abs(lack), 2 * tolerance) - own[JITTER]) * gain + 1e-12
        own[JITTER] = where(learns & (own[SHORT_FOR] <= _JITTER_PERIODS), jitter, own[JITTER])
    return RollCall(is_short, is_new, has_settled)
