"""What only Claude Code's adapter has to get right."""

import pytest

from tests.support.hosts.payloads import Session

WARNS = {"tools": {"warn": ["shell.execute"]}}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Write", {"file_path": "a.py", "content": ""}),
        ("Edit", {"file_path": "calc.py", "old_string": "a", "new_string": "b"}),
        ("MultiEdit", {"file_path": "calc.py", "edits": []}),
        ("NotebookEdit", {"notebook_path": "a.ipynb", "new_source": ""}),
        ("Bash", {"command": "touch a"}),
        ("Monitor", {"command": "touch a"}),
        ("PowerShell", {"command": "ls (New-Item a)"}),
        ("ATool_NotYetInvented", {}),
    ],
)
def test_g1_plan_mode_denies_every_tool_that_writes_or_runs(project, claude, tool, arguments):
    project.set_mode("plan")
    assert claude.verdict(tool, arguments) == "deny"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "calc.py"}),
        ("Grep", {"pattern": "add"}),
        ("Monitor", {"command": "tail -f log.txt"}),
        ("Agent", {"prompt": "Look", "subagent_type": "Explore"}),
        ("ToolSearch", {"query": "mode"}),
        ("AskUserQuestion", {"questions": []}),
        ("mcp__modegate__mode", {"operation": "current"}),
    ],
)
def test_g9_allowing_prints_nothing(project, claude, tool, arguments):
    project.set_mode("plan")
    assert claude.call(tool, arguments) == {}


def test_another_servers_mode_tool_is_not_taken_for_ours(project, claude):
    project.set_mode("explore")
    assert claude.verdict("mcp__other__mode", {"operation": "current"}) == "deny"


def test_a_write_that_the_person_allowed_in_claude_code_is_on_the_record(project, claude):
    project.reach("code")
    extra = {"file_path": "extra.py", "content": ""}
    assert claude.verdict("Write", extra, tool_use_id="asked") == "ask"
    assert not project.events("call.confirmed")
    claude.send("PostToolUse", tool_name="Write", tool_input=extra, tool_use_id="asked")
    assert len(project.events("call.confirmed")) == 1
    assert claude.verdict("Write", {"file_path": "more.py"}, permission_mode="dontAsk") == "deny"


def test_a_warning_holds_in_claude_code_until_the_batch_ends(project, claude):
    project.define(modes={"wary": WARNS})
    project.set_mode("wary")
    assert [claude.shell("make"), claude.shell("make")] == ["deny", "deny"]
    claude.send("PostToolBatch", tool_calls=[], agent_id="someone-else")
    assert claude.shell("make") == "deny"
    claude.send("PostToolBatch", tool_calls=[])
    assert claude.shell("make") is None


def test_clear_keeps_the_mode_of_that_window_alone(project):
    def begin(id, window, source):
        session = Session("claude-code", project.root, id, {"CLAUDE_PID": window})
        session.send("SessionStart", source=source)
        return session

    begin("first", "10", "startup").type("/plan")
    begin("beside", "20", "startup")
    assert begin("beside, cleared", "20", "clear").shell("touch x") is None
    cleared = begin("first, cleared", "10", "clear")
    assert cleared.shell("touch x") == "deny"
    cleared.type("/mode off")
    assert cleared.shell("touch x") is None
