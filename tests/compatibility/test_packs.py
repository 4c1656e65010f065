"""A pack of format 1, written while its run waited for a person. Never regenerate it."""

import os
from pathlib import Path

from tests.support.gates import git
from tests.support.project import cli

FIXTURE = Path(__file__).parent / "pack-1"


def test_a_pack_of_format_1_goes_on_to_a_seal(tmp_path, monkeypatch):
    git(tmp_path, "clone", "-q", str(FIXTURE / "project.bundle"), "clone")
    monkeypatch.chdir(root := tmp_path / "clone")
    run = cli("unpack", FIXTURE / "run.pack", "--key", FIXTURE / "signing.pub", "--json").json
    assert run["state"] == "waiting"
    assert sorted(os.listdir(root)) == [".git", ".modegate", "a.txt", "c.txt", "raw.bin"]
    assert (root / "raw.bin").read_bytes() == b"\0\1" and os.access(root / "a.txt", os.X_OK)
    assert cli("approve").code == 0
    assert cli("run", "--resume", run["run"], "--agent-command", "false").code == 0
    git(root, "add", "-A")
    git(root, "commit", "-qm", "The rest")
    assert cli("verify", "--seal", f".modegate/seals/{run['run']}.json").code == 0
    assert cli("verify", run["run"]).code == 0
