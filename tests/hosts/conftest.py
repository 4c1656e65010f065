import os

import pytest

from orchestrator.journal.home import state_home
from tests.support.hosts.calculator import FILES
from tests.support.hosts.payloads import Session
from tests.support.hosts.world import World
from tests.support.project import Project


@pytest.fixture
def repo(tmp_path):
    """A repository with nothing of Modegate's in it."""
    with Project(tmp_path / "my répo", FILES) as made:
        yield made.root


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "world", state_home())


@pytest.fixture
def claude(project):
    return Session("claude-code", project.root)


@pytest.fixture
def codex(project):
    return Session("codex", project.root, turn_id="turn-1")


@pytest.fixture(autouse=True)
def no_host_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GEMINI_", "OPENCODE_", "PI_")):
            monkeypatch.delenv(name)
