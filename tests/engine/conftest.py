import pytest

from tests.support.driver import Stage
from tests.support.project import cli
from tests.support.team import Team


@pytest.fixture
def stage(project, tmp_path):
    """Whatever a test has the driver do, the record that it leaves must verify."""
    made = Stage(project, tmp_path / "the stage")
    yield made
    if made.id:
        verified = cli("verify", made.id)
        assert verified.code == 0, verified.out + verified.err


@pytest.fixture
def team(tmp_path, monkeypatch):
    """A project with a remote, a teammate who pushes to it, and a workflow with a review."""
    with Team(tmp_path / "shop") as made:
        monkeypatch.chdir(made.root)
        yield made
