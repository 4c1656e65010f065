"""Payloads of Copilot CLI and of Cursor. Both also run the hook that was set up for Claude Code."""

import json

import pytest

from orchestrator.hosts.hook import respond
from orchestrator.hosts.setup.install import install, uninstall
from orchestrator.hosts.setup.project import Project


def send(hook, payload):
    status, text = respond(hook, json.dumps(payload).encode(), {})
    return json.loads(text or "{}") if status == 0 else (status, text)


def copilot(project, tool, given, **more):
    base = {"hook_event_name": "PreToolUse", "session_id": "s", "timestamp": "2026-01-01T00:00:00Z"}
    return {**base, "cwd": str(project.root), "tool_name": tool, "tool_input": given, **more}


def cursor(project, event="preToolUse", **fields):
    base = {"conversation_id": "c", "cursor_version": "2", "workspace_roots": [str(project.root)]}
    return {"hook_event_name": event, **base, **fields}


@pytest.mark.parametrize("hook", ["cursor", "claude-code"])
def test_g1_cursors_calls_are_judged(project, hook):
    refused = [
        cursor(project, tool_name="Shell", tool_input={"command": "rm a.py"}, cwd=""),
        cursor(project, tool_name="Delete", tool_input={"file_path": "a.py"}),
        cursor(project, tool_name="MCP:mode", tool_input={}, mcp_server_name="other"),
        cursor(project, "beforeShellExecution", command="rm a.py", cwd=str(project.root)),
        cursor(project, "beforeReadFile", file_path=".env"),
        cursor(project, "beforeMCPExecution", tool_name="put", tool_input="{}"),
    ]
    assert [send(hook, payload) for payload in refused] == [{}] * len(refused)
    project.set_mode("ask")
    assert {send(hook, payload)["permission"] for payload in refused} == {"deny"}
    assert send(hook, cursor(project, tool_name="Shell", tool_input={"command": "ls"})) == {}
    mode = cursor(project, tool_name="MCP:mode", tool_input={"operation": "current"})
    assert "ticket" in send(hook, mode)["updated_input"]
    assert "Active mode: ask" in send(hook, cursor(project, "sessionStart"))["additional_context"]


@pytest.mark.parametrize("hook", ["copilot", "claude-code"])
def test_g1_copilots_calls_are_judged(project, hook):
    project.set_mode("ask")
    patch = "*** Begin Patch\n*** Delete File: calc.py\n*** End Patch"
    for call in (("Edit", patch), ("sql", {"query": "VACUUM INTO 'a'"}), ("db-drop", {})):
        assert send(hook, copilot(project, *call))["permissionDecision"] == "deny"
    assert send(hook, copilot(project, "sql", {"query": "SELECT * FROM todos"})) == {}
    assert "ticket" in send(hook, copilot(project, "modegate-mode", {}))["modifiedArgs"]


def test_claude_code_is_not_mistaken_for_a_host_with_a_hook_of_its_own(project):
    install(Project(project.root), ["copilot"])
    project.set_mode("ask")
    payload = copilot(project, "Write", {"file_path": "a.py"}, tool_use_id="1")
    assert send("claude-code", payload)["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_g5_a_copilot_subagents_prompt_is_not_a_persons(project):
    project.set_mode("ask")
    prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "modegate mode off"}
    send("copilot", copilot(project, "", {}, **prompt, session_id="sub", parent_agent_id="s"))
    assert project.status()["mode"] == "ask"
    assert (
        "No mode is active"
        in send("copilot", copilot(project, "", {}, **prompt))["additionalContext"]
    )


@pytest.mark.parametrize("host", ["copilot", "cursor"])
def test_a_host_with_a_hook_of_its_own_is_not_judged_twice(project, host):
    call = {"tool_name": "Write", "tool_input": {"path": "a.py"}}
    payload = cursor(project, **call) if host == "cursor" else copilot(project, *call.values())
    install(Project(project.root), [host])
    project.set_mode("ask")
    assert send(host, payload) and not send("claude-code", payload)
    uninstall(Project(project.root), [host])
    assert send("claude-code", payload)
    assert project.git("status", "--porcelain", "--ignored").strip() == ""


@pytest.mark.parametrize("payload", [{"hook_event_name": "aboutToRun"}, {"toolName": "bash"}])
def test_g7_a_payload_in_an_unknown_shape_is_denied_only_during_a_run(project, payload):
    assert send("claude-code", payload) == {}
    project.set_mode("ask")
    status, text = send("claude-code", payload)
    assert status == 2 and ("aboutToRun" in text or "needs `hook_event_name`" in text)
