"""What only Gemini CLI's set-up has to get right."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.hosts.installers import FILES, failures, save_for_user, set_up
from tests.support.project import cli

THEIRS = {
    "hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "audit.sh"}]}]},
    "mcpServers": {"docs": {"command": "docs"}},
    "security": {"environmentVariableRedaction": {"allowed": ["MINE"]}},
}


def test_the_users_gemini_settings_are_kept(project):
    project.write({FILES["gemini"]: json.dumps(THEIRS)})
    set_up(project, "gemini")
    merged = json.loads(Path(FILES["gemini"]).read_text())
    assert merged["hooks"]["BeforeTool"][0] == THEIRS["hooks"]["BeforeTool"][0]
    cli("uninstall")
    assert json.loads(Path(FILES["gemini"]).read_text()) == THEIRS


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
