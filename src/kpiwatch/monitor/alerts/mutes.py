"""Mutes keep alerts back for a while. The incidents are listed as ever."""

from sqlalchemy import Connection, select

from kpiwatch.monitor.store.schema import incidents, mutes, spans


def muted(connection: Connection, now: int) -> set[str]:
    """The firing incidents that lie wholly within a mute. One that spreads beyond it pages."""
    found = set[str]()
    for mute in connection.execute(select(mutes).where(mutes.c.until > now)).all():
        query = select(incidents.c.id).where(incidents.c.alert.is_not(None))
        for column, wanted in ((incidents.c.id, mute.incident), (incidents.c.kind, mute.kind)):
            query = query if wanted is None else query.where(column == wanted)
        for level in ("element", "site", "area"):
            if (name := getattr(mute, level)) is not None:
                own = select(spans).where(spans.c.incident == incidents.c.id)
                elsewhere = own.where(spans.c[level].is_distinct_from(name))
                query = query.where(own.exists(), ~elsewhere.exists())
        found.update(connection.scalars(query))
    return found
