"""What `show`, `export` and `report` give a lead."""

import csv
import io
import re

from markdown_it import MarkdownIt

from orchestrator.audit.reading import story
from orchestrator.audit.reading.figures import Waits
from orchestrator.audit.reading.timeline import describe
from orchestrator.journal.chain import Event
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
    monkeypatch.setattr(story, "LONG_RUN", 1)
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


def test_requests_that_wait_together_count_once():
    waits = Waits()
    for type, minute in [("requested", 0), ("requested", 1), ("granted", 5), ("granted", 6)]:
        waits.see(f"approval.{type}", f"2026-01-01T09:0{minute}:00Z", {"blocking": 1, "title": "A"})
    assert waits.all() == [("A", 300)]


def test_an_event_of_an_unknown_type_is_shown_as_it_is():
    entry = describe(Event(1, "deploy.noted", "", "engine", {"where": "staging"}, ""))
    assert (entry.title, entry.details) == ("Deploy noted", ["where: staging"])


def test_an_agent_that_was_lost_with_its_driver_is_shown_as_a_failure():
    data = {"agent": "codex", "step": "code", "problem": "was lost", "log": "a.log"}
    data |= dict.fromkeys(("seconds", "tokens", "cost"))
    entry = describe(Event(1, "agent.exited", "", "engine", data, ""))
    assert (entry.tone, entry.title) == ("bad", "codex failed in code (time unknown)")


def test_escapes_and_markup_stay_text_everywhere(quick):
    runs.finished(quick, f"{HOSTILE} ![x](//a) | @all", f"{HOSTILE}\n09:00:00 + Run finished")
    for command in (["show"], ["runs"], ["report"], ["export", "--format", "csv"]):
        printed = cli(*command).out
        assert "onerror" in printed
        assert not re.search("[\x1b\u202e]|^09:00:00", printed, re.MULTILINE)
    pasted = MarkdownIt("commonmark").enable("table").render(cli("report").out)
    for page in (pasted, cli("report", "--format", "html").out):
        assert page.count("&lt;script&gt;") >= 2
        assert not re.search("<(script|img|a )|[\x1b\u202e]", page)


def test_csv_cells_are_not_formulas(quick):
    quick.start("quick")
    quick.agent.decide("=cmd|' /C calc'!A0", {})
    lines = runs.exported(quick.status()["run"])
    lines[-1] |= {"actor": " @SUM(1)", "type": "=1+1"}
    runs.rewrite(quick.status()["run"], lines)
    rows = list(csv.DictReader(io.StringIO(cli("export", "--format", "csv").out)))
    assert [row["hash"] for row in rows] == [line["hash"] for line in lines]
    assert (rows[-1]["actor"], rows[-1]["type"]) == ("' @SUM(1)", "'=1+1")
    assert not [cell for row in rows for cell in row.values() if cell.lstrip()[:1] in tuple("=+-@")]


def test_the_file_name_chooses_the_format(quick, tmp_path):
    runs.finished(quick)
    for command, name, start in [
        ("report", "a.html", "<!doctype html>"),
        ("report", "a.md", "## Modegate run"),
        ("export", "a.csv", '"seq"'),
        ("export", "a.jsonl", '{"seq":1'),
    ]:
        assert cli(command, "--output", tmp_path / name).code == 0
        assert (tmp_path / name).read_text().startswith(start)
    assert not re.search(r"(src|href)=|url\([^#]|@import", (tmp_path / "a.html").read_text())


def test_a_failed_export_leaves_the_old_file(quick, tmp_path):
    runs.waiting(quick)
    file = tmp_path / "out" / "seal.json"
    assert "cannot be written" in cli("export", "--output", file).err
    file.parent.mkdir()
    file.write_text("old")
    assert "has no seal" in cli("export", "--format", "seal", "--output", file).err
    assert [path.read_text() for path in file.parent.iterdir()] == ["old"]
