"""Makes a model of the stored measurements. It reads no database, and so can run anywhere."""

from dataclasses import dataclass, replace

from kpiwatch.detectors import DEFAULT_DETECTOR, detectors_asked_for
from kpiwatch.monitor.models import folders
from kpiwatch.monitor.models.folders import Kept, Notes, what_is_learned_with
from kpiwatch.monitor.models.validation import Verdict, validate
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.pipeline.choice import choose_detectors
from kpiwatch.pipeline.ensemble import plan_each
from kpiwatch.pipeline.live import NewUnit, Watch
from kpiwatch.pipeline.model import Model
from kpiwatch.pipeline.orders import Orders
from kpiwatch.pipeline.plan import Plan, Witness
from kpiwatch.pipeline.planning import plan_fit
from kpiwatch.pipeline.run import chronic_list, model_of, survey_each
from kpiwatch.pipeline.unjudged import not_judged
from kpiwatch.progress import no_progress
from kpiwatch.settings import Settings


@dataclass(frozen=True)
class Job:
    """It learns from `start` to `end`. Without an `incumbent`, it looks back over that time.

    With one, it takes up that model's findings, and must do no worse from `end` to `held_until`.
    """

    number: int
    start: int
    end: int
    orders: Orders
    sensitivity: float
    incumbent: int | None = None
    held_until: int | None = None
    spared: tuple[str, ...] = ()  # the elements that are in an incident at the `end`
    is_quick: bool = False  # only `seasonal`, whatever else is wanted


def learn(
    job: Job, workspace: Workspace, measurements: Measurements, witness: Witness | None = None
) -> Verdict:
    """A model that may take over is saved."""
    learned_with = what_is_learned_with(workspace.settings)
    settings = Settings.model_validate_json(learned_with)
    settings = settings.model_copy(update={"false_incidents_per_day": job.sensitivity})
    fleet_size = measurements.fleet.size
    dataset = measurements.dataset(job.start, job.end, settings)

    def planner(own: Settings, _: Model | None) -> Plan:
        return job.orders.over(plan_fit(dataset, dataset.name, own, None))

    quick = settings.model_copy(update={"detectors": (DEFAULT_DETECTOR,), "preset": "default"})
    plans = plan_each(planner, quick if job.is_quick else settings, None, None)
    surveys, choice = survey_each(plans, no_progress, witness)
    wanted = tuple(detectors_asked_for(settings))
    if job.is_quick and not wanted:
        chosen = choose_detectors(plans[0], has_labels=False)
        wanted, choice = chosen.detectors, chosen.notes * (len(chosen.detectors) == 1)
    model = model_of(surveys, choice).stating(derivation=dataset.derivation).in_one_block()
    lead, verdict = surveys[0], Verdict(True, "")
    notes = Notes(
        settings=what_is_learned_with(quick) if job.is_quick else learned_with,
        config=learned_with,
        fleet_size=fleet_size,
        wants_company=job.is_quick and wanted != (DEFAULT_DETECTOR,),
        chronic=chronic_list(lead, []),
        not_judged=tuple(not_judged(lead)),
    )
    if job.incumbent is None:
        units = tuple(NewUnit.of(fault, lead.plan.grid) for fault in lead.plan.new_units)
        watch = Watch(model, tuple(each.findings for each in surveys), units)
    else:
        del surveys, lead  # and with them a second copy of the model
        incumbent = Kept.load(workspace, job.incumbent)
        old = incumbent.resume(job.end, measurements.aliases)
        watch = Watch.beginning(_sparing(model, old, job.spared), job.end, old)
        if job.held_until:
            rivals = (old, incumbent.settings(job.sensitivity)), (watch, model.completing(settings))
            verdict = validate(*rivals, measurements, job.orders, job.held_until)
    if verdict.takes_over:
        folders.save(workspace, job.number, watch, notes)
    return verdict


def _sparing(model: Model, old: Watch, names: tuple[str, ...]) -> Model:
    """An element that is in an incident keeps what was known of it, as far as that fits.

    Its healthy days may have left the history, and then the fault would be all there is to learn.
    """
    if old.conversions:
        return model
    formers = {each.manifest.detector: each for each in old.model.members}

    def spared(member: Model) -> Model:
        former = formers.get(member.manifest.detector)
        if former is None or member.shared or not _are_alike(former, member):
            return member
        both = [name for name in names if former.knows(name) and member.knows(name)]
        kept = former.blocks[0].take(former.rows_of(both))
        return replace(member, blocks=(member.blocks[0].with_rows(member.rows_of(both), kept),))

    return replace(spared(model), companions=tuple(map(spared, model.companions)))


def _are_alike(one: Model, other: Model) -> bool:
    same = {"kpis", "two_stage", "country"}
    return one.manifest.model_dump(include=same) == other.manifest.model_dump(include=same)
