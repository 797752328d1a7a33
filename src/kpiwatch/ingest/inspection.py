"""The full account of a data set, and the config file that would read it the same way."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from kpiwatch.panel import Kpi, Status
from kpiwatch.panel.runs import spans_of
from kpiwatch.settings import KpiSettings
lazy from kpiwatch.ingest.dataset import Dataset

_LISTS = ("skipped", "object_classes", "unlisted_elements", "listed_without_data")
_PREFACE = """\
# What kpiwatch worked out from the data. Edit it, and give it to --config.
# Whatever is removed from it is worked out again.

"""


def describe(dataset: Dataset) -> dict[str, Any]:
    grid, account = dataset.grid, dataset.account
    return {
        "elements": dataset.elements["element"].to_list(),
        "kpis": [kpi.name for kpi in dataset.kpis],
        "periods": grid.periods,
        "step_seconds": grid.step_seconds,
        "start": grid.local_time(grid.start).isoformat(),
        "end": grid.local_time(grid.end).isoformat(),
        "timezone": grid.timezone,
        **_completeness(dataset),
        "topology": dataset.elements.columns[1:],
        "roles": {
            kpi.name: {key: value for key, value in asdict(kpi).items() if key != "name"}
            for kpi in dataset.kpis
        },
        "cumulative": list(dataset.recipe.cumulative),
        "tables": list(account.tables),
        "layouts": _layouts(account.lists.get("layouts", [])),
        "rows": account.rows,
        **{subject: account.lists.get(subject, []) for subject in _LISTS},
        "warnings": list(account.warnings),
        "notes": list(account.notes),
    }


def _completeness(dataset: Dataset) -> dict[str, Any]:
    grid, names = dataset.grid, dataset.elements["element"]
    has_rows, counts = np.zeros(grid.periods, np.bool_), []
    for rows in dataset.block_rows():
        status = dataset.take(rows).status
        has_rows |= status.any(axis=0)
        counts.append([(status == each).sum(axis=1) for each in (Status.ABSENT, Status.SUSPECT)])
    absent, suspect = np.concatenate(counts, axis=1)
    own = absent - np.count_nonzero(~has_rows)

    def most_first(periods: Any) -> dict[str, int]:
        order = np.argsort(-periods, kind="stable")[: np.count_nonzero(periods)]
        return dict(zip(names.gather(order), periods[order].tolist(), strict=True))

    spans = (grid.edges[list(span)] for span in spans_of(~has_rows))
    return {
        "present_share": 1 - int(absent.sum()) / (len(names) * grid.periods),
        "gaps": [
            {"start": grid.local_time(start).isoformat(), "end": grid.local_time(end).isoformat()}
            for start, end in spans
        ],
        "missing_periods": most_first(own),
        "suspect_periods": most_first(suspect),
    }


def _layouts(tables: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One entry for all tables that are alike."""
    alike: dict[str, dict[str, Any]] = {}
    for table in tables:
        blank: dict[str, Any] = table | {"tables": []}
        alike.setdefault(repr(blank), blank)["tables"] += table["tables"]
    return list(alike.values())


def config(dataset: Dataset) -> str:
    settings = dataset.settings
    values = settings.model_dump(exclude_unset=True, exclude_none=True, exclude={"monitor"})
    read = dataset.account.settled | values.get("read", {})
    if dataset.recipe.cumulative:
        read.setdefault("cumulative", dataset.recipe.cumulative)
    kpis = {kpi.name: _stated(kpi, settings.kpis.get(kpi.name)) for kpi in dataset.kpis}
    values |= {"timezone": dataset.grid.timezone, "read": read, "kpis": kpis}
    return _PREFACE + tomli_w.dumps(_with_paths_as_text(values))


def _stated(kpi: Kpi, given: KpiSettings | None) -> dict[str, Any]:
    """A stand-in for the attempts is left to be found again, as a stated one counts as exact."""
    found: dict[str, Any] = {"role": kpi.role, "bad_direction": kpi.bad_direction}
    found |= {"denominator": kpi.exact_denominator, "roll_up": kpi.roll_up}
    if kpi.full_scale in (1, 100):  # one in seconds follows the period
        found["full_scale"] = kpi.full_scale
    stated = given.model_dump(exclude_none=True) if given else {}
    return stated | {key: value for key, value in found.items() if value is not None}


def _with_paths_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths_as_text(each) for key, each in value.items()}
    return str(value.absolute()) if isinstance(value, Path) else value
