import pytest

from tests.support.driver import Stage


@pytest.fixture
def stage(project, tmp_path):
    return Stage(project, tmp_path / "the stage")
