import pytest

from tests.support.machines import Machine
from tests.support.organisation import policies  # noqa: F401 (a fixture)


@pytest.fixture
def other(branch):
    return Machine(branch.remote)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "the run.pack"
