"""Who counts as an author, and so may not review (G5)."""

import pytest

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.tool.operations import call_mode_tool
from tests.support.project import APPROVE


def authors(project):
    return [event.actor for event in project.events("author.noted")]


def test_g5_writing_by_a_tool_that_the_mode_names_is_authorship(project):
    project.define(
        modes={"work": {"tools": {"safe": ["mcp__fs__put"]}}},
        config={"tools": {"mcp__fs__put": "filesystem.write"}},
    )
    project.set_mode("work")
    assert project.agent.decide("mcp__fs__put", {"path": "calc.py"}).verdict == "allow"
    assert authors(project) == ["agent:agent"]


def test_a_reviewers_scratch_file_is_not_authorship(project):
    project.define(modes={"look": {"tools": {"safe": ["filesystem.write($tmp)"]}}})
    project.set_mode("look")
    assert project.agent.decide("write_file", {"file_path": "/tmp/notes.txt"}).verdict == "allow"
    assert authors(project) == []


@pytest.mark.parametrize(
    ("tool", "arguments", "by_subagent", "noted"),
    [
        ("mcp__unknown__tool", {}, False, ["agent:agent"]),
        ("bash", {"command": "git push"}, False, []),
        ("todo", {}, False, []),
        ("load_skill", {}, False, []),
        ("delegate", {}, False, []),
        ("delegate", {}, True, ["agent:agent", "agent:agent/sub"]),
    ],
)
def test_g5_which_calls_make_an_author(project, tool, arguments, by_subagent, noted):
    project.define(modes={"work": {"default_action": "allow", "tools": {"block": ["git.push"]}}})
    project.set_mode("work")
    caller = project.agent.subagent("sub") if by_subagent else project.agent
    for _ in range(2):
        caller.decide(tool, arguments)
    assert authors(project) == noted


@pytest.mark.parametrize("hooked", [False, True])
def test_g5_where_hooks_tell_agents_apart_a_call_that_none_saw_is_no_review(project, hooked):
    project.define(modes={"look": {"verify": ["verdict"]}})
    project.set_mode("look")
    verdict = {"operation": "submit", "name": "verdict", "artifact": APPROVE}
    with Engine(project.root) as engine:
        engine.member(Caller("agent", str(project.root), host="codex" if hooked else "mcp"))
        result = call_mode_tool(engine, Caller("unknown", str(project.root), host="mcp"), verdict)
    assert result["success"] is not hooked
