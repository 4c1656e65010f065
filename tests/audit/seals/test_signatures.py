"""A seal's approvals hold without trust in the machine that signed the seal."""

import json
from base64 import b64decode

import pytest

from orchestrator.engine.moves import gates
from orchestrator.engine.moves.statement import PAYLOAD_TYPE
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.support.approvers import Approvers
from tests.support.project import cli, ok
from tests.support.sealing import CHECK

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


def test_g5_a_machine_that_asks_about_no_files_gets_no_approval_of_them(
    branch, tmp_path, monkeypatch
):
    people = Approvers(tmp_path / "keys")
    people.allow(branch.root, "ana")
    branch.define(workflows={"named": {"steps": {"work": {"gates": [TWO | {"count": 1}]}}}})
    monkeypatch.setattr(gates, "committed_tree", lambda *_: "")

    def work():
        branch.write({"b.txt": "new\n"})
        branch.approve(sign=people.key("ana"))

    seal = f".modegate/seals/{branch.seal(work, 'named')}.json"
    ran = cli("verify", "--seal", seal, "--require", "named")
    assert ran.code == 1 and "was signed for no files" in ran.out


def test_g5_a_branch_from_an_older_commit_needs_the_approvers_of_the_base(branch, tmp_path):
    people = Approvers(tmp_path / "keys")
    people.allow(branch.root, "ana", "ben")
    one = TWO | {"count": 1}
    branch.define(workflows={"named": {"steps": {"work": {"gates": [one, CHECK]}}}})
    branch.git("push", "-q", "origin", "HEAD:main")

    def work():
        branch.write({"b.txt": "new\n"})
        branch.approve(sign=people.key("ana"))
        branch.waive("check", "Slow")

    branch.seal(work, "named")
    later = {"name": "security", **one}
    for listed, config, said in (
        ([one], {"protect": ["x"]}, None),
        ([one], {"waivers": {"by": "*"}}, "The waiver of gate check"),
        ([TWO], {}, "and has 1"),
        ([one | {"by": ["*", "!ana@*"]}], {}, "ana@example.com may not answer"),
        ([one, later], {}, "Gate security of step work needs"),
    ):
        flow = {"name": "named", "steps": {"work": {"gates": listed}}}
        files = {"workflows/named.yaml": flow, "config.yaml": {"version": 1, **config}}
        branch.teammate.push({f".modegate/{name}": json.dumps(files[name]) for name in files})
        branch.git("fetch", "-q")
        ran = cli("verify", "--range", "origin/main..HEAD", "--allow-waivers")
        assert ran.code == bool(said), ran.out
        assert not said or (said in ran.out and "older rules than origin/main" in ran.out)
