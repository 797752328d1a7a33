"""What the pre-filter discarded, in words, and the distributions of Figures 2 to 4."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from kpiwatch.detectors.context import Discarded, Distribution
from kpiwatch.detectors.neighbours.verdicts import EDGES, PERCENTILES, Standing
from kpiwatch.panel.arrays import Indices
from kpiwatch.settings import NeighboursSettings

_LISTED_SHARE = 0.05
_BECAUSE = (
    "the element or its neighbours had too few values before",
    "the expectation rested on too few neighbours",
    "the neighbours had not matched the element before",
)


def describe_discards(
    standing: NDArray[np.uint8],
    names: Sequence[str],
    kpis: Sequence[str],
    counts: Mapping[str, Indices],
    chosen: NeighboursSettings,
) -> Discarded:
    """`standing` is [element, kpi, time], and none of its levels where there is no value."""

    def figure(title: str, kind: str, threshold: float | None, **series: str) -> Distribution:
        named = tuple((name, tuple(counts[key].tolist())) for key, name in series.items())
        return Distribution(title, tuple(EDGES[kind].tolist()), named, threshold)

    errors = {f"error {level}": f"{level}th percentile" for level in PERCENTILES}
    figures = (
        figure("Entropy of the attention", "entropy", chosen.least_entropy, entropy="windows"),
        figure("Historical error", "error", chosen.most_error, **errors),
        figure("Anomaly score", "score", chosen.threshold, score="periods"),
    )
    return Discarded(tuple(_entries(standing, names, kpis)), figures)


def _entries(
    standing: NDArray[np.uint8], names: Sequence[str], kpis: Sequence[str]
) -> Iterator[tuple[str | None, str, str]]:
    for column, kpi in enumerate(kpis):
        counts = np.stack([(standing[:, column] == level).sum(axis=1) for level in Standing], 1)
        for level in np.flatnonzero(counts[:, : Standing.JUDGED].sum(axis=0)):
            share = 100 * counts[:, level].sum() / counts.sum()
            yield (
                None,
                kpi,
                f"{float(f'{share:.2g}'):g}% of all values were discarded, as {_BECAUSE[level]}",
            )
        shares = 1 - counts[:, Standing.JUDGED] / counts.sum(axis=1).clip(min=1)
        for row in np.flatnonzero((shares >= _LISTED_SHARE) & counts.any(axis=1)).tolist():
            share = _LISTED_SHARE * np.round(shares[row] / _LISTED_SHARE)
            part = f"about {share:.0%}" if share < 0.99 else "all or nearly all"
            because = _BECAUSE[counts[row, : Standing.JUDGED].argmax()]
            yield names[row], kpi, f"{part} of its values were discarded, as {because}"
