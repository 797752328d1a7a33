import numpy as np
import pytest

from kpiwatch.evaluation import compare_flags, random_flags
from kpiwatch.evaluation.affiliation import affiliation
from kpiwatch.evaluation.events import Events
from tests.evaluation import slow_flags


def marks(*elements):
    """`marks("x. .x")` is one element with two KPIs and two periods."""
    return np.array([[list(kpi) for kpi in element.split()] for element in elements]) == "x"


def spans(periods, *events):
    mask = np.zeros((1, periods), bool)
    for start, stop in events:
        mask[0, start:stop] = True
    return mask


@pytest.mark.parametrize("seed", range(60))
def test_every_score_matches_a_slow_reference(seed):
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 4), random.integers(1, 4), random.integers(1, 25))
    flags, labels = random.random((2, *shape)) < random.random((2, *shape[:2], 1)) ** 2
    labels[0, 0, random.integers(shape[2])] = True
    for measure, found in compare_flags(flags, labels).items():
        tolerance = 1e-3 if measure == "affiliation" else 1e-12
        for aggregation, expected in slow_flags.compare(measure, flags, labels).items():
            scores = found[aggregation].precision, found[aggregation].recall
            assert scores == pytest.approx(tuple(expected), abs=tolerance), (measure, aggregation)


def test_affiliation_gives_its_authors_values_for_the_example_in_their_paper():
    true = spans(180, (0, 10), (50, 70), (170, 175))
    flagged = spans(180, (5, 6), (7, 10), (11, 12), (40, 60), (115, 130), (135, 140), (165, 170))
    precision, recall = affiliation(Events.of(flagged), Events.of(true), 180)
    assert (precision[1], recall[1]) == pytest.approx((0.672222222, 0.944444444))


def test_flagging_everything_has_an_affiliation_f1_of_two_thirds():
    labels = spans(10_000, (700, 710), (4000, 4030), (9000, 9001))[None]
    found = compare_flags(np.ones_like(labels), labels)
    assert found["affiliation"]["macro"].recall == pytest.approx(1)
    assert found["affiliation"]["macro"].f1 == pytest.approx(2 / 3, abs=1e-3)
    assert found["overlap"]["macro"].f1 == 1


def test_macro_f1_is_the_harmonic_mean_of_macro_precision_and_recall():
    found = compare_flags(marks("x... xxxx"), marks("xxxx x..."))["pointwise"]
    assert found["macro"].f1 == pytest.approx(5 / 8)  # each KPI's own F1 is 0.4
    assert (found["micro"].f1, found["union"].f1) == pytest.approx((0.4, 1))


def test_events_never_join_across_elements():
    found = compare_flags(marks("...", "x.."), marks("..x", "x.."))
    assert found["overlap"]["union"].recall == found["affiliation"]["union"].recall == 0.5


@pytest.mark.parametrize(("flags", "labels"), [("...", ".x."), (".x.", "..."), ("...", "...")])
def test_a_share_of_nothing_is_zero(flags, labels):
    found = compare_flags(marks(flags), marks(labels))
    scores = [score.to_dict() for row in found.values() for score in row.values()]
    assert scores == [{"precision": 0, "recall": 0, "f1": 0}] * 9


def test_arrays_of_another_shape_or_type_are_refused():
    with pytest.raises(ValueError, match="element, kpi, time"):
        compare_flags(marks("x."), marks("x. .."))
    with pytest.raises(TypeError, match="bool"):
        compare_flags(marks("x.") * 2, marks("x."))


def test_random_flags_have_each_kpis_prevalence_and_know_nothing_else():
    labels = np.zeros((2, 3, 50_000), bool)
    labels[0, 0, :10_000] = labels[1, 1, :1000] = True
    flags = random_flags(labels, seed=1)
    assert flags.mean(axis=2) == pytest.approx(np.array([[0.1, 0.01, 0]] * 2), rel=0.15)
    assert flags[:, 0][labels[:, 0]].mean() == pytest.approx(0.1, rel=0.15)
    assert np.array_equal(flags, random_flags(labels, seed=1))
    assert not np.array_equal(flags, random_flags(labels, seed=2))
