"""Priority levels, and their sums by area or host."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from kpiwatch.detectors import DETECTORS
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.topology import Topology
from kpiwatch.pipeline.planning import plan_detection, plan_fit
from kpiwatch.pipeline.run import run_detection, run_fit
from kpiwatch.settings import Settings
from tests.network import Network, hours

SINCE = 15 * 24
AREAS = ["South", "North", None] * 3


def quiet(*_):
    pass


def detect(panel, since=None):
    return run_detection([plan_detection(panel, "", Settings(), since, None)], (), quiet)


def by_the_clock(panel):
    """Levels that heed neither the direction nor whether there is a value at all."""
    hour = panel.grid.edges[:-1] // 3600
    element = np.array([int(name[-1]) for name in panel.element_names])
    levels = (element[:, None, None] + np.arange(len(panel.kpis))[:, None] + hour) % 6
    return levels.astype(np.uint8)


class Decisive:
    """The seasonal detector, with an alarm decision of its own."""

    def __init__(self, settings):
        self.inner = Seasonal(settings)

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def fit(self, history, directives):
        fit = self.inner.fit(history, directives)
        return replace(fit, evidence=replace(fit.evidence, priority=by_the_clock(history)))

    def score(self, model, state, chunk, directives):
        evidence, state = self.inner.score(model, state, chunk, directives)
        return replace(evidence, priority=by_the_clock(chunk)), state


@pytest.fixture(scope="module")
def panel():
    network = Network(9, 17)
    network.degrade(slice(3, 6), hours(15, 20, 9))
    network.switch_off(7, hours(16, 12, 4))
    network.absent[1, hours(16, 3, 5)] = True
    panel = network.panel()
    return replace(panel, elements=panel.elements.with_columns(area=pl.Series(AREAS)))


def summed_by_area(result):
    return (
        result.kpi_scores.join(result.elements, on="element")
        .group_by("time", group="area")
        .agg(pl.col("priority").sum(), alarms=pl.col("flagged").sum())
        .sort("group", "time", nulls_last=True)
    )


def test_levels_count_the_edges_that_a_harmful_change_has_passed(panel):
    table = detect(panel).kpi_scores
    edges = (4, 5, 6.5, 9, 13)
    levels = [sum((score or 0) >= edge for edge in edges) for score in table["score"]]
    assert table["priority"].to_list() == levels
    assert table["flagged"].to_list() == [level > 0 for level in levels]
    assert set(levels) == set(range(6))


def test_the_timeline_sums_the_levels_by_area_and_over_the_network(panel):
    result = detect(panel)
    assert_frame_equal(result.timeline, summed_by_area(result), check_dtypes=False)
    fleet = result.timeline.group_by("time").agg(pl.col("priority", "alarms").sum()).sort("time")
    assert result.priority.tolist() == fleet["priority"].to_list()
    assert result.alarms.tolist() == fleet["alarms"].to_list()


@pytest.mark.parametrize("first", [0, SINCE])
def test_a_detectors_own_decision_is_used_as_it_is(panel, first, monkeypatch):
    monkeypatch.setitem(DETECTORS, "seasonal", Decisive)
    result = detect(panel, int(panel.grid.edges[first]) if first else None)
    decided = by_the_clock(panel.with_kpis(result.kpis))[:, :, first:]
    table = result.kpi_scores
    np.testing.assert_array_equal(table["priority"], decided.ravel())
    np.testing.assert_array_equal(table["flagged"], decided.ravel() > 0)
    np.testing.assert_array_equal(result.priority, decided.sum(axis=(0, 1)))
    np.testing.assert_array_equal(result.alarms, (decided > 0).sum(axis=(0, 1)))
    assert_frame_equal(result.timeline, summed_by_area(result), check_dtypes=False)


def test_blocks_and_the_order_of_elements_do_not_matter(panel, monkeypatch):
    whole = detect(panel).timeline
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 10_000)
    shuffled = panel.take(np.random.default_rng(0).permutation(9))
    assert len(list(shuffled.block_rows())) > 1
    assert_frame_equal(detect(shuffled).timeline, whole)


def test_chunks_do_not_matter(panel):
    model = run_fit([plan_fit(panel, "", Settings(), int(panel.grid.edges[SINCE]))], quiet)
    live = panel.between(SINCE, panel.grid.periods)
    plan = plan_detection(live, "", Settings(), None, model)
    findings = Findings(Topology(live.elements), live.grid, live.kpis)
    known = model.knowledge_of(live.element_names)
    for start in range(0, live.grid.periods, 6):
        judged, known = plan.judge.judge(known, live.between(start, start + 6))
        findings.add(judged.piece(np.arange(9), start))
    whole = run_detection([plan], (), quiet)
    assert whole.alarms.any()
    assert_frame_equal(replace(whole, groups=findings.timeline).timeline, whole.timeline)
