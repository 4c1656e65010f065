import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from orchestrator.engine.people_only import SESSION_VARIABLES
from orchestrator.policy.sensitive import MOVED_SETTINGS
from tests.support.plugins import install  # noqa: F401 (a fixture)
from tests.support.project import Project
from tests.support.sealing import Branch

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the modules and tests again


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees the user's state, definitions or git settings, or an agent's session."""
    folder = tmp_path_factory.mktemp("user")
    (folder / "home").mkdir()
    # Toolchains that are found through the home folder must still be found.
    for name, default in (("RUSTUP_HOME", "~/.rustup"), ("CARGO_HOME", "~/.cargo")):
        monkeypatch.setenv(name, os.environ.get(name, os.path.expanduser(default)))
    monkeypatch.setenv("HOME", str(folder / "home"))
    monkeypatch.setenv("MODEGATE_HOME", str(folder / "state"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("SHELL", "/bin/bash")
    moved = (*MOVED_SETTINGS, "CLAUDE_CODE_SHELL", "CLAUDE_PROJECT_DIR", "XDG_CONFIG_HOME")
    for name in (*SESSION_VARIABLES, *moved, "MODEGATE_DEBUG", "MODEGATE_POLICY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A small committed repository whose `feature` gates all work, as the current folder."""
    with Project(tmp_path / "the project") as made:
        monkeypatch.chdir(made.root)
        yield made


@pytest.fixture
def branch(tmp_path, monkeypatch):
    """A project on a branch, with a remote, a teammate and a workflow that takes a moment."""
    with Branch(tmp_path / "the project") as made:
        monkeypatch.chdir(made.root)
        yield made
