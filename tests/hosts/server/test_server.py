"""The MCP server, called by the SDK's own client."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from orchestrator.hosts.hook import caller_tickets
from orchestrator.hosts.hook.dispatch import handle
from orchestrator.hosts.protocol import CALL, Event
from orchestrator.hosts.server import mcp_server
from orchestrator.journal.home import state_home
from orchestrator.log import errors_path
from tests.support.hosts.payloads import Session
from tests.support.project import APPROVE, CHANGE, ok

VERDICT = {"operation": "submit", "name": "verdict", "artifact": APPROVE}


@pytest.fixture
def served(project):
    return mcp_server.ModeServer(state_home(), str(project.root)).server


def call(target, arguments, meta=None, tool="mode"):
    async def talk():
        async with Client(target) as client:
            return await client.call_tool(tool, arguments, meta=meta)

    return asyncio.run(talk()).content[0].text


def call_mode(target, arguments, meta=None):
    return json.loads(call(target, arguments, meta))


def through_hook(served, session, arguments, **fields):
    session.call("mcp__modegate__mode", arguments, tool_use_id="toolu_1", **fields)
    return call_mode(served, arguments, {"claudecode/toolUseId": "toolu_1"})


@pytest.fixture
def authored(project, claude):
    """In review, with the change written by the `claude` session."""
    project.reach("code")
    assert claude.verdict("Write", {"file_path": "calc.py"}) is None
    project.write(CHANGE)
    ok(project.agent.mode("set", name="review"))
    return project


def test_modegate_mcp_serves_a_plain_client_over_stdio(project):
    program = os.path.join(os.path.dirname(sys.executable), "modegate")
    command = StdioServerParameters(command=program, args=["mcp"], env=dict(os.environ))

    async def talk():
        async with Client(command) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["mode"]
            await client.call_tool("mode", {"operation": "set", "name": "plan", "unknown": 1})
            return await client.call_tool("mode", {"operation": "current"})

    assert json.loads(asyncio.run(talk()).content[0].text)["output"]["active_mode"] == "plan"


def test_g5_the_caller_is_the_one_that_the_hook_saw(authored, served, claude):
    claimed = {**VERDICT, "session_id": "reviewer", "agent_id": "reviewer", "ticket": "guess"}
    assert not through_hook(served, claude, claimed)["success"]
    assert through_hook(served, claude, VERDICT, agent_id="helper")["success"]
    assert authored.events("artifact.submitted")[-1].actor == "agent:session-1/helper"


def test_g5_a_ticket_is_good_once(authored, served, claude):
    assert through_hook(served, claude, VERDICT, agent_id="helper")["success"]
    again = call_mode(served, VERDICT, {"claudecode/toolUseId": "toolu_1"})
    assert not again["success"] and "modegate doctor" in again["warning"]


def test_g5_a_caller_that_no_hook_saw_cannot_review(authored, served):
    assert not call_mode(served, VERDICT)["success"]


def test_a_host_that_passes_no_call_id_gets_a_ticket_in_the_arguments(project, served):
    event = Event("codex", CALL, {})
    event.session, event.cwd, event.tool = "rewritten", str(project.root), "mode"
    event.input = {
        "operation": "set",
        "name": "plan",
        caller_tickets.ARGUMENT: "the agent's choice",
    }
    changes = handle(event, state_home(), {}).changes
    assert call_mode(served, {**event.input, **changes})["success"]
    assert Session("codex", project.root, "rewritten").shell("touch x") == "deny"


def test_codexs_own_metadata_names_a_subagent(project, served):
    project.set_mode("plan")
    meta = {"sessionId": "root", "threadId": "child"}
    refused = call_mode(served, {"operation": "clear"}, meta)
    assert "delegated" in refused["error"]["message"]


def test_a_slow_gate_reports_progress_and_survives_a_time_out(
    project, served, monkeypatch, tmp_path
):
    runs, release = tmp_path / "runs", tmp_path / "release"
    slow = {"name": "slow", "run": f"echo >> {runs}; until [ -e {release} ]; do sleep 0.05; done"}
    modes = {"first": {"verify": [slow], "allowed_transitions": ["second"]}, "second": {}}
    project.define(modes=modes)
    project.set_mode("first")
    monkeypatch.setattr(mcp_server, "HEARTBEAT", 0.05)
    move, heard = {"operation": "set", "name": "second"}, asyncio.Event()

    async def progress(done, total, message):
        if runs.exists():
            heard.set()

    async def talk():
        async with Client(served) as client:
            first = asyncio.create_task(client.call_tool("mode", move, progress_callback=progress))
            await asyncio.wait_for(heard.wait(), 60)
            first.cancel()
            second = asyncio.create_task(client.call_tool("mode", move))
            release.touch()
            return await second

    assert json.loads(asyncio.run(talk()).content[0].text)["success"]
    assert runs.read_text() == "\n"


@pytest.mark.parametrize("broken", ["mcp_server.call_as", "mcp_server.caller_tickets.redeem"])
def test_a_bug_in_a_call_is_reported_and_logged_once(served, monkeypatch, broken):
    monkeypatch.setattr(f"orchestrator.hosts.server.{broken}", lambda *_: int("bug"))
    assert "could not take this call" in call(served, {"operation": "current"})
    assert Path(errors_path()).read_text().count("Traceback") == 1


def test_the_resident_hook_decides_calls_and_nothing_else(project, served, claude):
    project.set_mode("plan")

    def send(event, meta=None, **fields):
        return call(
            served, {"host": "claude-code", **claude.payload(event, **fields)}, meta, "hook"
        )

    assert send("PreToolUse", tool_name="Bash", tool_input='{"command": "ls"}', agent_id="") == ""
    assert '"deny"' in send("PreToolUse", tool_name="Bash", tool_input='{"command": "touch x"}')
    assert '"deny"' in send("PreToolUse", tool_name="Bash", tool_input="")
    assert "no tool" in send("PostToolBatch", {"claudecode/toolUseId": "from-the-model"})
    assert "Only events about tool calls" in send("UserPromptSubmit", prompt="/mode off")
    assert project.status()["mode"] == "plan"


def test_the_resident_hook_records_what_follows_a_question_or_a_warning(project, served, claude):
    def send(event, tool="Write"):
        arguments = json.dumps({"file_path": "a.txt", "command": "make"})
        payload = claude.payload(event, tool_name=tool, tool_input=arguments, tool_use_id="1")
        return call(served, {"host": "claude-code", **payload}, tool="hook")

    tools = {"confirm": ["filesystem.write"], "warn": ["shell.execute"]}
    project.define(modes={"wary": {"tools": tools, "default_action": "allow"}})
    project.set_mode("wary")
    send("PostToolBatch")
    assert '"ask"' in send("PreToolUse")
    send("PostToolUse")
    assert len(project.events("call.confirmed")) == 1
    send("PostToolBatch")
    assert '"deny"' in send("PreToolUse", "Bash") and '"deny"' in send("PreToolUse", "Bash")
    send("PostToolBatch")
    assert send("PreToolUse", "Bash") == ""
