"""A policy, a bundle and observing, where they meet each other and runs that split or travel."""

import json
from threading import Event

import pytest

from orchestrator import Orchestrator
from orchestrator.engine.driver.folder import Options
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import Refused
from orchestrator.temporal import turns
from orchestrator.temporal.messages import Turn
from orchestrator.temporal.store import RunStore
from tests.support import units
from tests.support.approvers import Approvers
from tests.support.bundles import Bundle
from tests.support.definitions import mode
from tests.support.driver import Stage
from tests.support.machines import Machine, own_key
from tests.support.notices import Inbox
from tests.support.project import cli, code_of, ok

pytestmark = pytest.mark.slow


def shell(session, command):
    return session.decide("bash", {"command": command})


def sharing(branch, tmp_path, **config):
    """The branch and its base use a bundle's `ship`."""
    branch.define(config={"bundles": {"acme": Bundle(tmp_path / "rules").pin}, **config})
    assert cli("bundle", "fetch").code == 0
    branch.git("push", "-q", "origin", "HEAD:main")


@pytest.mark.parametrize(
    ("modes", "steps", "said"),
    [
        ({}, {"build": {"skip": {"secrets": "Noisy"}}}, "is skipped"),
        ({}, {"build": {"when": "not change.docs_only"}}, "may not run"),
        ({}, {"build": {"mode": "work"}}, "no step has one"),
        ({"build": {"default_action": "allow"}}, {}, "no step has one"),
        ({}, {"more": {"mode": "work", "needs": "build", "when": "change.docs_only"}}, None),
    ],
)
def test_a_project_cannot_adapt_a_required_gate_out_of_a_bundle(
    branch, tmp_path, policies, modes, steps, said
):
    sharing(branch, tmp_path, observe=True)
    branch.define(modes, {"ship": {"extends": "ship", "steps": steps}})
    assert cli("check").code == 0
    policies.named(require=["secrets"])
    ran = cli("start", "ship")
    assert ran.code == (2 if said else 0), ran
    assert not said or (said in ran.err and "the organisation's policy" in ran.err)


@pytest.mark.parametrize("move", [("clear", None), ("set", "last")])
def test_an_observed_run_takes_no_short_cut_with_a_protected_change(branch, policies, move):
    policies.named(protect=["a.txt"])
    steps = {"work": {}, "next": {"mode": "work", "needs": "work"}}
    steps["last"] = {"mode": "work", "needs": "next"}
    branch.define(workflows={"long": {"steps": steps}}, config={"observe": True})
    branch.start("long")
    branch.write({"a.txt": "changed by a program\n"})
    assert "organisation protects" in branch.agent.mode(move[0], name=move[1]).error["message"]
    ok(branch.agent.mode("current"))
    branch.git("checkout", "a.txt")
    ok(branch.agent.mode(move[0], name=move[1]))


def test_a_policy_that_protects_the_rules_leaves_room_for_the_seal(branch, policies):
    policy = policies.named(protect=[".modegate/**"])
    seal = f".modegate/seals/{branch.seal({'b.txt': 'new'})}.json"
    for what in (("--seal", seal), ("--range", "origin/main..HEAD")):
        ran = cli("verify", *what, "--policy", policy)
        assert ran.code == 0, ran.out


@pytest.mark.parametrize("observed", [False, True])
def test_a_unit_built_apart_cannot_bring_a_protected_change_in(
    project, tmp_path, policies, observed
):
    policies.named(protect=["*.lock.md"], block=["git.push"])
    project.define(config={"observe": observed})
    stage = Stage(project, tmp_path / "stage")
    plan = [units.unit("a", writes=["a.txt", "a*.md"]), units.unit("b")]
    units.begin(stage, plan, "false" if observed else "true")
    ran = units.drive(
        stage,
        *("--jobs", "2"),
        a=f"{units.WRITE}; if [ $TRY = 1 ]; then echo x > a.lock.md; else rm -f a.lock.md; fi",
    )
    assert ran.code == 0, ran.out + ran.err
    assert sorted(units.started(stage)) == ["a", "a", "b"]
    assert sorted(units.merged(stage)) == ["a", "b"]
    assert not (project.root / "a.lock.md").exists()
    assert ("Observed only" in ran.out) == observed
    assert cli("show", "--json").json["verification"]["ok"]


def test_a_packed_run_keeps_its_policy_its_bundle_and_its_mark(branch, tmp_path, policies):
    sharing(branch, tmp_path, observe=True)
    policies.named(block=["deploy.production"])
    run, file = branch.start("ship", "Edit"), tmp_path / "run.pack"
    assert cli("pack", "--output", file).code == 0
    policies.unset()
    other, key = Machine(branch.remote), own_key()  # it has neither the policy nor the bundle
    assert "Observed only" in other.cli("unpack", file, "--key", key).out
    with other.logged_in(), Orchestrator(other.root) as there:
        agent = there.session("there")
        assert shell(agent, "terraform apply").rule == "organisation block: deploy.production"
        assert shell(agent, "git push").verdict == "allow"
        its_own = policies.named("{}", name="its own.yaml")
        assert shell(agent, f"rm '{its_own}'").verdict == "deny"
        ran = cli("run", "--resume", run, "--agent-command", "echo new > b.txt")
        assert ran.code == 0 and "Observed only" in ran.out, ran
        assert cli("verify", run).code == 1
    assert not (other.root / ".modegate/seals").exists()


def test_a_worker_keeps_to_its_policy_notifies_and_needs_no_bundle(branch, tmp_path, policies):
    inbox = Inbox(tmp_path / "inbox")
    sharing(branch, tmp_path, notify=inbox.command)
    policy = policies.named(protect=["a.txt"])
    run = branch.start("ship", "Edit")
    with Engine() as engine:
        RunStore(branch.root, engine.home, []).save(engine, run, {}, None)
    machine = Machine(branch.remote)
    tried = tmp_path / "tried"
    agent = f"echo new > b.txt; git checkout a.txt; [ -e '{tried}' ] || rm a.txt; touch '{tried}'"
    store = RunStore(machine.root, str(machine.home), [])
    post = turns.Post(store, Options(agent_command=agent), None, lambda run, news: None)
    with machine.logged_in():
        policies.named(name="stricter.yaml", protect=["a.txt"], block=["git.push"])
        with pytest.raises(Refused, match=r"began without: block: git\.push"):
            turns.take(post, Turn(run, 0, 30, "one"), Event())
        policies.unset()
        assert turns.take(post, Turn(run, 0, 30, "two"), Event()).state == "finished"
        [notice] = inbox.wait_for(1)
        assert (notice["event"], notice["project"]) == ("finished", "the project remote")
        assert cli("unpack", run, "--remote").code == 0
        machine.commit()
        ran = cli("verify", "--range", "origin/main..HEAD", "--policy", policy, "--json")
    assert (machine.root / "a.txt").exists()
    assert json.dumps(ran.json["problems"]).count("does not count") == 1  # the worker's key is new


@pytest.mark.parametrize("observed", [False, True])
def test_g5_an_agent_can_neither_sign_nor_list_a_key(branch, observed):
    branch.define(config={"observe": observed})
    branch.start("quick")
    listed = ".modegate/allowed_signers"
    (branch.root / "link").symlink_to(listed)
    for command in (
        "ssh-keygen -Y sign -n modegate -f key claim",
        "modegate approve --sign key",
        "modegate waive check --reason x --sign key",
        "modegate reject 1 --store postgresql:///audit",
        "modegate bundle update --yes",
        "modegate trust",
        f"sed -i 1d {listed}",
        f"cat key.pub | tee -a {listed}",
        "cd .modegate && cp ../key.pub allowed_signers",
        "cat key.pub >> link",
        f"git checkout other -- {listed}",
        f"git mv {listed} old",
    ):
        for session in (branch.agent, branch.agent.subagent("s", "helper")):
            assert shell(session, command).verdict == "deny", command
    for tool in ("write_file", "edit_file"):
        assert branch.agent.decide(tool, {"file_path": listed}).verdict == "deny"


def test_g5_a_key_that_the_branch_lists_for_itself_does_not_count_in_ci(branch, tmp_path):
    people = Approvers(tmp_path / "keys")
    people.allow(branch.root, "ana")
    gates = [{"uses": "approval", "by": "*@example.com"}]
    branch.define(workflows={"named": {"steps": {"work": {"gates": gates}}}})
    branch.git("push", "-q", "origin", "HEAD:main")
    people.allow(branch.root, "ana", "mallory")  # while no run is open
    branch.start("named")
    branch.write({"b.txt": "new\n"})
    branch.approve(sign=people.key("mallory"))
    ok(branch.agent.mode("clear"))
    branch.commit()
    ran = cli("verify", "--range", "origin/main..HEAD")
    assert ran.code == 1 and "is not in .modegate/allowed_signers" in ran.out


def test_no_signatures_waive_what_the_policy_makes_unwaivable(branch, tmp_path, policies):
    people = Approvers(tmp_path / "keys")
    people.allow(branch.root, "ana")
    branch.define(config={"waivers": {"by": "*"}})
    policies.named(unwaivable=["command"])
    branch.start("quick")
    branch.write({"broken": ""})
    ran = cli("waive", "check", "--reason", "In a hurry", "--sign", people.key("ana"))
    assert ran.code == 1 and "the organisation's policy" in ran.err
    assert not branch.status()["requests"]
    assert code_of(branch.agent.mode("clear")) == "verification_failed"


def test_a_bundles_update_that_the_policy_would_refuse_moves_no_pin(branch, tmp_path, policies):
    rules = Bundle(tmp_path / "rules")
    branch.define(config={"bundles": {"acme": rules.pin}})
    assert cli("bundle", "fetch").code == 0
    policies.named(require=["secrets"])  # which the project's own workflows lack already
    rules.publish({"modes/build.md": mode(default_action="allow", verify=["seal"])})
    ran = cli("bundle", "update", "--yes")
    assert ran.code == 1 and "- gate secrets" in ran.out and "organisation's policy" in ran.out
    assert not branch.git("status", "--porcelain")


def test_signatures_travel_in_a_pack_and_hold_an_observed_run_if_unwaivable(
    branch, tmp_path, policies
):
    people = Approvers(tmp_path / "keys")
    people.allow(branch.root, "ana", "ben")
    workflows = {"named": {"steps": {"work": {"gates": [{"uses": "approval", "count": 2}]}}}}
    branch.define(workflows=workflows, config={"observe": True})
    branch.git("push", "-q", "origin", "HEAD:main")
    policies.named(unwaivable=["approval"])
    run, file = branch.start("named"), tmp_path / "run.pack"
    branch.write({"b.txt": "new\n"})
    assert code_of(branch.agent.mode("clear")) == "approval_required"
    branch.approve(sign=people.key("ana"))
    assert cli("pack", "--output", file).code == 0

    other = Machine(branch.remote)
    assert "1 more of: ben@example.com" in other.cli("unpack", file, "--key", own_key()).out
    assert "counts once" in other.cli("approve", "--sign", people.key("ana")).err
    assert other.cli("approve", "--sign", people.key("ben")).code == 0
    assert other.cli("run", "--resume", run, "--agent-command", "false").code == 0


def test_a_grant_for_the_run_does_not_reach_what_the_policy_protects(branch, policies):
    policies.named(protect=["*.lock"])
    branch.define({"work": {"default_action": "confirm", "verify": ["seal"]}})
    branch.start("quick")
    assert shell(branch.agent, "npm run build").verdict == "ask"
    branch.approve(for_run=True)
    assert shell(branch.agent, "npm run build").verdict == "allow"
    assert shell(branch.agent, "npm run build > a.lock").rule == "organisation protect: *.lock"
