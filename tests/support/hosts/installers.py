"""Setting up Gemini CLI, opencode or pi, and asking its installer what is wrong."""

import json
from pathlib import Path

from orchestrator.hosts.setup.install import install, installers
from orchestrator.hosts.setup.project import Project

FILES = {
    "gemini": ".gemini/settings.json",
    "opencode": ".opencode/plugins/modegate.js",
    "pi": ".pi/extensions/modegate.js",
}


def set_up(project, host):
    install(Project(project.root), [host])
    return installers(Project(project.root), [host])[0]


def failures(installer):
    return [finding.detail for finding in installer.findings() if finding.state == "failed"]


def save_for_user(name, settings):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))
