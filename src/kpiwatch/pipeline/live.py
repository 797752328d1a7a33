"""A run that goes on: a model, the state that it has reached, and its findings of the last weeks.

Chunks go through the same plans as a batch does, so a watch that has been given some periods
lists what `detect --model` lists for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kpiwatch.incidents.collection import Cause, CollectionFault, find_new_units
from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.findings import Findings, Piece
from kpiwatch.incidents.records import ChronicProblem
from kpiwatch.incidents.reframing import blank_findings, reframed
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel import Kpi, Panel, TimeGrid
from kpiwatch.panel.arrays import Indices
from kpiwatch.pipeline.attribution import with_attributions
from kpiwatch.pipeline.company import accompanied, with_contexts
from kpiwatch.pipeline.judge import Carried, Knowledge
from kpiwatch.pipeline.model import Model
from kpiwatch.pipeline.opinions import Seen, one_list
from kpiwatch.pipeline.orders import Orders
from kpiwatch.pipeline.plan import Plan, Witness
from kpiwatch.pipeline.planning import plan_detection
from kpiwatch.progress import no_progress
from kpiwatch.resources import map_blocks, resources
from kpiwatch.settings import Settings

_LEAST_SHARED_OUT = 2_000  # elements; fewer are judged faster by one thread


@dataclass(frozen=True)
class NewUnit:
    kpi: str
    factor: float
    start: int  # an instant

    @classmethod
    def of(cls, fault: CollectionFault, grid: TimeGrid) -> NewUnit:
        return cls(fault.kpi or "", fault.factor, int(grid.edges[fault.start]))


@dataclass(frozen=True, eq=False)
class Watch:
    """Each member of `model` has one block, with its state at the end of `findings`."""

    model: Model
    findings: tuple[Findings, ...]  # of each member
    new_units: tuple[NewUnit, ...] = ()

    @classmethod
    def beginning(cls, model: Model, start: int, after: Watch | None = None) -> Watch:
        """With the findings of the watch that it follows, as far as the detectors are the same."""
        grid = after.grid if after else model.manifest.history.spanning(start, start)
        names = (each.manifest.detector for each in after.model.members) if after else ()
        earlier = dict(zip(names, after.findings if after else (), strict=True))

        def findings_of(member: Model) -> Findings:
            if old := earlier.get(member.manifest.detector):
                return reframed(old, old.topology.elements, grid, member.manifest.kpis)
            elements = pl.DataFrame({"element": sorted(member.elements)})
            return blank_findings(Topology(elements), grid, member.manifest.kpis)

        findings = tuple(map(findings_of, model.members))
        return cls(model.in_one_block(), findings, after.new_units if after else ())

    @property
    def grid(self) -> TimeGrid:
        return self.findings[0].grid

    @property
    def learned_until(self) -> int:
        return self.model.manifest.history.end

    @property
    def kpis(self) -> tuple[Kpi, ...]:
        """Of all members, as the first that has each describes it."""
        each = (*member.manifest.kpis for member in reversed(self.model.members))
        return tuple({kpi.name: kpi for kpi in each}.values())

    @property
    def conversions(self) -> tuple[NewUnit, ...]:
        """The units that the model has not learned, and that the data is converted from."""
        return tuple(each for each in self.new_units if each.start >= self.learned_until)

    def advanced(
        self, chunk: Panel, settings: Settings, orders: Orders, witness: Witness | None = None
    ) -> tuple[Watch, list[Plan]]:
        """The chunk begins where the findings end. `witness` sees the first member's blocks."""
        grid, chunk = self.grid.spanning(self.grid.start, chunk.grid.end), self._converted(chunk)
        plans = [accompanied(each, no_progress) for each in self._plans(chunk, settings, orders)]
        members, findings = list[Model](), []
        for member, old, plan in zip(self.model.members, self.findings, plans, strict=True):
            findings.append(reframed(old, plan.source.elements, grid, plan.kpis))
            members.append(_carried_on(member, plan, findings[-1], None if members else witness))
        model = replace(members[0], companions=tuple(members[1:]))
        return replace(self, model=model, findings=tuple(findings)), plans

    def since(self, start: int) -> Watch:
        """Without the findings before this instant."""
        grid = self.grid.spanning(max(start, self.grid.start), self.grid.end)
        if grid == self.grid:
            return self
        kept = (reframed(each, each.topology.elements, grid, each.kpis) for each in self.findings)
        return replace(self, findings=tuple(kept))

    def unknown_units(self) -> tuple[NewUnit, ...]:
        """The periods from their start on must be judged again, by a watch that knows them."""
        findings, known = self.findings[0], {(each.kpi, each.start) for each in self.new_units}
        faults = find_new_units(findings.tally, findings.kpis, self.grid)
        found = (NewUnit.of(fault, self.grid) for fault in faults)
        unknown = (each for each in found if (each.kpi, each.start) not in known)
        return tuple(each for each in unknown if each.start >= self.learned_until)

    def listed(
        self, elements: pl.DataFrame, settings: Settings, orders: Orders, last: Sequence[Plan] = ()
    ) -> tuple[list[Placed], list[ChronicProblem]]:
        """The incidents and the repeat offenders. The `last` chunk's plans explain those in it."""
        plans, seen = self._plans(_blank(self.grid, elements, self.kpis), settings, orders), []
        for member, findings, plan in zip(self.model.members, self.findings, plans, strict=True):
            if not findings.topology.elements.equals(plan.source.elements):
                findings = reframed(findings, plan.source.elements, self.grid, plan.kpis)
            plan = replace(plan, new_units=self._unit_faults())
            seen.append(Seen(plan, findings, member.manifest.noise, member.manifest.occurrences))
        incidents, offenders, _ = one_list(seen)
        for plan in last:
            incidents = _explained(incidents, plan, self.grid.periods - plan.grid.periods)
        return incidents, offenders

    def _plans(self, chunk: Panel, settings: Settings, orders: Orders) -> list[Plan]:
        def plan(member: Model) -> Plan:
            caught_up = member.stating(history=chunk.grid.between(0, 0))
            planned = plan_detection(chunk, "the data", settings, chunk.grid.start, caught_up)
            return orders.over(planned)

        return [plan(member) for member in self.model.members]

    def _converted(self, chunk: Panel) -> Panel:
        names = [kpi.name for kpi in chunk.kpis]
        for change in self.conversions:
            if change.kpi in names:
                chunk = replace(chunk, values=chunk.values.copy())
                first = chunk.grid.periods_before(change.start)
                chunk.values[:, first:, names.index(change.kpi)] /= change.factor
        return chunk

    def _unit_faults(self) -> tuple[CollectionFault, ...]:
        """One lasts until a model has learned the new unit."""
        grid, faults = self.grid, []
        for change in self.new_units:
            end = grid.end if change in self.conversions else self.learned_until
            start, stop = grid.periods_before(change.start), grid.periods_before(end)
            if start < stop:
                faults.append(
                    CollectionFault(Cause.NEW_UNIT, start, stop, change.kpi, change.factor)
                )
        return tuple(faults)


def _carried_on(member: Model, plan: Plan, findings: Findings, witness: Witness | None) -> Model:
    """The member after the plan's periods, whose pieces are added to the findings."""
    first_period = findings.grid.periods - plan.grid.periods

    def judge(rows: Indices) -> tuple[Piece, Carried]:
        outcome = plan.run(rows)
        if witness:
            witness(rows, outcome)
        return outcome.judged.piece(rows, first_period), outcome.known.carried

    blocks = plan.block_rows()
    if len(blocks) == 1 and len(blocks[0]) >= _LEAST_SHARED_OUT and not plan.keeps_outcomes:
        blocks = np.array_split(blocks[0], resources().threads)
    pieces, carried = zip(*map_blocks(judge, blocks), strict=True)
    for piece in pieces:
        findings.add(piece)
    names = plan.source.elements["element"].gather(np.concatenate(blocks))
    known: Knowledge = member.blocks[0]
    after = known.carried.with_rows(member.rows_of(names), carried[0].join(carried))
    return replace(member, blocks=(known.carrying(after),))


def _explained(incidents: list[Placed], plan: Plan, first_period: int) -> list[Placed]:
    """Only the records gain: sentences about part of an incident would not hold for all of it."""
    within = [
        replace(each, start=(each.start - first_period).clip(0), stop=each.stop - first_period)
        for each in incidents
        if each.stop[0] > first_period
    ]
    told = {p.incident.id: p.incident for p in with_attributions(plan, with_contexts(plan, within))}

    def with_evidence(placed: Placed) -> Placed:
        own = told.get(placed.incident.id, placed.incident)
        incident = replace(placed.incident, context=own.context, concept=own.concept)
        return replace(placed, incident=incident)

    return [with_evidence(each) for each in incidents]


def _blank(grid: TimeGrid, elements: pl.DataFrame, kpis: tuple[Kpi, ...]) -> Panel:
    """Enough to plan with. It takes no memory."""
    shape = elements.height, grid.periods, len(kpis)
    values, status = np.broadcast_to(np.float32("nan"), shape), np.uint8(0)
    return Panel(values, np.broadcast_to(status, shape[:2]), grid, elements, kpis)
