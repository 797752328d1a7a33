"""Tables X to XIII and Figure 3: each variant's validation loss over seeds, in paired tests."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.graph_attention.data import Splits, real_data
from benchmarks.graph_attention.runs import MTAD_GAT, mean_and_deviation, train
from benchmarks.study import Options, Table
from kpiwatch.errors import InputError

SEEDS, STEPS = 5, 600
VARIANTS = {
    "C-MTAD-GAT (AE, ctx)": {},  # the baseline
    "MTAD-GAT (VAE, no ctx)": MTAD_GAT,
    "MTAD-GAT (AE, no ctx)": MTAD_GAT | {"head": "ae"},
    "C-MTAD-GAT (AE, no ctx)": {"context": "none"},
    "C-MTAD-GAT (AE, ctx@block1)": {"context": "block1"},
    "C-MTAD-GAT (AE, ctx@block2)": {"context": "block2"},
    "C-MTAD-GAT (AE, dyn ctx only)": {"context": "dynamic"},
    "C-MTAD-GAT (AE, static ctx only)": {"context": "static"},
    "C-MTAD-GAT (VAE, ctx)": {"head": "vae"},
}


def run(options: Options) -> Iterator[Table]:
    seeds, steps = options.seeds or SEEDS, options.steps or STEPS
    if seeds < 2:
        raise InputError("--seeds", "a paired test needs two", "Give more")
    totals = {}
    for data in real_data(options):
        minima = [[_minima(data, n, steps, v) for n in range(seeds)] for v in VARIANTS.values()]
        total, *both = np.moveaxis(minima, 2, 0)  # each is [variant, seed]
        totals[data.name] = total
        rows = [
            (name, *(mean_and_deviation(part, 4) for part in parts), *gap)
            for name, gap, *parts in zip(VARIANTS, _gaps(total), *both, strict=True)
        ]
        heading = ("Configuration", "Forecast", "Reconstruction", "Gap", "Gap %", "p (BH)", "d")
        yield Table(f"{data.name}: {seeds} seeds of {steps} steps", heading, rows)
    options.plots.mkdir(parents=True, exist_ok=True)
    _figure_3(totals, options.plots / "ablations.svg")


def paired_tests(losses: np.ndarray, baseline: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row against the baseline's: p after Benjamini-Hochberg, and Cohen's d of the gaps."""
    others = np.arange(len(losses)) != baseline
    gaps = losses[others] - losses[baseline]
    p, d = np.full((2, len(losses)), np.nan)
    p[others] = stats.false_discovery_control(stats.ttest_1samp(gaps, 0, axis=1).pvalue)
    d[others] = gaps.mean(axis=1) / gaps.std(axis=1, ddof=1)
    return p, d


def _minima(data: Splits, seed: int, steps: int, variant: dict) -> list[float]:
    validations = train(data, seed, steps, **variant).fleet.description.training.validations
    parts = ("loss", "forecast", "reconstruction")
    return [min(each[part] for each in validations) for part in parts]


def _gaps(total: np.ndarray) -> Iterator[tuple[str, ...]]:
    yield ("",) * 4
    for losses, p, d in list(zip(total, *paired_tests(total, 0), strict=True))[1:]:
        gap = losses.mean() - total[0].mean()
        yield f"{gap:+.4f}", f"{100 * gap / total[0].mean():+.1f}", f"{p:.2g}", f"{d:.1f}"


def _figure_3(totals: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(11, 3.2 * len(totals)), layout="constrained")
    panels = figure.subplots(len(totals), 2, sharey="row", squeeze=False)
    for (name, total), (leaders, forest) in zip(totals.items(), panels, strict=True):
        order = np.argsort(total.mean(axis=1))
        total, places = total[order], np.arange(len(order))
        p = paired_tests(total, 0)[0]
        stars = ["*" * int(sum(each < np.array([0.05, 1e-2, 1e-3, 1e-4]))) for each in p]
        for axes, values in ((leaders, total), (forest, total - total[0])):
            reach = stats.sem(values, axis=1) * stats.t.ppf(0.975, values.shape[1] - 1)
            axes.errorbar(values.mean(axis=1), places, xerr=reach, fmt="o", capsize=3)
            for place, (x, text) in enumerate(zip(values.mean(axis=1) + reach, stars, strict=True)):
                axes.annotate(text, (x, place), (4, -5), textcoords="offset points")
            axes.margins(x=0.15)
            axes.locator_params(axis="x", nbins=4)
        leaders.set_yticks(places, np.array(list(VARIANTS))[order])
        leaders.invert_yaxis()
        leaders.set(title=name, xlabel="Validation loss: mean and 95% interval")
        forest.axvline(0, color="grey")
        forest.set(xlabel="Paired gap to the best\n(* p < 0.05, ** 0.01, *** 0.001, **** 0.0001)")
    figure.savefig(path, metadata={"Date": None})
