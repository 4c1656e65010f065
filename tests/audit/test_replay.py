import subprocess
import sys

from tests.audit import runs
from tests.support.project import cli

GATES = {"adds": {"run": "true"}}


def changes(*arguments):
    found = cli("replay", *arguments, "--json").json["changes"]
    return [(c["mode"], c["call"], c["before"], c["after"], c["calls"]) for c in found]


def redefine(project, mode, **tools):
    project.define({mode: {**runs.MODES[mode], "tools": tools}})


def test_the_same_modes_change_nothing(quick):
    runs.finished(quick)
    assert "Of 4 recorded calls in 1 run, none" in cli("replay").out


def test_stricter_and_looser_modes_are_listed_and_nothing_is_recorded(quick):
    run = runs.finished(quick)
    before = cli("export").out
    redefine(quick, "build", confirm=["filesystem.write"])
    redefine(quick, "think", safe=["filesystem.write"])
    assert changes(run) == [
        ("build", "write_file: calc.py", "allow", "ask", 3),
        ("think", "write_file: calc.py", "deny", "allow", 1),
    ]
    assert "4 of 4 recorded calls" in cli("replay").out
    assert cli("export").out == before


def test_plan_stands_for_the_plan_of_the_time(quick):
    runs.held(quick)
    quick.edit({"other.py": ""})
    redefine(quick, "build", safe=["filesystem.write($plan)"])
    assert changes() == [("build", "write_file: other.py", "allow", "deny", 1)]


def test_the_config_s_commands_tools_and_secrets_count(quick):
    runs.waiting(quick)
    quick.agent.decide("bash", {"command": "acme status"})
    quick.agent.decide("mcp__docs__lookup", {})
    quick.agent.decide("read_file", {"file_path": "README.md"})
    taught = {"commands": {"acme status": "filesystem.read"}, "secrets": ["README.md"]}
    quick.define(config={"gates": GATES, "tools": {"mcp__docs__*": "filesystem.read"}, **taught})
    assert [change[1:4] for change in changes()] == [
        ("bash: acme status", "deny", "allow"),
        ("mcp__docs__lookup", "deny", "allow"),
        ("read_file: README.md", "allow", "deny"),
    ]


def test_a_draft_is_tried_before_it_is_adopted(quick, tmp_path):
    runs.waiting(quick)
    draft = tmp_path / "think.md"
    draft.write_text("---\nmode: {name: think, description: D, default_action: warn}\n---\nGo.\n")
    assert changes("--draft", draft) == [("think", "write_file: calc.py", "deny", "warn", 1)]
    draft.write_text("---\nmode: [\n---\n")
    result = cli("replay", "--draft", draft)
    assert (result.code, "think.md:" in result.err) == (2, True)


def test_a_draft_counts_or_is_refused(quick, tmp_path):
    runs.waiting(quick)
    quick.agent.decide("read_file", {"file_path": "README.md"})
    for name in ("config-strict.yaml", "strict.yaml"):
        (tmp_path / name).write_text("gates: {adds: {run: 'true'}}\nsecrets: [README.md]")
    assert len(changes("--draft", tmp_path / "config-strict.yaml")) == 1
    assert cli("replay", "--draft", tmp_path / "strict.yaml").code == 2


def test_a_mode_that_is_gone_is_reported(quick):
    runs.waiting(quick)
    (quick.root / ".modegate/modes/think.md").unlink()
    assert "no think mode now, so 1 call" in cli("replay").out


def test_a_draft_of_a_mode_that_no_call_used_is_warned_of(quick, tmp_path):
    runs.waiting(quick)
    for name in ("think.md", "think-v2.md"):
        (tmp_path / name).write_text("---\nmode: {name: think, description: D}\n---\nGo.\n")
    assert not cli("replay", "--draft", tmp_path / "think.md").err
    ran = cli("replay", "--draft", tmp_path / "think-v2.md", "--json")
    assert "think-v2.md was not tried" in ran.err and "its file's name" in ran.err
    assert ran.json["unused_drafts"] == [str(tmp_path / "think-v2.md")]


def test_a_damaged_run_gets_a_message_and_no_traceback(quick):
    run = runs.finished(quick)
    runs.tamper("UPDATE events SET data = '{}' WHERE seq = 1")
    command = [sys.executable, "-m", "orchestrator", "replay"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert f"Run {run} cannot be replayed" in said and "Traceback" not in said
