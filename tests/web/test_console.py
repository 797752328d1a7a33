"""Each workflow of the console, in Chromium, against a real `kpiwatch serve`."""

import re
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from benchmarks.served import Served
from tests.network import Network, hours

MARKUP = "<img src=x onerror=alert(1)>"
START = datetime(2026, 1, 4, 23, tzinfo=UTC)  # midnight in Oslo
HISTORY = 24 * 14
pytestmark = pytest.mark.xdist_group("console")
expect.set_options(timeout=30_000)


def planted():
    network = Network(cells=60, days=15, start=START, zone="Europe/Oslo")
    network.names[40] = MARKUP
    network.switch_off(slice(0, 3), hours(9, 9, 5))
    network.degrade(40, hours(11, 9, 5))
    network.absent[50, hours(12, 9, 6)] = True
    network.degrade(20, slice(HISTORY - 8, None))
    network.switch_off(10, slice(HISTORY - 4, None))
    network.switch_off(56, slice(HISTORY, None))
    network.kpi["drop_rate"][33] += 9
    network.absent[59, : HISTORY - 3] = True
    return network


def rows_of(network, first, stop):
    return network.frame().filter(pl.col("time").is_in(network.times[first:stop]))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Tests share it, so each acts on an incident of its own."""
    network, site = planted(), np.arange(60) // 3
    folder = tmp_path_factory.mktemp("console") / "workspace"
    monitor = {"settle_seconds": 0, "grace_minutes": 0}
    with closing(Served(folder, timezone="Europe/Oslo", monitor=monitor)) as served:
        places = {"latitude": 60 + site // 5 / 50, "longitude": 10 + site % 5 / 25}
        served.drop(
            network.elements().with_columns(**places, azimuth=np.arange(60) % 3 * 120), "e.csv"
        )
        served.drop(rows_of(network, 0, HISTORY), "history.csv")
        (folder / "inbox" / "notes.csv").write_text("nothing,of\nany,use\n")
        served.start()
        served.until_judged(int(network.times[HISTORY].timestamp()))
        served.until(lambda: not served.status()["model"]["next"])
        yield served


@pytest.fixture
def visit(browser):
    """Far from the network's time zone. Any error, dialog or request elsewhere fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, timezone_id="Asia/Tokyo")
    problems = []

    def visit(served, fragment="", refusal=None):
        page, root = context.new_page(), f"http://127.0.0.1:{served.port}/"
        expected = f"status of {refusal} "
        page.on("console", lambda said: expected in said.text or problems.append(said.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda sent: sent.url.startswith(root) or problems.append(sent.url))
        page.goto(root + fragment)
        return page

    yield visit
    context.close()
    assert problems == []


def incident_of(server, element):
    (found,) = server.api.get("/incidents", params={"element": element}).json()
    return found


def open_incident(visit, server, element):
    page = visit(server, f"#incident/{incident_of(server, element)['id']}")
    expect(page.locator(".evidence-charts canvas").first).to_be_visible()
    return page


def listed(page):
    return page.locator(".ranking .scope")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_peak_and_an_area_on_the_timeline_filter_the_list_and_the_export(visit, server):
    page = visit(server)
    expect(listed(page).first).to_contain_text(re.compile("C010|C020|C056"))  # what is open
    expect(page.locator(".masthead")).to_contain_text("Data last arrived")
    box = page.locator(".timeline .u-over").bounding_box()
    page.mouse.move(box["x"] + 0.28 * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.70 * box["width"], box["y"] + 20, steps=3)
    page.mouse.up()
    expect(listed(page)).to_have_text(["3 elements of site S00", re.compile(re.escape(MARKUP))])
    page.locator(".lane", has_text="A1").click()
    expect(listed(page)).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = pl.read_csv(download.value.path())
    assert exported["id"].to_list() == [incident_of(server, MARKUP)["id"]]
    expect(
        visit(server, "#" + page.url.partition("#")[2]).locator(".ranking .scope")
    ).to_have_count(1)


def test_filters_search_and_the_keyboard(visit, server):
    page = visit(server)
    page.get_by_label("Kind", exact=True).select_option("silent")
    expect(listed(page)).to_have_text([re.compile("C050")])
    page.get_by_role("button", name="New").click()
    expect(page.get_by_text("No incident matches")).to_be_visible()
    page.get_by_role("link", name="Clear the filters").click()
    expect(listed(page).nth(4)).to_be_visible()
    second = listed(page).nth(1).inner_text()
    page.keyboard.press("j")
    expect(page.locator("article.detail")).to_contain_text(second)
    expect(page).to_have_url(re.compile("#incident/"))
    page.keyboard.press("/")
    page.keyboard.type("c001")
    expect(listed(page)).to_have_text(["3 elements of site S00"])


def test_an_incident_shows_its_evidence_in_the_networks_time(visit, server):
    page = open_incident(visit, server, "C001")
    pane = page.locator("article.detail")
    expect(pane.locator("p.note").first).to_contain_text(re.compile("14 Jan.*09:00.*14:00"))
    expect(pane.locator(".footprint path.affected")).to_have_count(3)
    expect(pane.locator(".heat tbody tr")).to_have_count(3)
    expect(pane.get_by_text("It affects 3 of the 3 elements of site S00.")).to_be_visible()
    expect(pane.get_by_role("row", name="seasonal")).to_contain_text("Listed it")
    charts = page.locator(".evidence-charts figure")
    press(page, "Show 7 KPIs")
    expect(charts).to_have_count(7)
    charts.first.locator(".u-over").hover()
    moment = charts.first.locator(".readout").inner_text().partition(": ")[0]
    expect(charts.last.locator(".readout")).to_contain_text(re.compile(f"{moment}: .*last week"))
    page.get_by_role("button", name=re.compile("^users of C002")).click()
    expect(charts.first.get_by_role("img")).to_have_attribute(
        "aria-label", re.compile("^users of C002")
    )


def test_acknowledging_comments_and_feedback_are_stored_as_text(visit, server):
    page = open_incident(visit, server, "C010")
    expect(page.locator(".rule")).to_contain_text("It clears with the first period")
    page.get_by_label("Your name").fill("Night shift")
    page.get_by_label("Comment").fill(MARKUP)
    press(page, "Acknowledge")
    expect(page.get_by_role("button", name="Unacknowledge")).to_be_visible()
    press(page, "Comment")  # what was typed has outlived the update
    expect(page.locator(".history")).to_contain_text(f"Night shift: {MARKUP}")
    press(page, "Real fault")
    expect(page.get_by_role("button", name="Real fault")).to_have_attribute("aria-pressed", "true")
    stored = incident_of(server, "C010")
    assert (stored["state"], stored["feedback"]) == ("acknowledged", "real_fault")


def test_a_baseline_is_accepted_and_undone(visit, server):
    page = open_incident(visit, server, "C020")
    press(page, "Accept as baseline")
    expect(page.locator("article .state-cleared")).to_be_visible()
    press(page, "Undo baseline")
    expect(page.locator("article .state-open")).to_be_visible()


def test_planned_work_is_entered_from_an_incident_then_edited_and_removed(visit, server):
    page = open_incident(visit, server, "C010")  # which is not over
    page.get_by_role("link", name="It was planned work").click()
    expect(page.get_by_label("End")).to_have_value("")
    page = open_incident(visit, server, "C050")
    page.get_by_role("link", name="It was planned work").click()
    expect(page.get_by_label("Start")).to_have_value("2026-01-17T09:00")
    press(page, "Add the window")
    server.until(lambda: incident_of(server, "C050")["maintenance"], 60)
    press(page, "Edit")
    page.get_by_label("Why").fill(MARKUP)
    press(page, "Save the window")
    expect(page.get_by_role("row", name="Element C050")).to_contain_text(MARKUP)
    expect(visit(server).locator(".timeline .legend")).to_contain_text("Maintenance")
    press(page, "Remove")
    server.until(lambda: not incident_of(server, "C050")["maintenance"], 60)


def test_an_element_is_found_and_shown_beside_its_siblings(visit, server):
    page = visit(server, refusal=404)
    page.get_by_label("Go to an element").fill("<img")
    page.keyboard.press("Enter")
    expect(page.locator(".element h2")).to_have_text(MARKUP)
    expect(page.locator(".element article canvas")).to_have_count(7)
    expect(page.locator("aside .incident")).to_contain_text(["Degradation"])
    page.get_by_label("The KPI compared").select_option("drop_rate")
    expect(page.get_by_role("img", name="drop_rate of C041")).to_be_visible()
    expect(page.locator("aside figcaption", has_text="neighbour")).to_have_count(3)
    page.locator("aside figcaption").get_by_role("link", name="C039").click()
    expect(page.locator("aside")).to_contain_text("It has had none.")
    for fragment in ("element/none", "incident/none", "constructor"):
        page.evaluate("own => location.hash = own", fragment)
        kind = fragment.partition("/")[0].replace("constructor", "page")
        expect(page.get_by_text(f"No such {kind}")).to_be_visible()


def test_the_chronic_list_and_health(visit, server):
    page = visit(server, "#chronic")
    expect(page.get_by_role("row", name="C033")).to_contain_text("drop_rate")
    page.get_by_role("link", name="Health").click()
    expect(page.get_by_role("row", name="notes.csv")).to_contain_text("time")
    page.get_by_role("link", name="Not judged").click()
    expect(page.get_by_role("table")).to_contain_text("C059")
    page.get_by_role("link", name="Model").click()
    expect(page.locator(".figures")).to_contain_text(re.compile("seasonal.*Age.*Drift"))
    page.get_by_role("link", name="Alerts").click()
    page.get_by_label("Name").fill("C003")
    press(page, "Mute")
    expect(page.get_by_role("row", name="Element C003")).to_be_visible()
    press(page, "Unmute")
    expect(page.get_by_role("row", name="Element C003")).to_have_count(0)


def test_a_sensitivity_is_previewed_before_it_can_be_applied(visit, server):
    page, before = visit(server, "#health/sensitivity"), server.status()["false_incidents_per_day"]
    page.get_by_label("False incidents a day").fill(f"{before / 2}")
    expect(page.get_by_role("button", name="Apply")).to_be_disabled()
    press(page, "Preview")
    expect(page.locator(".preview h3")).to_contain_text(re.compile(r"given 0\.\d+ incidents a day"))
    assert server.status()["false_incidents_per_day"] == before
    press(page, "Apply")
    server.until(lambda: server.status()["false_incidents_per_day"] == before / 2, 60)


def test_it_updates_by_itself_and_keeps_the_theme(visit, server):
    page = visit(server)
    press(page, "Dark theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(listed(page).first).to_be_visible()
    read = page.locator("article h2").inner_text().split()[0]
    server.drop(rows_of(planted(), HISTORY, HISTORY + 2), "next.csv")
    expect(listed(page).filter(has_text="C056")).to_be_visible()
    expect(page.locator(".masthead")).to_contain_text("19 Jan 02:00")
    expect(page.locator("article h2")).to_contain_text(read)


def test_a_first_visit_explains_and_takes_a_dropped_file(visit, tmp_path):
    network = Network(cells=6, days=4)
    network.switch_off(1, hours(3, 9, 5))
    with closing(Served(tmp_path / "empty")) as served:
        served.start()
        served.until(served.status)
        page = visit(served, refusal=422)
        expect(page.get_by_text("Give it history.")).to_be_visible()
        for name, text in (("a.csv", "no,use\n"), ("export.csv", network.frame().write_csv())):
            dropped = page.evaluate_handle(
                "([name, text]) => { const own = new DataTransfer();"
                "own.items.add(new File([text], name)); return own; }",
                [name, text],
            )
            page.locator(".drop label").dispatch_event("drop", {"dataTransfer": dropped})
            expect(page.locator(".drop")).to_contain_text("a.csv: Not taken.")
        expect(listed(page)).to_have_text([re.compile("C001")])
        page.close()
