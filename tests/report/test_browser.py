import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from kpiwatch.incidents.records import Part, RootCause
from kpiwatch.panel import DAY
from tests.report.canvases import expect_painted
from tests.report.results import (
    GRID,
    MARKUP,
    chart,
    huge_result,
    incident,
    result,
    result_by_area,
    varied_result,
)


def expect_ranks(page, *ranks):
    expect(page.locator(".incident .rank")).to_have_text([str(rank) for rank in ranks])


def expect_selected(page, incident_id):
    expect(page.locator(".address")).to_have_text(incident_id)


def drag(page, selector, start, end):
    box = page.locator(f"{selector} .u-over").first.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 20, steps=3)
    page.mouse.up()


def test_it_opens_on_the_worst_incident_in_the_networks_time(open_report):
    page = open_report(varied_result())
    expect(page.locator(".facts").first).to_contain_text("2 sites · 6 elements · 4 KPIs")
    expect_ranks(page, 1, 2, 3, 4)
    detail = page.locator(".detail")
    expect(detail).to_contain_text("Sun 30 Mar 2025 00:00 \N{EN DASH} 07:00")
    expect(detail.locator(".figures dd").first).to_have_text("6 h")  # the clocks went forward
    expect(detail.locator("tbody tr").nth(1)).to_contain_text("5,231 attempts99.991%99.994%")


def test_the_charts_are_drawn_in_both_themes(open_report):
    page = open_report(varied_result())
    for switch in ("Dark theme", "Light theme"):
        expect_painted(page, ".timeline", "--priority")
        expect_painted(page, ".timeline", "--maintenance")
        expect_painted(page, ".chart", "--actual")
        expect_painted(page, ".chart", "--band")
        page.get_by_role("button", name=switch).click()


def test_cursors_are_linked_and_follow_the_arrow_keys(open_report):
    page = open_report(varied_result())
    page.locator(".chart .plot").first.press("ArrowRight")
    at_the_middle = re.compile(r"^Fri 28 Mar 2025 16:00: [\d.]+, expected 160 \(120 to 200\)$")
    expect(page.locator(".chart .readout")).to_have_text([at_the_middle] * 3)
    drag(page, ".chart", 0.78, 0.8)
    page.locator(".chart .u-over").last.hover()
    expect(page.locator(".chart .readout")).to_contain_text(["Sun 30 Mar"] * 3)


def test_filters_and_search(open_report):
    page = open_report(varied_result())
    page.get_by_label("Severity").select_option("major")
    expect_ranks(page, 2)
    expect_selected(page, "I2")
    page.get_by_label("Kind").select_option("outage")
    expect(page.get_by_text("No incident matches")).to_be_visible()
    page.get_by_role("button", name="Clear the filters").click()
    expect_ranks(page, 1, 2, 3, 4)
    page.keyboard.press("/")
    page.keyboard.type("a2 VOLUME")
    expect_ranks(page, 1)


def test_a_range_of_the_timeline_filters_the_list(open_report):
    page = open_report(varied_result())
    drag(page, ".timeline", 0.4, 0.7)
    expect_ranks(page, 1, 4)
    expect(page.locator(".timeline .u-select")).to_be_visible()
    page.get_by_label("From", exact=True).fill("2025-03-30T06:59")
    expect_ranks(page, 1, 4)
    page.get_by_label("From", exact=True).fill("2025-03-30T07:00")
    expect_ranks(page, 4)
    page.get_by_role("button", name="All", exact=True).click()
    expect_ranks(page, 1, 2, 3, 4)


def test_a_lane_narrows_the_timeline_and_the_list_to_its_area(open_report):
    made = varied_result()
    page = open_report(made)
    plot, readout = page.locator(".timeline .plot"), page.locator(".timeline .readout")
    south = page.get_by_role("button", name="South")
    south.press("Enter")
    expect(south).to_have_attribute("aria-pressed", "true")
    expect(south).to_be_focused()
    expect(page.locator(".timeline option:checked")).to_have_text("South")
    expect_ranks(page, 2)
    for _ in range(14):  # from the middle to period 308
        plot.press("Shift+ArrowRight")
    *_, priority, alarms = made.timeline.filter(group="South").row(308)
    expect(readout).to_have_text(re.compile(f": priority {priority}, alarms {alarms}$"))
    south.press("Space")
    expect_ranks(page, 1, 2, 3, 4)
    page.get_by_label("Narrow to one area").select_option(label="No area")
    expect_ranks(page, 4)
    page.evaluate("location.hash = '#incident/I1'")  # in another area
    expect_ranks(page, 1, 2, 3, 4)
    expect(page.locator(".timeline option:checked")).to_have_text("All 4 areas")


def test_a_peak_says_which_area_it_belongs_to(open_report):
    page = open_report(result_by_area(300))
    names = page.locator(".lane:visible .name")
    expect(names).to_have_text([f"Area {number}" for number in range(5)])
    page.locator(".timeline .plot").press("Shift+ArrowRight")  # period 178
    expect(page.locator(".timeline .readout")).to_contain_text("most in Area 159")
    drag(page, ".timeline", 0.5, 0.7)
    expect(names).to_have_text([f"Area {number}" for number in range(150, 155)])
    page.get_by_label("Narrow to one area").select_option(label="Area 200")
    expect(names.last).to_have_text("Area 200")
    expect_ranks(page, 201)
    page.get_by_role("button", name="Show top 24").click()
    expect(names).to_have_count(24)


@pytest.mark.parametrize("width", [1366, 420])
def test_the_lanes_line_up_with_the_timeline(open_report, width):
    page = open_report(varied_result())
    page.set_viewport_size({"width": width, "height": 768})
    lane = page.locator(".lane svg").first.bounding_box()
    plot = page.locator(".timeline .u-over")
    expect(plot).to_have_js_property("clientWidth", round(lane["width"]))
    assert plot.bounding_box()["x"] == pytest.approx(lane["x"], abs=1)


def test_an_incident_is_in_the_area_of_any_of_its_elements(open_report):
    elements = result_by_area(2_100).elements  # more than the page names of one incident
    page = open_report(result([incident(1, 5, 8, elements["element"])], elements=elements))
    page.get_by_label("Narrow to one area").select_option(label="Area 2099")
    expect_ranks(page, 1)


def test_with_too_many_areas_it_keeps_the_highest_peaks_and_says_so(open_report):
    page = open_report(result_by_area(4_000))
    expect(page.locator(".timeline")).to_contain_text("of 4,000. All are in timeline.parquet.")
    expect(page.locator(".lane .name").first).to_have_text("Area 0")


def test_one_group_needs_no_lanes(open_report):
    page = open_report(result([incident(1, 5, 8)], elements=pl.DataFrame({"element": ["A1"]})))
    expect_painted(page, ".timeline", "--priority")
    expect(page.locator(".lane, .timeline select")).to_have_count(0)


def test_every_incident_has_an_address(open_report):
    page = open_report(varied_result(), "#incident/I4")
    expect_selected(page, "I4")
    page.locator(".incident").nth(1).click()
    expect_selected(page, "I2")
    page.go_back()
    expect_selected(page, "I4")
    page.get_by_label("Kind").select_option("silent")
    page.evaluate("location.hash = '#incident/I2'")  # hidden by the filter
    expect_selected(page, "I2")
    expect(page).to_have_url(re.compile("#incident/I2$"))
    page.evaluate("location.hash = '#incident/%gone'")
    expect(page.get_by_text("No such incident")).to_be_visible()


def test_the_keyboard_walks_the_list_across_its_pages(open_report):
    many = result([incident(number, 5, 8) for number in range(1, 103)])
    page = open_report(many, "#incident/I100")
    page.keyboard.press("j")
    expect_ranks(page, 101, 102)
    page.keyboard.press("ArrowDown")
    expect_selected(page, "I102")
    page.keyboard.press("Home")
    expect_selected(page, "I1")


def test_markup_stays_text_on_every_page(open_report):
    page = open_report(varied_result(), "#incident/I3")
    for tab in ("Incidents", "Chronic", "Not judged", "Data and KPIs"):
        page.get_by_role("link", name=tab).click()
        expect(page.locator("nav [aria-current]")).to_contain_text(tab)
        expect(page.locator("main > :not([hidden])")).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None
    assert page.locator("img, main script").count() == 0


def test_a_quiet_run_says_so(open_report):
    page = open_report(result(grid=replace(GRID, periods=1)))
    expect(page.get_by_text("No incidents")).to_be_visible()
    page.get_by_role("link", name="Chronic").click()
    expect(page.get_by_text("No chronic problems")).to_be_visible()


def test_daily_periods_and_charts_with_nothing_or_a_constant_in_them(open_report):
    grid = replace(GRID, step_seconds=DAY, periods=1500, follows_local_clock=True)
    usual = chart("A1", "dl_volume", 6, 7, grid)
    flat = [np.full_like(usual.actual, value) for value in (np.nan, 0, 100, 3e38)]
    charts = [replace(usual, actual=line, expected=line, low=line, high=line) for line in flat]
    page = open_report(result([incident(1, 6, 7, grid=grid)], grid, charts={"I1": tuple(charts)}))
    expect(page.locator(".chart canvas")).to_have_count(4)
    page.locator(".chart .u-over").first.hover()
    expect(page.locator(".chart .readout").first).to_contain_text("00:00: no value")


def test_a_huge_run_stays_small_and_says_what_it_left_out(open_report):
    page = open_report(huge_result())
    assert Path(url2pathname(urlparse(page.url).path)).stat().st_size < 15_000_000
    expect(page.locator(".incident")).to_have_count(100)
    expect(page.locator(".detail")).to_contain_text("the first 2,000 of 100,000")
    page.get_by_label("Element, KPI or id").fill("I9999")
    expect_ranks(page, 10_000)
    expect(page.locator(".detail")).to_contain_text("No charts for this incident")
    page.get_by_role("link", name="Chronic").click()
    expect(page.get_by_text("of 10,000. All are in chronic.csv.")).to_be_visible()


def test_a_faint_incident_says_why_its_values_look_usual(open_report):
    cause = RootCause(Part("element A1", 1), (), (), "attempts", None)
    plain = result([incident(1, 100, 106, root_cause=cause)])
    page = open_report(plain)
    expect(page.locator(".detail")).to_contain_text("Furthest from the expected: attempts")
    expect(page.locator(".detail")).not_to_contain_text("No single value")
    faint = result([incident(1, 100, 106, root_cause=replace(cause, moved_most="dl_volume"))])
    charts = tuple(replace(each, actual=0.8 * each.expected) for each in faint.charts["I1"])
    page = open_report(replace(faint, charts={"I1": charts}))
    expect(page.locator(".detail")).to_contain_text("No single value")
    expect(page.locator(".detail")).not_to_contain_text("Furthest from")
