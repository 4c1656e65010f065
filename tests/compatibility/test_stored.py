"""What a release stored must open whole in every later one. Never regenerate these folders.

Each holds one `feature` run, as a journal, an export and a seal, with the project that it sealed.
The journal also has an open run: the bare plan mode of the session "still-planning".
"""

import json
import shutil
from pathlib import Path

import pytest

from orchestrator import Orchestrator
from orchestrator.journal.home import state_home
from tests.support.gates import git
from tests.support.project import cli


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    git(tmp_path, "clone", "-q", str(request.param / "project.bundle"), "project")
    monkeypatch.chdir(tmp_path / "project")
    return request.param


def restore(stored):
    """Puts the journal in place, and returns the finished run's id."""
    Path(state_home()).mkdir()
    shutil.copy(stored / "journal.db", state_home())
    return events((stored / "export.jsonl").read_text())[0]["data"]["run"]


def events(text):
    return [json.loads(line) for line in text.splitlines()]


def verify(stored, *arguments):
    return cli("verify", *arguments, "--key", stored / "signing.pub")


def test_the_journal_opens_whole_and_verifies(stored):
    run = restore(stored)
    assert verify(stored, run).code == 0
    assert events(cli("export", run).out) == events((stored / "export.jsonl").read_text())
    assert cli("status", run, "--json").json["state"] == "finished"
    assert all(text in cli("show", run).out for text in ("Name the function", "Scanned in CI"))


def test_an_open_run_still_governs(stored):
    restore(stored)
    with Orchestrator() as orchestrator:
        agent = orchestrator.session("still-planning")
        assert agent.mode("current").output["active_mode"] == "plan"
        assert agent.decide("bash", {"command": "git log"}).verdict == "allow"
        assert agent.decide("bash", {"command": "touch a"}).rule == "block: filesystem.write"


def test_the_export_verifies_until_it_is_edited(stored, tmp_path):
    assert verify(stored, "--file", stored / "export.jsonl").code == 0
    edited = tmp_path / "edited.jsonl"
    edited.write_text((stored / "export.jsonl").read_text().replace("Scanned in CI", "Fine"))
    assert verify(stored, "--file", edited).code == 1


def test_the_seal_verifies_for_its_commit_alone(stored):
    seal = ["--seal", stored / "seal.json", "--require", "feature", "--allow-waivers"]
    assert verify(stored, *seal).code == 0
    assert verify(stored, *seal, "--commit", "HEAD~").code == 1
