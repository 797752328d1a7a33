"""The memory that a run is given decides its blocks and threads, and changes no result."""

import gc
import weakref

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from kpiwatch.pipeline.judge import Judge
from kpiwatch.report.plain import plain
from kpiwatch.resources import Resources, map_blocks, resources, using
from tests.network import Network, hours


@pytest.mark.parametrize(
    ("gib", "cores", "threads", "millions"),
    [(8, 2, 2, 2), (8, 16, 16, 1.6), (1, 2, 2, 0.7), (2, 64, 7, 0.6)],
)
def test_blocks_shrink_before_cores_are_left_idle(gib, cores, threads, millions):
    given = Resources(gib << 30, cores)
    assert (given.threads, round(given.block_points / 1e6, 1)) == (threads, millions)


def test_threads_have_their_callers_resources():
    with using(Resources(1 << 30)):
        assert set(map_blocks(lambda _: resources().memory, range(5))) == {1 << 30}
    assert resources() == Resources()


def test_a_small_budget_has_more_blocks_and_the_same_result():
    network = Network(cells=500, days=20)
    network.degrade(slice(0, 30), hours(14, 9, 5))
    small, usual = (kpiwatch.read(network.frame(), memory=size) for size in ("1GB", None))
    assert len(list(small.block_rows())) > len(list(usual.block_rows()))
    ours, theirs = kpiwatch.detect(small, memory="1GB"), kpiwatch.detect(usual)
    assert plain(ours.incidents, 4) == plain(theirs.incidents, 4)
    assert_frame_equal(ours.scores, theirs.scores)


def test_a_small_fleet_is_judged_once_if_it_fits_and_is_not_held_by_the_result(monkeypatch):
    network, judgements, learn = Network(cells=250, days=70), [], Judge.learn
    network.degrade(slice(0, 3), hours(14, 9, 5))

    def noting(judge, history):
        judged, known = learn(judge, history)
        judgements.append((weakref.ref(judged), history.elements.height))
        return judged, known

    monkeypatch.setattr(Judge, "learn", noting)
    data = kpiwatch.read(network.frame())
    roomy = kpiwatch.detect(data)
    gc.collect()
    assert sum(elements for _, elements in judgements) == 250
    assert not any(held() for held, _ in judgements)
    tight = kpiwatch.detect(data, memory="1GB")
    assert sum(elements for _, elements in judgements) > 500
    ours, theirs = ([vars(c) for own in r.charts.values() for c in own] for r in (roomy, tight))
    np.testing.assert_equal(ours, theirs)


def test_guesses_are_made_from_as_many_elements_whatever_the_blocks(monkeypatch):
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 1_000)
    network = Network(cells=8, days=5)
    network.kpi["bytes"] = network.kpi["dl_volume_mb"].cumsum(axis=1).round()
    network.kpi["bytes"][:2] = float("nan")
    assert kpiwatch.read(network.frame()).recipe.cumulative == ("bytes",)


def test_a_run_that_cannot_fit_is_told_a_size_that_can():
    data, options = kpiwatch.read(Network().frame()), {"detectors": ["graph-attention"]}
    with pytest.raises(kpiwatch.InputError, match="12 elements need more") as refusal:
        kpiwatch.fit(data, memory="1GB", **options)
    size = refusal.value.fix.split()[1].rstrip(",")
    assert kpiwatch.fit(data, memory=size, training={"steps": 2}, **options).shared


@pytest.mark.parametrize(("size", "cause"), [("4", "the least is '1GB'"), ("plenty", "memory: ")])
def test_a_size_that_cannot_be_meant_is_refused(size, cause):
    with pytest.raises(kpiwatch.InputError, match=cause):
        kpiwatch.read("unread.csv", memory=size)
