"""Tables VI and VIII: C-MTAD-GAT against MTAD-GAT, beta-MTAD-GAT and DC-VAE, calibrated alike."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.graph_attention.data import Splits, real_data, telco
from benchmarks.graph_attention.dc_vae import dc_vae_errors
from benchmarks.graph_attention.runs import MTAD_GAT, Errors, answers_of, mean_and_deviation, train
from benchmarks.study import Options, Table
from kpiwatch.evaluation import compare_flags, random_flags
from kpiwatch.panel.arrays import Mask

SEEDS = 3
VARIANTS = {"C-MTAD-GAT": {}, "MTAD-GAT": MTAD_GAT, "beta-MTAD-GAT": MTAD_GAT | {"kl_weight": 0.2}}
AGGREGATIONS = ("macro", "micro", "union")


def run(options: Options) -> Iterator[Table]:
    seeds = options.seeds or SEEDS
    data_sets = [telco(options.telco, not options.steps)] if options.telco else real_data(options)
    for data in data_sets:
        scores, flagged = defaultdict(list), defaultdict(list)
        for seed in range(seeds):
            for name, flags in _flags(data, seed, options.steps):
                scores[name].append(compare_flags(flags, data.labels))
                flagged[name].append(flags.sum())
        for measure in ("pointwise", "overlap", "affiliation"):
            rows = [
                (name, *_cells([run[measure] for run in runs]), f"{np.mean(flagged[name]):,.0f}")
                for name, runs in scores.items()
            ]
            heading = [f"{each} {part}" for each in AGGREGATIONS for part in ("P", "R", "F1")]
            title = f"{data.name}: {measure}, over {seeds} seeds"
            yield Table(title, ("Model", *heading, "Flagged"), rows)


def _flags(data: Splits, seed: int, steps: int | None) -> Iterator[tuple[str, Mask]]:
    for name, variant in VARIANTS.items():
        yield name, Errors.of(answers_of(train(data, seed, steps, **variant), data), data).flags()
    for reading, errors in dc_vae_errors(data, seed, steps).items():
        yield f"DC-VAE, {reading}", errors.flags()
    yield "Random", random_flags(data.labels, seed)


def _cells(runs: list) -> Iterator[str]:
    for aggregation in AGGREGATIONS:
        yield f"{np.mean([run[aggregation].precision for run in runs]):.3f}"
        yield f"{np.mean([run[aggregation].recall for run in runs]):.3f}"
        yield mean_and_deviation([run[aggregation].f1 for run in runs])
