"""`observe: true`: nothing is stopped, all is recorded, and the run never passes as governed."""

import json

import pytest

from orchestrator.audit import traces
from orchestrator.engine.run.status import prompt_text
from tests.audit.web.test_web import Client
from tests.support.browser import serving
from tests.support.driver import MODES, Stage
from tests.support.flows import traced
from tests.support.project import APPROVE, PLAN, UNIT, cli, code_of, ok

pytestmark = pytest.mark.slow
FAILS = {"name": "check", "run": "false"}


def observe(project, steps, modes=None, **config):
    project.define(
        {**MODES, **(modes or {})}, {"flow": {"steps": steps}}, {"observe": True, **config}
    )
    return project.start("flow")


def shell(project, command):
    return project.agent.decide("bash", {"command": command})


def stopped():
    rows = cli("show", "--json").json["would_have_stopped"]
    return {(row["mode"], row["rule"], row["would"]): row["times"] for row in rows}


def test_a_trial_stops_nothing_and_is_read_by_rule_and_marked_everywhere(project, tmp_path):
    tools = {"safe": ["filesystem.read"], "confirm": ["network.egress"], "warn": ["git.commit"]}
    steps = {
        "a": {"mode": "own", "gates": [FAILS, "approval"]},
        "b": {"mode": "build", "needs": "a", "gates": ["seal"]},
    }
    run = observe(project, steps, {"own": {"tools": tools}}, protect=["calc.py"])
    for command in ("git push", "git push", "git commit", "npm install x", "echo > calc.py"):
        assert shell(project, command).verdict == "allow"
    assert project.agent.decide("web_fetch", {"url": "https://a.example/b"}).verdict == "allow"
    assert "only observed" in project.agent.guidance()
    assert prompt_text(str(project.root)) == "[own] flow:a observed"
    assert code_of(project.agent.mode("verify")) == "verification_failed"
    assert project.status()["state"] == "active"
    assert "gate check: `false` exited with 1" in str(
        ok(project.agent.mode("set", name="b")).output
    )
    assert "seal" not in ok(project.agent.mode("clear")).output
    assert not (project.root / ".modegate/seals").exists()

    assert stopped() == {
        ("own", "default_action: block", "deny"): 3,
        ("own", "warn: git.commit", "warn"): 1,
        ("own", "confirm: network.egress", "ask"): 1,
        ("own", "protected-path", "deny"): 1,
        ("own", "gate check", "deny"): 1,
        ("own", "gate approval", "ask"): 1,
    }
    figures, suggested = cli("runs", "--figures", "--json").json, cli("suggest", "--json").json
    assert (figures["rules"], figures["waits"], figures["observed_runs"]) == ([], [], 1)
    assert figures["observed"] == suggested["observed"] != []
    assert suggested["removed"] == 1
    assert [(r["denials"], r["observed"]) for r in cli("runs", "--json").json] == [(0, True)]
    for command in (
        "status",
        "runs",
        "runs --figures",
        "suggest",
        "show",
        "report",
        "report --format html",
        "export --format csv",
    ):
        ran = cli(*command.split())
        assert ran.code == 0, ran
        assert "observed" in ran.out.lower(), command
        assert "Verified." not in ran.out
    assert traces.spans_of(project.events())[0].attributes["modegate.observed"]

    (tmp_path / "run.jsonl").write_text(cli("export").out)
    for what in ([run], ["--file", tmp_path / "run.jsonl"]):
        ran = cli("verify", *what, "--json")
        assert (ran.code, ran.json["ok"], ran.json["bad_event"]) == (1, False, None)
        assert "It was only observed" in ran.json["problem"]


def test_moves_that_the_machine_refuses_go_ahead(project):
    project.define(config={"observe": True, "gate_policy": "confirm"})
    mode = project.agent.mode
    for name in ("plan", "security", "debug"):
        assert ok(mode("set", name=name)).output["mode"] == name
    run = ok(mode("start", name="quick")).output["run"]
    for name in ("security", "debug", "review", "code"):
        assert ok(mode("set", name=name)).output["mode"] == name
    assert code_of(mode("set", name="nonsense")) == "mode_not_found"
    ok(mode("clear"))
    assert project.status(run)["state"] == "finished"
    assert {"step_not_ready", "transition_denied", "clear_denied"} <= {r for _, r, _ in stopped()}
    for listed in cli("runs", "--json").json:
        assert cli("show", listed["id"], "--json").json["verification"]["ok"]


def test_a_unit_that_fails_opens_the_next(project):
    steps = {
        "draft": {},
        "build": {"needs": "draft", "each_unit": True, "gates": [FAILS, "scope"]},
    }
    observe(project, steps)
    more = [
        {**UNIT, "id": name, "writes": [f"{name}.py"], "tests": [f"test_{name}.py"]}
        for name in "bc"
    ]
    ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "units": [UNIT, *more]}))
    ok(project.agent.mode("set", name="build"))
    project.write({"stray.py": ""})
    assert "Unit b (2 of 3) is now open" in ok(project.agent.mode("verify")).output["message"]
    ok(project.agent.mode("clear"))
    assert {("build", "each_unit", "deny"), ("build", "gate scope", "deny")} <= stopped().keys()
    assert cli("show", "--json").json["verification"]["ok"]


@pytest.mark.parametrize(
    ("gates", "late", "asks"),
    [
        ([], False, False),
        (["approval"], False, True),
        ([FAILS], False, True),
        (["seal"], True, True),
    ],
)
def test_no_command_runs_past_an_objection_without_a_person(
    project, tmp_path, monkeypatch, gates, late, asks
):
    monkeypatch.setenv("TRACE", str(trace := tmp_path / "trace"))
    observe(project, {"build": {"gates": gates}, "deploy": traced("build", after_seal=late)})
    if asks:
        assert code_of(project.agent.mode("clear")) == "approval_required"
        assert code_of(project.agent.mode("clear")) == "approval_required"
        assert not trace.exists()
        assert "only observed" in json.dumps(project.approve())
    ok(project.agent.mode("clear"))
    assert trace.read_text() == "deploy\n"
    assert cli("show", "--json").json["verification"]["ok"]


def test_a_gates_command_is_not_run_past_a_missing_approval(project, tmp_path):
    deploy = {"name": "deploy", "run": f"touch '{tmp_path}/deployed'"}
    steps = {"look": {"gates": ["approval"]}, "build": {"needs": "look", "gates": [deploy]}}
    observe(project, steps)
    ok(project.agent.mode("set", name="build"))
    ok(project.agent.mode("verify"))
    assert not (tmp_path / "deployed").exists()
    project.approve()
    ok(project.agent.mode("clear"))
    assert (tmp_path / "deployed").exists()


def test_the_organisations_policy_and_modegates_own_files_hold(project, policies):
    policies.named(
        block=["git.push"], protect=["infra"], require=["secrets"], unwaivable=["secrets"]
    )
    observe(project, {"look": {}, "build": {"needs": "look", "gates": ["secrets", FAILS]}})
    for command, rule in {
        "git push": "organisation block: git.push",
        "touch infra/a": "organisation protect: infra",
        "touch a .claude/settings.json": "protected-path",
        "cat $MODEGATE_HOME/keys/signing.key": "private-state",
        "modegate approve": "people-only",
    }.items():
        decision = shell(project, command)
        assert (decision.verdict, decision.rule) == ("deny", rule)
    assert "the organisation's" in project.agent.mode("clear").error["message"]
    ok(project.agent.mode("set", name="build"))
    key = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEowIBAAKCAQEAx7Vn3kq9Zt1Lw8Yp4Hs2Jd6Fg0Bc5Ma\n"
    for name, text in (("infra/a", ""), ("key.txt", key)):
        project.write({name: text})
        refused = project.agent.mode("clear")
        assert code_of(refused) == "verification_failed"
        assert name in refused.error["message"]
        assert "this rule is the organisation's" in refused.error["message"]
        (project.root / name).unlink()
    ok(project.agent.mode("clear"))


def test_no_jump_passes_an_unwaivable_gate(project, policies):
    policies.named(unwaivable=["approval"])
    steps = {
        "look": {"gates": ["approval"]},
        "build": {"needs": "look"},
        "judge": {"needs": "build"},
    }
    observe(project, steps)
    assert "the organisation's" in project.agent.mode("set", name="judge").error["message"]
    assert code_of(project.agent.mode("set", name="build")) == "approval_required"
    assert project.status()["state"] == "waiting"
    project.approve()
    ok(project.agent.mode("set", name="build"))


def test_g6_an_agent_cannot_have_a_governed_run_observed(project):
    ok(project.agent.mode("set", name="ask"))
    project.write({".modegate/config.yaml": "observe: true\n"})  # as a program could
    assert shell(project, "git push").verdict == "deny"
    assert "Only a person" in project.agent.mode("start", name="feature").error["message"]
    assert "observed" not in project.status()


def test_the_driver_goes_past_a_gate_and_the_web_app_says_so(project, tmp_path):
    stage = Stage(project, tmp_path / "stage")
    project.define(MODES, {"flow": {"steps": {"build": {"gates": [FAILS]}}}}, {"observe": True})
    ran = stage.run(build="echo x > new.txt")
    assert (ran.code, stage.steps) == (0, ["build"]), ran
    assert "goes on past: gate check" in ran.out
    assert "Observed only" in ran.out
    with serving() as app:
        client = Client(app.link)
        assert ">observed<" in client.ask().text
        assert "Observed only." in client.ask(f"runs/{stage.id}").text
        figures = client.ask("figures").text
    assert "Would have stopped, in 1 observed run" in figures
    assert "gate check" in figures


@pytest.mark.parametrize("unwaivable", [[], ["verdict"]])
def test_an_authors_own_verdict_is_recorded_as_one(project, policies, unwaivable):
    policies.named(unwaivable=unwaivable)
    observe(project, {"a": {"mode": "build", "gates": ["verdict", "seal"]}})
    project.edit({"new.txt": "new\n"})
    given = project.agent.mode("submit", name="verdict", artifact=APPROVE)
    assert "cannot review it" in str(given.output or given.error)
    finished = project.agent.mode("clear")
    assert given.success == finished.success == (not unwaivable)
    assert "signs the seal" not in str(finished.output or finished.error)
    rules = () if unwaivable else ("submit verdict", "gate verdict")
    assert stopped() == {("build", rule, "deny"): 1 for rule in rules}
    assert "Approved: By nobody." in cli("show").out
    assert cli("show", "--json").json["verification"]["ok"]
