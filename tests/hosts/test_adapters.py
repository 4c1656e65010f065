"""Claude Code's and Codex's events, sent to the hook as those hosts shape them."""

import pytest

from tests.support.hosts.payloads import Session, context
from tests.support.project import CHANGE

WARNS = {"tools": {"warn": ["shell.execute"]}}


def patch(*headers):
    return {"command": "\n".join(["*** Begin Patch", *headers, "*** End Patch"])}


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
        ("EnterWorktree", {"name": "elsewhere"}),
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


def test_g1_every_path_of_a_patch_is_judged_from_the_calls_folder(project, codex):
    project.reach("code")
    assert codex.verdict("apply_patch", patch("*** Update File: calc.py")) is None
    moved = patch("*** Update File: calc.py", "*** Move to: .codex/hooks.json")
    assert "protected-path" in codex.call("apply_patch", moved)["permissionDecisionReason"]
    assert codex.verdict("apply_patch", patch("*** Add File: calc.py"), cwd=f"{project.root}/sub")


def test_codex_cannot_ask_so_an_approval_grants_the_call_once(project, codex):
    project.reach("code")
    extra = patch("*** Add File: extra.py", "+x = 1")
    assert "modegate approve" in codex.call("apply_patch", extra)["permissionDecisionReason"]
    assert "extra.py" in codex.type("modegate approve")["systemMessage"]
    assert [codex.verdict("apply_patch", extra) for _ in range(2)] == [None, "deny"]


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


def test_a_warning_holds_in_codex_with_no_transcript_until_the_next_prompt(project, codex):
    project.define(modes={"wary": WARNS})
    project.set_mode("wary")
    assert [codex.shell("make"), codex.shell("make")] == ["deny", "deny"]
    assert codex.shell("make", turn_id="turn-2") is None


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_guidance_is_given_at_each_start_and_prompt(project, host):
    session = Session(host, project.root)
    assert session.send("SessionStart", source="startup") == session.type("Hello") == {}
    project.define(modes={"census": {}})
    project.set_mode("census")
    sources = ("startup", "resume", "clear", "compact")
    answers = [session.send("SessionStart", source=source) for source in sources]
    answers += [session.type("Hello"), session.send("SubagentStart", agent_id="a", agent_type="t")]
    assert all("Guidance of census." in context(answer) for answer in answers)


def test_g1_a_session_stays_governed_wherever_it_moves(project, tmp_path):
    project.set_mode("plan")
    started_here = Session(
        "claude-code", tmp_path, environ={"CLAUDE_PROJECT_DIR": str(project.root)}
    )
    assert started_here.shell("touch x") == "deny"
    wanderer = Session("codex", project.root, "wanderer")
    assert wanderer.shell("ls") is None
    assert wanderer.shell("touch x", cwd=str(tmp_path)) == "deny"


def test_sessions_with_different_bare_modes_do_not_affect_each_other(project):
    planner, coder, free = (Session("claude-code", project.root, id) for id in "abc")
    planner.type("/mode plan")
    coder.type("/mode code")
    assert [each.shell("touch x") for each in (planner, coder, free)] == ["deny", None, None]
    assert [each.shell("git push") for each in (planner, coder, free)] == ["deny", "deny", None]
    coder.type("/mode off")
    assert [each.shell("git push") for each in (planner, coder)] == ["deny", None]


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


def test_the_drivers_session_id_replaces_the_hosts(project):
    project.set_mode("plan")
    Session("claude-code", project.root, environ={"MODEGATE_SESSION": "driven"}).shell("ls")
    assert [event.actor for event in project.events("call.allowed")] == ["agent:driven"]


def test_a_stop_is_held_once_for_unverified_changes(project, claude):
    project.reach("code")
    assert claude.send("Stop") == {}
    project.edit(CHANGE)
    held = claude.send("Stop", last_assistant_message="All done")
    assert held["decision"] == "block" and "tests" in held["reason"]
    assert claude.send("Stop", stop_hook_active=True) == {}
    assert project.events("stop.unverified")


def test_a_fresh_session_starts_the_default_workflow(project, claude):
    project.define(config={"default_workflow": "feature"})
    claude.send("SessionStart", source="resume")
    assert project.status()["run"] is None
    started = claude.send("SessionStart", source="startup")
    assert "feature" in started["systemMessage"] and "plan" in context(started)
    run = project.status()["run"]
    Session("codex", project.root, "second").send("SessionStart", source="startup")
    assert project.status()["run"] == run


def test_a_default_workflow_that_cannot_start_is_reported(project, claude):
    project.define(config={"default_workflow": "faeture"})
    assert "nothing is enforced" in claude.send("SessionStart", source="startup")["systemMessage"]
