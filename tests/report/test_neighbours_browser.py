"""What the report shows of a detector that judges each element by its neighbours."""

import math
import re
from dataclasses import replace
from itertools import combinations

import pytest
from playwright.sync_api import expect

from kpiwatch.detectors.context import Neighbour, Pattern
from kpiwatch.pipeline.result import NotJudged
from kpiwatch.report.page import render_page
from kpiwatch.report.page_content import page_content
from tests.report.canvases import expect_painted, painted
from tests.report.results import (
    CONTEXT,
    DISTRIBUTIONS,
    MARKUP,
    NEIGHBOURS,
    huge_result,
    neighbour,
    neighbours_result,
    result,
    with_stand_ins,
)

CIRCLES = "(all) => all.map(({ cx, cy, r }) => [cx, cy, r].map((each) => each.baseVal.value))"


def markers(page):
    return page.locator(".map .marker circle").evaluate_all(CIRCLES)


def test_the_map_is_true_to_its_scale_bar_and_to_north(open_report):
    page = open_report(neighbours_result())
    expect(page.locator(".map .bearings text")).to_have_text(["1 km", "N"])
    kilometre = page.locator(".map .bar").evaluate("(bar) => bar.getBBox().width")
    own_site, east, north, _, south_west = markers(page)
    assert east[:2] == pytest.approx([2 * kilometre, 0], abs=1)
    assert north[:2] == pytest.approx([0, -kilometre], abs=1)
    assert south_west[0] < 0 < south_west[1]
    assert own_site[2] > east[2] > south_west[2]
    expect(page.locator(".map .tie")).to_have_count(5)
    expect(page.locator(".map")).to_contain_text("for lack of a position: 1 neighbour")


@pytest.mark.parametrize(
    "easts",
    [[0] * 12, [0] * 3 + [1] * 9, [0] * 4 + [0.05] * 4 + [0.1] * 3 + [9], [1] * 6 + [0.99] * 6],
)
def test_cells_of_one_site_and_of_close_sites_never_cover_each_other(open_report, easts):
    crowd = tuple(neighbour(f"N{at}", 1 / 12, east) for at, east in enumerate(easts))
    circles = markers(open_report(neighbours_result(neighbours=crowd)))
    assert len(circles) == 12
    assert all(max(abs(x), abs(y)) + radius < 170 for x, y, radius in circles)
    for one, other in combinations([*circles, (0, 0, 10)], 2):
        assert math.dist(one[:2], other[:2]) >= one[2] + other[2]


def test_the_map_spans_the_date_line(open_report):
    across = Neighbour("B1", 1.0, 1.0, 0.0, 1.1, 60.0, -179.99)
    page = open_report(neighbours_result(longitude=179.99, neighbours=(across,)))
    assert markers(page)[0][0] > 0
    expect(page.locator(".map .bearings text").first).to_have_text("1 km")


def test_the_table_lists_the_neighbours(open_report):
    page = open_report(neighbours_result())
    rows = page.locator(".weights tbody tr")
    cells = ["2B1", "20.0%", "1.25", "\N{MINUS SIGN}0.50", "2 km"]
    expect(rows.nth(1).locator("td")).to_have_text(cells)
    expect(rows.locator("td:last-child")).to_have_text(
        ["same site", "2 km", "1 km", "same site", "500 m", "\N{EN DASH}"]
    )
    expect(page.locator(".weights .note")).to_have_text(re.compile("logarithmic load.* 90% "))


def test_hovering_or_focusing_a_row_highlights_it_on_the_map_and_the_chart(open_report):
    page = open_report(neighbours_result())
    rows, chosen = page.locator(".weights tbody tr"), page.locator(".marker.highlighted text")
    thin = painted(page, ".stand-ins", "--series-2")
    rows.nth(1).hover()
    expect(chosen).to_have_text(["2"])
    assert painted(page, ".stand-ins", "--series-2") > 2 * thin
    page.mouse.move(0, 0)
    expect(chosen).to_have_count(0)
    rows.nth(2).press("Tab")
    expect(chosen).to_have_text(["4"])
    page.locator(".marker").first.hover()
    expect(page.locator("tr.highlighted")).to_contain_text(["A2"])


def test_without_positions_it_says_what_stood_in(open_report):
    similar = (Neighbour("B1", 0.9, 1.0, 0.0),)
    page = open_report(neighbours_result(latitude=None, longitude=None, neighbours=similar))
    expect(page.locator(".neighbours")).to_contain_text("similar history stood in")
    expect(page.locator(".map")).to_have_count(0)
    expect(page.locator(".weights th")).to_have_text(["Neighbour", "Weight", "Scale", "Shift"])


def test_without_neighbours_it_says_so(open_report):
    page = open_report(neighbours_result(neighbours=(), pattern=None))
    expect(page.locator(".neighbours")).to_contain_text("No neighbour had enough values")
    expect(page.locator(".map, .weights, .stand-ins, .pattern")).to_have_count(0)


@pytest.mark.parametrize("pattern", Pattern)
def test_every_pattern_has_its_words(open_report, pattern):
    classes = {Pattern.UNEXPECTED_VARIATION: "class 1", Pattern.EXTREME_SHIFT: "class 2"}
    words = classes.get(pattern, pattern.split("_")[0].capitalize())
    page = open_report(neighbours_result(pattern=pattern))
    expect(page.locator(".pattern")).to_contain_text(words)


def test_each_stand_in_has_a_line_and_a_name_in_both_themes(open_report):
    page = open_report(neighbours_result())
    names = [each.element for each in NEIGHBOURS[:5]]
    expect(page.locator(".stand-ins .key")).to_have_text(["Actual", "Expected from all", *names])
    for switch in ("Dark theme", "Light theme"):
        for colour in ("actual", "expected", *(f"series-{number}" for number in range(1, 6))):
            expect_painted(page, ".stand-ins", f"--{colour}")
        page.get_by_role("button", name=switch).click()
    page.locator(".chart .plot").first.press("ArrowRight")
    expect(page.locator(".stand-ins .readout")).to_contain_text("(120 to 200) · A2 96 · B1 123.2")


def test_hostile_names_stay_text_and_fit_a_phone(open_report):
    page = open_report(neighbours_result(element=MARKUP))
    page.set_viewport_size({"width": 380, "height": 768})
    page.locator(".stand-ins .plot").press("ArrowRight")
    for part in ("header", ".map svg", ".map .note", ".weights", ".legend", ".readout"):
        expect(page.locator(f".neighbours {part}")).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None
    assert page.locator("img, main script").count() == 0
    expect(page.locator("html")).to_have_js_property("scrollWidth", 380)


def test_the_histograms_show_their_thresholds_and_shares(open_report):
    page = open_report(neighbours_result(), "#calibration")
    expect(page.locator(".shares")).to_have_text(
        [
            "Above 0.5: about 95% of windows. Below it: about 5%.",
            "Above 2: 10% (75th), 50% (95th).",
            "Above 3: 1.00e-5% of periods. Below it: 100%.",
        ]
    )
    for place, lines in enumerate([["priority"], ["series-1", "series-2"], ["priority"]], 1):
        for colour in ("critical", *lines):
            expect_painted(page, f".histogram:nth-child({place})", f"--{colour}")
    plot, readout = page.locator(".histogram .plot").last, page.locator(".histogram .readout").last
    plot.press("ArrowLeft")
    expect(readout).to_have_text("1 to 2: 999,999 periods")
    plot.press("Shift+ArrowRight")
    expect(readout).to_have_text("3 and beyond: 1 periods")


def test_one_sample_in_ten_million_is_visible(open_report):
    score = DISTRIBUTIONS[-1]
    without = replace(score, counts=(("periods", (9_000_000, 999_999, 0, 0)),))
    page = open_report(result(distributions=(score, without)), "#calibration")
    expect_painted(page, ".histogram", "--priority")
    tail, none = (painted(page, f".histogram:nth-child({n})", "--priority") for n in (1, 2))
    assert tail > none + 300


def test_histograms_without_a_threshold_without_samples_or_with_a_far_threshold(open_report):
    error = DISTRIBUTIONS[1]
    empty = replace(error, counts=(("75th", (0, 0, 0, 0)),))
    odd = replace(error, threshold=None), replace(error, threshold=50), empty
    page = open_report(result(distributions=odd), "#calibration")
    said = ["No fixed threshold", "Above 50: at most 0% (75th), 20% (95th)", "no samples"]
    expect(page.locator(".histogram")).to_contain_text(said)
    expect_painted(page, ".histogram:nth-child(2)", "--critical")
    assert painted(page, ".histogram:nth-child(1)", "--critical") == 0


def test_other_detectors_have_neither_section_nor_tab(open_report):
    page = open_report(replace(neighbours_result(), distributions=()), "#incident/I2")
    expect(page.locator(".address")).to_have_text("I2")
    expect(page.locator(".neighbours, a[href='#calibration']")).to_have_count(0)


def test_what_was_not_judged_in_the_whole_fleet_comes_first_and_once(open_report):
    own, fleet = "about 15% of its values were discarded", "2.1% of all values were discarded"
    entries = (
        *(NotJudged(name, "dl_volume", own) for name in ("A1", "A2")),
        *(NotJudged(None, kpi, "it is no load") for kpi in ("drops", "attempts")),
        NotJudged(None, "dl_volume", fleet),
    )
    page = open_report(result(not_judged=entries), "#not-judged")
    expect(page.locator("tbody tr:visible")).to_have_text(
        [
            "it is no loaddropsattempts\N{EN DASH}The whole fleet",
            f"{fleet}dl_volume\N{EN DASH}The whole fleet",
            f"{own}dl_volume2A1A2",
        ]
    )


def test_a_huge_run_keeps_the_neighbours_only_at_the_top(open_report):
    made = huge_result()
    names = made.elements["element"].head(12).to_list()
    context = replace(CONTEXT, neighbours=tuple(neighbour(name, 0.07, 1, 2) for name in names))
    made = replace(
        made,
        incidents=tuple(replace(each, context=context) for each in made.incidents),
        charts={
            key: (with_stand_ins(first, names[:5]), *others)
            for key, (first, *others) in made.charts.items()
        },
    )
    assert len(render_page(page_content(made))) < 15_000_000
    page = open_report(made, "#incident/I9999")
    expect(page.locator(".neighbours")).to_contain_text("All are in incidents.json")
    expect(page.locator(".pattern")).to_contain_text("class 1")
    page.evaluate("location.hash = '#incident/I400'")
    expect(page.locator(".marker")).to_have_count(12)
