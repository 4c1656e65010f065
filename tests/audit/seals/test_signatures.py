"""A seal's approvals hold without trust in the machine that signed the seal."""

import json
from base64 import b64decode

import pytest

from orchestrator.engine.moves.statement import PAYLOAD_TYPE
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.support.approvers import Approvers
from tests.support.project import cli, ok

pytestmark = pytest.mark.slow

TWO = {"uses": "approval", "by": ["*@example.com"], "count": 2}


def test_g5_the_machines_key_cannot_stand_in_for_people(branch, tmp_path):
    people = Approvers(tmp_path / "keys")
    people.allow(branch.root, "ana", "ben")
    # With these line endings, the files on disk are not those of a commit.
    branch.write({".gitattributes": "*.bat eol=crlf\n", "run.bat": "rem\r\n"})
    branch.define(workflows={"named": {"steps": {"work": {"gates": [TWO]}}}})
    branch.git("push", "-q", "origin", "HEAD:main")

    def approved_run(text):
        branch.start("named")
        branch.write({"b.txt": text})
        for name in ("ana", "ben"):
            branch.approve(sign=people.key(name))
        file = branch.root / ok(branch.agent.mode("clear")).output["seal"]
        return file, b64decode(json.loads(file.read_text())["payload"])

    file, other = approved_run("other\n")
    file.unlink()
    branch.git("checkout", "b.txt")
    file, honest = approved_run("new\n")
    branch.commit()
    in_range = cli("verify", "--range", "origin/main..HEAD")
    assert in_range.code == 0 and "Signed by ana@example.com, ben@example.com" in in_range.out
    assert "was signed for tree" not in in_range.out

    def forged(change):
        statement = json.loads(honest)
        change(statement, statement["predicate"]["signatures"][0])
        file.write_text(json.dumps(signing.sign(state_home(), PAYLOAD_TYPE, statement)))
        branch.amend()
        ran = cli("verify", "--seal", file, "--require", "named")
        assert ran.code == 1
        return ran.out

    theirs = json.loads(other)["predicate"]["signatures"][0]
    assert "and has 0" in forged(lambda seal, row: seal["predicate"].pop("signatures"))
    assert cli("verify", "--range", "origin/main..HEAD").code == 1
    assert "and has 1" in forged(lambda _, row: row.update(count=1, answers=row["answers"][:1]))
    assert "counts once" in forged(lambda _, row: row.update(answers=row["answers"][:1] * 2))
    assert "another run" in forged(lambda _, row: row.update(theirs, request=row["request"]))
    other_files = json.loads(other)["subject"]
    assert "was signed for tree" in forged(lambda seal, _: seal.update(subject=other_files))

    # The base's revocation counts, though the branch has not seen it.
    file.write_text(json.dumps(signing.sign(state_home(), PAYLOAD_TYPE, json.loads(honest))))
    branch.amend()
    branch.teammate.push({".modegate/revoked_keys": people.public("ben")})
    branch.git("fetch", "-q")
    revoked = cli("verify", "--range", "origin/main..HEAD")
    assert revoked.code == 1 and "revoked" in revoked.out
