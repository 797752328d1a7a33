"""The score tables, made block by block so that they never have to fit in memory."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kpiwatch.detectors.contract import Attributing
from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.symptoms import HARMLESS, symptoms_by_side
from kpiwatch.panel.arrays import Indices
from kpiwatch.panel.streaming import scan_blocks
from kpiwatch.pipeline.plan import Plan
from kpiwatch.resources import map_blocks

_ROWS_PER_BLOCK = 500_000
_OF_ATTRIBUTION = ("z_score", "concept_dimension", "log_probability")
_KEYS = {"time": pl.Datetime("us", "UTC"), "element": pl.String()}
_SCORES = pl.Schema({**_KEYS, "score": pl.Float32(), "incident": pl.String()})
_KPI_SCORES = pl.Schema(
    {
        **_KEYS,
        **dict.fromkeys(("detector", "kpi"), pl.String()),
        **dict.fromkeys(("actual", "expected", "score"), pl.Float32()),
        "flagged": pl.Boolean(),
        "priority": pl.UInt8(),
    }
)


def scan_scores(findings: Findings, incidents: Sequence[Placed]) -> pl.LazyFrame:
    """Where incidents overlap on an element, the shorter is named: it would be hidden otherwise."""
    ids = pl.Series([placed.incident.id for placed in incidents] + [None], dtype=pl.String)
    spans = np.concatenate(
        [np.zeros((0, 5), np.intp)]
        + [
            np.column_stack(np.broadcast_arrays(p.element, p.start, p.stop, n, _is_fault(p)))
            for n, p in enumerate(incidents)
        ]
    )
    spans = spans[np.lexsort((spans[:, 1] - spans[:, 2], spans[:, 4], spans[:, 0]))]
    elements, periods = findings.score.shape
    size = max(1, _ROWS_PER_BLOCK // periods)

    def blocks() -> Iterator[pl.DataFrame]:
        for first in range(0, elements, size):
            score = findings.score[first : first + size]
            incident = np.full(score.shape, len(incidents), np.uint32)
            own = slice(*np.searchsorted(spans[:, 0], [first, first + size]))
            for element, start, stop, number, _ in spans[own].tolist():
                incident[element - first, start:stop] = number
            element, time = np.indices(score.shape, np.uint32).reshape(2, -1)
            yield pl.DataFrame(
                {
                    "time": findings.grid.times().gather(time),
                    "element": findings.topology.elements["element"].gather(first + element),
                    "score": pl.Series(score.ravel(), nan_to_null=True),
                    "incident": ids.gather(incident.ravel()),
                }
            )

    return scan_blocks(blocks, _SCORES)


def scan_kpi_scores(plan: Plan) -> pl.LazyFrame:
    """These are too many to keep, so the data is judged again. Harmless changes score 0."""
    harmful = symptoms_by_side(plan.kpis) != HARMLESS
    names, schema = pl.Series([kpi.name for kpi in plan.kpis]), _KPI_SCORES
    if isinstance(plan.judge.detector, Attributing):
        schema = pl.Schema({**schema, **dict.fromkeys(_OF_ATTRIBUTION, pl.Float32())})

    def block(rows: Indices) -> pl.DataFrame:
        judged = plan.run(rows).judged
        counts = np.where(judged.sigmas > 0, harmful[:, 1:], harmful[:, :1])
        element, kpi, time = np.indices(judged.sigmas.shape, np.uint32).reshape(3, -1)
        numbers = {
            "actual": judged.panel.values.transpose(0, 2, 1),
            "expected": judged.evidence.expected,
            "score": np.abs(judged.sigmas) * counts,
        }
        if told := judged.evidence.attribution:
            numbers |= zip(
                _OF_ATTRIBUTION, (told.z_scores, told.dimensions, told.log_probability), strict=True
            )
        frame = pl.DataFrame(
            {
                "time": plan.grid.times().gather(time),
                "element": judged.panel.elements["element"].gather(element),
                "kpi": names.gather(kpi),
                "priority": judged.levels().ravel(),
            }
            | {name: pl.Series(array.ravel(), nan_to_null=True) for name, array in numbers.items()}
        )
        flagged = pl.col("priority") > 0
        return frame.with_columns(detector=pl.lit(plan.detector), flagged=flagged).select(
            schema.names()
        )

    def blocks() -> Iterator[pl.DataFrame]:
        return map_blocks(block, plan.block_rows())

    return scan_blocks(blocks, schema)


def _is_fault(placed: Placed) -> bool:
    return placed.incident.kind not in (Kind.DEMAND, Kind.COLLECTION)
