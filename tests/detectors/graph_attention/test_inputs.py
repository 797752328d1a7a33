"""Section V: scaling, eligibility, splits, context, and the settings that shape them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from kpiwatch.detectors.carried import LastWindow
from kpiwatch.detectors.directives import NO_DIRECTIVES
from kpiwatch.detectors.graph_attention import GraphAttention
from kpiwatch.detectors.graph_attention.lessons import gather_lessons
from kpiwatch.detectors.graph_attention.metadata import UNSEEN, Codebook, calendar_codes
from kpiwatch.detectors.graph_attention.network import Windows
from kpiwatch.detectors.graph_attention.presets import choose_settings
from kpiwatch.detectors.graph_attention.scaling import MinMax
from kpiwatch.errors import InputError
from kpiwatch.panel import TimeGrid
from kpiwatch.progress import no_progress
from kpiwatch.settings import Settings
from tests.literal_network import LiteralNetwork
from tests.network import Network

HOURS = TimeGrid(0, 3_600, 5_000)


def lessons_of(panel, **given):
    settings = Settings(preset="c-mtad-gat", graph_attention=given)
    chosen = choose_settings(settings, panel.grid, len(panel.kpis))
    return gather_lessons(panel, (), NO_DIRECTIVES, chosen, settings, no_progress), chosen


def test_min_max_uses_the_training_split_and_guards_a_zero_range():
    panel = Network(2, 10).panel()
    panel.values[0, 200, 0] = 1e6
    panel.values[1, 200, 6] = 97
    scaled = MinMax(0.2).fit(panel).evidence.residual
    np.testing.assert_allclose(scaled[:, :6, :192].min(axis=2), 0, atol=1e-6)
    np.testing.assert_allclose(scaled[:, :6, :192].max(axis=2), 1, rtol=1e-6)
    assert scaled[0, 0, 200] > 100
    assert scaled[1, 6, 199:201].tolist() == [0, -3]


def test_elements_with_gaps_or_little_history_are_not_trained_on():
    network = Network(5, 20)
    network.absent[1, 100:160] = True  # an eighth
    network.absent[2, 100:140] = True  # a twelfth
    network.absent[3, :360] = True  # under two windows before the validation split
    network.absent[4, :200] = True  # young, and complete
    network.kpi["users"][:] = np.nan
    lessons, _ = lessons_of(network.panel())
    assert (lessons.elements["element"].to_list(), lessons.ineligible) == (
        ["C000", "C002", "C004"],
        2,
    )
    with pytest.raises(InputError, match="no element to train on"):
        lessons_of(network.panel().take(np.array([1, 3])))


@pytest.mark.parametrize(("window", "horizon", "stride"), [(1, 1, 1), (24, 7, 17), (10, 20, 3)])
def test_no_window_crosses_a_split(window, horizon, stride):
    lessons, chosen = lessons_of(
        Network(2, 20).panel(), window=window, horizon=horizon, stride=stride
    )
    for places, (first, stop) in zip(lessons.places(chosen), [(0, 384), (384, 480)], strict=True):
        starts = [at for at in range(first, stop, stride) if at + window + horizon <= stop]
        assert places.tolist() == [480 * element + at for element in (0, 1) for at in starts]


def test_too_short_a_history_says_how_much_is_needed():
    with pytest.raises(InputError, match=r"240 periods .* needs 310"):
        lessons_of(Network(2, 10).panel(), window=24, horizon=7)


def test_unseen_and_missing_categories_have_codes_of_their_own():
    fleet = pl.DataFrame({"element": ["a", "b"], "band": ["L8", None], "latitude": [50.0, 60]})
    codebook = Codebook.of(fleet, np.zeros((2, 0)))
    later = pl.DataFrame(
        {"element": [*"bcd"], "band": [None, "L26", "L8"], "latitude": [55, 99, None]}
    )
    static = codebook.encode(later, np.zeros((3, 0)))
    assert static.categories.tolist() == [[3, 1], [UNSEEN, UNSEEN], [UNSEEN, 2]]
    assert static.reals.ravel().tolist() == [0.5, 1, 0]
    assert codebook.encode(later.select("element"), np.zeros((3, 0))).categories[:, 1].max() == 1


@pytest.mark.parametrize(
    ("start", "inputs"), [(0, [1, 2, 3]), (1, [2, 3, -1]), (9, [-1] * 3), (-1, [-1, 1, 2])]
)
def test_the_last_window_keeps_its_place_in_time(start, inputs):
    state = LastWindow(None, np.array([1, 2, 3], np.float32)[None, :, None], np.zeros(1, int))
    before = state.before(replace(HOURS, start=3_600 * start))
    assert np.nan_to_num(before.ravel(), nan=-1).tolist() == inputs


def test_paper_is_the_nearest_of_its_three_domains():
    def window(step, kpis):
        grid = replace(HOURS, step_seconds=step)
        return choose_settings(Settings(preset="paper"), grid, kpis).window

    assert [window(3_600, 13), window(300, 205), window(300, 12)] == [24, 101, 577]


def test_the_default_sizes_itself_and_yields_to_the_user():
    def chosen(periods=5_000, kpis=13, **settings):
        return choose_settings(Settings(**settings), replace(HOURS, periods=periods), kpis)

    assert chosen(periods=100).window < chosen().window
    assert chosen().gru_width < chosen(kpis=200).gru_width
    assert chosen().gru_width < chosen(training={"steps": 50_000}).gru_width
    mine = chosen(preset="paper-ran", graph_attention={"gru_width": 5})
    assert (mine.gru_width, mine.reconstruction_width) == (5, 400)


def test_the_papers_alarms_are_those_of_two_literal_passes():
    network = Network(1, 12)
    network.degrade(0, slice(270, 273))
    settings = Settings(preset="c-mtad-gat", training={"steps": 40}, graph_attention={"window": 24})
    panel = network.panel()
    detector = GraphAttention(settings)
    detector = detector.using(detector.train(panel.between(0, 260)))
    fit = detector.fit(panel.between(0, 260))
    evidence, _ = detector.score(fit.model, fit.state, panel.between(260, 288))

    values = torch.tensor(panel.values[0])
    lowest, highest = values[:208].aminmax(dim=0)
    scaled = (values - lowest) / torch.where(highest > lowest, highest - lowest, 1)
    calendar, static = torch.tensor(calendar_codes(panel.grid, None)), fit.model.static
    literal = LiteralNetwork.copy_of(detector.fleet.networks[0])

    def ending_at(last):
        span, own = slice(last - 23, last + 1), map(torch.tensor, static.to_arrays().values())
        return Windows(scaled[None, span], calendar[None, span], *own)

    with torch.no_grad():
        both = [torch.cat(literal.expect(ending_at(t - 1), ending_at(t))) for t in range(208, 288)]
    errors = (torch.stack(both) - scaled[208:, None]).abs().mean(dim=1).numpy()
    thresholds = -np.log(1 - 0.999) * np.maximum(errors[:52].mean(axis=0), 0.005)
    np.testing.assert_allclose(fit.model.thresholds[0, :, 0], thresholds, rtol=1e-3)
    np.testing.assert_array_equal(evidence.priority[0].T > 0, errors[52:] > thresholds)
    assert evidence.priority[0, 3, 10] == 5
