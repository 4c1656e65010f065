import pytest

from tests.support.sealing import Team


@pytest.fixture
def team(tmp_path, monkeypatch):
    with Team(tmp_path / "the project") as made:
        monkeypatch.chdir(made.root)
        yield made
