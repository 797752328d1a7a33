"""One step: judge what has become ripe, judge again what has changed, and store the incidents."""

import logging
from dataclasses import dataclass, field, replace
from time import perf_counter

import polars as pl
from sqlalchemy import Connection, delete, func, select

from kpiwatch.monitor.chunks import begins_a_day, chunks, rescore_seconds
from kpiwatch.monitor.incidents import feed
from kpiwatch.monitor.incidents.entries import entries_of
from kpiwatch.monitor.incidents.reconciling import Reconciler
from kpiwatch.monitor.models.folders import Kept
from kpiwatch.monitor.models.schedule import outdates_the_look
from kpiwatch.monitor.orders import OrderBook
from kpiwatch.monitor.series.arrivals import Arrivals
from kpiwatch.monitor.series.judgements import Judgements
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.database import Database
from kpiwatch.monitor.store.facts import Position
from kpiwatch.monitor.store.schema import rescores
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY
from kpiwatch.pipeline.live import NewUnit, Watch
from kpiwatch.pipeline.orders import Orders
from kpiwatch.pipeline.plan import Plan
from kpiwatch.report.plain import plain
from kpiwatch.settings import Settings

WINDOW_SECONDS = 35 * DAY  # of findings
_REVISED_SECONDS = 14 * DAY  # which leaves the 21 days before them that repeats are counted in
_WAITS = 10
log = logging.getLogger(__name__)


@dataclass
class Scoring:
    """`watch` changes only once its incidents are stored, so a failed step is simply repeated."""

    workspace: Workspace
    database: Database
    measurements: Measurements
    kept: Kept | None = None
    watch: Watch | None = None
    shown: Watch | None = None  # the last, also while another model is taking over
    last_step_seconds: float | None = None
    _elements: pl.DataFrame | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.judgements = Judgements(self.workspace)
        self.arrivals = Arrivals(self.workspace, self.measurements)
        self.orders = OrderBook(self.workspace, self.database)

    def expect(self, kept: Kept) -> None:
        """A model that is about to take over need not be loaded again."""
        self.kept, self.watch = kept, None

    def step(self) -> bool:
        """Whether there was anything to do."""
        started, parts = perf_counter(), self.measurements.table.parts
        with self.database.reading() as connection:
            position = facts.position(connection)
            newest, earliest = func.max(rescores.c.id), func.min(rescores.c.since)
            last_ask, asked_since = connection.execute(select(newest, earliest)).one()
        if position.model is None or (watermark := position.watermark) is None:
            return False
        if self.kept is None or self.kept.number != position.model:
            self.expect(Kept.load(self.workspace, position.model))
        assert self.kept is not None
        kept, base = self.kept, self.kept.checkpoints()[0]
        new = [part for part in parts if part.number > position.last_part]
        if not position.is_look_outdated and outdates_the_look(new, kept, watermark):
            with self.database.writing() as connection:
                facts.move(connection, is_look_outdated=True)
        late = (part.first for part in new if part.last >= base)
        since = min(watermark, *late, watermark if asked_since is None else asked_since)
        ripe = max(self.arrivals.ripe_until(parts) or watermark, watermark)
        until = max(base, kept.model.manifest.history.spanning(base, ripe).end)
        elements = self.measurements.elements()
        if self.watch and since == until and not last_ask and elements is self._elements:
            if new:
                with self.database.writing() as connection:
                    facts.move(connection, last_part=parts[-1].number)
            return False

        orders, sensitivity = self.orders.current()
        run = _Run(self, kept, kept.settings(sensitivity), orders, since, until, watermark)
        watch, plans = run.judged()
        self.judgements.keep_scores(watch, run.since)
        incidents, offenders = watch.listed(elements, run.settings, orders, plans)
        edges, settled = watch.grid.edges, position.settled_before
        entries = entries_of([p for p in incidents if edges[p.stop.max()] > settled], watch.grid)
        window = _window_start(until)
        with self.database.writing() as connection:
            connection.execute(delete(rescores).where(rescores.c.id <= (last_ask or 0)))
            may_page = self._may_page(connection, position, until)
            given = self.workspace, watch.grid, elements, position.settled_before, may_page
            Reconciler(connection, *given).store(entries)
            if until > watermark:
                feed.resumed(connection, self.workspace)
            facts.set_fact(connection, "offenders", plain(offenders))
            moved = self._moved(position, until, is_cut=watch.grid.start < window)
            facts.move(connection, last_part=parts[-1].number, **moved)
        self.watch, self._elements = watch.since(window), elements
        self.shown = self.watch
        self.last_step_seconds = perf_counter() - started
        log.debug(
            "Judged up to %s in %.2f s.", watch.grid.local_time(until), self.last_step_seconds
        )
        return True

    def _may_page(self, connection: Connection, position: Position, until: int) -> bool:
        """Not for history, and not while an order that came meanwhile has yet to be heeded."""
        step = self.kept.model.manifest.history.step_seconds if self.kept else 0
        return (
            until > position.backfilled_until
            and feed.is_current(self.workspace, until, step, self.workspace.now())
            and connection.scalar(select(rescores.c.id).limit(1)) is None
        )

    def _moved(self, position: Position, until: int, is_cut: bool) -> dict[str, object]:
        moved: dict[str, object] = {"watermark": until}
        if is_cut:
            moved["settled_before"] = max(position.settled_before, until - _REVISED_SECONDS)
        if until != position.watermark or not position.advanced_at:
            now = moved["advanced_at"] = self.workspace.now()
            if position.advanced_at:
                moved["waits"] = (*position.waits, now - position.advanced_at)[-_WAITS:]
        return moved


def _window_start(watermark: int) -> int:
    return (watermark - WINDOW_SECONDS) // DAY * DAY


@dataclass
class _Run:
    """Brings a watch to `until`, with all periods from `since` on judged anew."""

    scoring: Scoring
    kept: Kept
    settings: Settings
    orders: Orders
    since: int
    until: int
    listed_until: int

    def judged(self) -> tuple[Watch, list[Plan]]:
        """Also the plans of the last chunk."""
        watch = self.scoring.watch
        if watch is None or self.since < watch.grid.end:
            watch = self._rewound(watch.new_units if watch else ())
        watch, plans = self._advanced(watch)
        if units := watch.unknown_units():
            self.since = min(self.since, *(unit.start for unit in units))
            return self._advanced(self._rewound((*watch.new_units, *units)))
        return watch, plans

    def _rewound(self, units: tuple[NewUnit, ...]) -> Watch:
        """Later checkpoints go first: they hold what is about to be put right."""
        base, *others = self.kept.checkpoints()
        self.kept.forget([time for time in others if time > self.since])
        time = max([base, *(time for time in others if time <= self.since)])
        watch = self.kept.resume(time, self.scoring.measurements.aliases)
        watch = watch.since(min(self.since, time, _window_start(self.listed_until)))
        return replace(watch, new_units=tuple(dict.fromkeys((*watch.new_units, *units))))

    def _advanced(self, watch: Watch) -> tuple[Watch, list[Plan]]:
        scoring, plans = self.scoring, list[Plan]()
        daily_from = self.until - rescore_seconds(scoring.workspace.settings, watch.grid) - DAY
        for chunk in chunks(scoring.measurements, watch, self.settings, self.until, daily_from):
            with scoring.judgements.witness(self.since) as witness:
                watch, plans = watch.advanced(chunk, self.settings, self.orders, witness)
            if watch.grid.end >= daily_from and begins_a_day(watch.grid):
                self.kept.keep(watch)
        return watch, plans
