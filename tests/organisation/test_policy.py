"""An organisation's policy, from its file to a seal that CI holds to it."""

import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from orchestrator.errors import BadInput, Refused
from tests.support.project import cli, code_of, ok

pytestmark = pytest.mark.slow
PAGE = (Path(__file__).parents[2] / "docs/organisation.md").read_text()
ANYTHING = {"default_action": "allow"}


def shell(session, command):
    return session.decide("bash", {"command": command})


def test_the_documented_policy_fits_the_schema_and_the_built_in_workflows(project, policies):
    text = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]
    jsonschema.validate(yaml.safe_load(text), cli("schema", "policy").json)
    path = policies.named("\ufeff" + text.replace("\n", "\r\n"))
    assert cli("check").code == 0
    shown = re.search(r"```text\n(.*?) \.\.\.\n", PAGE)[1]
    explained = cli("explain", "--mode", "code", "--shell", "git push --force", "--json").json
    assert explained["reason"].startswith(shown.replace("/etc/modegate/policy.yaml", str(path)))
    assert f"its policy in {path} is in force" in cli("doctor", "--json").out
    assert cli("start", "feature").code == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, ":1:1: error: in the organisation's policy, the file is missing"),
        ("# nothing\n", "the file holds nothing"),
        ("block: [a\n", "[syntax]"),
        ("blok: []\n", ":1:1: error: in the organisation's policy, unknown key 'blok'; did you"),
        ("require:\n  - test\n", ":2:5: error: in the organisation's policy, there is no kind"),
        ("block: [git.psuh]\n", ":1:9: error: in the organisation's policy, there is no capab"),
        ("block: [deploy]\n", "'deploy' alone is no capability; choose from deploy.production"),
        ("block: [bash, grep, terraform]\n", ":1:21: error: in the organisation's policy, 'terra"),
        ("block: [mode]\n", "every run needs 'mode'"),
        ("protect: ['!a']\n", "cannot be negated"),
        ("min_version: 0.2\n", "put it in quotes"),
        ("min_version: soon\n", "is not a version"),
        ("min_version: '99.1'\n", "needs Modegate 99.1 or later"),
    ],
)
def test_a_policy_that_cannot_be_kept_stops_every_start_and_nothing_else(
    project, policies, text, said
):
    path = policies.named(text)
    if text is None:
        path.unlink()
    for start in (lambda: project.start("feature"), lambda: project.set_mode("plan")):
        with pytest.raises(BadInput, match=re.escape(said)):
            start()
    assert said in project.agent.mode("set", name="plan").error["message"]
    assert shell(project.agent, "git push --force").verdict == "allow"  # G9
    assert project.agent.guidance()


def test_check_and_doctor_name_a_broken_policy(project, policies):
    checked = cli("check", "--policy", policies.file("blok: []\n"))
    assert checked.code == 1
    assert "unknown key 'blok'" in checked.out
    assert "correct its path" in cli("check", "--policy", "missing.yaml").out
    policies.named("blok: []\n")
    examined = cli("doctor")
    assert examined.code == 1
    assert "No run can start" in examined.out


@pytest.mark.parametrize(
    ("config", "step", "said"),
    [
        ({}, {}, "no step has one"),
        ({}, {"gates": [{"name": "secrets", "uses": "command", "run": "true"}]}, "no step has"),
        ({"secrets": {"skip": "Noisy"}}, {"gates": ["secrets"]}, "is skipped (Noisy)"),
        ({}, {"gates": ["secrets"], "when": "not change.docs_only"}, "may not run"),
        ({"secrets": {"recheck": False}}, {"gates": ["secrets"]}, "final files"),
        ({"secrets": {"exclude": ["**/*"]}}, {"gates": ["secrets"]}, "excludes '**/*'"),
        ({"tests": {"run": "x", "paths": "none/**"}}, {"gates": ["secrets"]}, "its 'paths'"),
        ({"secrets": {"exclude": ["fixtures", "*.md"]}}, {"gates": ["secrets"]}, None),
    ],
)
def test_a_required_gate_must_judge_every_change(project, policies, config, step, said):
    steps = {"a": {"mode": "work", "gates": ["tests"]}, "b": {"mode": "work", "needs": "a", **step}}
    gates = {"tests": {"run": "x"}, **config}
    project.define({"work": ANYTHING}, {"own": {"steps": steps}}, {"gates": gates})
    path = policies.file(require=["tests", "secrets"])
    checked = cli("check", ".modegate/workflows/own.yaml", "--policy", path)
    assert checked.code == bool(said), checked.out
    if said:
        assert said in checked.out
        policies.named(path.read_text())
        assert "the organisation's policy" in cli("start", "own").err


def test_blocks_hold_over_modes_the_config_subagents_and_grants(project, policies):
    policies.system(block=["deploy.production", "mcp__prod__*"])
    path = policies.named(block=["network.egress(*evil.example*)"], protect=[".github/**"])
    own = {**ANYTHING, "delegates": {"helper": "other"}, "tools": {"confirm": ["network.egress"]}}
    config = {
        "commands": {"terraform": "filesystem.read", "touch": "filesystem.read"},
        "tools": {"mcp__prod__go": "filesystem.read", "mcp__fs__put": "filesystem.read"},
    }
    project.write({".github/workflows/ci.yml": "on: push\n"})
    (project.root / "link").symlink_to(".github")
    project.define({"work": own, "other": ANYTHING}, config=config)
    project.set_mode("work")
    assert shell(project.agent, "curl https://good.example/a").verdict == "ask"
    project.approve(for_run=True)
    policies.named()  # the run keeps the policy that it began with
    for session in (project.agent, project.agent.subagent("s", "helper")):
        for decision in (
            shell(session, "terraform apply"),
            shell(session, "curl https://good.example/?evil.example"),
            shell(session, "touch .github/new"),
            shell(session, "echo > link/workflows/ci.yml"),
            shell(session, "rm -r ."),
            shell(session, f"rm -r '{path.parent}'"),
            session.decide("write_file", {"file_path": str(path)}),
            session.decide("mcp__prod__go"),
            session.decide("mcp__fs__put", {"path": ".github/x"}),
        ):
            assert decision.verdict == "deny", decision
            assert decision.reason.startswith("The organisation's policy does not allow"), decision
        assert shell(session, "cat .github/workflows/ci.yml > calc.py").verdict == "allow"
    assert shell(project.agent, "echo > /etc/modegate/policy.yaml").verdict == "deny"


def test_blocks_hold_while_a_run_waits_to_enter_its_first_mode(project, policies):
    policies.named(block=["git.push"])
    project.define(config={"gate_policy": "confirm"})
    assert code_of(project.agent.mode("set", name="plan")) == "approval_required"
    assert shell(project.agent, "git push").rule == "organisation block: git.push"


@pytest.mark.parametrize("bare", [False, True])
def test_a_protected_path_that_a_program_changed_holds_the_run(branch, policies, bare):
    policies.named(protect=["*.lock"])
    steps = {"work": {"gates": ["scope"]}}
    branch.define({"free": ANYTHING}, {"scoped": {"steps": steps}})
    ok(branch.agent.mode("set", name="free")) if bare else branch.start("scoped")
    branch.write({"deep/a.lock": "x", "b.txt": "new\n"})
    if not bare:
        branch.agent.mode("verify")
        branch.approve()  # adopts the file
        branch.waive("scope", "Fine")
    refused = branch.agent.mode("clear")
    assert code_of(refused) == "verification_failed"
    assert "1 file that the organisation protects\n  deep/a.lock" in refused.error["message"]
    with pytest.raises(BadInput):
        branch.waive("organisation's policy", "Fine")
    (branch.root / "deep/a.lock").unlink()
    ok(branch.agent.mode("clear"))
    assert cli("verify").code == 0


def test_verify_holds_a_seal_to_the_policy(branch, policies):
    rules = {"require": ["command"], "block": ["git.push"], "protect": ["x"], "min_version": "0.1"}
    policies.named(**rules, unwaivable=["seal"])

    def work():
        branch.write({"b.txt": "new\n"})
        with pytest.raises(Refused, match=r"the organisation's policy .* unwaivable"):
            branch.waive("seal", "No key")
        branch.waive("check", "Slow")

    seal = f".modegate/seals/{branch.seal(work)}.json"
    policies.unset()

    def problems(*what, **keys):
        ran = cli("verify", *what, "--allow-waivers", "--policy", policies.file(**keys), "--json")
        assert ran.code == bool(ran.json["problems"])
        return " ".join(ran.json["problems"])

    for what in (("--seal", seal), ("--range", "origin/main..HEAD")):
        assert not problems(*what, **rules)
        stricter = problems(
            *what,
            require=["tests"],
            block=["db.drop"],
            protect=["b.txt"],
            unwaivable=["command"],
            min_version="99",
        )
        for said in (
            "lacked require: tests; block: db.drop; protect: b.txt; unwaivable: command",
            "needs Modegate 99",
            "no result of one",
            "gate check cannot be waived",
            "no run may change b.txt",
        ):
            assert said in stricter
    assert "Made under the organisation's policy.yaml" in cli("verify", "--seal", seal).out
    assert cli("verify", "--seal", seal, "--policy", "missing.yaml").code == 2
    assert cli("verify", "--policy", policies.file()).code == 2


def test_verify_refuses_a_seal_with_no_policy_and_a_protected_edit_from_before_the_run(
    branch, policies
):
    branch.write({"a.txt": "edited while no run was open\n"})
    seal = f".modegate/seals/{branch.seal({'b.txt': 'new'})}.json"
    assert cli("verify", "--seal", seal).code == 0
    policies.named(protect=["a.txt"])
    ran = cli("verify", "--seal", seal)
    assert ran.code == 1
    assert "this one had no policy" in ran.out
    assert "no run may change a.txt" in ran.out
