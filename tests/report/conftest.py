"""Opens the report in a real browser, and fails a test on any error or request."""

import pytest

from kpiwatch.report.page import render_page
from kpiwatch.report.page_content import page_content


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a result's report, in a browser far from the network's time zone."""
    path, problems = tmp_path / "report.html", []
    context = browser.new_context(
        viewport={"width": 1366, "height": 768}, timezone_id="America/Los_Angeles", offline=True
    )

    def note_request(request):
        if not request.url.startswith(("data:", path.as_uri())):
            problems.append(request.url)

    def open_report(result, fragment=""):
        path.write_text(render_page(page_content(result)), encoding="utf-8")
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("request", note_request)
        page.goto(path.as_uri() + fragment)
        return page

    yield open_report
    context.close()
    assert problems == []
