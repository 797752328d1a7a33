"""Test, then train: each decision was made before its label was known, so labels can score them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kpiwatch.detectors.directives import FAILURE, Labelled
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.signs import DECIDING_SCORE
from kpiwatch.incidents.symptoms import main_traffic_column
from kpiwatch.panel import TimeGrid, block_size
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.runs import spans_of
from kpiwatch.pipeline.charts import Wanted, draw
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.result import Prequential, Story
from kpiwatch.pipeline.supervision import warm_up

_CHECKPOINTS = 300
_LEVELS = 2_048  # of the score, within which the AUC takes periods for tied
_STORIES = 6
_LEAST_MARGIN = 24  # periods on either side of the failure that is shown close up


@dataclass(frozen=True)
class Outcomes:
    """Counts of periods, by [checkpoint, normal or failure, level of the score]."""

    counts: Indices

    @classmethod
    def of(cls, scores: Floats, failures: Mask) -> Outcomes:
        """Both are [region, time]. A period without a score is left out."""
        checkpoints, periods = min(_CHECKPOINTS, scores.shape[1]), scores.shape[1]
        row, time = np.nonzero(~np.isnan(scores))
        score = scores[row, time].astype(np.float64)
        level = np.minimum(_LEVELS * score / (score + DECIDING_SCORE), _LEVELS - 1).astype(np.intp)
        cell = (time * checkpoints // periods * 2 + failures[row, time]) * _LEVELS + level
        return cls(np.bincount(cell, minlength=checkpoints * 2 * _LEVELS).reshape(-1, 2, _LEVELS))

    def curves(self) -> pl.DataFrame:
        """Cumulative, as in Table II: the first three are means over both classes.

        They are null until there has been a failure. A class never chosen has a precision of 0.
        """
        normal, failure = self.counts.cumsum(axis=0, dtype=np.float64).swapaxes(0, 1)
        (calm, false), (missed, found) = (
            each.reshape(len(each), 2, -1).sum(axis=2).T for each in (normal, failure)
        )
        right, chosen = np.stack([calm, found]), np.stack([calm + missed, found + false])
        there = np.stack([calm + false, found + missed])
        outranked = (failure * (normal.cumsum(axis=1) - normal / 2)).sum(axis=1)
        measures = {
            "precision": (right / chosen.clip(min=1)).mean(axis=0),
            "recall": (right / there.clip(min=1)).mean(axis=0),
            "f1": (2 * right / (chosen + there).clip(min=1)).mean(axis=0),
            "auc": outranked / there.prod(axis=0).clip(min=1),
        }
        columns = {
            name: np.where(there.all(axis=0), each, np.nan) for name, each in measures.items()
        }
        columns["false_positive_rate"] = np.where(there[0], false / there[0].clip(min=1), np.nan)
        return pl.DataFrame(columns, nan_to_null=True)


def prequential(plan: Plan, findings: Findings) -> Prequential | None:
    """Against the last word on each period, however late that came. The warm-up is left out."""
    labels, skipped = plan.judge.directives.labels, warm_up(plan)
    if labels is None:
        return None
    grid, scores = plan.grid.between(skipped, plan.grid.periods), findings.score[:, skipped:]
    names, size = findings.topology.names, block_size(grid.periods)
    counts, failed = 0, []
    for first in range(0, len(names), size):
        failures = _failures(labels, names[first : first + size], grid)
        counts += Outcomes.of(scores[first : first + size], failures).counts  # type: ignore[assignment]
        failed.append(failures.sum(axis=1))
    curves = Outcomes(np.asarray(counts)).curves()
    ends = grid.edges[-(-np.arange(1, curves.height + 1) * grid.periods // curves.height)]
    times = pl.Series("time", ends * 1_000_000).cast(pl.Datetime("us", "UTC"))
    rows = np.argsort(-np.concatenate(failed), kind="stable")[:_STORIES]
    failures = _failures(labels, [names[row] for row in rows], grid)
    stories = _stories(
        plan, plan.judge_from + skipped, rows, failures, scores[rows] >= DECIDING_SCORE
    )
    return Prequential(curves.insert_column(0, times), stories)


def _failures(labels: pl.DataFrame, names: list[str], grid: TimeGrid) -> Mask:
    failures = np.zeros((len(names), grid.periods), np.bool_)
    each = Labelled.of(labels, names, grid)
    last = each.take(each.last_of_each(each.row, each.period))
    failures[last.row, last.period] = last.code == FAILURE
    return failures


def _stories(
    plan: Plan, first: int, rows: Indices, failures: Mask, flagged: Mask
) -> tuple[Story, ...]:
    """The upper panel of Figure 3, and as its inset the longest failure."""
    edges, periods = plan.source.grid.edges[first:], failures.shape[1]
    column, wanted = main_traffic_column(plan.kpis) or 0, []
    for row, own in zip(rows.tolist(), failures, strict=True):
        start, stop = max(spans_of(own), key=lambda span: span[1] - span[0], default=(0, 0))
        margin = max(_LEAST_MARGIN, 2 * (stop - start))
        close = slice(first + max(start - margin, 0), first + min(stop + margin, periods))
        wanted += [Wanted(row, column, slice(first, first + periods)), Wanted(row, column, close)]
    charts = iter(draw(plan, wanted))

    def instants(mask: Mask) -> tuple[tuple[int, int], ...]:
        return tuple((int(edges[start]), int(edges[stop])) for start, stop in spans_of(mask))

    return tuple(
        Story(next(charts), next(charts), instants(own), instants(said))
        for own, said in zip(failures, flagged, strict=True)
    )
