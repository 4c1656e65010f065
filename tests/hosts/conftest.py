import pytest

from tests.support.hosts.calculator import make_repository
from tests.support.hosts.world import World


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "my répo")


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "world")
