"""Stage I (section V-A): what a series is expected to be, and how far off that usually is.

As published it is a regression on the time, learned by descent. The default learns the same
regression with a Kalman filter, and adds lags that run on through gaps.
"""

from typing import NamedTuple

import numpy as np

from kpiwatch.detectors.lanes import Lanes, spread, where
from kpiwatch.detectors.two_stage import learner
from kpiwatch.detectors.two_stage.clock import Now
from kpiwatch.detectors.two_stage.encodings import BIAS, ON_DAY_OFF, ON_WORKING_DAY
from kpiwatch.detectors.two_stage.records import Rules, Series
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.compiling import inlined

FIRST_LAG_WEIGHTS = {"of_last": 0.4, "of_recent": 0.3}
_LARGEST_TREND = 4.0  # after a long gap it would be so large that descent diverges
_ERROR_DAYS = 7.0  # that "recent" errors cover
_HOUR_DAYS = 10.0
_OWN_HOUR = 0.8  # of the noise; the rest is the whole day's
_DOUBT_WEIGHT = 0.05  # the lags make up for most of what the weights do not know
_DAYS_TO_KNOW, _UNKNOWN_DAY_SIGMA = 1.5, 0.25
_SURGE = 4.0  # times the usual miss
_HOLIDAY_NOISE = 2.0  # no two are alike
_MEAN_TO_SIGMA = 1.25
_LARGEST_SIGMAS = 3.0  # an error teaches no more than one of this size
_NEW_DOUBT, _NEW_ERROR = 2.0, 0.7
_RECENT_GAIN = 0.15
_LEAST_LAG_RATE = 0.002
_TINY = 1e-12  # keeps what decays from becoming subnormal, which is slow


class Forecast(NamedTuple):
    centre: Lanes
    sigma: Lanes
    trend: Lanes
    lag: Lanes  # the part of the centre that the last residuals foretell
    doubt: Lanes  # the variance that the weights add, over that of the noise


@inlined
def predict(series: Series, now: Now, least_noise: Lanes, rules: Rules) -> Forecast:
    """Line 6. The default needs no trend: its level drifts."""
    own, none = series.running, spread(0)
    base = learner.linear(series.weights, now.features) + learner.hidden(series.units, now.features)
    if not rules.self_calibrating:  # section IV-F
        trend = (own.elapsed - own.trend_mean) / np.sqrt(own.trend_variance)
        trend = where(own.trend_variance > 0, min(trend, _LARGEST_TREND), 0)
        trend = max(trend, -_LARGEST_TREND)
        sigma = max(np.sqrt(own.square_miss), least_noise)
        return Forecast(base + own.of_trend * trend, sigma, trend, none, none)
    lag = own.of_last * own.last + own.of_recent * own.recent
    doubt = learner.doubt(series.variances, now.features)
    one_step = own.miss * (_OWN_HOUR * series.by_hour[now.hour] + (1 - _OWN_HOUR))
    variance = one_step * one_step + own.unseen + _DOUBT_WEIGHT * doubt * _square(own.base_miss)
    sigma = max(_MEAN_TO_SIGMA * np.sqrt(variance), least_noise)
    sigma *= _HOLIDAY_NOISE if now.is_holiday else 1.0
    sigma = where(knows_the_day(series, now, rules), sigma, max(sigma, _UNKNOWN_DAY_SIGMA))
    return Forecast(base + lag, sigma, none, lag, doubt)


@inlined
def knows_the_day(series: Series, now: Now, rules: Rules) -> Lanes:
    """Whether it has learned from days of this sort. A first weekend is anybody's guess."""
    own = series.running
    return (own.days_off if now.is_day_off else own.working_days) >= _DAYS_TO_KNOW * rules.day


@inlined
def learn(
    series: Series,
    now: Now,
    drifts: Floats,
    forecast: Forecast,
    error: Lanes,
    learns: Lanes,
    is_warm: Lanes,
    rules: Rules,
) -> None:
    """Line 11, in the lanes that learn. For the others time passes."""
    own, error = series.running, error * learns
    own.learned += learns
    own.days_off += learns * now.is_day_off
    own.working_days += learns * (not now.is_day_off)
    share = learns / max(own.learned, 1)
    # The large errors of the first days are soon forgotten.
    gain = learns * max(min(4 * share, 1), 1 / (_ERROR_DAYS * max(rules.day, 4)))
    if rules.self_calibrating:
        error = _filter(series, now, drifts, forecast, error, gain, is_warm, rules)
    else:
        later = own.elapsed - own.trend_mean
        own.trend_mean += later * share
        own.trend_variance += (later * later * (1 - share) - own.trend_variance) * share
        own.elapsed += own.learned > 0
        own.square_miss += (error * error - own.square_miss) * gain + _TINY
        step = -2 * rules.baseline_rate * error
        learner.descend(series.weights, now.features, step)
        own.of_trend -= step * forecast.trend
    learner.adam_step(series.units, now.features, -2 * error, rules.neural_rate, own.learned)


@inlined
def rebase(series: Series, error: Lanes, chosen: Lanes) -> None:
    """Take the level of this period for the usual one."""
    own = series.running
    series.weights[BIAS] += error * chosen
    own.is_accepted, own.lately = own.is_accepted & ~chosen, own.lately * ~chosen
    own.explained *= ~chosen


@inlined
def _filter(
    series: Series,
    now: Now,
    drifts: Floats,
    forecast: Forecast,
    error: Lanes,
    gain: Lanes,
    is_warm: Lanes,
    rules: Rules,
) -> Lanes:
    """It gives the error of the regression alone."""
    own, is_first = series.running, (gain > 0) & (series.running.learned == 1)
    rebase(series, error, is_first)
    sort = ON_DAY_OFF if now.is_day_off else ON_WORKING_DAY
    # The first day's sort is what the other is measured from.
    series.variances[sort] *= ~((own.learned <= rules.day) & (gain > 0))
    learns, gain = (gain > 0) & ~is_first, gain * ~is_first
    # What seldom comes, such as a first weekend, may be far off without being wrong.
    most = max(_LARGEST_SIGMAS * forecast.sigma, _NEW_ERROR * (forecast.doubt > _NEW_DOUBT))
    most = where(own.learned > max(rules.day, 7), most, np.inf)
    error = max(min(error, most), -most) * learns
    _learn_one_step(series, now.hour, error, gain * ~own.unseen, rules)
    # The lags follow a surge as far as it goes. The regression must not, or its end is a drop.
    followed, most = (error + forecast.lag) * learns, max(most, _LARGEST_SIGMAS * own.base_miss)
    is_surge = (
        -rules.harmful_sign * min(abs(followed), abs(own.recent)) * where(followed < 0, -1, 1)
        > _SURGE * own.base_miss
    )
    is_surge = is_surge & is_warm & knows_the_day(series, now, rules)
    own.surged = where(learns, (own.surged + 1) * is_surge, own.surged)
    if any(own.surged > rules.long_hold):
        has_lasted = own.surged > rules.long_hold
        rebase(series, own.recent, has_lasted)
        followed -= own.recent * has_lasted
        own.recent, own.surged = own.recent * ~has_lasted, own.surged * ~has_lasted
    error = max(min(followed, most), -most) * ~is_surge
    own.base_miss += (abs(error) - own.base_miss + _TINY) * gain * ~is_surge
    # The errors of one hour are much alike, so together they count as one.
    share = (learns & ~is_surge) / (forecast.doubt + max(rules.day / 24, 1))
    learner.filter_step(series.weights, series.variances, drifts, now.features, error, share)

    # Where nothing is learned the lags run on by themselves, and say less with every step.
    own.last = where(learns, followed - error * forecast.doubt * share, 0.98 * forecast.lag)
    own.last += _TINY
    own.recent += (own.last - own.recent) * _RECENT_GAIN
    kept = max(1 - _square(own.miss / own.base_miss), 0)
    own.unseen = where(learns, 0, kept * (own.unseen + _square(own.miss)))
    return error


@inlined
def _learn_one_step(series: Series, hour: int, error: Lanes, gain: Lanes, rules: Rules) -> None:
    """The noise, and by normalised descent the lags' weights, which must keep them stable."""
    own, learns = series.running, gain > 0
    own.miss += (abs(error) - own.miss + _TINY) * gain
    off = abs(error) / own.miss - series.by_hour[hour] + _TINY
    pace = 1 / (_HOUR_DAYS * max(rules.day / 24, 1))
    series.by_hour[hour] += where(learns & (own.learned >= 2 * rules.day), off * pace, 0)
    size = 6 * _square(own.base_miss) + _square(own.last) + _square(own.recent) + _TINY
    step = learns * error * max(4 / (own.learned + 20), _LEAST_LAG_RATE) / size
    own.of_last = max(min(own.of_last + step * own.last, 0.98), 0)
    own.of_recent = max(min(own.of_recent + step * own.recent, 0.99 - own.of_last), 0)


@inlined
def _square(lanes: Lanes) -> Lanes:
    return lanes * lanes
