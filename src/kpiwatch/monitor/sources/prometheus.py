"""Range queries, first for the past and then for each period as it ends."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import BaseModel, ValidationError

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import Account, headings
from kpiwatch.ingest.kernels import Values
from kpiwatch.ingest.readings import Delivery, Readings
from kpiwatch.ingest.spacing import period_text
from kpiwatch.monitor.endpoints import Remote, RemoteError
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.sources.intake import Intake
from kpiwatch.monitor.store.database import Database
from kpiwatch.monitor.store.facts import fact, set_fact
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.settings import PrometheusSettings

_FIRST_PERIODS, _MOST_PERIODS = 60, 10_000  # in one query; the server allows 11,000
_POINTS = 500_000  # in one answer, once it is known how many series there are
_SCRAPE_SECONDS = 20  # for the last samples of a period to come in
_ASKED_AGAIN = 2  # periods, for samples that came later still
_PLACES = ("site", "area", "band")
log = logging.getLogger(__name__)


class _Series(BaseModel):
    metric: dict[str, str]
    values: list[tuple[float, float]] = []  # a native histogram has none


class _Matrix(BaseModel):
    result: list[_Series]


class _Answer(BaseModel):
    data: _Matrix
    warnings: list[str] = []


@dataclass
class Prometheus:
    """The value at a time covers the period that ends then."""

    chosen: PrometheusSettings
    workspace: Workspace
    database: Database
    measurements: Measurements
    intake: Intake
    is_backfilling: bool = True  # until it is known not to be
    problem: str | None = None

    def __post_init__(self) -> None:
        self.remote, self._step = Remote(self.chosen), 60 * self.chosen.period_minutes
        asked = repr((self.remote.address, self.chosen.queries, self.chosen.element_labels))
        # Other queries begin with a backfill of their own.
        self._cursor = f"prometheus {hashlib.sha256(asked.encode()).hexdigest()[:16]}"
        self._periods, self._unanswered = _FIRST_PERIODS, set(self.chosen.queries)

    def poll(self) -> None:
        try:
            while grid := self._next_periods():
                self._fetch(grid)
        finally:
            self.is_backfilling = False

    def _next_periods(self) -> TimeGrid | None:
        now, ledger, step = self.workspace.now(), self.measurements.ledger, self._step
        lattice = ledger.grid if ledger else TimeGrid(0, step, 0, self.workspace.settings.timezone)
        if lattice.step_seconds != step:
            cause = f"the workspace has periods of {period_text(lattice.step_seconds)}"
            raise InputError("period_minutes", cause, "Set it to match")
        with self.database.reading() as connection:
            done = fact(connection, self._cursor)
        start = done or now - int(self.chosen.backfill_days * DAY) - 2 * step
        due = lattice.spanning(start, now - _SCRAPE_SECONDS)
        self.is_backfilling = due.periods > self._periods
        due = due.between(0, min(due.periods, self._periods))
        return due.begun_earlier(_ASKED_AGAIN * bool(done)) if due.periods else None

    def _fetch(self, grid: TimeGrid) -> None:
        answers = {kpi: self._ask(kpi, query, grid) for kpi, query in self.chosen.queries.items()}
        series = max(len(answer.data.result) for answer in answers.values())
        if series:
            self.intake.accept(self._delivery(answers, grid), "prometheus", self.remote.address)
        self._note_unanswered(answers)
        fitting = _POINTS // series if series else 2 * self._periods
        self._periods = max(1, min(fitting, _MOST_PERIODS if series else grid.periods_per_day))
        with self.database.writing() as connection:
            set_fact(connection, self._cursor, grid.end)

    def _note_unanswered(self, answers: dict[str, _Answer]) -> None:
        """To the server, a misspelt metric is no error. Its past may be shorter than a backfill."""
        self._unanswered -= {kpi for kpi, answer in answers.items() if answer.data.result}
        problem = None
        if self._unanswered and not self.is_backfilling:
            names = examples(sorted(self._unanswered))
            problem = f"No series has come for {names}. Check the names of the metrics."
            if problem != self.problem:
                log.warning("%s: %s", self.remote.address, problem)
        self.problem = problem

    def _ask(self, kpi: str, query: str, grid: TimeGrid) -> _Answer:
        query = query.replace("$period", f"{self._step}s")
        form = {
            "query": query,
            "start": grid.start + self._step,
            "end": grid.end,
            "step": self._step,
        }
        try:
            response = self.remote.post("/api/v1/query_range", data=form)
            return _Answer.model_validate_json(response.content)
        except RemoteError as error:
            self._periods = max(1, self._periods // 2)  # it may have been too much for one query
            if said := _complaint(error):
                raise InputError(f"queries.{kpi}", f"{error}: {said}", "Check it") from None
            raise
        except ValidationError:
            raise RemoteError(f"{self.remote.address} gave no range of values", True) from None

    def _delivery(self, answers: dict[str, _Answer], grid: TimeGrid) -> Delivery:
        named = [self._by_element(kpi, answer) for kpi, answer in answers.items()]
        labels = {name: series.metric for own in named for name, series in own.items()}
        row = {name: number for number, name in enumerate(sorted(labels))}
        values = np.full((len(row), grid.periods, len(named)), np.nan)
        for column, own in enumerate(named):
            for name, series in own.items():
                times, numbers = np.array(series.values).reshape(-1, 2).T
                period = np.searchsorted(grid.edges[1:-1], times.round())
                values[row[name], period, column] = np.where(np.isinf(numbers), np.nan, numbers)
        places = (pl.Series(p, [labels[name].get(p) for name in row], pl.String) for p in _PLACES)
        elements = pl.DataFrame(
            [pl.Series("element", list(row)), *(p for p in places if p.count())]
        )

        def take(rows: Indices) -> tuple[Values, Mask]:
            return values[rows], np.zeros((len(rows), grid.periods), np.bool_)

        warnings = tuple(dict.fromkeys(*answer.warnings for answer in answers.values()))
        account = Account((), int((~np.isnan(values)).any(axis=2).sum()), warnings, warnings)
        counters = tuple(map(headings.literal, answers))
        return Delivery(self.remote.address, Readings(grid, elements, counters, (), take), account)

    def _by_element(self, kpi: str, answer: _Answer) -> dict[str, _Series]:
        """A series with none of the labels is the whole network's."""
        labels, named = self.chosen.element_labels, dict[str, _Series]()
        for series in answer.data.result:
            parts = [series.metric.get(label, "") for label in labels]
            name = "/".join(parts) if any(parts) else "network"
            name = self.measurements.aliases.get(name, name)
            if earlier := named.get(name):  # a restart can change other labels, such as the pod
                if {time for time, _ in earlier.values} & {time for time, _ in series.values}:
                    cause = f"it gives several series at once for {examples([name])}"
                    fix = f"Sum them by ({', '.join(labels)}), or add to element_labels"
                    raise InputError(f"queries.{kpi}", cause, fix)
                series.values += earlier.values
            named[name] = series
        return named


def _complaint(error: RemoteError) -> str | None:
    """The server's own. A proxy may answer anything."""
    with suppress(ValueError, LookupError, TypeError):
        if error.response is not None:
            return str(error.response.json()["error"])[:300]
    return None
