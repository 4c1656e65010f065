"""The hook, the API, `explain`, `test` and `replay` give one answer for one call."""

import json

import pytest

from orchestrator.policy.tool_names import CLAUDE_CODE_NAMES
from tests.support.hosts.payloads import Session
from tests.support.project import cli

LOOK = {"tools": {"safe": ["filesystem.read", "delegate"]}}
BRIEF = (
    "---\ndescription: Checks\n---\n" + "Check each claim against the code that it is about. " * 8
)


@pytest.fixture
def defined(project):
    project.write({".modegate/agents/checker.md": BRIEF})
    project.define({"look": LOOK, "other": {"contributes": {"agents": ["checker"]}}})
    project.set_mode("look")
    return project


@pytest.mark.parametrize(
    ("tool", "given", "verdict"),
    [
        ("Read", {"file_path": "calc.py"}, "allow"),
        ("Write", {"file_path": "calc.py", "content": ""}, "deny"),
        ("Bash", {"command": "cat calc.py"}, "allow"),
        ("Agent", {"subagent_type": "general-purpose"}, "allow"),
        ("Agent", {"subagent_type": "checker"}, "deny"),
    ],
)
def test_g1_every_caller_gets_the_same_verdict(defined, tool, given, verdict):
    session = Session("claude-code", defined.root)
    answer = session.send("PreToolUse", tool_name=tool, tool_input=given)
    assert answer.get("hookSpecificOutput", {}).get("permissionDecision", "allow") == verdict
    assert defined.agent.decide(CLAUDE_CODE_NAMES[tool], given).verdict == verdict
    explained = cli(
        "explain", "--mode=look", "--tool", tool, "--input", json.dumps(given), "--json"
    )
    assert explained.json["verdict"] == verdict
    scenario = {"mode": "look", "tool": tool, "input": given, "expect": verdict}
    defined.write({".modegate/scenarios/s.yaml": json.dumps({"scenarios": [scenario]})})
    assert cli("test").code == 0
    assert cli("replay", "--json").json["changes"] == []


def test_the_api_takes_a_tools_name_as_it_is_written(project):
    """An application's own tool called `Bash` is not the `bash` that the mode allows."""
    project.define({"shell": {"tools": {"safe": ["bash"]}}})
    project.set_mode("shell")
    assert project.agent.decide("bash", {"command": "pwd"}).verdict == "allow"
    assert project.agent.decide("Bash", {"command": "pwd"}).verdict == "deny"


@pytest.mark.parametrize("key", ["subagent_type", "agent_name"])
def test_replay_sees_that_an_agent_is_now_mounted(defined, key):
    assert defined.agent.decide("delegate", {key: "checker"}).rule == "unmounted-agent"
    defined.define({"look": {**LOOK, "contributes": {"agents": ["checker"]}}})
    [change] = cli("replay", "--json").json["changes"]
    assert (change["before"], change["after"]) == ("deny", "allow")
