"""Named approvals, with real keys and the real ssh-keygen."""

import json
import os
import subprocess

import pytest

from orchestrator.audit.verifying.checker import Checker
from orchestrator.audit.verifying.legality import Broken
from orchestrator.audit.web import approvals as web
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.errors import Refused
from orchestrator.hosts.hook import typed_commands
from orchestrator.journal import events
from orchestrator.journal.chain import canonical
from tests.support.approvers import Approvers, hand_in
from tests.support.driver import Stage, eventually, step
from tests.support.project import PLAN, cli, code_of, ok

pytestmark = pytest.mark.slow

TWO = {"uses": "approval", "by": ["*@example.com"], "count": 2}

FINDING = {"id": "f1", "severity": "major", "path": "b.txt", "line": 1, "message": "Say why"}


@pytest.fixture
def people(tmp_path):
    return Approvers(tmp_path / "their keys")


def waiting(branch, gate=TWO, config=None):
    """A run whose only step has done its work and waits at this gate."""
    branch.define(workflows={"named": {"steps": {"work": {"gates": [gate]}}}}, config=config)
    run = branch.start("named", "Edit")
    branch.write({"b.txt": "new\n"})
    return run, branch.agent.mode("clear")


def refusal(answer):
    with pytest.raises(Refused) as refused:
        hand_in(answer)
    return str(refused.value)


def replay(record):
    """Checks a record whose hashes were computed again."""
    checker = Checker()
    for e in record:
        checker.feed(
            events.read_event(checker.seq + 1, e.type, e.time, e.actor, e.data, checker.head)
        )


def test_g5_only_two_different_listed_people_approve(branch, people):
    more = [
        people.line("ana2", "ana@example.com"),
        people.line("ana2", "alias@example.com"),
        people.line("old", options='valid-before="20200101"'),
        people.line("early", options='valid-after="29990101"'),
        people.line("commits", options='namespaces="git"'),
        people.line("ben", options='namespaces="git,modegate",valid-before="29990101Z"'),
        people.line("guest", "guest@example.org"),
    ]
    people.allow(branch.root, "ana", "lost", more=more)
    branch.write({".modegate/revoked_keys": "\ufeff" + people.public("lost").replace("\n", "\r\n")})
    run, asked = waiting(branch)
    assert "signatures of 2 of: *@example.com" in asked.error["message"]
    assert "still needed: 2 of: ana@example.com, ben@example.com\n" in cli("status").out

    people.allow(branch.root, "ana", "late")  # the run keeps the list that it began with
    for name, cause in {
        "late": "is not in .modegate/allowed_signers",
        "old": "has expired",
        "early": "not yet valid",
        "commits": "namespace",
        "lost": "revoked",
        "guest": "may not answer",
    }.items():
        ran = cli("approve", "--sign", people.key(name))
        assert ran.code == 1 and cause in ran.err, name
    branch.git("checkout", ".modegate")

    first = cli("approve", "--sign", people.key("ana"))
    assert "b.txt" in first.out and "1 more of: ben@example.com. Each runs" in first.out
    for name in ("ana", "ana2"):
        assert "counts once" in cli("approve", "--sign", people.key(name)).err
    told = branch.agent.mode("clear").error["message"]
    assert "signed by ana@example.com. Signatures still needed: 1 more of: ben@" in told
    assert "`modegate approve`" not in told
    assert branch.status()["requests"][0]["signed_by"] == ["ana@example.com"]

    branch.git("config", "gpg.format", "ssh")
    branch.git("config", "user.signingkey", people.key("ben"))
    assert "Approved" in cli("approve").out
    ok(branch.agent.mode("clear"))
    assert cli("verify", run).code == 0
    assert "as it stands, signed by ana@example.com, ben@example.com" in cli("show", run).out


def test_a_person_signs_only_for_the_commit_that_they_read(branch, people):
    people.allow(branch.root, "ana", "ben")
    branch.seal({"earlier.txt": "A seal is in no signed tree.\n"})
    waiting(branch)
    branch.commit()
    sign = ("approve", "--sign", people.key("ana"), "--commit")
    assert "Nothing was signed" in cli(*sign, "HEAD~").err
    assert "no commit 'nowhere'" in cli(*sign, "nowhere").err
    assert branch.status()["requests"][0]["signed_by"] == []
    assert cli(*sign, "HEAD").code == 0
    assert branch.status()["requests"][0]["signed_by"] == ["ana@example.com"]


def test_g5_no_unsigned_route_gives_a_named_approval(branch, people):
    people.allow(branch.root, "ana", "ben")
    run, _ = waiting(branch)
    command = f"modegate approve {run} --sign KEY"
    for arguments in (["approve"], ["waive", "approval", "--reason", "In a hurry"]):
        ran = cli(*arguments)
        assert ran.code == 1 and command in ran.err
    with pytest.raises(Refused, match=command):
        branch.approve()
    assert cli("approve", "--sign", "missing").code == 2
    with pytest.raises(Refused, match=command):
        web.answer(run, [branch.status()["requests"][0]["id"]], True, "")
    with Engine() as engine, pytest.raises(Refused, match=command):
        caller = Caller("agent", str(branch.root))
        typed_commands._carry_out(Person(engine, "claude-code", caller), caller, "approve", "")

    # Nor does a record that says otherwise verify.
    branch.approve(sign=people.key("ana"))
    branch.approve(sign=people.key("ben"))
    *before, granted = branch.events()
    replay([*before, granted])
    for signatures in (None, granted.signatures[:1], granted.signatures[:1] * 2):
        granted.data = {**granted.data, "signatures": signatures}
        with pytest.raises(Broken, match="too few people"):
            replay([*before, granted])
    waiver = events.GateWaived(gate="approval", reason="", channel="cli")
    waiver.actor = "person:ana"
    with pytest.raises(Broken, match="cannot be waived"):
        replay([*before, waiver])


def test_g5_a_signature_serves_one_asking_of_one_request(branch, people):
    people.allow(branch.root, "ana", "ben")
    draft = {"tools": {"safe": ["filesystem.read"]}, "verify": ["plan", TWO]}
    branch.define({"draft": draft}, {"named": {"steps": {"draft": {}}}})

    def submit(goal):
        ok(branch.agent.mode("submit", name="plan", artifact=PLAN | {"goal": goal}))

    branch.start("named")
    submit("One")
    of_another_run = people.answer("ana")
    branch.abort()
    branch.start("named")
    submit("One")
    assert "no open request" in refusal(of_another_run)

    early, late = people.answer("ana"), people.answer("ben")
    hand_in(early)
    submit("Two")
    assert "no open request" in refusal(late)
    submit("One")
    assert "not what request" in refusal(people.answer("ana", lines=["Something harmless"]))
    assert "no open request" in refusal(late)
    assert branch.status()["requests"][0]["signed_by"] == []

    rejection, approval = people.answer("ana", False, "Not so"), people.answer("ben")
    flipped = canonical(json.loads(rejection["claim"]) | {"answer": "approve"})
    assert "not made for this answer" in refusal(rejection | {"claim": flipped})
    for junk in (None, {}, "x", {"claim": "[]", "signature": ""}, approval | {"signature": "é"}):
        assert "not a signed answer" in refusal(junk)
    assert hand_in(rejection).settled
    assert (
        "rejected by person:ana@example.com: Not so" in branch.agent.mode("clear").error["message"]
    )
    assert "no open request" in refusal(approval)

    # A request is recorded again when the agent comes to wait for it. Its signatures stay.
    submit("Three")
    early, late = people.answer("ana"), people.answer("ben")
    assert not hand_in(early).settled
    assert code_of(branch.agent.mode("clear")) == "approval_required"
    assert hand_in(late).settled
    ok(branch.agent.mode("clear"))
    assert cli("verify").code == 0


def test_anybody_listed_signs_a_plain_approval_even_through_an_agent(branch, people, monkeypatch):
    people.allow(branch.root, "ana")
    waiting(branch, "approval")
    assert "is not in" in refusal(people.answer("ben"))
    monkeypatch.setenv("SSH_AUTH_SOCK", socket := "agent.sock")  # a socket's path must be short
    monkeypatch.chdir(people.folder)
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            eventually(lambda: os.path.exists(socket))
            subprocess.run(["ssh-add", "-q", people.key("ana")], check=True)
            branch.approve(sign=f"key::{people.public('ana').strip()}")
        finally:
            agent.terminate()
    assert branch.events("approval.granted")[0].actor == "person:ana@example.com"


def test_certificates_and_a_binary_revocation_list(branch, people):
    for name in ("ana", "ben", "lost"):
        sign = ["-s", people.key("ca"), "-I", name, "-n", f"{name}@example.com"]
        subprocess.run(["ssh-keygen", "-q", *sign, f"{people.key(name)}.pub"], check=True)
    people.allow(branch.root, more=[people.line("ca", "*@example.com", "cert-authority")])
    revoke = ["-k", "-f", branch.root / ".modegate/revoked_keys", f"{people.key('lost')}.pub"]
    subprocess.run(["ssh-keygen", "-q", *revoke], check=True)
    waiting(branch)
    said = [
        cli("approve", "--sign", f"{people.key(name)}-cert.pub")
        for name in ("lost", "ana", "ana", "ben")
    ]
    assert [ran.code for ran in said] == [1, 0, 1, 0]
    assert "revoked" in said[0].err and "Approved" in said[3].out


def test_each_named_gate_has_its_own_approvers(branch, people):
    people.allow(branch.root, "ana", "ben")
    gates = [{"name": name, "uses": "approval", "by": f"{name}@*"} for name in ("ana", "ben")]
    branch.define(workflows={"named": {"steps": {"work": {"gates": gates}}}})
    branch.start("named")
    branch.agent.mode("clear")
    his = branch.status()["requests"][1]["id"]
    assert f"for gate ben', add --request {his}" in cli("approve", "--sign", people.key("ben")).err
    assert cli("approve", "--request", his, "--sign", people.key("ben")).code == 0
    assert code_of(branch.agent.mode("clear")) == "approval_required"
    branch.approve(sign=people.key("ana"))
    ok(branch.agent.mode("clear"))


def test_signed_files_are_asked_about_again_on_a_new_base(branch, people):
    people.allow(branch.root, "ana")
    waiting(branch, {"uses": "approval", "by": "ana@*"})
    branch.approve(sign=people.key("ana"))
    branch.commit()
    branch.teammate.push({"c.txt": "theirs\n"})
    branch.rebase()
    assert code_of(branch.agent.mode("clear")) == "approval_required"


def test_waivers_can_need_signatures(branch, people):
    people.allow(branch.root, "ana", "ben", "dev")
    config = {"waivers": {"by": ["*", "!dev@*"], "count": 2}}
    run, _ = waiting(branch, {"name": "check", "run": "false"}, config)
    asked = cli("waive", "check", "--reason", "It is down")
    assert asked.code == 3 and "2 of: ana@example.com, ben@example.com" in asked.err
    for name, reason, said in (
        ("dev", "It is down", "may not answer"),
        ("ben", "What I have not read", "with another reason"),
        ("ana", "It is down", "1 more of: ben@example.com"),
    ):
        assert said in cli("waive", "check", "--reason", reason, "--sign", people.key(name)).err
    assert code_of(branch.agent.mode("clear")) == "verification_failed"
    assert "It is down" in cli("approve", "--sign", people.key("ben")).out
    seal = ok(branch.agent.mode("clear")).output["seal"]
    branch.commit()
    assert cli("verify", run).code == 0
    verify = "verify", "--seal", seal, "--require", "named", "--allow-waivers"
    assert "as checked here: Waive gate check" in cli(*verify).out
    people.allow(branch.root, "ana")
    assert "The waiver of gate check needs the signatures of 2" in cli(*verify).out


def test_to_overrule_a_gate_needs_a_waivers_signatures(branch, people):
    people.allow(branch.root, "ana")
    waiting(branch, "verdict", {"waivers": {"count": 1}})
    objection = {"verdict": "request_changes", "summary": "Not yet", "findings": [FINDING]}
    ok(branch.reviewer.mode("submit", name="verdict", artifact=objection))
    assert "takes only signed approvals" in cli("approve").err
    branch.approve(sign=people.key("ana"))
    ok(branch.agent.mode("clear"))
    assert cli("verify").code == 0


def test_the_driver_asks_for_signatures_and_not_for_a_yes(branch, people, tmp_path, monkeypatch):
    people.allow(branch.root, "ana")
    stage = Stage(branch, tmp_path / "stage")
    stage.define({"code": step("build") | {"gates": [TWO | {"count": 1}]}})
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    ran = stage.run(code="echo new > b.txt")
    assert ran.code == 3 and "1 of: ana@example.com" in ran.out and "--sign KEY" in ran.out
    assert cli("approve", "--yes", "--sign", people.key("ana")).code == 0
    assert stage.resume().code == 0


def test_g5_an_agent_cannot_sign(branch):
    branch.start("quick")
    for command in (
        "ssh-keygen -Y sign -n modegate -f key claim",
        "echo x | /usr/bin/ssh-keygen -f key -qYsign -n $N",
        "env A=1 ssh-keygen -Y $WHAT -f key",
        "sh -c 'ssh-keygen -f key -n modegate -Y sign'",
        "some-wrapper ssh-keygen -Y sign -f key",
        """python -c 'import subprocess; subprocess.run(["ssh-keygen", "-Y", "sign"])'""",
        "modegate approve --sign key --store postgresql://db/audit",
        "cat key.pub >> .modegate/allowed_signers",
        "rm .modegate/revoked_keys",
    ):
        decision = branch.agent.decide("bash", {"command": command})
        assert decision.rule in ("people-only", "protected-path"), command
    for command in ("ssh-keygen -t ed25519 -f test-key", "ssh-keygen -Y verify -f a -s sign"):
        assert branch.agent.decide("bash", {"command": command}).verdict == "allow"


def test_an_agent_cannot_point_a_status_at_another_store(branch):
    branch.set_mode("plan")
    assert branch.agent.decide("bash", {"command": "modegate status"}).verdict == "allow"
    assert branch.agent.decide("bash", {"command": "PGHOST=x modegate status"}).verdict != "allow"


def test_check_finds_a_gate_that_too_few_could_approve(branch, people):
    old = people.line("old", options='valid-before="20200101"')
    bad = ["ben\n", people.line("ben", "b\0en@example.com")]
    people.allow(branch.root, "ana", more=[people.line("ana2", "ana@example.com"), old, *bad])
    branch.define(workflows={"named": {"steps": {"work": {"gates": [TWO]}}}})
    for said in (cli("check").out, cli("start", "named").err):
        assert "only ana@example.com can sign" in said and "allowed_signers:4" in said
        assert "allowed_signers:5" in said
