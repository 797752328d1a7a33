"""Incidents, and what operators do to them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from kpiwatch.incidents.records import ChronicProblem, Incident, Severity
from kpiwatch.monitor import status
from kpiwatch.monitor.alerts.mutes import muted
from kpiwatch.monitor.incidents import clearing, queries
from kpiwatch.monitor.incidents.actions import Actions
from kpiwatch.monitor.incidents.queries import Filter, State
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.report.spreadsheets import incidents_csv
from kpiwatch.settings import Strict
from kpiwatch.web.replies import Author, Json, Watching

router = APIRouter(tags=["incidents"])
Verdict = Literal["real_fault", "false_alarm", "artefact"]


@dataclass(frozen=True, kw_only=True)
class StoredIncident(Incident):
    """The record of incidents.json, and what has become of it."""

    state: State
    found_at: datetime
    acknowledged_at: datetime | None
    feedback: Verdict | None
    baseline_since: datetime | None
    alert: Severity | None
    merged_into: str | None


@dataclass(frozen=True)
class Event:
    time: datetime
    kind: str
    author: str | None
    text: str | None


@dataclass(frozen=True, kw_only=True)
class IncidentInFull(StoredIncident):
    """With the incidents that were merged into it, and the history of them all."""

    merged: list[str]
    history: list[Event]
    place: dict[str, str]
    clearing: str | None
    receivers: list[str]
    muted: bool


class Comment(Strict):
    text: str = Field(min_length=1, max_length=10_000)


class Feedback(Strict):
    verdict: Verdict


@dataclass
class _Acting:
    """Does one thing, and answers with the incident as it then is."""

    monitor: Watching
    incident: str
    author: Author = None

    def __call__(self, act: Callable[[Actions], None]) -> Json:
        workspace = self.monitor.workspace
        with self.monitor.database.writing() as connection:
            actions = Actions(connection, self.incident, workspace.now(), self.author)
            act(actions)
            return _in_full(self.monitor, connection, actions.incident)


def _in_full(monitor: Monitor, connection: Connection, incident: str) -> Json:
    settings, row = monitor.workspace.settings, queries.stored(connection, incident)
    receivers = [c.receiver.name for c in monitor.couriers if c.receiver.wants(row.alert)]
    periods = settings.monitor.clear_after_periods
    rule = monitor.grid and clearing.rule(row, monitor.grid, periods, is_sent=bool(receivers))
    is_muted = bool(receivers) and incident in muted(connection, monitor.workspace.now())
    more = {"clearing": rule, "receivers": receivers, "muted": is_muted}
    return Json(queries.detail(connection, incident, settings.timezone) | more)


Acting = Annotated[_Acting, Depends()]


@router.get("/incidents", response_model=list[StoredIncident])
def list_incidents(monitor: Watching, request: Request, wanted: Annotated[Filter, Query()]) -> Json:
    """`X-Total-Count` counts all pages, and `Link` leads to the next."""
    with monitor.database.reading() as connection:
        found, total = queries.page(connection, wanted, monitor.workspace.settings.timezone)
    headers = {"X-Total-Count": str(total)}
    if found and (offset := wanted.offset + len(found)) < total:
        following = request.url.include_query_params(offset=offset)
        headers["Link"] = f'<{following.path}?{following.query}>; rel="next"'
    return Json(found, headers=headers)


@router.get("/incidents.csv", response_class=Response)
def export_incidents(monitor: Watching, wanted: Annotated[Filter, Query()]) -> Response:
    """As incidents.csv, with state and feedback. `limit` and `offset` do not apply."""
    everything = wanted.model_copy(update={"limit": 2**31, "offset": 0})
    with monitor.database.reading() as connection:
        found, _ = queries.page(connection, everything, monitor.workspace.settings.timezone)
    headers = {"Content-Disposition": 'attachment; filename="incidents.csv"'}
    return Response(incidents_csv(found, ("state", "feedback")), 200, headers, "text/csv")


@router.get("/incidents/{incident}", response_model=IncidentInFull)
def get_incident(monitor: Watching, incident: str) -> Json:
    with monitor.database.reading() as connection:
        return _in_full(monitor, connection, incident)


@router.put("/incidents/{incident}/acknowledgement", response_model=IncidentInFull)
def acknowledge(act: Acting) -> Json:
    return act(lambda actions: actions.acknowledge(True))


@router.delete("/incidents/{incident}/acknowledgement", response_model=IncidentInFull)
def take_back_acknowledgement(act: Acting) -> Json:
    return act(lambda actions: actions.acknowledge(False))


@router.post("/incidents/{incident}/comments", response_model=IncidentInFull)
def add_comment(act: Acting, comment: Comment) -> Json:
    return act(lambda actions: actions.comment(comment.text))


@router.put("/incidents/{incident}/feedback", response_model=IncidentInFull)
def give_feedback(act: Acting, feedback: Feedback) -> Json:
    """`two-stage` learns from it, and a false alarm is not left out of retraining."""
    return act(lambda actions: actions.give_feedback(feedback.verdict))


@router.delete("/incidents/{incident}/feedback", response_model=IncidentInFull)
def take_back_feedback(act: Acting) -> Json:
    return act(lambda actions: actions.give_feedback(None))


@router.put("/incidents/{incident}/baseline", response_model=IncidentInFull)
def accept_baseline(act: Acting) -> Json:
    """Accept the level that its elements now have as their normal."""
    return act(Actions.accept_baseline)


@router.delete("/incidents/{incident}/baseline", response_model=IncidentInFull)
def undo_baseline(act: Acting) -> Json:
    kept = act.monitor.scoring.kept
    return act(lambda actions: actions.undo_baseline(kept.checkpoints()[0] if kept else 2**62))


@router.get("/chronic", response_model=list[ChronicProblem])
def list_chronic_problems(monitor: Watching) -> Json:
    with monitor.database.reading() as connection:
        return Json(status.chronic(monitor, connection))
