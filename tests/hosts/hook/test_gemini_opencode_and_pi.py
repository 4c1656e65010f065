"""Gemini CLI's, opencode's and pi's events, sent to the hook as those hosts shape them."""

import pytest

from orchestrator.hosts.hook import caller_tickets
from orchestrator.journal.home import state_home
from tests.support.hosts.other_payloads import Gemini, Opencode, Pi
from tests.support.hosts.payloads import damage_store
from tests.support.project import CHANGE

pytestmark = pytest.mark.slow

each = pytest.mark.parametrize("host", [Gemini, Opencode, Pi])
PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Delete File: {}\n*** End Patch"
CONFIG = ".modegate/config.yaml"


def allow_anything(project):
    project.define(modes={"anything": {"default_action": "allow"}})
    project.set_mode("anything")


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        (Gemini, "write_file", {"file_path": "a.py", "content": ""}),
        (Gemini, "replace", {"file_path": "calc.py", "old_string": "a", "new_string": "b"}),
        (Gemini, "run_shell_command", {"command": "ls && touch a", "is_background": True}),
        (Gemini, "a_new_tool", {}),
        (Opencode, "write", {"filePath": "a.py", "content": ""}),
        (Opencode, "edit", {"filePath": "calc.py", "oldString": "a", "newString": "b"}),
        (Opencode, "apply_patch", {"patchText": PATCH.format("calc.py")}),
        (Opencode, "bash", {"command": "ls && touch a"}),
        (Opencode, "execute", {"code": "1"}),
        (Pi, "write", {"path": "a.py", "content": ""}),
        (Pi, "edit", {"path": "calc.py", "edits": [{"oldText": "a", "newText": "b"}]}),
        (Pi, "bash", {"command": "ls && touch a"}),
        (Pi, "powershell", {"command": "ls (New-Item a)"}),
    ],
)
def test_g1_plan_mode_denies_every_tool_that_writes_or_runs(project, host, tool, arguments):
    assert host().call(tool, arguments) == {}
    project.set_mode("plan")
    answer = host().call(tool, arguments)
    assert answer["decision"] == "deny" and "plan mode" in answer["reason"]


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        (Gemini, "read_file", {"file_path": "calc.py"}),
        (Gemini, "grep_search", {"pattern": "add", "dir_path": "."}),
        (Gemini, "list_directory", {"dir_path": "."}),
        (Gemini, "run_shell_command", {"command": "git log | head", "dir_path": ""}),
        (Gemini, "invoke_agent", {"agent_name": "generalist", "prompt": "Look"}),
        (Gemini, "update_topic", {}),
        (Opencode, "read", {"filePath": "calc.py"}),
        (Opencode, "glob", {"pattern": "*.py"}),
        (Opencode, "task", {"prompt": "Look", "subagent_type": "general", "task_id": ""}),
        (Opencode, "todowrite", {"todos": []}),
        (Pi, "read", {"path": "calc.py"}),
        (Pi, "find", {"pattern": "*.py"}),
        (Pi, "ls", {}),
    ],
)
def test_g9_allowing_prints_nothing(project, host, tool, arguments):
    project.set_mode("plan")
    assert host().call(tool, arguments) == {}


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        (Gemini, "write_file", {"file_path": f"@{CONFIG}"}),
        (Gemini, "write_file", {"file_path": f"@/{CONFIG}"}),
        (Gemini, "write_file", {"file_path": "%2emodegate%2Fconfig.yaml"}),
        (Gemini, "replace", {"file_path": "config.yaml", "old_string": "version"}),
        (Gemini, "run_shell_command", {"command": "rm config.yaml", "dir_path": ".modegate"}),
        (Opencode, "bash", {"command": "rm config.yaml", "workdir": ".modegate"}),
        (Opencode, "apply_patch", {"patchText": PATCH.format(CONFIG)}),
        (Opencode, "write", {"filePath": ".opencode/plugins/modegate.js"}),
        (Pi, "write", {"path": f"@{CONFIG}"}),
        (Pi, "edit", {"path": "file:///any/%2Emodegate/config.yaml"}),
        (Pi, "write", {"path": "~/.pi/agent/trust.json"}),
    ],
)
def test_g6_a_path_is_judged_where_the_host_takes_it_to_lead(project, host, tool, arguments):
    allow_anything(project)
    assert host().denies(tool, arguments)
    assert host().call(host.shell, {"command": "rm config.yaml"}) == {}


@pytest.mark.parametrize(
    ("host", "tool", "fields"),
    [
        (
            Gemini,
            "mcp_my_docs_find",
            {"mcp_context": {"server_name": "my_docs", "tool_name": "find"}},
        ),
        (Opencode, "my_docs_find", {"servers": ["my", "my.docs"]}),
        (Pi, "mcp__my_docs__find", {}),
    ],
)
def test_a_rule_names_an_mcp_tool_the_same_way_on_every_host(project, host, tool, fields):
    project.define(modes={"docs": {"tools": {"safe": ["mcp__my_docs__*"]}}})
    project.set_mode("docs")
    assert host().call(tool, {}, **fields) == {}
    assert host().denies(tool.replace("my_docs", "other"), {})


@each
def test_g5_the_mode_tool_is_told_its_caller_whatever_the_agent_claims(project, host):
    session, arguments = host(), {"operation": "current", "ticket": "mine", "session_id": "other"}
    sent = {**arguments, **session.changes(session.call(host.mode_tool, arguments))}
    assert caller_tickets.redeem(state_home(), None, arguments) is None
    assert caller_tickets.redeem(state_home(), None, sent).actor == "agent:session-1"


@each
def test_with_nobody_to_ask_an_approval_typed_into_the_agent_grants_one_call(project, host):
    session, call = host(), (host.shell, {"command": "rm calc.py"})
    assert "careful mode is on" in session.type("/mode careful")["reason"]
    assert "modegate approve" in session.call(*call)["reason"]
    assert host("another").call(*call) == {}
    session.type("/approve")
    assert [session.denies(*call), session.denies(*call)] == [False, True]


@each
def test_where_turns_are_not_marked_a_warning_denies_once(project, host):
    project.define(modes={"wary": {"tools": {"warn": ["shell.execute"]}}})
    project.set_mode("wary")
    assert [host().denies(host.shell, {"command": "make"}) for _ in "12"] == [True, False]


@each
def test_a_stop_is_held_once_for_unverified_changes(project, host):
    project.set_mode("code")
    project.write(CHANGE)
    assert [host().stop().get("decision") for _ in "12"] == ["block", None]


@each
def test_a_fresh_session_starts_the_default_workflow(project, host):
    project.write({CONFIG: (project.root / CONFIG).read_text() + "default_workflow: feature\n"})
    assert "started the feature workflow" in str(host().start())


@each
def test_g7_a_damaged_store_or_a_malformed_call_denies(project, host):
    assert host().call(host.shell, "ls") == {}
    project.set_mode("code")
    assert "as an object" in host().call(host.shell, "ls")["reason"]
    damage_store(project)
    assert "modegate abort" in host().call(host.shell, {"command": "ls"})["reason"]


@pytest.mark.parametrize(
    ("host", "environ"),
    [
        (Gemini, {"GEMINI_CLI_IN_SHELL": "1"}),
        (Opencode, {"OPENCODE_SESSION_ID": "session-1"}),
        (Pi, {"PI_SESSION_ID": "session-1"}),
    ],
)
def test_g5_a_session_resumed_from_its_own_shell_is_not_a_person(project, host, environ):
    host().type("/mode plan")
    assert "Only a person" in host(environ=environ).type("/mode off")["reason"]
    assert host().denies(host.shell, {"command": "touch a"})


@pytest.mark.parametrize("host", [Opencode, Pi])
def test_a_command_of_the_users_own_is_left_alone(project, host):
    assert host().type("/review", commands=["review"]) == {}
    assert "review mode is on" in host().type("/review")["reason"]
