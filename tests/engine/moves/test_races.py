"""Gates run outside the lock. Whatever they relied on must still hold when they are recorded."""

import pytest

from orchestrator.engine.moves.machine import intent_for_step
from orchestrator.engine.moves.transition import Asker, fire
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.move_table import ENGINE, SET, Intent
from orchestrator.gates.kinds.command import CommandGate
from orchestrator.gates.kinds.plan import PlanGate
from orchestrator.gates.protocol import Result
from tests.support.project import APPROVE, PLAN, UNIT, cli, code_of, ok

WORK = {"default_action": "allow"}
SLOW = {"name": "slow", "run": "true"}
DOCS = [{"id": name, "writes": [f"{name}.md"], "acceptance": "It says so"} for name in "xyz"]


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something happen once, while the next command gate runs."""

    def meanwhile(act, kind=CommandGate, method="check", returns=None):
        pending = [act]

        def run(*_):
            while pending:
                pending.pop()()
            return Result("passed", "Fine") if returns is None else returns

        monkeypatch.setattr(kind, method, run)

    return meanwhile


def begin(project, gates, **steps):
    """The run stands in `here`, after `first` and before `last`."""
    steps = {
        "first": {"mode": "work"},
        "here": {"mode": "work", "needs": ["first"], "gates": [*gates, SLOW]},
        "last": {"mode": "work", "needs": ["here"]},
        **steps,
    }
    project.define({"work": WORK}, {"flow": {"steps": steps}})
    project.start("flow")
    ok(project.agent.mode("set", name="here"))


def drive(project, verb, source, step=None):
    with Engine(project.root) as engine:
        run = engine.ledger.load(project.status()["run"])
        intent = intent_for_step(run, verb, source, step) if step else Intent(verb, ENGINE, source)
        assert fire(engine, run, intent, Asker(ENGINE, "driver")).ok


def assert_overtaken(project, operation):
    result = project.agent.mode(operation, name="last")
    assert code_of(result) == "verification_failed"
    assert "The run changed while its gates ran" in result.error["message"]
    assert cli("verify").code == 0


each_operation = pytest.mark.parametrize("operation", ["set", "verify"])


@each_operation
def test_g4_results_are_void_if_the_step_was_left_and_entered_again(project, meanwhile, operation):
    begin(project, [])
    meanwhile(lambda: [ok(project.reviewer.mode("set", name=name)) for name in ("first", "here")])
    assert_overtaken(project, operation)


@each_operation
def test_g4_results_are_void_if_the_step_was_left(project, meanwhile, operation):
    begin(project, [])
    meanwhile(lambda: ok(project.reviewer.mode("set", name="first")))
    assert_overtaken(project, operation)


@each_operation
def test_g5_results_are_void_if_a_person_answered(project, meanwhile, operation):
    begin(project, [{"name": "before", "run": "true"}, "approval"])
    meanwhile(lambda: project.reject(reason="No"))
    assert_overtaken(project, operation)


@each_operation
def test_g5_results_are_void_if_the_plan_was_replaced(project, meanwhile, operation):
    begin(project, ["plan", "approval"])
    ok(project.agent.mode("submit", artifact=PLAN))
    project.approve()
    wider = {**PLAN, "units": [{**UNIT, "writes": ["calc.py", "README.md"]}]}
    meanwhile(lambda: ok(project.agent.mode("submit", artifact=wider)))
    assert_overtaken(project, operation)


@each_operation
def test_g5_results_are_void_if_the_reviewer_became_an_author(project, meanwhile, operation):
    begin(project, ["verdict"])
    ok(project.reviewer.mode("submit", artifact=APPROVE))
    meanwhile(lambda: project.reviewer.decide("write_file", {"file_path": "calc.py"}))
    assert_overtaken(project, operation)


@each_operation
def test_g3_one_units_results_do_not_finish_the_next(project, meanwhile, operation):
    steps = {
        "plan": {"mode": "work", "gates": ["plan"]},
        "build": {"mode": "work", "needs": ["plan"], "each_unit": True, "gates": [SLOW]},
        "last": {"mode": "work", "needs": ["build"]},
    }
    project.define({"work": WORK}, {"flow": {"steps": steps}})
    project.start("flow")
    ok(project.agent.mode("submit", artifact={"goal": "Write", "units": DOCS}))
    ok(project.agent.mode("set", name="build"))
    meanwhile(lambda: ok(project.reviewer.mode("verify")))
    assert_overtaken(project, operation)
    assert [event.unit for event in project.events("unit.finished")] == ["x"]


@each_operation
def test_what_gates_do_not_rely_on_voids_nothing(project, meanwhile, operation):
    project.define({"careful-work": {"default_action": "confirm"}})
    begin(project, [], here={"mode": "careful-work", "needs": ["first"], "gates": [SLOW]})
    project.agent.decide("bash", {"command": "ls"})
    meanwhile(lambda: (project.approve(), project.agent.decide("bash", {"command": "touch a"})))
    ok(project.agent.mode(operation, name="last"))


def test_g2_a_move_is_judged_again_under_the_lock(project, meanwhile):
    needs_both = {"mode": "work", "needs": ["here", "beside"]}
    begin(project, [], beside={"mode": "work", "needs": ["first"]}, last=needs_both)
    drive(project, SET, None, "beside")
    ok(project.agent.mode("set", name="here"))
    meanwhile(lambda: drive(project, SET, "here", "beside"))
    assert_overtaken(project, "set")


@pytest.mark.parametrize("moves", [["first"], ["first", "here"]])
def test_g4_an_artifact_is_void_if_the_step_was_left_while_it_was_checked(
    project, meanwhile, moves
):
    begin(project, ["plan"])
    leave = lambda: [ok(project.reviewer.mode("set", name=name)) for name in moves]  # noqa: E731
    meanwhile(leave, PlanGate, "accept", {})
    assert code_of(project.agent.mode("submit", artifact=PLAN)) == "verification_failed"
    assert project.events("artifact.submitted") == []
