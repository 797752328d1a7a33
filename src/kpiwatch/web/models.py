"""The models that there have been, a new one now, the way back, and the sensitivity."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field
from sqlalchemy import select

from kpiwatch.errors import InputError
from kpiwatch.monitor.models.folders import notes_of, what_is_learned_with
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.facts import Wish
from kpiwatch.monitor.store.schema import models
from kpiwatch.settings import Strict
from kpiwatch.web.replies import Json, Limit, Watching, records

router = APIRouter(tags=["models"])


class Choice(Strict):
    id: int = Field(ge=1, lt=2**31)


class Sensitivity(Strict):
    false_incidents_per_day: float = Field(ge=1e-6, le=1e6)


@router.get("/models")
def list_models(monitor: Watching, limit: Limit = 50) -> Json:
    """The latest is first. `start` and `end` are those of the history that it learned from."""
    query = select(models).order_by(models.c.id.desc()).limit(limit)
    return records(monitor, query)


@router.post("/models", status_code=202)
def retrain(monitor: Watching) -> Json:
    """The new model takes over only if it validates no worse."""
    with monitor.database.writing() as connection:
        if facts.position(connection).model is None:
            raise InputError("the workspace", "it has no model yet", "Deliver two days of data")
        wish = facts.wish(connection) or Wish(reason="It was asked for.")
        facts.set_fact(connection, "wish", wish)
    return Json({"next": wish.reason}, 202)


@router.put("/models/active", status_code=202)
def roll_back(monitor: Watching, choice: Choice) -> Json:
    """Go back to a model whose status is `former`."""
    workspace, source = monitor.workspace, f"model {choice.id}"
    wish = Wish(reason=f"Model {choice.id} is to be restored.", kind="restore", model=choice.id)
    with monitor.database.writing() as connection:
        if connection.scalar(select(models.c.status).where(models.c.id == choice.id)) != "former":
            raise InputError(source, "it is not a former one", "Choose one that is")
        if notes_of(workspace, choice.id).config != what_is_learned_with(workspace.settings):
            raise InputError(source, "it was made under other settings", "Set those back instead")
        facts.set_fact(connection, "wish", wish)
    return Json({"next": wish.reason}, 202)


@router.get("/sensitivity/preview")
def preview_sensitivity(monitor: Watching, proposed: Annotated[Sensitivity, Query()]) -> Json:
    """What it would have listed in the last 35 days. Ask again until it `is_ready`."""
    return Json(monitor.previews.of(proposed.false_incidents_per_day))


@router.put("/sensitivity")
def set_sensitivity(monitor: Watching, chosen: Sensitivity) -> Json:
    """It holds until `false_incidents_per_day` is changed in the config."""
    with monitor.database.writing() as connection:
        monitor.scoring.orders.set_sensitivity(connection, chosen.false_incidents_per_day)
    return Json(chosen.model_dump())
