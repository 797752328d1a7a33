"""Each model's folder: the model as `fit` saves one, its settings, and its checkpoints."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from kpiwatch.incidents.records import ChronicProblem
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.pipeline.checkpoints import checkpoint_of, resume
from kpiwatch.pipeline.live import Watch
from kpiwatch.pipeline.model import Model, load_model
from kpiwatch.pipeline.result import NotJudged
from kpiwatch.settings import Settings

_NOTES, _CHECKPOINTS = "monitor.json", "checkpoints"
# A change of these needs no new model.
_OF_THE_MOMENT = {"monitor", "elements", "maintenance", "accept", "false_incidents_per_day"}


class Notes(BaseModel):
    """The first two are JSON: its own settings, and the workspace's when it was made."""

    settings: str
    config: str
    is_imported: bool = False
    fleet_size: int = 0  # of all elements that had ever reported
    wants_company: bool = False  # other detectors, which take longer to train
    chronic: tuple[ChronicProblem, ...] = ()
    not_judged: tuple[NotJudged, ...] = ()


def what_is_learned_with(settings: Settings) -> str:
    return settings.model_dump_json(exclude_unset=True, exclude=_OF_THE_MOMENT)


@dataclass(frozen=True, eq=False)
class Kept:
    """A model that has been loaded. Checkpoints are named by the instant at which they end."""

    workspace: Workspace
    number: int
    model: Model
    notes: Notes

    @classmethod
    def load(cls, workspace: Workspace, number: int) -> Kept:
        model = load_model(folder_of(workspace, number))
        return cls(workspace, number, model, notes_of(workspace, number))

    def settings(self, false_incidents_per_day: float) -> Settings:
        """Those that it was made with, whatever the config has become since."""
        own = self.model.completing(Settings.model_validate_json(self.notes.settings))
        return own.model_copy(update={"false_incidents_per_day": false_incidents_per_day})

    def checkpoints(self) -> list[int]:
        return sorted(int(path.stem) for path in self._checkpoints.glob("*.safetensors"))

    def resume(self, time: int, aliases: dict[str, str]) -> Watch:
        watch = resume(self.model, self._checkpoints / f"{time}.safetensors")
        return replace(watch, model=watch.model.renamed(aliases))

    def keep(self, watch: Watch) -> None:
        with self.workspace.writing(self._checkpoints / f"{watch.grid.end}.safetensors") as draft:
            draft.write_bytes(checkpoint_of(watch))

    def forget(self, times: Collection[int]) -> None:
        for time in times:
            (self._checkpoints / f"{time}.safetensors").unlink()

    @property
    def _checkpoints(self) -> Path:
        return folder_of(self.workspace, self.number) / _CHECKPOINTS


def folder_of(workspace: Workspace, number: int) -> Path:
    return workspace.root / "models" / str(number)


def notes_of(workspace: Workspace, number: int) -> Notes:
    return Notes.model_validate_json((folder_of(workspace, number) / _NOTES).read_bytes())


def save(workspace: Workspace, number: int, watch: Watch, notes: Notes) -> None:
    """With the watch for its first checkpoint."""
    with workspace.writing(folder_of(workspace, number)) as draft:
        (draft / _CHECKPOINTS).mkdir(parents=True)
        watch.model.write(draft)
        (draft / _NOTES).write_text(notes.model_dump_json(), encoding="utf-8")
        (draft / _CHECKPOINTS / f"{watch.grid.end}.safetensors").write_bytes(checkpoint_of(watch))


def tidy(workspace: Workspace, active: int, others: Collection[int]) -> None:
    """Only the active model needs checkpoints, and only these others are kept at all."""
    for folder in folder_of(workspace, active).parent.glob("[0-9]*"):
        if folder.name.isdecimal() and (number := int(folder.name)) != active:
            shutil.rmtree(folder / _CHECKPOINTS if number in others else folder, ignore_errors=True)
