"""Sees to it that there is a model, and that the right one is in use."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import polars as pl
from sqlalchemy import Connection, insert, select, update

from kpiwatch.detectors import DEFAULT_DETECTOR, create_detector
from kpiwatch.errors import InputError
from kpiwatch.incidents.sentences import duration
from kpiwatch.ingest.spacing import parse_period
from kpiwatch.monitor.chunks import chunks
from kpiwatch.monitor.models import folders
from kpiwatch.monitor.models.folders import Kept, Notes, what_is_learned_with
from kpiwatch.monitor.models.learning import Job, learn
from kpiwatch.monitor.models.schedule import Schedule
from kpiwatch.monitor.models.validation import Verdict
from kpiwatch.monitor.scoring import Scoring
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.facts import Wish
from kpiwatch.monitor.store.schema import models
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.pipeline.live import Watch
from kpiwatch.pipeline.model import load_model
from kpiwatch.resources.allocator import return_freed_memory

_FORMER_MODELS = 3  # that are kept to go back to
_REST_AFTER_FAILURE = 600
_SHARE_FOR_LATE_ROWS = 0.1
log = logging.getLogger(__name__)


class Running(Protocol):
    def verdict(self) -> Verdict | None: ...

    def cancel(self) -> None: ...


type Trainer = Callable[[Job, Workspace], Running]


class Succession:
    """A wish stays stored until it has been met or refused, so a crash only delays it."""

    def __init__(self, scoring: Scoring, trainer: Trainer) -> None:
        self._scoring, self._trainer = scoring, trainer
        self._workspace, self._database = scoring.workspace, scoring.database
        self._measurements = scoring.measurements
        self._running: tuple[Job, Wish, Running] | None = None
        self._failure: tuple[InputError, float, object] | None = None
        self._rested_at = 0.0  # from the last look back that late rows brought
        self.waits_for: str | None = "There is no data yet."

    @property
    def is_training(self) -> bool:
        return self._running is not None

    def begin(self) -> None:
        """Make the first model, if there is none and the data allows."""
        with self._database.reading() as connection:
            has_model = facts.position(connection).model is not None
        table = self._measurements.table
        if has_model:
            self.waits_for = None
        elif (start := table.oldest) is None:
            return
        elif self._workspace.settings.monitor.model:
            self._import(start)
        elif end := self._scoring.arrivals.ripe_until(table.parts):
            self.waits_for = self._shortfall(start, end)
            if not self.waits_for:
                self._look_back(
                    Wish(reason="There was no model yet.", kind="look back"), start, end
                )

    def tend(self) -> bool:
        """Whether another model has taken over."""
        kept, watch = self._scoring.kept, self._scoring.watch
        if kept is None or watch is None:
            return False
        with self._database.reading() as connection:
            wish, position = facts.wish(connection), facts.position(connection)
            latest = select(models).where(models.c.status.not_in(["interrupted", "training"]))
            tried = connection.execute(latest.order_by(models.c.id.desc())).first()
        assert tried is not None
        schedule = Schedule(kept, watch, self._measurements, tried.end, tried.made_at)
        if wish and wish.kind == "restore" and wish.model:
            self._restore(wish.model, kept, schedule.oldest)
        elif fresh := schedule.fresh_look():
            end = watch.grid.end
            self._look_back(fresh, schedule.history_start(end), end)
        elif position.is_look_outdated and self._workspace.clock() >= self._rested_at:
            end = kept.checkpoints()[0]  # and no later, or each period's stragglers would bring one
            self._look_again(schedule.history_start(end), end)
        elif self._running:
            return self._collect(*self._running)
        else:
            if wish := wish or schedule.retraining():
                self._start(wish, schedule)
            return False
        return True

    def stop(self) -> None:
        if self._running:
            self._running[2].cancel()
            self._running = None

    def _shortfall(self, start: int, end: int) -> str | None:
        settings, grid = self._workspace.settings, self._measurements.grid(start, end)
        if period := settings.read.resample:  # the first and the last may not be whole
            step = parse_period(period, "resample")
            grid = replace(grid, step_seconds=step, periods=(end - start) // step - 1)
        least = create_detector(DEFAULT_DETECTOR, settings).needs.least_periods(grid)
        has, needs = (
            duration(max(count, 0) * grid.step_seconds) for count in (grid.periods, least)
        )
        return (
            f"There is data for {has}, and judging needs {needs}." if grid.periods < least else None
        )

    def _look_back(self, wish: Wish, start: int, end: int) -> None:
        """With `seasonal`, here and now. Other detectors are left to the background."""
        ledger = self._measurements.ledger  # a new counter may be what a formula lacked
        if (
            self._failure
            and self._workspace.clock() < self._failure[1]
            and ledger is self._failure[2]
        ):
            raise self._failure[0]
        self.stop()
        job = replace(self._new_job(wish, start, end), is_quick=True)
        last_part = self._measurements.table.parts[-1].number
        log.info("Learning from %s of data. %s", duration(end - start), wish.reason)
        try:
            with self._scoring.judgements.witness(start) as witness:
                learn(job, self._workspace, self._measurements, witness)
        except InputError as error:
            self._failure = error, self._workspace.clock() + _REST_AFTER_FAILURE, ledger
            raise
        kept = Kept.load(self._workspace, job.number)
        company = Wish(reason="More detectors are to run.", kind="look back")
        with self._database.writing() as connection:
            self._hand_over(connection, kept, looks_back=True)
            seen = {"last_part": last_part, "is_look_outdated": False}
            facts.move(connection, backfilled_until=kept.checkpoints()[0], **seen)
            facts.set_fact(connection, "wish", company if kept.notes.wants_company else None)
        return_freed_memory()

    def _look_again(self, start: int, end: int) -> None:
        """Nothing else is judged meanwhile, so it may take only a small share of the time."""
        wish = Wish(reason="Late rows came for its last days.", kind="look back")
        began = self._workspace.clock()
        self._look_back(wish, start, end)
        self._rested_at = began + (self._workspace.clock() - began) / _SHARE_FOR_LATE_ROWS

    def _import(self, start: int) -> None:
        settings = self._workspace.settings
        model, given = load_model(settings.monitor.model or ""), what_is_learned_with(settings)
        history = model.manifest.history
        job = self._new_job(Wish(reason="It was given."), history.start, history.end)
        watch = Watch.beginning(model, max(start, history.end))
        notes = Notes(settings=given, config=given, is_imported=True)
        folders.save(self._workspace, job.number, watch, notes)
        with self._database.writing() as connection:
            self._hand_over(connection, Kept.load(self._workspace, job.number), looks_back=True)

    def _restore(self, number: int, kept: Kept, oldest: int) -> None:
        """A former model first catches up with what it has missed."""
        self.stop()
        former, base = Kept.load(self._workspace, number), kept.checkpoints()[0]
        orders, sensitivity = self._scoring.orders.current()
        current = kept.resume(base, self._measurements.aliases)
        watch = Watch.beginning(
            former.model, min(max(former.model.manifest.history.end, oldest), base)
        )
        watch, settings = replace(watch, new_units=current.new_units), former.settings(sensitivity)
        for chunk in chunks(self._measurements, watch, settings, base, base):
            watch = watch.advanced(chunk, settings, orders)[0].since(chunk.grid.start)
        former.forget(former.checkpoints())
        former.keep(Watch.beginning(watch.model, base, current))
        with self._database.writing() as connection:
            self._hand_over(connection, former, looks_back=False)
            facts.set_fact(connection, "wish", None)

    def _start(self, wish: Wish, schedule: Schedule) -> None:
        kept = schedule.kept
        end = kept.checkpoints()[0]
        if wish.kind == "look back":
            job = self._new_job(wish, kept.model.manifest.history.start, end)
        else:
            job = self._new_job(wish, schedule.history_start(end), end)
            book = self._scoring.orders
            known = book.known_incidents(job.start)
            unlearned = pl.concat([known, book.undone_baselines(job.start)])
            spared = known.filter(pl.col("start") < end, pl.col("end") >= end)["element"].unique()
            job = replace(
                job, orders=replace(job.orders, unlearned=unlearned), spared=tuple(spared)
            )
            held_until = schedule.watch.grid.end if wish.kind == "retrain" else None
            job = replace(job, incumbent=kept.number, held_until=held_until)
        with self._database.writing() as connection:
            facts.set_fact(connection, "wish", wish := facts.wish(connection) or wish)
        log.info("Training model %d. %s", job.number, wish.reason)
        self._running = job, wish, self._trainer(job, self._workspace)

    def _collect(self, job: Job, wish: Wish, running: Running) -> bool:
        if (verdict := running.verdict()) is None:
            return False
        kept = Kept.load(self._workspace, job.number) if verdict.takes_over else None
        with self._database.writing() as connection:
            own = update(models).where(models.c.id == job.number)
            connection.execute(own, {"status": "refused", "note": verdict.note or None})
            if kept:
                self._hand_over(connection, kept, looks_back=job.incumbent is None)
            if facts.wish(connection) == wish:
                facts.set_fact(connection, "wish", None)
        if not kept:
            log.warning("Model %d does not take over. %s", job.number, verdict.note)
        self._running = None
        return verdict.takes_over

    def _new_job(self, wish: Wish, start: int, end: int) -> Job:
        row = {"status": "training", "reason": wish.reason, "start": start, "end": end}
        with self._database.writing() as connection:
            unfinished = update(models).where(models.c.status == "training")
            connection.execute(unfinished, {"status": "interrupted"})
            row |= {"made_at": self._workspace.now(), "detectors": []}
            number = connection.execute(insert(models).returning(models.c.id), row).scalar_one()
        return Job(number, start, end, *self._scoring.orders.current())

    def _hand_over(self, connection: Connection, kept: Kept, looks_back: bool) -> None:
        """From its checkpoint on, the new model judges everything again."""
        start, names = kept.checkpoints()[0], [m.manifest.detector for m in kept.model.members]
        connection.execute(update(models).where(models.c.status == "active"), {"status": "former"})
        connection.execute(
            update(models).where(models.c.status == "training"), {"status": "interrupted"}
        )
        own = update(models).where(models.c.id == kept.number)
        connection.execute(own, {"status": "active", "detectors": names})
        former = select(models.c.id).where(models.c.status == "former").order_by(models.c.id.desc())
        surplus = connection.scalars(former).all()[_FORMER_MODELS:]
        connection.execute(update(models).where(models.c.id.in_(surplus)), {"status": "removed"})
        position = facts.position(connection)
        settled = position.settled_before if looks_back else max(position.settled_before, start)
        watermark = max(position.watermark or start, start)
        facts.move(connection, model=kept.number, settled_before=settled, watermark=watermark)
        facts.ask_to_rescore(connection, kept.model.manifest.history.start if looks_back else start)
        self._scoring.expect(kept)
        self.waits_for = None
        log.info("Model %d is in use, with %s.", kept.number, " and ".join(names))
