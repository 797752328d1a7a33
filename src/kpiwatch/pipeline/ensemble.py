"""One plan for each detector of a run: those asked for, those of the model, or those chosen."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from kpiwatch.detectors import DEFAULT_DETECTOR, detectors_asked_for
from kpiwatch.errors import InputError, MachineError
from kpiwatch.ingest import LabelTables
from kpiwatch.pipeline.choice import Choice, choose_detectors
from kpiwatch.pipeline.memory import check_memory
from kpiwatch.pipeline.model import Model
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.regions import UNSUMMED
from kpiwatch.pipeline.supervision import supervised
from kpiwatch.settings import Settings

type Planner = Callable[[Settings, Model | None], Plan]


def plan_each(
    planner: Planner, settings: Settings, model: Model | None, labels: LabelTables | None
) -> list[Plan]:
    """The first leads, and carries the reasons for the choice."""
    models = {each.manifest.detector: each for each in model.members} if model else {}
    choice = Choice(tuple(detectors_asked_for(settings)))
    is_asked = bool(choice.detectors)
    if model and (others := [name for name in choice.detectors if name not in models]):
        cause = f"is of the {' and '.join(models)} detector, and {others[0]} is asked for"
        raise InputError("--model", cause, "Leave out --detector and --preset, or fit anew")
    plans = list[Plan]()
    if model and not is_asked:
        choice = Choice(tuple(models), model.manifest.choice)
    elif not is_asked:
        plans.append(planner(_for(DEFAULT_DETECTOR, settings, ()), None))
        choice = choose_detectors(plans[0], labels is not None)
    notes = list(choice.notes)
    for name in choice.detectors[len(plans) :]:
        is_needed = not plans or is_asked or (name == "two-stage" and labels is not None)
        with noting_refusal(name, None if is_needed else notes):
            plan = planner(_for(name, settings, choice.detectors), models.get(name))
            is_fine_tuned = plan.keeps_model and plan.shared is not None
            plans.append(replace(plan, is_optional=not (is_needed or is_fine_tuned)))
    check_memory(plans)
    pupil = next((plan for plan in plans if plan.judge.detector.needs.decides), plans[0])
    first, *rest = (supervised(plan, labels) if plan is pupil else plan for plan in plans)
    return [replace(first, choice=tuple(notes)), *rest]


@contextmanager
def noting_refusal(detector: str, notes: list[str] | None) -> Iterator[None]:
    """Without `notes`, a detector's refusal of the data ends the run."""
    try:
        yield
    except InputError as error:
        if notes is None or isinstance(error, MachineError):
            raise
        notes.append(f"Went on without {detector} after all. {error.source}: {error.cause}.")


def _for(detector: str, settings: Settings, among: Sequence[str]) -> Settings:
    """Beside others, a detector must judge the same elements as they do, and not their sums."""
    own = settings.model_copy(update={"detectors": (detector,)})
    if detector != "two-stage" or len(among) == 1:
        return own
    if settings.two_stage.region not in (None, UNSUMMED):
        cause = "sums by region cannot be judged beside the elements themselves"
        raise InputError("[two_stage]", cause, "Give --detector two-stage alone, or --roll-up-to")
    return own.model_copy(
        update={"two_stage": settings.two_stage.model_copy(update={"region": UNSUMMED})}
    )
