"""Table IX: the exponential threshold against peaks over threshold, and the Gamma comparison."""

from collections.abc import Iterator

import numpy as np

from benchmarks.graph_attention.data import Splits, real_data, telco
from benchmarks.graph_attention.runs import MTAD_GAT, Errors, answers_of, train
from benchmarks.study import Options, Table
from kpiwatch.detectors.graph_attention.gamma import Gamma
from kpiwatch.evaluation import compare_flags

RULES = ("exponential", "peaks", "gamma")
MEASURES = ("affiliation", "pointwise")


def run(options: Options) -> Iterator[Table]:
    data_sets = [telco(options.telco, not options.steps)] if options.telco else real_data(options)
    for data in data_sets:
        for name, variant in (("MTAD-GAT", MTAD_GAT), ("C-MTAD-GAT", {})):
            errors = Errors.of(answers_of(train(data, 0, options.steps, **variant), data), data)
            yield _scores(f"{data.name}, {name}", data, errors)
            yield _gamma_comparison(f"{data.name}, {name}", errors)


def _scores(title: str, data: Splits, errors: Errors) -> Table:
    flags = [errors.flags(rule) for rule in RULES]

    def cells(columns: slice, aggregation: str) -> list[str]:
        scores = [compare_flags(each[:, columns], data.labels[:, columns]) for each in flags]
        found = [each[measure][aggregation] for measure in MEASURES for each in scores]
        return [f"{each.precision:.2f} / {each.recall:.2f} / {each.f1:.3f}" for each in found]

    rows = [
        (kpi.name, *cells(slice(column, column + 1), "micro"))
        for column, kpi in enumerate(data.panel.kpis)
        if data.labels[:, column].any()
    ]
    rows += [(each, *cells(slice(None), each)) for each in ("macro", "micro", "union")]
    rows += [("flagged", *[f"{each.sum():,}" for each in flags] * len(MEASURES))]
    heading = [f"{measure}, {rule}" for measure in MEASURES for rule in RULES]
    return Table(f"{title}: P / R / F1", ("KPI", *heading), rows)


def _gamma_comparison(title: str, errors: Errors) -> Table:
    fit = Gamma.fitted_to(errors.validation)
    fitted = np.isfinite(fit.scale)
    favour = (
        fit.beats_exponential(errors.validation),
        fit.gain(errors.validation) > 1,
        fit.gain(errors.test) > 0,
    )
    row = (np.median(fit.shape[fitted]), *(f"{each[fitted].mean():.0%}" for each in favour))
    heading = ("Median shape", "By likelihood ratio", "By AIC", "By held-out likelihood")
    return Table(f"{title}: series that favour Gamma", heading, [row])
