"""docs/approvals.md: its workflow runs, and its signature verifies with ssh-keygen alone."""

import os
import shutil
import subprocess

import pytest

from tests.docs.test_pages import ROOT, blocks
from tests.support.approvers import Approvers
from tests.support.hosts.world import require
from tests.support.project import cli, ok

PAGE = ROOT / "docs/approvals.md"


@pytest.mark.host
def test_a_signature_verifies_with_ssh_keygen_alone(branch, tmp_path):
    require(shutil.which("jq"), "jq is not installed")
    people = Approvers(tmp_path / "keys")
    people.allow(branch.root, "ana", "ben")
    workflow, config, _ = blocks(PAGE, "yaml")
    branch.write({".modegate/workflows/signed.yaml": workflow.replace("code:", "work:")})
    branch.write({".modegate/config.yaml": config.replace("security.", "")})
    branch.commit()
    assert cli("check").code == 0
    branch.start("signed")
    branch.write({"b.txt": "new\n"})
    for name in ("ana", "ben"):
        branch.approve(sign=people.key(name))
    env = {**os.environ, "SEAL": ok(branch.agent.mode("clear")).output["seal"]}

    def checked():
        script = blocks(PAGE, "sh")[-1]
        return subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)

    assert checked().stdout.startswith('Good "modegate" signature for ana@example.com')
    people.allow(branch.root, "ben")
    assert checked().returncode != 0
