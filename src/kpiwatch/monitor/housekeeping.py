"""Compaction and retention, so that a workspace takes no more room in a year than it must."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from kpiwatch.monitor.chunks import rescore_seconds
from kpiwatch.monitor.models import folders
from kpiwatch.monitor.models.schedule import history_seconds
from kpiwatch.monitor.scoring import Scoring
from kpiwatch.monitor.store import facts, schema
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY

_LOG_SECONDS = 30 * DAY  # of deliveries, in and out


def tidy_files(scoring: Scoring, is_training: bool) -> None:
    """A training reads measurements and a checkpoint, which must stay where they are."""
    workspace, kept, watch = scoring.workspace, scoring.kept, scoring.watch
    if kept is None or watch is None:
        return
    chosen, watermark = workspace.settings.monitor, watch.grid.end
    with scoring.database.reading() as connection:
        judged = facts.position(connection).last_part
        former = select(schema.models.c.id).where(schema.models.c.status == "former")
        others = connection.scalars(former).all()
    horizon = rescore_seconds(workspace.settings, watch.grid)
    needed = history_seconds(chosen.history_days, watch.grid) + horizon + DAY
    oldest = watermark - max(int(chosen.keep_series_days * DAY), needed)
    scoring.judgements.tidy(oldest, watermark)
    if not is_training:
        table = scoring.measurements.table
        table.drop_before(oldest)
        table.compact(lambda part: part.number <= judged and part.last < watermark, watermark)
        kept.forget([time for time in kept.checkpoints() if time <= watermark - horizon][:-1])
        folders.tidy(workspace, kept.number, others)


def tidy_rows(connection: Connection, workspace: Workspace, receivers: Collection[str]) -> None:
    """What a receiver that is no longer configured was told is forgotten."""
    now, outbox, incidents = workspace.now(), schema.outbox.c, schema.incidents.c
    is_done = (outbox.status != "waiting") & (outbox.made_at < now - _LOG_SECONDS)
    stale = [
        (schema.deliveries, schema.deliveries.c.made_at < now - _LOG_SECONDS),
        (schema.mutes, schema.mutes.c.until < now - _LOG_SECONDS),
        (schema.outbox, is_done | outbox.receiver.not_in(receivers)),
        (schema.alerts, schema.alerts.c.receiver.not_in(receivers)),
    ]
    watermark = facts.position(connection).watermark
    if (days := workspace.settings.monitor.keep_incidents_days) and watermark:
        is_old = (incidents.end < watermark - int(days * DAY)) & ~incidents.is_open
        is_told = incidents.id.in_(select(schema.alerts.c.incident))
        stale.append((schema.incidents, is_old & ~is_told))
    for table, condition in stale:
        connection.execute(delete(table).where(condition))
