"""Runs that Modegate 0.1.0 left open go on to a seal that verifies."""

from pathlib import Path

import pytest

from orchestrator import Orchestrator
from tests.support.gates import git
from tests.support.project import APPROVE, CHANGE, PLAN, cli, code_of, ok
from tests.support.released import in_place


def write(agent, files):
    for name, text in files.items():
        decision = agent.decide("write_file", {"file_path": name, "content": text})
        assert decision.verdict == "allow", decision.reason
        Path(name).write_text(text)


def submit_plan(orchestrator, agent):
    assert agent.decide("write_file", {"file_path": "calc.py"}).verdict == "deny"
    ok(agent.mode("submit", name="plan", artifact=PLAN))


def approve_and_build(orchestrator, agent):
    assert code_of(agent.mode("set", name="code")) == "approval_required"
    orchestrator.approve()
    ok(agent.mode("set", name="code"))
    write(agent, CHANGE)


def approve_call(orchestrator, agent):
    orchestrator.approve()
    write(agent, {"NOTES.md": "Doubles.\n"})


def leave_detour(orchestrator, agent):
    assert not agent.mode("set", name="review").success
    ok(agent.mode("set", name="code"))


def build_second_unit(orchestrator, agent):
    write(agent, {"README.md": "# Calc\n\nIt doubles.\n"})


def ask_for_review(orchestrator, agent):
    ok(agent.mode("set", name="review"))


def review(orchestrator, agent):
    assert not agent.mode("submit", name="verdict", artifact=APPROVE).success  # it is an author
    ok(orchestrator.session("reviewer").mode("submit", name="verdict", artifact=APPROVE))
    ok(agent.mode("set", name="security"))


WORK_LEFT = {
    "plan": [submit_plan, approve_and_build, ask_for_review, review],
    "plan-waiting": [approve_and_build, ask_for_review, review],
    "code": [ask_for_review, review],
    "call-waiting": [approve_call, ask_for_review, review],
    "detour": [leave_detour, ask_for_review, review],
    "second-unit": [build_second_unit, ask_for_review, review],
    "review": [review],
    "security": [],
}


def assert_sealed(root):
    status = cli("status", "--json").json
    assert status["state"] == "finished"
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Add double")
    seal = f".modegate/seals/{status['run']}.json"
    for arguments in ([status["run"]], ["--seal", seal, "--require", status["workflow"]]):
        verified = cli("verify", *arguments)
        assert verified.code == 0, verified.out + verified.err


@pytest.mark.parametrize("name", WORK_LEFT)
def test_an_open_run_finishes(name, monkeypatch):
    with in_place(name, monkeypatch) as root, Orchestrator() as orchestrator:
        agent = orchestrator.session("agent")
        for work in WORK_LEFT[name]:
            work(orchestrator, agent)
        ok(agent.mode("clear"))
        assert_sealed(root)


def test_a_driven_run_resumes_with_the_agent_that_it_had(monkeypatch):
    with in_place("driven", monkeypatch) as root:
        run = cli("status", "--json").json["run"]
        assert cli("run", "--resume", run).code == 3
        assert cli("approve", run, "--yes").code == 0
        resumed = cli("run", "--resume", run)
        assert resumed.code == 0, resumed.out + resumed.err
        assert_sealed(root)
