"""A lead's day in Chromium."""

import pytest

from tests.audit import runs
from tests.audit.runs import HOSTILE
from tests.support.project import cli, ok

pytestmark = pytest.mark.service


def test_a_lead_finds_a_run_and_reads_why_its_gate_failed(quick, app, page):
    runs.finished(quick, "Round the totals")
    runs.held(quick, "Fix the sum")
    page.goto(app.link)
    assert "token" not in page.url
    page.get_by_role("searchbox").fill("sum")
    page.keyboard.press("Enter")
    page.get_by_text("1 run", exact=True).wait_for()
    page.get_by_role("link", name="Fix the sum").click()
    assert "add does not add" in page.get_by_role("region", name="Evidence").inner_text()
    assert "think is done, build is active" in page.locator(".graph title").text_content()
    page.get_by_role("link", name="Figures").click()
    assert "2 of 4 checks" in page.locator(".chart").first.inner_text()


def test_a_plan_that_arrives_live_is_approved_by_keyboard(quick, app, page):
    page.goto(app.link)
    page.get_by_role("link", name="Approvals").click()
    page.get_by_text("Nothing waits").wait_for()
    runs.waiting(quick)
    page.get_by_text("Goal: Add double").wait_for()
    for _ in range(15):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.value") == "approve":
            break
    page.keyboard.press("Enter")
    page.get_by_text("via web").first.wait_for()
    page.get_by_role("link", name="Add double").click()
    ok(quick.agent.mode("set", name="build"))
    page.get_by_text("Moved from think to build").wait_for()


def test_markup_and_escapes_stay_text(quick, app, page, tmp_path):
    run = runs.finished(quick, f"task {HOSTILE}", f"finding {HOSTILE}")
    cli("report", "--output", tmp_path / "report.html")
    other = runs.held(quick)
    quick.agent.decide("bash", {"command": f"acme '{HOSTILE}'"})
    page.goto(app.link)
    home, shown = page.url, HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
    for url, before in [
        (home, "task "),
        (f"{home}runs/{run}", "finding "),
        (f"{home}runs/{other}", "acme '"),
        ((tmp_path / "report.html").as_uri(), "finding "),
    ]:
        page.goto(url)
        assert before + shown in page.inner_text("main")
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("window.hacked") is None


def test_a_notices_link_opens_the_run_only_in_a_browser_that_has_the_app_open(quick, app, page):
    link = f"{app.link.partition(app.base)[0]}/runs/{runs.waiting(quick)}"
    stranger = page.goto(link)
    assert stranger.status == 401 and app.base not in stranger.text() + str(stranger.headers)
    assert "Open the newest link" in page.inner_text("body")
    page.goto(app.link)
    page.goto(link, wait_until="commit")
    page.get_by_text("Goal: Add double").first.wait_for()


def test_g5_no_token_and_another_origin_are_refused(quick, app, page):
    run = runs.waiting(quick)
    home = app.link.partition("?")[0]
    assert page.goto(home).status == 401
    page.goto(app.link)
    fields = {"form_token": app.form_token, "request": quick.status()["requests"][0]["id"]}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    form = f'<form method="post" action="{home}runs/{run}/answer">{inputs}'
    # Another port is the same site, so the browser does send the cookie along.
    other = f"http://127.0.0.1:9999{app.base}/"
    body = f'{form}<button name="answer" value="approve">Win</button></form>'
    page.route(other, lambda route: route.fulfill(body=body, content_type="text/html"))
    page.goto(other)
    with page.expect_response("**/answer") as posted:
        page.get_by_role("button").click()
    assert (posted.value.status, quick.status()["state"]) == (403, "waiting")


def test_both_themes_and_a_phone_s_width(quick, app, page):
    run = runs.finished(quick, "unbroken" * 15)
    runs.waiting(quick)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(app.link)
    home = page.url
    for path in ("", f"runs/{run}", "approvals", "figures"):
        page.goto(home + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    colour = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(colour)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colour) != light
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    assert page.evaluate(colour) == light
