"""Firing, with gates that are plain commands."""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import Refused
from orchestrator.gates.kinds.command import CommandGate
from tests.support.project import code_of, ok


def start(project, command, rework=1, **gate):
    gates = [{"name": "check", "run": command, **gate}]
    steps = {"a": {"mode": "work", "gates": gates}, "b": {"mode": "work", "needs": ["a"]}}
    project.define(
        modes={"work": {"default_action": "allow"}},
        workflows={"two": {"max_rework": rework, "steps": steps}},
    )
    project.start("two")


def test_g4_an_edit_while_a_gate_runs_stops_the_transition(project):
    start(project, "echo '# more' >> calc.py")
    result = project.agent.mode("set", name="b")
    assert code_of(result) == "verification_failed"
    assert "calc.py" in result.error["message"]
    assert project.events("gate.checked") == []


def test_what_a_gate_leaves_behind_does_not_void_it(project):
    start(project, "date +%N > report.txt; mkdir -p out; date +%N > out/cache.bin")
    ok(project.agent.mode("set", name="b"))
    ok(project.agent.mode("clear"))
    assert [event.data["reused"] for event in project.events("gate.checked")] == [False, True]


def test_g4_a_stale_gate_runs_again_at_the_finish(project):
    start(project, "test ! -e bad.py")
    ok(project.agent.mode("set", name="b"))
    project.edit({"bad.py": ""})
    assert "check (step a) failed" in project.agent.mode("clear").error["message"]
    assert project.status()["state"] == "active"


def test_a_gate_about_one_moment_is_not_rechecked(project):
    start(project, "test ! -e later.py", recheck=False)
    ok(project.agent.mode("set", name="b"))
    project.edit({"later.py": ""})
    ok(project.agent.mode("clear"))


@pytest.mark.parametrize("command", ["no-such-program", "sleep 30"])
def test_g7_a_gate_that_cannot_check_is_an_error(project, command):
    start(project, command, timeout="1s")
    result = project.agent.mode("set", name="b")
    assert code_of(result) == "verification_failed"
    assert result.output["gates"][0]["status"] == "error"
    assert "modegate waive" in result.error["message"]


def test_g7_a_crashed_gate_refuses_with_the_cause(project, monkeypatch):
    start(project, "true")
    monkeypatch.setattr(CommandGate, "check", lambda self, context: 1 / 0)
    assert "ZeroDivisionError" in project.agent.mode("set", name="b").error["message"]
    assert project.status()["step"] == "a"


def test_gate_output_is_masked_for_the_agent_and_the_record(project):
    start(project, "cat leak; false")
    project.write({"leak": "error: DB_PASSWORD=hunter22"})
    told = project.agent.mode("verify").error["message"]
    assert "DB_PASSWORD=***" in told
    assert "hunter22" not in told + str([event.data for event in project.events()])


def test_g5_a_gates_command_cannot_act_as_a_person(project):
    start(project, f"{shlex.quote(sys.executable)} -m orchestrator waive check --reason Mine")
    assert "for people" in project.agent.mode("set", name="b").error["message"]
    assert project.events("gate.waived") == []


def test_past_max_rework_a_person_decides_each_time(project):
    start(project, "true", rework=1)
    for name in "bab":
        ok(project.agent.mode("set", name=name))
    assert code_of(project.agent.mode("set", name="a")) == "rework_limit"
    project.approve()
    for name in "ab":
        ok(project.agent.mode("set", name=name))
    assert code_of(project.agent.mode("set", name="a")) == "rework_limit"
    project.reject(reason="Ship it as it is")
    assert "Ship it as it is" in project.agent.mode("set", name="a").error["message"]


def test_a_mode_of_several_steps_does_not_name_one(project):
    start(project, "true")
    assert "Name the step" in project.agent.mode("set", name="work").error["message"]


def test_of_two_sessions_racing_for_a_transition_one_wins(project, tmp_path):
    # Each gate waits for the other to have begun, so neither can have held a lock.
    meet = f"cd {tmp_path}; touch here-$$; until [ $(ls | grep -c here) = 2 ]; do sleep .05; done"
    start(project, meet, timeout="60s")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda id: project.session(id).mode("set", name="b"), "xy"))
    assert sorted(result.success for result in results) == [False, True]
    assert len(project.events("transition.fired")) == 1


def test_of_two_people_racing_for_an_approval_one_wins(project):
    project.set_mode("careful")
    project.agent.decide("write_file", {"file_path": "a.py"})

    def answer(act):
        try:
            return bool(act())
        except Refused:
            return False

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(answer, [project.approve, project.reject])) == [False, True]


@pytest.mark.parametrize("operation", ["verify", "set"])
def test_what_a_gate_leaves_behind_is_noted_even_if_its_result_is_void(project, operation):
    start(project, "touch report.txt; echo '# more' >> calc.py")
    assert code_of(project.agent.mode(operation, name="b")) == "verification_failed"
    assert [event.data["paths"] for event in project.events("leftovers.noted")] == [["report.txt"]]
