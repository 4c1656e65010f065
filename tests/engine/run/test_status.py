"""What `status` and a shell's prompt show."""

import os

import pytest

from orchestrator.engine.run import status
from orchestrator.journal import events
from orchestrator.journal.home import journal_path, state_home
from tests.support.project import ok
from tests.support.runs import WRITES, chain, command, in_memory

MODES = {"work": {**WRITES, "detours": ["aside"]}, "aside": WRITES}
GATES = [command("one"), command("two"), command("three")]
STEPS = chain(a={"mode": "work"}, b={"mode": "work", "gates": GATES}, c={"mode": "work"})


@pytest.fixture
def run(tmp_path):
    return in_memory(tmp_path, MODES, STEPS).go("b")


def states(run):
    return [step["state"] for step in status.summary(run)["steps"]]


def test_with_no_run_the_keys_are_the_same_and_empty(run):
    assert status.summary(None).keys() == status.summary(run).keys()
    assert not any(status.summary(None).values())


def test_a_step_stays_active_through_its_detour_and_not_past_an_abort(run):
    assert states(run) == states(run.go("aside")) == ["done", "active", "pending"]
    shown = status.summary(run)
    assert (shown["workflow"], shown["step"], shown["mode"]) == ("flow", "b", "aside")
    run.add(events.RunClosed(outcome="aborted", reason=""))
    assert states(run) == ["done", "pending", "pending"]
    assert status.summary(run)["mode"] is None


def test_every_step_that_the_driver_has_open_is_active(tmp_path):
    run = in_memory(tmp_path, MODES, {name: {"mode": "work"} for name in "abc"})
    run.enter("b")
    assert states(run) == ["active", "active", "pending"]


def test_a_bare_mode_has_no_workflow_or_step(tmp_path):
    shown = status.summary(in_memory(tmp_path, MODES))
    assert [shown[key] for key in ("workflow", "step", "mode", "steps")] == [None, None, "work", []]


def test_a_gate_shows_its_waiver_or_its_result_in_this_visit(run):
    def shown():
        return [(gate["status"], gate["summary"]) for gate in status.summary(run)["gates"]]

    run.check("one", "failed")
    run.add(events.GateWaived(gate="two"))
    assert shown() == [("failed", "it failed"), ("waived", ""), (None, "")]
    run.go("a", "b")
    assert shown() == [(None, ""), ("waived", ""), (None, "")]


def test_the_prompt_names_the_step_that_a_detour_left(project):
    project.define(MODES, {"flow": {"steps": STEPS}})
    project.start("flow")
    ok(project.agent.mode("set", name="aside"))
    assert status.prompt_text(str(project.root)) == "[aside] flow:a"


def test_the_prompt_is_empty_until_a_guarded_mode_is_entered(project):
    project.define({"guarded": {"gate_policy": "confirm"}})
    project.agent.mode("set", name="guarded")
    assert status.prompt_text(str(project.root), "agent") == ""


def test_g7_the_prompt_reports_a_damaged_journal_only_where_a_run_is_open(project, tmp_path):
    assert status.prompt_text(str(project.root)) == ""
    assert not os.path.exists(state_home())
    project.set_mode("explore")
    project.close()
    with open(journal_path(state_home()), "wb") as journal:
        journal.write(b"not a database" * 100)
    assert status.prompt_text(str(project.root)) == "[modegate: journal error]"
    assert status.prompt_text(str(tmp_path)) == ""
