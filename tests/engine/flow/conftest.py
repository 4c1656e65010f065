import pytest

from tests.support.flows import Flow
from tests.support.project import cli


@pytest.fixture
def flow(project, tmp_path, monkeypatch):
    """Whatever a test does, the record that it leaves must verify, and must show."""
    monkeypatch.setenv("TRACE", str(tmp_path / "trace"))
    yield Flow(project, tmp_path / "trace")
    if project.status()["run"]:
        for command in ("verify", "show", "status"):
            ran = cli(command)
            assert ran.code == 0, ran.out + ran.err
