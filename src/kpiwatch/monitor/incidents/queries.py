"""Stored incidents as users see them: the record of incidents.json, and what has become of it."""

import re
from datetime import datetime
from types import SimpleNamespace
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field
from sqlalchemy import ColumnElement, Connection, Row, case, func, or_, select

from kpiwatch.errors import InputError, examples
from kpiwatch.incidents.records import Kind, Severity
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.fetching import all_at_once
from kpiwatch.monitor.store.schema import events, incidents, spans
from kpiwatch.panel import DAY, instant
from kpiwatch.settings import Strict


def _with_its_plus(text: object) -> object:
    """In a URL, the sign of an offset has become a space."""
    return re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", text) if isinstance(text, str) else text


def _in_our_time(moment: datetime) -> datetime:
    if not 1970 < moment.year < 2200:
        raise ValueError("the year is not from 1971 to 2199")
    return moment


Moment = Annotated[datetime, BeforeValidator(_with_its_plus), AfterValidator(_in_our_time)]
State = Literal["open", "acknowledged", "cleared", "merged", "withdrawn"]
Change = Literal["new", "ongoing", "cleared"]
_column = incidents.c
STATE = case(
    (_column.standing != "listed", _column.standing),
    (~_column.is_open, "cleared"),
    (_column.acknowledged_at.is_not(None), "acknowledged"),
    else_="open",
)
# As `importance` ranks those of one run.
_IMPORTANCE = (
    _column.kind == Kind.DEMAND,
    _column.maintenance,
    _column.severity == Severity.WARNING,
    _column.service_hours.desc(),
    _column.element_count.desc(),
    _column.score.desc(),
)
_ORDERS = {
    "importance": _IMPORTANCE,
    "urgency": (_column.is_open.desc(), *_IMPORTANCE),
    "newest": (_column.start.desc(),),
    "oldest": (_column.start,),
}


class NotFoundError(InputError):
    """There is nothing of that name or number."""


class Filter(Strict):
    """All conditions must hold, and of a repeated one any. Times without an offset are local."""

    state: tuple[State, ...] = Field(default=(), description="Default: the first three.")
    open: bool | None = None
    change: Change | None = Field(default=None, description="In the last day of data.")
    kind: tuple[Kind, ...] = ()
    severity: tuple[Severity, ...] = ()
    maintenance: bool | None = None
    element: str | None = None
    site: str | None = None
    area: str | None = None
    since: Moment | None = Field(default=None, description="Those that end after this time.")
    until: Moment | None = Field(default=None, description="Those that start before this time.")
    search: str | None = Field(default=None, max_length=200, description="Words, in any case.")
    sort: Literal["importance", "urgency", "newest", "oldest"] = "importance"
    limit: int = Field(default=500, ge=0, le=10_000)
    offset: int = Field(default=0, ge=0, le=1_000_000_000)

    def conditions(self, connection: Connection, zone: str) -> list[ColumnElement[bool]]:
        wanted = [STATE.in_(self.state) if self.state else _column.standing == "listed"]
        wanted += [_column[n].in_(own) for n in ("kind", "severity") if (own := getattr(self, n))]
        for column, flag in ((_column.is_open, self.open), (_column.maintenance, self.maintenance)):
            wanted += [] if flag is None else [column == flag]
        places = (
            spans.c[n] == own for n in ("element", "site", "area") if (own := getattr(self, n))
        )
        wanted += [_column.id.in_(select(spans.c.incident).where(place)) for place in places]
        wanted += [_column.end > instant(self.since, zone)] if self.since else []
        wanted += [_column.start < instant(self.until, zone)] if self.until else []
        wanted += [_change(connection) == self.change] if self.change else []
        for word in (self.search or "").split():
            named = select(spans.c.incident).where(spans.c.element == word)
            has_it = _column.words.contains(word.casefold(), autoescape=True)
            wanted.append(or_(has_it, _column.id.in_(named)))
        return wanted


def page(connection: Connection, wanted: Filter, zone: str) -> tuple[list[dict[str, Any]], int]:
    """Also how many there are on all pages."""
    rows = _rows(connection, wanted, zone, *(own for own in _column if own.key != "words"))
    conditions = wanted.conditions(connection, zone)
    total = connection.scalar(select(func.count()).select_from(incidents).where(*conditions))
    return [shown(row, zone) for row in rows], total or 0


def in_brief(connection: Connection, wanted: Filter, zone: str) -> dict[str, Any]:
    """`counts` says how many would pass for each value of `change`."""
    changing = _column.id, _column.is_open.label("open"), _column.maintenance
    rows = [vars(row) for row in _rows(connection, wanted, zone, _column.brief, *changing)]
    counts = _counts_by_change(connection, wanted, zone)
    return {
        "rows": [row.pop("brief") | row | {"elements": []} for row in rows],
        "count": counts[wanted.change or "all"],
        "counts": counts,
    }


def _rows(
    connection: Connection, wanted: Filter, zone: str, *columns: Any
) -> list[SimpleNamespace]:
    order = *_ORDERS[wanted.sort], _column.id
    # Sorting the ids alone spares the database from sorting whole records.
    ids = select(_column.id).where(*wanted.conditions(connection, zone)).order_by(*order)
    is_on_page = _column.id.in_(ids.limit(wanted.limit).offset(wanted.offset))
    query = select(*columns, STATE.label("state")).where(is_on_page).order_by(*order)
    return all_at_once(connection, query)


def _counts_by_change(connection: Connection, wanted: Filter, zone: str) -> dict[str, int]:
    conditions = wanted.model_copy(update={"change": None}).conditions(connection, zone)
    changes = select(_change(connection).label("change")).where(*conditions).subquery()
    found = dict[str, int](
        connection.execute(select(changes, func.count()).group_by(changes.c.change)).all()
    )
    return {name: found.get(name, 0) for name in get_args(Change)} | {"all": sum(found.values())}


def _change(connection: Connection) -> ColumnElement[str]:
    yesterday = (facts.position(connection).watermark or 0) - DAY
    return case(
        (_column.is_open & (_column.start >= yesterday), "new"),
        (_column.is_open, "ongoing"),
        (_column.end >= yesterday, "cleared"),
    )


def place_of(connection: Connection, incident: str) -> dict[str, str]:
    """The element, the site and the area that hold all of it, where one does."""
    levels = [spans.c[name] for name in ("element", "site", "area")]
    is_one = [
        (func.min(own) == func.max(own)) & (func.count(own) == func.count()) for own in levels
    ]
    shared = (
        case((one, func.min(own))).label(own.name) for one, own in zip(is_one, levels, strict=True)
    )
    found = connection.execute(select(*shared).where(spans.c.incident == incident)).one()
    return {level: name for level, name in found._asdict().items() if name}


def stored(connection: Connection, incident: str) -> Row[Any]:
    query = select(incidents, STATE.label("state")).where(_column.id == incident)
    if (row := connection.execute(query).first()) is None:
        raise NotFoundError(examples([incident]), "there is no such incident", "Check the id")
    return row


def detail(connection: Connection, incident: str, zone: str) -> dict[str, Any]:
    """With its history, and that of the incidents that were merged into it."""
    row = stored(connection, incident)
    merged = connection.scalars(select(_column.id).where(_column.merged_into == incident)).all()
    query = select(events).where(events.c.incident.in_([incident, *merged])).order_by(events.c.id)
    history = [
        {"time": local(e.made_at, zone), "kind": e.kind, "author": e.author, "text": e.text}
        for e in connection.execute(query)
    ]
    return shown(row, zone) | {
        "merged": list(merged),
        "history": history,
        "place": place_of(connection, incident),
    }


def shown(row: Row[Any] | SimpleNamespace, zone: str) -> dict[str, Any]:
    return row.record | {
        "state": row.state,
        "found_at": local(row.found_at, zone),
        "acknowledged_at": local(row.acknowledged_at, zone),
        "feedback": row.feedback,
        "baseline_since": local(row.accepted_since, zone),
        "alert": row.alert,
        "merged_into": row.merged_into,
    }


def local(seconds: float | None, zone: str) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(int(seconds), ZoneInfo(zone)).isoformat()
