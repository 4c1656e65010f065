"""The hook as a process: what it loads, and what becomes of every way that it can fail."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from orchestrator.hosts import hook, protocol
from orchestrator.hosts.hook import dispatch
from orchestrator.hosts.setup.command_lines import LAUNCHER, launcher
from orchestrator.log import errors_path
from tests.support.hosts.payloads import damage_store

FORBIDDEN_IMPORTS = {"typing", "dataclasses", "pathlib", "subprocess", "contextlib", "site"}
MALFORMED = [
    b"",
    b"not json",
    b"[1]",
    b"\xff\xfe\x00",
    b"[" * 100_000,
    b"{}",
    b'{"hook_event_name": "PreToolUse"}',
    b'{"hook_event_name": ["PreToolUse"], "cwd": 3, "session_id": {}}',
    b'{"hook_event_name": "PreToolUse", "session_id": "s", "cwd": ".", "tool_name": "Bash"}',
]


def launch(payload, *flags):
    python, *rest = launcher("claude-code")
    command = [python, *flags, *rest]
    return subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True)


def bash(session, command):
    return session.payload("PreToolUse", tool_name="Bash", tool_input={"command": command})


def imports(payload):
    lines = launch(payload, "-X", "importtime").stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines[1:]}


def test_a_plain_call_loads_only_the_standard_library_and_the_hot_path(project, claude):
    project.set_mode("plan")
    joining = imports(bash(claude, "ls"))  # a session's first call also looks for a rename
    assert not joining & FORBIDDEN_IMPORTS
    loaded = imports(bash(claude, "git status | head"))
    assert {name.split(".")[0] for name in loaded} <= {*sys.stdlib_module_names, "orchestrator"}
    assert not loaded & FORBIDDEN_IMPORTS
    ours = {name.split(".")[1] for name in loaded if name.startswith("orchestrator.")}
    assert ours == {"engine", "errors", "hosts", "journal", "policy", "worktree"}
    engine = {name.split(".", 2)[2] for name in loaded if name.startswith("orchestrator.engine.")}
    assert engine == {"calls", "calls.guard", "calls.judged", "run", "run.markers", "run.members"}


def test_with_no_run_open_neither_the_store_nor_the_policy_is_loaded(claude):
    loaded = imports(bash(claude, "git status"))
    assert "orchestrator.hosts.hook" in loaded
    assert not loaded & {"sqlite3", "_sqlite3", *FORBIDDEN_IMPORTS}
    policy = {name for name in loaded if name.startswith("orchestrator.policy.")}
    assert policy <= {"orchestrator.policy.tool_names"}


def test_a_call_loads_no_other_host_and_few_modules_of_hosts(project, claude):
    project.set_mode("plan")
    loaded = imports(bash(claude, "git status"))
    parts = {name.removeprefix("orchestrator.hosts.") for name in loaded if ".hosts." in name}
    shared = {"protocol", "memos", "common_format", "hook", "hook.dispatch"}
    assert parts == {*shared, "claude_code", "claude_code.adapter"}


def test_site_packages_are_found_when_a_command_needs_the_full_parser(project, claude):
    project.set_mode("plan")
    reading = launch(bash(claude, 'for f in *.py; do wc -l "$f"; done'))
    assert (reading.returncode, reading.stdout, reading.stderr) == (0, "", "")
    writing = launch(bash(claude, 'for f in *.py; do rm "$f"; done'))
    assert json.loads(writing.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_g7_a_missing_package_refuses_a_call_but_not_a_stop(tmp_path, claude):
    orphan = tmp_path / "gone/orchestrator/hosts/launch.py"
    orphan.parent.mkdir(parents=True)
    shutil.copy(LAUNCHER, orphan)
    (orphan.parents[1] / "__init__.py").touch()

    def run(payload):
        command = [sys.executable, "-IS", orphan, "claude-code"]
        return subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True)

    refused = run(bash(claude, "ls"))
    assert refused.returncode == 2 and "modegate init" in refused.stderr
    assert run(claude.payload("Stop")).returncode == 1


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_g7_g9_a_malformed_payload_is_refused_only_while_a_run_is_open(project, host):
    assert {hook.respond(host, data, {}) for data in MALFORMED} == {(0, "")}
    project.set_mode("plan")
    for data in MALFORMED:
        status, message = hook.respond(host, data, {})
        assert status == 2 and "payload" in message and "modegate doctor" in message


def test_g7_a_payload_past_the_limit_is_refused_for_a_session_that_has_its_own_mode(claude):
    claude.type("/mode code")
    huge = json.dumps(bash(claude, "x" * hook.MAX_PAYLOAD)).encode()
    status, message = hook.respond("claude-code", huge, {})
    assert status == 2 and "32 MiB" in message


def test_a_payload_with_a_byte_order_mark_is_read(project, claude):
    project.set_mode("plan")
    data = json.dumps(bash(claude, "touch x")).encode("utf-8-sig")
    assert "plan mode does not allow" in hook.respond("claude-code", data, {})[1]


def test_g7_a_damaged_store_denies_calls_but_never_holds_a_stop(project, claude):
    project.set_mode("code")
    damage_store(project)
    assert "modegate abort" in claude.call("Bash", {"command": "ls"})["permissionDecisionReason"]
    assert hook.respond("claude-code", json.dumps(claude.payload("Stop")).encode(), {})[0] == 1


def test_g7_the_hook_refuses_by_itself_before_the_host_would_give_up(project, claude, monkeypatch):
    project.set_mode("code")
    monkeypatch.setitem(protocol.TIMEOUTS, protocol.CALL, protocol.MARGIN + 1)
    monkeypatch.setattr(dispatch, "_decide", lambda *_: time.sleep(30))
    data = json.dumps(bash(claude, "ls")).encode()
    status, message = hook.respond("claude-code", data, {}, alarm=True)
    assert status == 2 and "no answer within" in message


@pytest.mark.parametrize("debug", ["1", ""])
def test_g7_a_crash_refuses_the_call_and_keeps_its_traceback(project, claude, monkeypatch, debug):
    project.set_mode("code")
    monkeypatch.setenv("MODEGATE_DEBUG", debug)
    done = launch({**bash(claude, "ls"), "session_crons": 3})  # The adapter expects a list.
    assert done.returncode == 2 and "denied this call" in done.stderr
    assert ("Traceback" in done.stderr and "adapter.py" in done.stderr) == bool(debug)
    assert "adapter.py" in Path(errors_path()).read_text()


def test_a_refusal_that_is_no_bug_leaves_no_traceback(project):
    project.set_mode("code")
    assert launch({"hook_event_name": "PreToolUse"}).returncode == 2
    assert not Path(errors_path()).exists()


def test_g7_a_hook_that_cannot_start_refuses_and_keeps_its_traceback(tmp_path, claude, monkeypatch):
    copy = shutil.copytree(LAUNCHER.parents[1], tmp_path / "orchestrator")
    (copy / "hosts/hook/dispatch.py").write_text("1 / 0")
    monkeypatch.setenv("MODEGATE_DEBUG", "1")
    command = [sys.executable, "-IS", copy / "hosts/launch.py", "claude-code"]
    payload = json.dumps(bash(claude, "ls"))
    done = subprocess.run(command, input=payload, capture_output=True, text=True)
    assert done.returncode == 2 and "Traceback" in done.stderr and "dispatch.py" in done.stderr


def test_g9_an_unusable_state_folder_does_not_matter_with_no_run_open(claude, monkeypatch):
    monkeypatch.setenv("MODEGATE_HOME", os.path.join(os.devnull, "state"))
    assert claude.call("Bash", {"command": "touch x"}) == {}
    assert claude.call("mcp__modegate__mode", {"operation": "list"}) == {}


def test_an_unknown_event_is_ignored_and_an_unknown_host_is_named(project, claude):
    project.set_mode("plan")
    assert claude.send("SessionEnd") == {}
    status, message = hook.respond("vim", b"{}", {})
    assert status == 2 and "claude-code" in message


def test_the_status_line_shows_the_mode_of_the_session_that_asks(project, claude):
    def line(session):
        described = json.dumps({"session_id": session, "cwd": str(project.root)})
        command = launcher("status", "--prompt")
        return subprocess.run(command, input=described, capture_output=True, text=True).stdout

    claude.type("/mode plan")
    assert (line("session-1"), line("another")) == ("[plan]\n", "\n")


def test_a_policy_and_observing_load_only_the_standard_library(
    project, claude, tmp_path, monkeypatch
):
    (tmp_path / "policy.yaml").write_text("block: [git.push]\n")
    monkeypatch.setenv("MODEGATE_POLICY", str(tmp_path / "policy.yaml"))
    project.define(config={"observe": True})
    project.set_mode("plan")
    monkeypatch.delenv("MODEGATE_POLICY")  # the run has pinned it
    blocked = launch(bash(claude, "git push"))
    assert "The organisation's policy" in blocked.stdout + blocked.stderr
    loaded = imports(bash(claude, "touch a"))
    assert project.events()[-2].type == "call.observed"
    assert {name.partition(".")[0] for name in loaded} <= {*sys.stdlib_module_names, "orchestrator"}
    assert loaded.isdisjoint(FORBIDDEN_IMPORTS)
