"""In Chromium: an approval is of what was read, and the page stays still while it is read (G5)."""

import pytest

from tests.audit import runs
from tests.support.browser import serving, visit
from tests.support.project import PLAN, Project, ok

pytestmark = pytest.mark.service
both_pages = pytest.mark.parametrize("path", ["approvals", "runs/{}"])


def resubmit(project, goal):
    ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "goal": goal}))
    project.agent.mode("set", name="build")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def answers(project, kind="granted"):
    return project.events(f"approval.{kind}")


@both_pages
def test_g5_a_replaced_plan_is_announced_compared_and_decided_anew(quick, app, page, path):
    visit(page, app, path.format(runs.waiting(quick)))
    page.get_by_label("Reason").fill("Looks small")
    place = button(page, "Approve").bounding_box()
    resubmit(quick, "Drop the tables")
    page.get_by_text("This request was replaced").wait_for()
    assert "Drop the tables" not in page.inner_text("#asking")
    assert button(page, "Approve").bounding_box() == place

    button(page, "Approve").dblclick(delay=150)
    assert page.inner_text(".differences .removed") == "-Goal: Add double"
    assert page.inner_text(".differences .added") == "+Goal: Drop the tables"
    button(page, "Approve").click()
    page.get_by_label("I have read the new request").check()
    assert answers(quick) == []
    button(page, "Approve").click()
    page.locator(".granted").wait_for()
    assert [answer.reason for answer in answers(quick)] == ["Looks small"]
    assert page.locator("form.question").count() == 1
    ok(quick.agent.mode("set", name="build"))


def test_other_requests_come_and_go_without_moving_the_one_being_read(quick, app, page, tmp_path):
    with Project(tmp_path / "before") as before, Project(tmp_path / "after") as after:
        for other in (before, after):
            runs.define(other)
            other.agent = other.session(other.root.name)
        runs.waiting(before, "The first")
        runs.waiting(quick, "The second")
        visit(page, app, "approvals")
        approve = page.locator("form:has-text('The second') button.primary")
        place = approve.bounding_box()
        runs.waiting(after, "The third")
        before.approve()
        page.get_by_text("The third").wait_for()
        page.locator(".granted").wait_for()
        assert approve.bounding_box() == place
        assert page.locator("form.question").count() == 3


def test_a_run_s_page_and_the_list_only_announce_what_is_new(quick, app, page):
    run = quick.start("quick", "The first")
    visit(page, app, f"runs/{run}")
    resubmit(quick, "Add double")
    page.get_by_role("link", name="Show it").wait_for()
    assert button(page, "Approve").count() == 0
    page.get_by_role("link", name="Show it").click()
    button(page, "Approve").wait_for()

    visit(page, app)
    quick.abort()
    quick.start("quick", "The second")
    page.get_by_role("link", name="Show them").wait_for()
    assert "aborted" in page.inner_text("tbody") and "The second" not in page.inner_text("tbody")


@pytest.mark.parametrize("delay", [0, 120])
def test_a_double_click_is_one_success(quick, app, page, delay):
    visit(page, app, f"runs/{runs.waiting(quick)}")
    button(page, "Approve").dblclick(delay=delay)
    page.get_by_text("Granted: Approve the plan").first.wait_for()
    assert page.inner_text(".fate").startswith("Approved by person:")
    assert len(answers(quick)) == 1


def test_typing_composing_undoing_and_selecting_outlast_updates(quick, app, page):
    visit(page, app, f"runs/{runs.waiting(quick)}")
    reason, keys = page.get_by_label("Reason"), page.context.new_cdp_session(page)
    reason.press_sequentially("Half ")
    keys.send("Input.imeSetComposition", {"text": "にほ", "selectionStart": 2, "selectionEnd": 2})
    resubmit(quick, "Another")
    page.get_by_text("This request was replaced").wait_for()
    keys.send("Input.insertText", {"text": "日本"})
    assert reason.input_value() == "Half 日本"
    page.keyboard.press("Control+z")
    assert reason.input_value() in ("Half ", "")

    page.locator(".verdict").select_text()
    selected = page.evaluate("getSelection().toString()")
    quick.agent.decide("read_file", {"file_path": "calc.py"})
    for _ in range(2):
        with page.expect_response(lambda response: response.status == 200):
            pass
    assert page.evaluate("getSelection().toString()") == selected != ""
    page.evaluate("getSelection().empty()")
    page.get_by_text("1 allowed call").wait_for()


def test_with_the_server_gone_it_says_so_and_keeps_the_reason(quick, page):
    with serving() as app:
        visit(page, app, f"runs/{runs.waiting(quick)}")
        page.get_by_label("Reason").fill("Too wide\nand too deep")
    button(page, "Reject").click()
    page.get_by_text("Not sent: the server cannot be reached").wait_for()
    page.get_by_text("This page may be out of date").wait_for()
    assert page.get_by_label("Reason").input_value() == "Too wide\nand too deep"
    assert answers(quick, "rejected") == []


def test_a_long_reason_is_recorded_whole_or_refused_and_kept(quick, app, page):
    visit(page, app, f"runs/{runs.waiting(quick)}")
    page.get_by_label("Reason").fill("no " * 7_000)
    button(page, "Reject").click()
    page.get_by_text("over 20,000 characters").wait_for()
    assert len(page.get_by_label("Reason").input_value()) == 21_000
    page.get_by_label("Reason").fill(reason := "First line\n" + "so " * 2_000 + "the end")
    button(page, "Reject").click()
    page.locator(".rejected").wait_for()
    assert [answer.reason for answer in answers(quick, "rejected")] == [reason]
