"""A detector's distributions, with the share of each that lies above its threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kpiwatch.detectors.context import Distribution
from kpiwatch.report.plain import plain


def histogram(distribution: Distribution) -> dict[str, Any]:
    # Rounded first, so that a threshold of 0.7 is on the edge at 7 times 0.1.
    edges, threshold = plain(distribution.edges), plain(distribution.threshold)
    series = [
        {"name": name, "counts": counts, "share_above": _share_above(threshold, edges, counts)}
        for name, counts in distribution.counts
    ]
    return {"title": distribution.title, "edges": edges, "threshold": threshold, "series": series}


def _share_above(
    threshold: float | None, edges: Sequence[float], counts: Sequence[int]
) -> float | None:
    """A bin that the threshold cuts is shared out evenly. The last has no end, and counts whole."""
    if threshold is None or not any(counts):
        return None
    above_each_edge = np.cumsum(counts[::-1])[::-1]
    return float(np.interp(threshold, edges[:-1], above_each_edge) / above_each_edge[0])
