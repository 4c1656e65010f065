"""`doctor`, on set-ups that are broken in each way that it has to catch."""

import json
import sys
from pathlib import Path

import pytest
import tomlkit

from tests.support.gates import git
from tests.support.hosts.payloads import damage_store
from tests.support.hosts.settings import BOTH, change, failures, init, settings
from tests.support.project import cli

pytestmark = pytest.mark.slow


def test_doctor_passes_after_init_and_says_when_the_hook_last_fired(project, claude):
    assert "modegate init" in failures()["hook"]
    init()
    claude.shell("ls")
    ran = cli("doctor")
    assert ran.code == 0, ran.out
    assert "ok    hook: denied" in ran.out and "ok    last fired: 20" in ran.out
    assert project.status()["run"] is None


def remove_hook(found):
    del found["hooks"]["PreToolUse"]


def narrow_hook(found):
    found["hooks"]["PreToolUse"][0]["matcher"] = "Write"


def move_interpreter(found):
    found.update(json.loads(json.dumps(found).replace(sys.executable, "/moved/python")))


def silence_hook(found):
    found["hooks"]["PreToolUse"][0]["hooks"][0]["command"] = "true # modegate hook claude-code"


@pytest.mark.parametrize("fault", [remove_hook, narrow_hook, move_interpreter, silence_hook])
def test_doctor_catches_a_hook_that_would_not_deny_and_init_mends_it(fault):
    init()
    sound = settings()
    change(fault)
    assert "modegate init" in failures()["hook"]
    init()
    assert settings() == sound


def test_doctor_names_a_python_that_moved_with_the_projects_folder():
    init()
    change(move_interpreter)
    assert "/moved/python, which is not there" in cli("doctor").out


def test_doctor_catches_a_dead_server_disabled_hooks_a_missing_tool_and_a_damaged_store(project):
    init()
    change(lambda found: found.update(disableAllHooks=True))
    change(move_interpreter, ".mcp.json")
    project.define(config={"gates": {"lint": {"run": "no-such-linter ."}}})
    project.set_mode("plan")
    damage_store(project)
    assert set(failures()) == {"trust", "mode tool", "gate lint", "journal"}


def test_doctors_advice_keeps_resident_mode():
    init("--resident")
    change(lambda found: found["hooks"].pop("Stop"))
    assert "--host claude-code --resident" in failures()["events"]


def test_doctor_catches_a_gate_that_is_not_set_up_and_a_default_workflow_that_is_broken(project):
    init()
    project.write({".modegate/config.yaml": "version: 1\ndefault_workflow: feature\n"})
    assert "warn  gate tests: feature needs it" in cli("doctor").out
    project.write({".modegate/modes/plan.md": "---\nmode: [\n---\n"})
    assert "plan.md" in failures()["workflow feature"]


def test_doctor_catches_an_untrusted_codex_folder_and_an_unguarded_worktree(project, tmp_path):
    init("--host", "codex")
    git(project.root, "worktree", "add", "--quiet", str(tmp_path / "other"))
    ran = cli("doctor")
    assert ran.code == 1 and "FAIL  trust" in ran.out and "/hooks" in ran.out
    assert "other is unguarded" in ran.out


@pytest.mark.parametrize("entry", [{"args": []}, "modegate", {"command": "modegate", "args": 1}])
def test_doctor_fails_a_malformed_server_entry(entry):
    init(*BOTH, "--host", "gemini")
    for name in (".mcp.json", ".gemini/settings.json"):
        change(lambda found: found["mcpServers"].update(modegate=entry), name)
    Path(".codex/config.toml").write_text(tomlkit.dumps({"mcp_servers": {"modegate": entry}}))
    checks = cli("doctor", "--json").json["checks"]
    assert [check["state"] for check in checks if check["check"] == "mode tool"] == ["failed"] * 3


def test_doctor_fails_a_malformed_hook_table():
    init()
    change(lambda found: found["hooks"].update(Stop=["stop.sh"]))
    assert "no hook for Stop" in failures("--host", "claude-code")["events"]


@pytest.mark.parametrize("added", [{"async": True}, {"if": "Bash(git *)"}])
def test_doctor_catches_a_hook_that_is_skipped_or_not_awaited_and_init_mends_it(added):
    init()
    sound = settings()
    change(lambda found: found["hooks"]["PreToolUse"][0]["hooks"][0].update(added))
    assert "modegate init" in failures()["events"]
    init()
    assert settings() == sound


@pytest.mark.parametrize("rule", ["mcp__modegate", "mcp__modegate__mode", "mcp__modegate__*"])
def test_doctor_catches_a_denied_mode_tool(project, rule):
    init()
    denied = {"permissions": {"deny": [rule, "mcp__docs"]}}
    project.write({".claude/settings.json": json.dumps(denied)})
    assert f"Remove `{rule}` from `permissions.deny`" in failures()["trust"]
