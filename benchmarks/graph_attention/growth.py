"""Section VIII-C: the same few elements' loss and alarms, as the fleet that is trained on grows."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import stats

from benchmarks.graph_attention.data import Splits, real_data
from benchmarks.graph_attention.runs import Errors, answers_of, mean_and_deviation, train
from benchmarks.study import Options, Table
from kpiwatch.panel.arrays import Mask
from kpiwatch.panel.statistics import mean

SEEDS, STEPS = 3, 600
_MOST_WATCHED = 6


def run(options: Options) -> Iterator[Table]:
    seeds, steps = range(options.seeds or SEEDS), options.steps or STEPS
    for data in real_data(options):
        order = np.random.default_rng(0).permutation(len(data.labels))
        watched = order[: min(_MOST_WATCHED, len(order) // 2)]
        families = {1: [(own, own) for own in watched[:, None]]}
        for size in sorted({len(watched), min(3 * len(watched), len(order)), len(order)}):
            families[size] = [(order[:size], watched)]
        rows, alone = [], None
        for size, models in families.items():
            runs = [[_run(data, *model, seed, steps) for model in models] for seed in seeds]
            losses = [np.mean([loss for loss, _ in run], axis=0) for run in runs]
            flags = np.array([np.concatenate([flags for _, flags in run]) for run in runs])
            alone = flags if alone is None else alone
            between_seeds = [jaccard(*pair) for pair in combinations(flags, 2)]
            parts = (mean_and_deviation(part, 4) for part in np.transpose(losses))
            rows.append((size, *parts, _interval(jaccard(flags, alone)), _interval(between_seeds)))
        title = f"{data.name}: {len(watched)} elements, {len(seeds)} seeds of {steps} steps"
        heading = ("Trained on", "Forecast", "Reconstruction", "J with own model", "J of two seeds")
        yield Table(title, heading, rows)


def jaccard(one: Mask, other: Mask) -> np.ndarray:
    """Of each element's flagged KPIs and periods. NaN where neither has any."""
    both, either = (one & other).sum(axis=(-2, -1)), (one | other).sum(axis=(-2, -1))
    return both / np.where(either, either, np.nan)


def _run(
    data: Splits, fleet: np.ndarray, watched: np.ndarray, seed: int, steps: int
) -> tuple[list[float], Mask]:
    """The watched elements' validation RMSE, of the newest step, and their alarms."""
    answers = answers_of(train(data.take(fleet), seed, steps), data.take(watched))
    actual = np.where(answers.informed, answers.scaled.residual, np.nan)
    misses = [(actual - each)[..., data.validation] for each in (answers.forecast, answers.rebuilt)]
    losses = [float(mean(np.sqrt(mean(each**2, axis=(1, 2))))) for each in misses]
    return losses, Errors.of(answers, data).flags()


def _interval(overlaps: object) -> str:
    """From [seed, element]. The 95% interval is over elements: one's seeds are not independent."""
    values = mean(np.array(overlaps, ndmin=2), axis=0)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return "-"
    return f"{values.mean():.2f} ± {stats.sem(values) * stats.t.ppf(0.975, len(values) - 1):.2f}"
