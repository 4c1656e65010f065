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
        shown = (str(effect) + "/**" * effect.recursive for effect in found)
        return {
            text.replace(f"{scratch.repo}/", "").replace(str(scratch.repo), ".") for text in shown
        }

    return effects
