"""The paper's fleet: scoring beside a literal version, and a whole run's time and memory."""

from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.commands import command
from benchmarks.concept_vae import data
from benchmarks.study import Options, Table, best_seconds
from kpiwatch.detectors import create_detector
from kpiwatch.resources import map_blocks
from kpiwatch.settings import Settings
from kpiwatch.simulation import simulate
from tests.literal_concept_vae import Literal

SECTORS, DAYS = 94_000, 150
_TIMED_SECTORS = 10_000
_BATCHES = (64, 512)  # the literal version gets the better


def run(options: Options) -> Iterator[Table]:
    yield _whole_run(options)
    yield _scoring(min(options.cells or SECTORS, _TIMED_SECTORS))


def _scoring(sectors: int) -> Table:
    """Ours is all of `fit` on a trained network. Its windows overlap, and the literal's do not."""
    panel, rows = data.simulated(sectors).panel(), []
    blocks = [panel.take(some) for some in panel.block_rows()]
    detectors = {}
    for preset in ("paper", "default"):
        untrained = create_detector("concept-vae", Settings(preset=preset, training={"steps": 50}))
        detectors[preset] = untrained.using(untrained.train(blocks[0]))
    literal = Literal(detectors["paper"].trained.network.state_dict())
    values = torch.from_numpy(
        np.nan_to_num((detectors["paper"].trained.fleet.levels.of(panel) + 1) / 2)
    )

    def literally(batch: int) -> None:
        for window in values.split(100, dim=1):
            for some in window.split(batch):
                literal(some, (torch.randn(*some.shape[:2], 30) for _ in range(10)))

    ours = [lambda each=each: list(map_blocks(each.fit, blocks)) for each in detectors.values()]
    seconds = best_seconds(
        *ours, *(lambda batch=batch: literally(batch) for batch in _BATCHES), repeats=2
    )
    for preset, own in zip(detectors, seconds, strict=False):
        rows.append((preset, min(seconds[2:]), own, min(seconds[2:]) / own))
    return Table(
        f"Seconds to score {sectors:,} sectors x {DAYS} days",
        ("Preset", "Literal", "kpiwatch", "Ratio"),
        rows,
    )


def _whole_run(options: Options) -> Table:
    sectors, rows = options.cells or SECTORS, []
    simulate(options.scratch, sectors, DAYS, step_minutes=1_440, network="daily")
    for preset in ("default", "paper"):
        asked = "--detector", "concept-vae", "--preset", preset, "--out", options.scratch / "run"
        cost = command("detect", options.scratch / "kpis.parquet", *asked)
        rows.append((preset, cost.seconds, cost.peak_gib))
    return Table(
        f"detect on {sectors:,} sectors x {DAYS} days", ("Preset", "Seconds", "Peak GiB"), rows
    )
