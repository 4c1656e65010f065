"""The first formats of a policy, a pin, an observed record and a notice. Never regenerate them."""

import json
from pathlib import Path

import pytest

from tests.support.gates import git
from tests.support.notices import Inbox
from tests.support.project import cli

STORED = Path(__file__).parent / "organisation-1"


@pytest.mark.slow
def test_a_seal_with_a_policy_a_bundle_and_a_signed_waiver_verifies(tmp_path, monkeypatch):
    for name in ("rules", "project"):
        git(tmp_path, "clone", "-q", str(STORED / f"{name}.bundle"), name)
    monkeypatch.chdir(tmp_path / "project")
    options = ("--require", "ship", "--allow-waivers", "--policy", STORED / "policy.yaml")
    ran = cli("verify", "--range", "HEAD~..HEAD", *options)
    assert ran.code == 0, ran.out + ran.err
    for title in ("Waive gate check", "Approve the work as it stands"):
        assert f"Signed by ana@example.com: {title}" in ran.out


@pytest.mark.parametrize(("name", "observed"), [("signed", False), ("observed", True)])
def test_a_stored_record_is_whole_and_passes_only_if_it_was_governed(name, observed):
    ran = cli("verify", "--file", STORED / f"{name}.jsonl", "--key", STORED / "signing.pub")
    assert ran.code == observed and ("It was only observed" in ran.out) == observed
    assert "signed by" in ran.out.lower()


def test_a_notice_keeps_its_keys(branch, tmp_path):
    inbox = Inbox(tmp_path / "inbox")
    branch.define(config={"notify": inbox.command})
    branch.seal({"b.txt": "new\n"}, commit=False)
    [notice], stored = inbox.wait_for(1), json.loads((STORED / "notice.json").read_text())
    assert {key: type(notice[key]) for key in stored} == {k: type(v) for k, v in stored.items()}
    assert (notice["format"], notice["event"]) == (stored["format"], stored["event"])
