"""What Claude Code and Codex need in every mode, and what Codex does not tell the hook."""

import json

import pytest

from orchestrator.hosts.hook import respond

HARMLESS = {
    "claude-code": ["ScheduleWakeup", "EnterWorktree", "ExitWorktree", "ListMcpResourcesTool"],
    "codex": [
        *("request_user_input_async", "send_message_to_user_async", "get_goal"),
        *("list_mcp_resources", "clocksleep"),
    ],
}


def verdict(host, folder, tool, **given):
    payload = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(folder)}
    payload |= {"tool_name": tool, "tool_input": given}
    status, text = respond(host, json.dumps(payload).encode(), {})
    assert status == 0
    return json.loads(text)["hookSpecificOutput"]["permissionDecision"] if text else "allow"


@pytest.mark.parametrize("host", HARMLESS)
def test_a_hosts_harmless_tools_work_in_the_strictest_mode(project, host):
    project.set_mode("explore")
    assert {verdict(host, project.root, tool) for tool in HARMLESS[host]} == {"allow"}


def test_g1_their_harmful_neighbours_do_not(project):
    project.set_mode("ask")
    assert verdict("claude-code", project.root, "ExitWorktree", discard_changes=True) == "deny"
    assert verdict("claude-code", project.root, "ReadMcpResourceTool", server="docs") == "ask"


def test_g1_codex_is_governed_in_whatever_folder_and_shell_its_agent_chooses(project, tmp_path):
    project.set_mode("ask")
    assert verdict("codex", tmp_path, "Bash", command=f"touch '{project.root}/a'") == "deny"
    assert verdict("codex", project.root, "Bash", command="cat =(touch made)") == "deny"
