import pytest

from tests.support.definitions import Definitions


@pytest.fixture
def folder(tmp_path):
    return Definitions(tmp_path / "a project")
