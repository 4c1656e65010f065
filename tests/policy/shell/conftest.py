import pytest

from orchestrator.policy.shell.analysis import analyse
from tests.policy.shell.scratch import Scratch


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    return Scratch(tmp_path_factory.mktemp("scratch"))


@pytest.fixture
def effects(scratch):
    """A command's effects in the scratch repository, as text with paths relative to it."""

    def effects(command, taught=None):
        found = analyse(command, str(scratch.repo), taught or {})
        shown = (str(e)[:-1] + "/**)" if e.recursive else str(e) for e in found)
        return {text.replace(f"{scratch.repo}/", "") for text in shown}

    return effects
