"""Trains what a whole fleet shares, once, before any block is learned or judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from kpiwatch.detectors import Trainable
from kpiwatch.panel import Kpi, Panel, TimeGrid
from kpiwatch.panel.arrays import Indices
from kpiwatch.pipeline.plan import Plan
from kpiwatch.progress import Progress


@dataclass(frozen=True)
class History:
    """The periods that a plan learns from, as its detector is given them."""

    plan: Plan

    @property
    def grid(self) -> TimeGrid:
        return self.plan.history_grid

    @property
    def elements(self) -> pl.DataFrame:
        return self.plan.source.elements

    @property
    def kpis(self) -> tuple[Kpi, ...]:
        return self.plan.kpis

    def block_rows(self) -> Iterator[Indices]:
        return self.plan.source.block_rows()

    def take(self, rows: Indices) -> Panel:
        history = self.plan.panel_of(rows).between(0, self.plan.learn_until)
        return self.plan.judge.as_lessons(history)


def trained(plan: Plan, progress: Progress) -> Plan:
    detector = plan.judge.detector
    if plan.model is not None or not isinstance(detector, Trainable):
        return plan
    shared = detector.train(History(plan), plan.judge.directives, progress, plan.fine_tunes_only)
    return replace(plan, shared=shared, judge=replace(plan.judge, detector=detector.using(shared)))


def training_notes(plans: Sequence[Plan]) -> tuple[str, ...]:
    networks = [p.judge.detector for p in plans if isinstance(p.judge.detector, Trainable)]
    return *unused_settings(plans), *(*each.notes() for each in networks)


def unused_settings(plans: Sequence[Plan]) -> list[str]:
    has_network = any(isinstance(plan.judge.detector, Trainable) for plan in plans)
    given = plans[0].settings
    sections = given.training, given.graph_attention, given.neighbours, given.concept_vae
    if has_network or not any(each.model_fields_set for each in sections):
        return []
    return ["The run has no network to train, so settings for one were not used (--detector)."]
