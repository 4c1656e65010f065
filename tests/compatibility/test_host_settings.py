"""The settings that Modegate 0.1.0 wrote for each host work with this version in its place."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import orchestrator
from tests.support.project import cli
from tests.support.released import in_place

SETTINGS = {
    "claude-code": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".opencode/plugins/modegate.js",
    "pi": ".pi/extensions/modegate.js",
}
HOSTS = {
    "hosts": list(SETTINGS),
    "hosts-resident": ["claude-code", "codex"],
    "hosts-committed": ["claude-code", "codex", "gemini"],
}
FILES = (*SETTINGS.values(), ".mcp.json", ".codex/config.toml")


@contextmanager
def upgraded(name, monkeypatch):
    """A project whose settings name this installation wherever they named the old one."""
    package = str(Path(orchestrator.__file__).parent)
    with in_place(name, monkeypatch) as root:
        for file in filter(Path.exists, map(Path, FILES)):
            text = file.read_text().replace("/srv/modegate/.venv/bin/python", sys.executable)
            file.write_text(text.replace("/srv/modegate/orchestrator", package))
        yield root


def host_options(name):
    return [word for host in HOSTS[name] for word in ("--host", host)]


def hook_answer(host, command):
    """What the command in a host's settings answers when the agent runs a shell command."""
    text, arguments = Path(SETTINGS[host]).read_text(), {"command": command}
    message = {"session_id": "agent", "cwd": str(Path.cwd())}
    if host == "opencode":
        about = {"tool": "bash", "sessionID": "agent", "callID": "1"}
        event, message = "tool.execute.before", {"input": about, "output": {"args": arguments}}
    elif host == "pi":
        event = "tool_call"
        message["event"] = {"toolName": "bash", "toolCallId": "1", "input": arguments}
    else:
        gemini = host == "gemini"
        event, tool = ("BeforeTool", "run_shell_command") if gemini else ("PreToolUse", "Bash")
        message |= {"tool_name": tool, "tool_input": arguments}
    if plugin := re.search(r"const SETTINGS = (.*);", text):
        hook = json.loads(plugin[1])["hook"]
    else:
        hook = ["sh", "-c", json.loads(text)["hooks"][event][0]["hooks"][0]["command"]]
    payload = json.dumps({"hook_event_name": event, **message})
    done = subprocess.run(hook, input=payload, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["hosts", "hosts-committed"])
def test_g1_the_old_hook_commands_still_decide(name, monkeypatch):
    with upgraded(name, monkeypatch):
        for host in HOSTS[name]:
            code, answer = hook_answer(host, "git log")
            assert code == 0 and "deny" not in answer, host
            code, answer = hook_answer(host, "touch calc.py")
            assert (code == 2 or '"deny"' in answer) and "filesystem.write" in answer, host


@pytest.mark.service  # it starts the MCP server for every host, which is slow
@pytest.mark.parametrize("name", HOSTS)
def test_doctor_accepts_the_old_settings(name, monkeypatch):
    with upgraded(name, monkeypatch):
        checks = cli("doctor", *host_options(name), "--json").json["checks"]
    # No host has been started here, so none trusts the folder yet.
    assert [each for each in checks if each["state"] == "failed" and each["check"] != "trust"] == []
    passed = {(each["subject"], each["check"]) for each in checks if each["state"] == "ok"}
    assert {(host, check) for host in HOSTS[name] for check in ("hook", "mode tool")} <= passed


@pytest.mark.parametrize("name", HOSTS)
def test_init_replaces_the_old_settings_and_uninstall_removes_them(name, monkeypatch):
    def settings():
        return {file: Path(file).read_text() for file in FILES if Path(file).exists()}

    def init():
        resident = ["--resident"] if name == "hosts-resident" else []
        assert cli("init", *host_options(name), *resident).code == 0
        # A file that is there keeps its layout, so JSON is compared by its values.
        return {
            file: json.loads(text) if file.endswith(".json") else text
            for file, text in settings().items()
        }

    with upgraded(name, monkeypatch):
        assert cli("abort").code == 0
        over_the_old = init()
    with upgraded(name, monkeypatch):
        assert cli("abort").code == 0
        assert cli("uninstall").code == 0
        assert [file for file, text in settings().items() if "modegate" in text] == []
        assert init() == over_the_old
