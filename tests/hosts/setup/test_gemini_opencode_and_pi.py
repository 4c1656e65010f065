"""`init`, `uninstall` and `doctor` for Gemini CLI, opencode and pi."""

import sys
from pathlib import Path

import pytest

from orchestrator.hosts.setup import probes
from orchestrator.hosts.setup.install import install
from orchestrator.hosts.setup.project import Project
from tests.support.hosts.installers import FILES, set_up
from tests.support.project import cli

each = pytest.mark.parametrize("host", FILES)


@each
def test_init_can_be_repeated_and_uninstall_leaves_nothing(project, host):
    assert FILES[host] in cli("init", "--host", host).out
    assert install(Project(project.root), [host]) == []
    assert cli("uninstall").code == 0
    assert project.git("status", "--porcelain", "--ignored") == ""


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
