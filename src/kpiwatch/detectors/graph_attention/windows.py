"""Cuts the network's windows out of scaled series."""

import numpy as np
import torch
from torch import Tensor

from kpiwatch.detectors.graph_attention.metadata import Static
from kpiwatch.detectors.graph_attention.network import Architecture, Network, Windows
from kpiwatch.panel.arrays import Floats, Indices

_BATCH_VALUES = 4_000_000  # in a batch's largest array


class Series:
    """A window is named by its place: `element * periods + first period`."""

    def __init__(
        self, inputs: Floats, calendar: Indices, static: Static, device: torch.device
    ) -> None:
        self.periods = inputs.shape[1]
        self._inputs, self._calendar, self._categories, self._reals = (
            torch.from_numpy(array).to(device)
            for array in (inputs, calendar, static.categories, static.reals)
        )

    def cut(self, places: Indices, window: int, horizon: int = 0) -> tuple[Windows, Tensor]:
        """The windows, and the values that follow them."""
        first = torch.from_numpy(places).to(self._inputs.device)
        element = first // self.periods
        steps = first[:, None] + torch.arange(window + horizon, device=first.device)
        values = torch.nn.functional.embedding(steps, self._inputs.flatten(0, 1))
        calendar = torch.nn.functional.embedding(steps[:, :window] % self.periods, self._calendar)
        static = self._categories[element], self._reals[element]
        return Windows(values[:, :window], calendar, *static), values[:, window:]


def expect(network: Network, series: Series, elements: Indices) -> tuple[Floats, Floats]:
    """Each period after the first window as forecast, and as rebuilt: [element, kpi, time].

    One pass over the window that ends at a period rebuilds that period and forecasts the next.
    """
    window, size = network.shape.window, scoring_batch(network.shape)
    count = series.periods - window + 1
    places = (elements[:, None] * series.periods + np.arange(count)).ravel()
    answers = np.empty((2, len(places), network.shape.kpis), np.float32)
    with torch.no_grad():
        for first in range(0, len(places), size):
            batch = places[first : first + size]
            # Libraries order their sums by a batch's size, so every batch is filled up to one.
            windows, _ = series.cut(np.resize(batch, size), window)
            both = torch.stack(network.newest(windows))
            answers[:, first : first + size] = both[:, : len(batch)].cpu().numpy()
    rebuilt, forecast = answers.reshape(2, len(elements), count, -1).swapaxes(2, 3)
    return forecast[..., :-1], rebuilt[..., 1:]


def scoring_batch(shape: Architecture) -> int:
    largest = max(shape.window, 2 * shape.kpis) * max(shape.window, shape.kpis)
    return int(np.clip(_BATCH_VALUES // largest // 64 * 64, 64, 512))
