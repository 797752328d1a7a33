"""Observations a second through both stages, with labels, beside River."""

from collections.abc import Iterator

import numpy as np

from benchmarks.study import Options, Table, best_seconds
from benchmarks.two_stage import data
from kpiwatch.detectors import Directives, create_detector
from kpiwatch.resources import map_blocks
from kpiwatch.settings import Settings
from tests.literal_two_stage import Region, time_features

REGIONS, _RIVER_PERIODS = 2_000, 20_000
_PRESETS = ("paper", "default", "paper-neural")


def run(options: Options) -> Iterator[Table]:
    rows = []
    for regions in (options.cells or REGIONS, 1):
        stream = data.core(regions, seed=0)
        jobs = [_ours(stream, preset) for preset in _PRESETS]
        river, *ours = best_seconds(_river(stream), *jobs)
        count, theirs = regions * (stream.panel.grid.periods - stream.first), _RIVER_PERIODS / river
        for preset, seconds in zip(_PRESETS, ours, strict=True):
            rows.append((f"{regions:,}", preset, count / seconds, theirs, count / seconds / theirs))
    yield Table("Observations a second", ("Regions", "Preset", "kpiwatch", "River", "Ratio"), rows)


def _ours(stream: data.Stream, preset: str):
    """All of `score`, block by block on every core, as a run does it."""
    detector = create_detector("two-stage", Settings(preset=preset, country=stream.country))
    panel, directives, blocks = stream.panel, Directives(labels=stream.labels), []
    for rows in panel.block_rows():
        block = panel.take(rows)
        fit = detector.fit(block.between(0, stream.first), directives)
        blocks.append((fit.model, fit.state, block.between(stream.first, panel.grid.periods)))
    return lambda: list(
        map_blocks(lambda block: detector.score(*block, directives) and None, blocks)
    )


def _river(stream: data.Stream):
    """One region, as its rate does not depend on their number. Its features are made beforehand."""
    panel = stream.panel.take(np.array([0])).between(0, _RIVER_PERIODS)
    features = [time_features(time) for time in panel.grid.times()]
    rows = [(None if np.isnan(y) else y, counts) for y, *counts in panel.values[0].tolist()]

    def job() -> None:
        region = Region(2, stream.first, 1.0, normal_after=192)
        for period, (now, (traffic, counts)) in enumerate(zip(features, rows, strict=True)):
            region.step(period, now, traffic, counts)

    return job
