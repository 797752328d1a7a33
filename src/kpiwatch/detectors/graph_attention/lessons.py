"""What the network learns from (section V): eligible elements, scaled, split in time order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kpiwatch.detectors.directives import Directives
from kpiwatch.detectors.graph_attention.metadata import kpi_moments
from kpiwatch.detectors.graph_attention.scaling import (
    create_scaler,
    network_inputs,
    training_periods,
)
from kpiwatch.errors import InputError
from kpiwatch.panel import PanelSource, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.statistics import has_values
from kpiwatch.progress import Progress
from kpiwatch.settings import GraphAttentionSettings, Settings

# Of a larger fleet, a random sample is trained on. 12,000 sectors x 13 KPIs x 30 days fit whole.
_MOST_VALUES = 128_000_000
_MOST_ROWS = 10_000_000
_NAME = "graph-attention"


@dataclass(frozen=True)
class Lessons:
    grid: TimeGrid
    elements: pl.DataFrame
    inputs: Floats  # [element, time, kpi]
    moments: Floats
    ineligible: int

    def places(self, chosen: GraphAttentionSettings) -> tuple[Indices, Indices]:
        """The training and the validation windows. With its horizon, each lies in one split."""
        periods, length = self.grid.periods, chosen.window + chosen.horizon
        split = training_periods(periods, chosen.validation_share)
        so_far = np.pad(_has_row(self.inputs).cumsum(axis=1), [(0, 0), (1, 0)])

        def between(first: int, stop: int) -> Indices:
            starts = np.arange(first, stop - length + 1, chosen.stride)
            element, at = np.nonzero(so_far[:, starts + length] > so_far[:, starts + chosen.window])
            return element * periods + starts[at]

        return between(0, split), between(split, periods)


def gather_lessons(
    history: PanelSource,
    only: Sequence[str],
    directives: Directives,
    chosen: GraphAttentionSettings,
    settings: Settings,
    progress: Progress,
) -> Lessons:
    _check_length(history.grid.periods, chosen)
    scaler, wanted = create_scaler(chosen, settings), _sample(history, only, settings.training.seed)
    inputs = np.empty((wanted.sum(), history.grid.periods, len(history.kpis)), np.float32)
    elements, moments, seen, kept = [], [], 0, 0
    split = training_periods(history.grid.periods, chosen.validation_share)
    for rows in history.block_rows():
        if not wanted[rows].any():
            continue
        panel = history.take(rows[wanted[rows]])
        learnable = directives.learnable(panel)
        block = network_inputs(scaler.fit(panel, directives).evidence.residual, learnable, chosen)
        eligible = _is_eligible(block, split, chosen)
        inputs[kept : kept + eligible.sum()] = block[eligible]
        elements.append(panel.elements.filter(eligible))
        moments.append(kpi_moments(panel, learnable)[eligible])
        seen, kept = seen + len(block), kept + int(eligible.sum())
        progress("Scaling", seen, len(inputs))
    if not kept:
        cause = (
            f"has no element to train on: each lacks over {chosen.most_missing:.0%} of its values, "
            f"or has under {_least_periods(chosen):,} periods before or after "
            f"{history.grid.local_time(history.grid.edges[split]):%Y-%m-%d %H:%M}"
        )
        fix = (
            "If the history ends in a gap, fit --until its start. Otherwise raise most_missing or "
            "shorten the window, under [graph_attention]"
        )
        raise InputError(_NAME, cause, fix)
    return Lessons(
        history.grid, pl.concat(elements), inputs[:kept], np.vstack(moments), seen - kept
    )


def _least_periods(chosen: GraphAttentionSettings) -> int:
    """Section V a: two windows in each split that do not overlap."""
    return 2 * (chosen.window + chosen.horizon)


def _check_length(periods: int, chosen: GraphAttentionSettings) -> None:
    split = training_periods(periods, chosen.validation_share)
    if min(split, periods - split) < _least_periods(chosen):
        smaller = min(chosen.validation_share, 1 - chosen.validation_share)
        cause = (
            f"has {periods:,} periods to learn from, and with a window of {chosen.window} and a "
            f"horizon of {chosen.horizon} it needs {np.ceil(_least_periods(chosen) / smaller):,.0f}"
        )
        raise InputError(_NAME, cause, "Give a longer history, or a shorter window")


def _sample(history: PanelSource, only: Sequence[str], seed: int) -> Mask:
    names = history.elements["element"]
    rows = np.flatnonzero(names.is_in(list(only))) if only else np.arange(len(names))
    most = max(1, min(_MOST_VALUES // len(history.kpis), _MOST_ROWS) // history.grid.periods)
    return np.isin(np.arange(len(names)), np.random.default_rng(seed).permutation(rows)[:most])


def _is_eligible(inputs: Floats, split: int, chosen: GraphAttentionSettings) -> Mask:
    has_row = _has_row(inputs)
    in_service = np.maximum.accumulate(has_row, axis=1)
    in_service &= np.maximum.accumulate(has_row[:, ::-1], axis=1)[:, ::-1]
    shorter = np.minimum(in_service[:, :split].sum(axis=1), in_service[:, split:].sum(axis=1))
    reported = has_values(inputs, axis=1)  # a KPI that an element never has is no gap
    missing = (np.isnan(inputs) & in_service[..., None] & reported[:, None]).sum(axis=(1, 2))
    allowed = chosen.most_missing * in_service.sum(axis=1) * reported.sum(axis=1)
    return (shorter >= _least_periods(chosen)) & (missing <= allowed)


def _has_row(inputs: Floats) -> Mask:
    return has_values(inputs, axis=2)
