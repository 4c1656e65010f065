import json
import os
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from orchestrator.hosts.claude_code import managed
from orchestrator.hosts.codex import install as codex
from orchestrator.hosts.setup import machine
from orchestrator.hosts.setup.install import INSTALLERS, in_force, install, installers, uninstall
from orchestrator.hosts.setup.project import Project
from orchestrator.hosts.setup.user import check_not_twice, set_up_for_user
from tests.support.hosts.installers import save_for_user, set_up


def details(installer, check):
    return " ".join(found.detail for found in installer.findings() if found.check == check)


@pytest.mark.parametrize(
    "settings", [{"allowManagedHooksOnly": True}, {"allowedMcpServers": [{"serverName": "a"}]}]
)
def test_doctor_names_claude_codes_managed_settings(project, tmp_path, monkeypatch, settings):
    monkeypatch.setattr(managed, "FOLDER", tmp_path)
    claude = set_up(project, "claude-code")
    assert details(claude, "managed") == ""
    (tmp_path / "managed-settings.json").write_text(json.dumps(settings))
    assert next(iter(settings)) in details(claude, "managed")


def test_doctor_names_a_mod(project):
    save_for_user(".claude/plugins/cache/m/pane/1/hooks/hooks.json", {"modules": ["./a.js"]})
    assert "pane" in details(set_up(project, "claude-code"), "mods")


def test_doctor_names_an_old_codex_and_its_requirements(project, tmp_path, monkeypatch):
    (tmp_path / "codex").write_text("#!/bin/sh\necho codex-cli 0.99.0\n")
    (tmp_path / "codex").chmod(0o755)
    (tmp_path / "requirements.toml").write_text("allow_managed_hooks_only = true\n")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(codex, "REQUIREMENTS", tmp_path / "requirements.toml")
    installer = set_up(project, "codex")
    assert "workdir" in details(installer, "version")
    assert "allow_managed_hooks_only" in details(installer, "managed")


def test_doctor_names_a_state_folder_on_a_network_disk(monkeypatch):
    disks = [SimpleNamespace(mountpoint=m, fstype=t) for m, t in (("/", "ext4"), ("/net", "nfs4"))]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: disks)
    assert [len([*machine.check_state_disk(home)]) for home in ("/net/me", "/network")] == [1, 0]


@pytest.mark.parametrize("host", INSTALLERS)
def test_a_users_set_up_covers_a_project_and_comes_out_whole(project, host):
    here = Project(project.root)
    assert set_up_for_user([host], resident=False).changed
    assert install(here, [host]) == []
    installer = in_force(installers(here, [host])[0])
    assert installer.installed_hook() and installer.installed_server()
    uninstall(Project(Path.home(), user=True), [host])
    assert list(Path.home().iterdir()) == []

    own = set_up(project, host)
    set_up_for_user([host], resident=False)
    assert "judged twice" in next(check_not_twice(own)).detail
