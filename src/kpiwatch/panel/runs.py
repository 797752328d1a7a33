"""Runs of consecutive periods."""

from typing import NamedTuple

import numpy as np

from kpiwatch.panel.arrays import Floats, Indices, Mask


class Runs(NamedTuple):
    row: Indices
    start: Indices
    stop: Indices


def find_runs(mask: Mask) -> Runs:
    """The runs of true values in each row of [row, time], in order."""
    padded = np.zeros((len(mask), mask.shape[1] + 2), np.bool_)
    padded[:, 1:-1] = mask
    row, edge = np.nonzero(padded[:, 1:] != padded[:, :-1])
    return Runs(row[::2], edge[::2], edge[1::2])


def spans_of(mask: Mask) -> list[tuple[int, int]]:
    """The start and stop of each run in a single row."""
    runs = find_runs(mask[None])
    return list(zip(runs.start.tolist(), runs.stop.tolist(), strict=True))


def paint(runs: Runs, shape: tuple[int, int]) -> Indices:
    """How many of the runs cover each [row, time]."""
    steps = np.zeros((shape[0], shape[1] + 1), np.intp)
    np.add.at(steps, (runs.row, runs.start), 1)
    np.add.at(steps, (runs.row, runs.stop), -1)
    return steps.cumsum(axis=1)[:, :-1]


def count_covering(start: Indices, stop: Indices, periods: int) -> Indices:
    """`paint` for a single row."""
    return paint(Runs(np.zeros_like(start), start, stop), (1, periods))[0]


def run_lengths(mask: Mask, carried: Floats) -> Floats:
    """How long each [row, time] has been true, given how long it had been before the first."""
    counted = np.arange(1, mask.shape[1] + 1, dtype=np.float32)
    last_false = np.maximum.accumulate(np.where(mask, -carried[:, None], counted), axis=1)
    return counted - last_false
