"""A run with parallel units and a budget, as it was packed and as it ended. Never regenerate it.

In the pack, unit a is merged, b has strayed and is kept, c is to come, and `max_cost` is used up.
"""

from pathlib import Path

import pytest

from tests.support.gates import git
from tests.support.project import cli

FIXTURE = Path(__file__).parent / "parallel-1"
KEY = ("--key", FIXTURE / "signing.pub")


@pytest.fixture
def root(tmp_path, monkeypatch):
    git(tmp_path, "clone", "-q", str(FIXTURE / "project.bundle"), "clone")
    monkeypatch.chdir(tmp_path / "clone")
    return tmp_path / "clone"


def test_its_record_verifies_and_its_seal_does_for_the_merged_units_alone(root):
    assert cli("verify", "--file", FIXTURE / "export.jsonl", *KEY).code == 0
    for path, text in {"a.txt": "a\n", "b.txt": "b\n", "README.md": "# Calc\nmore\n"}.items():
        (root / path).write_text(text)
    for last, code in (("wrong\n", 1), ("c\n", 0)):
        (root / "c.txt").write_text(last)
        git(root, "add", "-A")
        git(root, "commit", "-qm", "The units")
        assert cli("verify", "--seal", FIXTURE / "seal.json", *KEY).code == code


@pytest.mark.slow
def test_its_pack_goes_on_with_the_kept_unit_and_the_budget(root):
    run = cli("unpack", FIXTURE / "run.pack", *KEY, "--json").json["run"]
    states = {"a": "merged", "b": "kept", "c": "pending"}
    assert cli("status", "--json").json["steps"][1]["units"] == states
    agent = '[ "$MODEGATE_UNIT" != c ] || echo c > c.txt'
    for code in (3, 0):  # a person adopts what b changed, and then raises the budget
        assert cli("approve").code == 0
        done = cli("run", "--resume", run, "--agent-command", agent)
        assert done.code == code, done.out + done.err
    assert "4 agents, at least 1,800 tokens in and 200 out, at least $1.25" in done.out
    assert (root / "b.txt").read_text() == "b\n" and cli("verify", run).code == 0
