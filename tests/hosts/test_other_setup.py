"""`init`, `uninstall` and `doctor` for Gemini CLI, opencode and pi."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.hosts.setup import probes
from orchestrator.hosts.setup.install import install, installers
from orchestrator.hosts.setup.project import Project
from tests.support.project import cli

FILES = {
    "gemini": ".gemini/settings.json",
    "opencode": ".opencode/plugins/modegate.js",
    "pi": ".pi/extensions/modegate.js",
}
THEIRS = {
    "hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "audit.sh"}]}]},
    "mcpServers": {"docs": {"command": "docs"}},
    "security": {"environmentVariableRedaction": {"allowed": ["MINE"]}},
}
each = pytest.mark.parametrize("host", FILES)


@pytest.fixture(autouse=True)
def no_host_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GEMINI_", "OPENCODE_", "PI_")):
            monkeypatch.delenv(name)


def set_up(project, host):
    install(Project(project.root), [host])
    return installers(Project(project.root), [host])[0]


def failures(installer):
    return [finding.detail for finding in installer.findings() if finding.state == "failed"]


def save_for_user(name, settings):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


@each
def test_init_can_be_repeated_and_uninstall_leaves_nothing(project, host):
    assert FILES[host] in cli("init", "--host", host).out
    assert install(Project(project.root), [host]) == []
    assert cli("uninstall").code == 0
    assert project.git("status", "--porcelain", "--ignored") == ""


def test_the_users_gemini_settings_are_kept(project):
    project.write({FILES["gemini"]: json.dumps(THEIRS)})
    set_up(project, "gemini")
    merged = json.loads(Path(FILES["gemini"]).read_text())
    assert merged["hooks"]["BeforeTool"][0] == THEIRS["hooks"]["BeforeTool"][0]
    cli("uninstall")
    assert json.loads(Path(FILES["gemini"]).read_text()) == THEIRS


@each
def test_a_file_holds_this_machines_paths_only_while_git_ignores_it(project, host):
    set_up(project, host)
    assert sys.executable in Path(FILES[host]).read_text()
    assert FILES[host] not in project.git("status", "--porcelain", "--untracked-files=all")
    project.git("add", "--force", FILES[host])
    installer = set_up(project, host)
    assert str(Path(sys.executable).parent) not in Path(FILES[host]).read_text()
    assert installer.installed_server() == ["modegate", "mcp"]


@each
def test_doctor_sees_a_denial_and_catches_a_moved_interpreter_and_a_removed_hook(project, host):
    installer, path = set_up(project, host), Path(FILES[host])
    with probes.trial_run() as trial:
        assert probes.probe_hook(installer, trial).state == "ok"
        path.write_text(path.read_text().replace(sys.executable, "/moved/python"))
        assert "/moved/python" in probes.probe_hook(installer, trial).detail
        path.unlink()
        assert "no hook" in probes.probe_hook(installer, trial).detail


@pytest.mark.parametrize(("event", "status"), [("BeforeTool", 2), ("AfterAgent", 1)])
def test_g7_a_failing_gemini_hook_refuses_a_call_but_never_holds_a_stop(project, event, status):
    set_up(project, "gemini")
    command = json.loads(Path(FILES["gemini"]).read_text())["hooks"][event][0]["hooks"][0][
        "command"
    ]
    for broken in ("false", "/moved/python"):
        done = subprocess.run(command.replace(sys.executable, broken), shell=True)
        assert done.returncode == status


def test_doctor_catches_an_untrusted_gemini_folder_and_hooks_turned_off(project):
    installer, root = set_up(project, "gemini"), project.root
    assert "does not trust" in failures(installer)[0]
    rules = {str(root.parent / "sibling"): "TRUST_PARENT"}
    save_for_user(".gemini/trustedFolders.json", rules)
    assert failures(installer) == []
    save_for_user(".gemini/trustedFolders.json", {**rules, str(root): "DO_NOT_TRUST"})
    assert "does not trust" in failures(installer)[0]
    for switch in ({"enabled": False}, {"disabled": ["modegate"]}):
        save_for_user(".gemini/settings.json", {"hooksConfig": switch})
        assert failures(installer) == ["the hook is turned off"]


def test_doctor_catches_an_untrusted_pi_folder(project):
    installer = set_up(project, "pi")
    assert "does not trust" in failures(installer)[0]
    save_for_user(".pi/agent/trust.json", {str(project.root.parent): True})
    assert failures(installer) == []
    save_for_user(
        ".pi/agent/trust.json", {str(project.root.parent): True, str(project.root): False}
    )
    assert "does not trust" in failures(installer)[0]


def test_doctor_catches_an_edited_shim_and_an_opencode_that_loads_no_plugin(project, monkeypatch):
    installer, path = set_up(project, "opencode"), Path(FILES["opencode"])
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert failures(installer) == []
    path.write_text(path.read_text().replace("throw new Error(refusal)", "return"))
    assert "was edited" in failures(installer)[0]
    monkeypatch.setenv("OPENCODE_PURE", "1")
    assert failures(set_up(project, "opencode")) == [
        "OPENCODE_PURE is set, so opencode does not load our plugin"
    ]
