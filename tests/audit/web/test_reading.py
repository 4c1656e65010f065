"""In Chromium: what a lead reads on a run's page, in the list and in the figures."""

import pytest

from orchestrator.audit.reading.overview import LONG_RUN
from orchestrator.audit.text import duration
from orchestrator.audit.web import change_page
from tests.audit import runs
from tests.support.browser import visit
from tests.support.project import APPROVE, PLAN, Project, ok
from tests.support.remote import Remote

pytestmark = pytest.mark.service
HEBREW = "\u05ea\u05e7\u05df API \u05e2\u05db\u05e9\u05d9\u05d5"
LEFT_OF = """(element, words) => words.map((word) => {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode() && !texts.currentNode.data.includes(word));
  range.setStart(texts.currentNode, texts.currentNode.data.indexOf(word));
  range.setEnd(texts.currentNode, range.startOffset + word.length);
  return range.getBoundingClientRect().left;
})"""


def tasks(page):
    return page.locator(".task a").all_inner_texts()


def test_a_finished_run_names_its_files_and_leads_to_their_lines(quick, app, page):
    visit(page, app, f"runs/{runs.finished(quick)}")
    summary = page.get_by_role("region", name="In short")
    assert "1 file changed, +1 -0" in summary.inner_text()
    summary.get_by_role("link", name="calc.py").click()
    assert "again" in page.inner_text(".line.added")
    assert "It subtracts" in page.inner_text(".line:has-text('return a + b') + .finding")


def test_a_diff_is_paged_and_keeps_secrets(branch, app, page, monkeypatch):
    monkeypatch.setattr(change_page, "FILES", 2)
    token = "ghp_" + "a1B2" * 9
    run = branch.seal({".env": "KEY=hush\n", "c.py": f"t = '{token}'\n", "d.txt": "x\n" * 500})
    visit(page, app, f"runs/{run}/change")
    assert page.locator(".file h2 code").all_inner_texts() == [".env", "c.py"]
    assert "t = " in page.content() and token not in page.content() and "hush" not in page.content()
    page.get_by_role("link", name="Next").click()
    page.get_by_role("link", name="Show its other 101 lines").click()
    page.wait_for_url("**file=3")
    assert page.locator(".line.added").count() == 500


def test_passes_from_before_a_rework_look_stale(quick, app, page):
    run = runs.held(quick)
    quick.edit({"calc.py": runs.GOOD + "# Once\n"})
    ok(quick.agent.mode("set", name="judge"))
    ok(quick.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(quick.agent.mode("set", name="build"))
    visit(page, app, f"runs/{run}")
    assert page.inner_text(".gate:has-text('adds') .badge") == "stale"
    assert page.inner_text(".review .badge") == "stale"
    assert page.locator(".gate .badge.good").count() == 2  # the plan, and its approval


def test_each_figure_leads_to_its_runs(quick, app, page):
    runs.finished(quick, "Reworked")
    runs.waived(quick, "Waived")
    quick.start("quick", "Clean")
    for name, expected in [
        ("adds", ["Waived", "Reworked"]),
        ("default_action: block", ["Waived", "Reworked"]),
        ("judge back to build", ["Reworked"]),
        ("Approve the plan", ["Waived", "Reworked"]),
        ("Active", ["Clean"]),
    ]:
        visit(page, app, "figures")
        page.get_by_role("link", name=name).first.click()
        page.wait_for_selector(".runs")
        assert tasks(page) == expected


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE events SET actor = 'agent:other' WHERE seq = 1000 AND run = '{}'",
        "UPDATE events SET data = '{{' WHERE type = 'call.denied' AND run = '{}'",
        "UPDATE runs SET started = '2020-01-01T00:00:00.000Z' WHERE id = '{}'",
    ],
)
def test_an_edited_run_fails_on_its_open_page_and_in_the_list(quick, app, page, edit):
    quick.start("quick", "Sound"), quick.abort()
    run = runs.waiting(quick, "Edited")
    quick.agent.decide("read_file", {"file_path": "calc.py"})
    lines = runs.exported(run)
    runs.rewrite(run, runs.rechained(lines + lines[-1:] * LONG_RUN))
    visit(page, app, f"runs/{run}")
    page.get_by_text("Verified.").wait_for()
    runs.tamper(edit.format(run))
    page.get_by_text("This record fails verification").wait_for()
    visit(page, app)
    assert "fails verification" in page.inner_text("tr:has-text('Edited')")
    assert "verified" in page.inner_text("tr:has-text('Sound')")
    visit(page, app, "figures")
    assert page.inner_text("h1") == "Figures"


def test_text_reads_as_it_was_typed(quick, app, page):
    task = "\u0645\u06cc\u200c\u0631\u0648\u0645 \U0001f469\u200d\U0001f4bb 10\u00a0km"
    run = quick.start("quick", f"{HEBREW} {task}")
    ok(quick.agent.mode("submit", name="plan", artifact={**PLAN, "goal": HEBREW}))
    quick.agent.mode("set", name="build")
    visit(page, app, f"runs/{run}")
    assert page.text_content("h1") == f"{HEBREW} {task}"
    for part in ("h1", ".question pre"):
        places = page.locator(part).evaluate(LEFT_OF, HEBREW.split())
        assert places == sorted(places, reverse=True)
    page.get_by_label("Reason").fill("One\ntwo")
    page.get_by_role("button", name="Reject").click()
    assert page.inner_text(".decision .typed") == "One\ntwo"


def test_a_late_decision_has_its_date_and_a_long_command_expands(quick, app, page):
    run = runs.held(quick)
    quick.agent.decide("bash", {"command": (command := "acme " + "word " * 100 + "end")})
    quick.approve()
    lines = runs.exported(run)
    lines[-1]["time"] = "2099-01-03T09:00:00.000Z"
    runs.rewrite(run, runs.rechained(lines))
    visit(page, app, f"runs/{run}")
    assert "2099-01-03 09:00" in page.locator(".decision").last.inner_text()
    assert command in page.inner_text("details:has-text('Held for approval')")
    assert page.inner_text(".tiles div:has-text('Denied calls') dd") == "1"  # not the held one
    assert page.inner_text(".tiles div:has-text('Waiting') dd").endswith("h")


def test_a_wait_outlasts_a_waiver_and_a_long_reason_stays_whole(quick, app, page):
    run = runs.waiting(quick)
    quick.waive("adds", reason := "It is meant to subtract, " * 200 + "and that is all")
    quick.approve()
    lines = runs.exported(run)
    for line in lines:
        day = {"gate.waived": "01T09:01", "approval.granted": "03T09:00"}.get(line["type"])
        line["time"] = f"2026-01-{day or '01T09:00'}:00.000Z"
    runs.rewrite(run, runs.rechained(lines))
    visit(page, app, f"runs/{run}")
    assert reason in page.inner_text(".decision")
    assert page.inner_text(".tiles div:has-text('Waiting') dd") == duration(2 * 86_400)
    visit(page, app, "figures")
    assert page.inner_text(".chart.wait strong") == duration(2 * 86_400)


def test_clones_are_one_project_that_is_found_however_it_is_typed(quick, app, page, tmp_path):
    name = "Shop_" + "w" * 35
    with Project(tmp_path / name) as shop:
        runs.define(shop)
        second = Remote(shop).teammate.root
        shop.start("quick", "\u00c9crire  le total")
    with type(quick).__base__(second) as clone:
        clone.start("quick", "Other")
    quick.start("quick", "Elsewhere")
    page.set_viewport_size({"width": 900, "height": 700})
    visit(page, app, f"?project={name.upper()} remote ")
    assert tasks(page) == ["Other", "\u00c9crire le total"]
    assert set(page.locator("td.project").all_inner_texts()) == {f"{name} remote"}
    assert page.evaluate("document.querySelector('.runs').getBoundingClientRect().right") < 900
    visit(page, app, "?search= e\u0301crire le")
    assert tasks(page) == ["\u00c9crire le total"]
