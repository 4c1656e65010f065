import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def search_path(project, monkeypatch, tmp_path):
    """No host that is on this machine is found, and neither is `modegate`."""
    (tmp_path / "bin").mkdir()
    for program in ("git", "sh"):
        found = (Path(folder, program) for folder in os.get_exec_path())
        (tmp_path / "bin" / program).symlink_to(next(filter(Path.exists, found)))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CODEX_HOME", raising=False)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
