"""The anomaly detector of section III-B3: the pre-filter, the score, and the merging of windows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from kpiwatch.detectors.neighbours.graph import NOBODY
from kpiwatch.detectors.neighbours.network import Predictor
from kpiwatch.detectors.neighbours.samples import Cutter, Tile
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.compiling import compiled
from kpiwatch.panel.statistics import quantiles
from kpiwatch.progress import Progress
from kpiwatch.resources import map_shards

type Batch = tuple[Tile, int, Indices]
_ENOUGH_TO_DISAGREE = 8  # fewer neighbours agree by chance, which inflates the historical error
_BATCH_PAIRS = 200_000
PERCENTILES = (75, 80, 90, 95)  # of Figure 3
EDGES = {
    "entropy": np.linspace(0, 6, 61),
    "error": np.linspace(0, 8, 81),
    "score": np.linspace(0, 12, 61),
}


class Standing(IntEnum):
    """How far the best of a period's windows got through the pre-filter."""

    NO_CONTEXT = 0
    LOW_ENTROPY = 1
    HISTORICAL_ERROR = 2
    JUDGED = 3


@dataclass(frozen=True)
class Assessment:
    """Of some windows of a tile. Arrays are [window, target, ...], on the scaler's scale."""

    mean: Floats
    deviation: Floats
    has_context: Mask
    entropy: Floats  # in nats
    historical_error: Floats

    @classmethod
    def of(
        cls, network: Predictor, cutter: Cutter, tile: Tile, kpi: int, windows: Indices
    ) -> Assessment:
        samples, has_context = cutter.cut(tile, kpi, windows)
        with torch.no_grad():
            mean, deviation, coefficients, errors = network(samples)
        entropy = -(coefficients.weight * coefficients.weight.add(1e-30).log()).sum(dim=1)
        centre, spread = cutter.centre[kpi], cutter.spread[kpi]
        parts = mean * spread + centre, deviation * spread, entropy, errors
        shaped = [each.unflatten(0, has_context.shape).cpu().numpy() for each in parts]
        return cls(shaped[0], shaped[1], has_context, shaped[2], shaped[3])


@dataclass(frozen=True)
class Verdicts:
    """Arrays are [element, kpi, time]. The mean and the deviation are NaN where not judged."""

    mean: Floats
    deviation: Floats
    standing: NDArray[np.uint8]
    counts: dict[str, Indices] = field(default_factory=dict)  # by the bins of EDGES

    def count(self, name: str, edges: Floats, values: Floats) -> None:
        bins = np.minimum(values[~np.isnan(values)] / edges[1], len(edges) - 2).astype(np.intp)
        self.counts[name] = self.counts.get(name, 0) + np.bincount(bins, minlength=len(edges) - 1)


def batches(cutter: Cutter, windows: Indices, rows: Indices | None = None) -> Iterator[Batch]:
    """Tiles, KPIs and windows. Each batch is small, however large the fleet."""
    per_target = cutter.graph.neighbours.shape[1] + cutter.chosen.context // 4
    targets = _BATCH_PAIRS // per_target // (16 if cutter.chosen.readout == "network" else 1)
    for tile in cutter.tiles(max(1, min(targets, 1_024)), rows):
        together = max(1, targets // max(len(tile.rows), len(tile.cells[0]) // 4))
        for kpi in range(cutter.fleet.scaled.shape[1]):
            for first in range(0, len(windows), together):
                yield tile, kpi, windows[first : first + together]


def judge_fleet(
    network: Predictor, cutter: Cutter, windows: Indices, progress: Progress
) -> Verdicts:
    chosen, actual, done = cutter.chosen, cutter.fleet.scaled[..., cutter.lead :], 0
    mean, deviation, votes = (np.zeros(actual.shape, np.float32) for _ in range(3))
    verdicts = Verdicts(mean, deviation, np.zeros(actual.shape, np.uint8))
    levels = (*PERCENTILES, chosen.error_percentile)

    def assess(batch: Batch) -> tuple[Indices, int, Indices, Assessment]:
        tile, kpi, some = batch
        return tile.rows, kpi, some, Assessment.of(network, cutter, *batch)

    for rows, kpi, some, found in map_shards(assess, batches(cutter, windows)):
        shares = [level / 100 for level in levels]
        errors = dict(zip(levels, quantiles(found.historical_error, shares), strict=True))
        least_entropy, most_error = _limits(cutter, rows)
        is_broad = found.has_context & (found.entropy >= least_entropy)
        is_reliable = is_broad & ~(errors[chosen.error_percentile] > most_error)
        standing = found.has_context.astype(np.uint8) + is_broad + is_reliable
        merged: list[Any] = [
            each[:, kpi] for each in (actual, mean, deviation, votes, verdicts.standing)
        ]
        given = found.mean, found.deviation, standing, rows, some - cutter.lead
        _merge(*given, chosen.merge == "worst", *merged)
        verdicts.count("entropy", EDGES["entropy"], found.entropy[found.has_context])
        for level in PERCENTILES:
            verdicts.count(f"error {level}", EDGES["error"], errors[level][found.has_context])
        done += found.entropy.size
        progress("Comparing", done, len(actual) * actual.shape[1] * len(windows))
    votes[votes == 0] = np.nan
    for sums in (mean, deviation):
        sums /= votes
    for part in np.array_split(np.arange(len(mean)), 1 + mean.size // 1_000_000):
        verdicts.count("score", EDGES["score"], np.abs(actual[part] - mean[part]) / deviation[part])
    return verdicts


def _limits(cutter: Cutter, rows: Indices) -> tuple[Floats | float, Floats | float]:
    """Lambda and gamma. A calibrated deviation needs no crowd, so short lists are let off."""
    chosen, listed = cutter.chosen, cutter.graph.neighbours[rows] != NOBODY
    least_entropy, most_error = chosen.least_entropy, chosen.most_error or np.inf
    if not chosen.self_calibrating:
        return least_entropy, most_error
    count = np.count_nonzero(listed, axis=1)
    is_short = count < min(_ENOUGH_TO_DISAGREE, listed.shape[1])
    least_entropy = np.minimum(least_entropy, np.log(count) / 2 - 1e-6)
    return least_entropy, np.where(is_short, np.inf, most_error)


@compiled
def _merge(
    new_mean: Floats,
    new_deviation: Floats,
    new_standing: NDArray[np.uint8],
    rows: Indices,
    starts: Indices,
    keeps_worst: bool,
    actual: Floats,
    mean: Floats,
    deviation: Floats,
    votes: Floats,
    standing: NDArray[np.uint8],
) -> None:
    """The worst window is over the threshold if any is, which is the rule of section IV-D."""
    for window, target in np.ndindex(new_standing.shape):
        start, row = int(starts[window]), rows[target]
        for time in range(max(start, 0), min(start + new_mean.shape[2], actual.shape[1])):
            at, step = (row, time), (window, target, time - start)
            standing[at] = max(standing[at], new_standing[window, target])
            if new_standing[window, target] != Standing.JUDGED:
                continue
            if not (keeps_worst and votes[at]):
                mean[at] += new_mean[step]
                deviation[at] += new_deviation[step]
                votes[at] += 1
            elif (
                abs(actual[at] - new_mean[step]) * deviation[at]
                > abs(actual[at] - mean[at]) * new_deviation[step]
            ):
                mean[at], deviation[at] = new_mean[step], new_deviation[step]
