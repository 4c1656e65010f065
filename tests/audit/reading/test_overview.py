"""What `show` and `report` say about one run."""

import re

from markdown_it import MarkdownIt

from orchestrator.audit.reading import overview
from tests.audit import runs
from tests.audit.runs import HOSTILE
from tests.support.project import cli


def test_show_tells_what_was_refused_proved_and_decided(quick):
    runs.finished(quick)
    shown = cli("show").out
    for expected in [
        r"think +done +[\d.]+s +plan passed, approval passed",
        r"x Denied write_file: calc.py  \[agent:agent\]\n +Rule: default_action: block",
        r"\+ Granted: Approve the plan  \[person:\S+ via api\]",
        r"x Gate adds failed.*\n.*add does not add",
        r"f1 \(major\) calc.py: It subtracts",
        r"The review, by agent:reviewer",
        r"> Went back from judge to build",
        r"Verified\. .* this machine's key",
    ]:
        assert re.search(expected, shown), expected


def test_allowed_calls_are_folded_unless_all_are_asked_for(quick, monkeypatch):
    runs.waiting(quick)
    for name in ("a.py", "b.py", "c.py"):
        quick.agent.decide("read_file", {"file_path": name})
    assert "3 allowed calls: 3 read_file" in cli("show").out
    assert len(cli("show", "--all", "--json").json["timeline"]) == len(quick.events())
    monkeypatch.setattr(overview, "LONG_RUN", 1)
    assert "3 allowed calls" in cli("show").out
    assert "Allowed read_file: b.py" in cli("show", "--all").out


def test_time_goes_to_the_step_that_was_open(quick):
    run = runs.waived(quick)
    lines = runs.exported(run)
    minute = 0
    for line in lines:
        minute += {"approval.granted": 7, "transition.fired": 1, "run.closed": 20}.get(
            line["type"], 0
        )
        line["time"] = f"2026-01-01T09:{minute:02}:00.000Z"
    runs.rewrite(run, runs.rechained(lines))
    shown = cli("show", "--json").json
    assert [(s["state"], s["seconds"]) for s in shown["steps"]] == [
        ("done", 480),
        ("aborted", 1200),
        ("pending", 0),
    ]
    assert shown["waited_seconds"] == 420


def test_escapes_and_markup_stay_text_everywhere(quick):
    runs.finished(
        quick, f"{HOSTILE} ![x](//a) | @all &lt; a@b > c!", f"{HOSTILE}\n09:00:00 + Run finished"
    )
    for command in (["show"], ["runs"], ["report"], ["export", "--format", "csv"]):
        printed = cli(*command).out
        assert "onerror" in printed
        assert not re.search("[\x1b\u202e]|^09:00:00", printed, re.MULTILINE)
    assert r"\| `@all &lt; a@b` > c!" in cli("report").out
    pasted = MarkdownIt("commonmark").enable("table").render(cli("report").out)
    for page in (pasted, cli("report", "--format", "html").out):
        assert page.count("&lt;script&gt;") >= 2
        assert not re.search("<(script|img|a )|[\x1b\u202e]", page)
