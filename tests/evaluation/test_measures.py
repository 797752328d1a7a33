import numpy as np
import pytest

from kpiwatch.evaluation import Measures, alarms_from_flags, average_precision, measure
from tests.evaluation.slow_flags import runs


def slow_average_precision(scores, truth):
    """The step-wise area under precision against recall, one threshold at a time."""
    ranks = [(0, 0) if np.isnan(score) else (1, score) for score in scores]
    area = recall_so_far = 0
    for threshold in sorted(set(ranks), reverse=True):
        passed = [label for rank, label in zip(ranks, truth, strict=True) if rank >= threshold]
        recall = sum(passed) / sum(truth)
        area += (recall - recall_so_far) * sum(passed) / len(passed)
        recall_so_far = recall
    return area


def groups(numbers):
    return [set(np.flatnonzero(numbers == number)) for number in sorted(set(numbers) - {0})]


@pytest.mark.parametrize("seed", range(40))
def test_measures_match_a_slow_reference(seed):
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 6), random.integers(1, 30))
    scores = random.choice([np.nan, -np.inf, np.inf, *range(random.integers(1, 20))], shape)
    truth = random.random(shape) < random.random((shape[0], 1)) ** 2
    alarms = random.integers(1, 5, shape) * (random.random(shape) < random.random())
    expected = Measures()
    for its_scores, its_alarms, its_truth in zip(scores, alarms, truth, strict=True):
        labelled, raised = set(np.flatnonzero(its_truth)), set(np.flatnonzero(its_alarms))
        expected += Measures(
            labelled_elements=bool(labelled),
            total_average_precision=slow_average_precision(its_scores, its_truth)
            if labelled
            else 0,
            events=len(runs(its_truth)),
            events_found=sum(bool(event & raised) for event in runs(its_truth)),
            alarms=len(groups(its_alarms)),
            true_alarms=sum(bool(alarm & labelled) for alarm in groups(its_alarms)),
            alarm_periods=len(raised),
            true_alarm_periods=len(raised & labelled),
        )
    assert measure(scores, alarms, truth).to_dict() == pytest.approx(expected.to_dict())


@pytest.mark.parametrize("seed", range(20))
def test_flags_become_alarms_as_in_a_slow_reference(seed):
    flags = np.random.default_rng(seed).random((4, 40)) < seed / 40
    for its_flags, its_alarms in zip(flags, alarms_from_flags(flags), strict=True):
        expected = []
        for period in np.flatnonzero(its_flags):
            if expected and period - max(expected[-1]) - 1 <= 3:
                expected[-1] |= set(range(max(expected[-1]), period + 1))
            else:
                expected.append({period})
        assert groups(its_alarms) == expected


def test_ties_share_a_precision_and_missing_scores_rank_last():
    scores = np.array([[3, 2, 2, np.nan, np.nan, -5]])
    truth = np.array([[1, 1, 0, 1, 0, 0]], bool)
    assert average_precision(scores, truth) == pytest.approx([(1 + 2 / 3 + 3 / 6) / 3])


def test_a_share_of_nothing_is_none():
    nothing = measure(np.zeros((1, 5)), np.zeros((1, 5), int), np.zeros((1, 5), bool))
    assert nothing.average_precision is nothing.event_recall is None
    assert nothing.alarm_precision is nothing.point_precision is None
