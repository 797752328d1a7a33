"""The comparison of flags with labels for a whole run, a few elements at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kpiwatch.errors import examples
from kpiwatch.evaluation.comparison import Comparison, Tally, aggregate, draw_flags, tally
from kpiwatch.evaluation.kpi_flags import KpiFlags
from kpiwatch.evaluation.labels import Labels
from kpiwatch.evaluation.measures import Mask
from kpiwatch.evaluation.scores import ScoreTable
from kpiwatch.ingest.account import counted

INCIDENTS = "incidents"


@dataclass(frozen=True)
class FlagEvaluation:
    """`run` is by detector, or has only "incidents" where there are no flags for each KPI.

    `notes` say what is missing or left out, and why.
    """

    run: dict[str, Comparison]
    random: Comparison
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        run = {name: _plain(comparison) for name, comparison in self.run.items()}
        return {"run": run, "random": _plain(self.random), "notes": list(self.notes)}


def evaluate_flags(table: ScoreTable, labels: Labels, flags: KpiFlags | None) -> FlagEvaluation:
    """Unless both the flags and the labels tell the same KPIs apart, there is only the union."""
    kpis = flags.kpis if flags and labels.positions_among(flags.kpis) else None

    def truth_in(rows: range) -> Mask:
        return labels.truth_by_kpi(rows, kpis) if kpis else labels.truth(rows)[:, None]

    def raised_in(name: str, rows: range) -> Mask:
        raised = flags.of(name, rows) if flags else (table.incidents[rows] != 0)[:, None]
        return raised if kpis else np.logical_or.reduce(raised, axis=1, keepdims=True)

    chunks = table.chunks(len(flags.kpis) if flags else 1)
    labelled = np.sum([truth_in(rows).sum(axis=(0, 2)) for rows in chunks], axis=0)
    prevalence, generator = labelled / table.scores.size, np.random.default_rng(0)
    names = flags.detectors if flags else [INCIDENTS]
    totals: Tally = np.zeros(())
    for rows in chunks:
        truth = truth_in(rows)
        guesses = draw_flags(prevalence, truth.shape, generator)
        tallies = [tally(raised_in(name, rows), truth) for name in names]
        totals = totals + np.stack([*tallies, tally(guesses, truth)])
    *run, random = (aggregate(total) if kpis else _union(aggregate(total)) for total in totals)
    return FlagEvaluation(dict(zip(names, run, strict=True)), random, _notes(labels, flags))


def _notes(labels: Labels, flags: KpiFlags | None) -> tuple[str, ...]:
    notes = []
    if not flags:
        notes.append(
            "There is no Macro or Micro, and Union is that of the incidents, as the run has no "
            "kpi_scores.parquet. `detect --kpi-scores` writes it."
        )
    if not labels.kpis:
        notes.append("Macro and Micro need labels that name their KPI, and these do not.")
    elif flags:
        known = labels.positions_among(flags.kpis)
        unknown = examples(kpi for kpi in labels.kpis if kpi not in known)
        if not known:
            notes.append(
                f"There is no Macro or Micro, as none of the labels' KPIs ({unknown}) is in the "
                f"run, which has {examples(flags.kpis)}."
            )
        elif unknown:
            notes.append(f"Labels of KPIs that the run lacks are left out of these: {unknown}.")
        if known and (general := labels.spans["kpi"].null_count()):
            notes.append(f"Every KPI is marked by the {counted(general, 'label')} with no KPI.")
    return tuple(notes)


def _union(comparison: Comparison) -> Comparison:
    return {measure: {"union": scores["union"]} for measure, scores in comparison.items()}


def _plain(comparison: Comparison) -> dict[str, Any]:
    return {
        measure: {aggregation: score.to_dict() for aggregation, score in scores.items()}
        for measure, scores in comparison.items()
    }
