"""When the end of an agent's turn is held, and when it is only recorded."""

from orchestrator.engine.run import members
from orchestrator.engine.run.engine import Engine
from tests.support.project import ok
from tests.support.runs import READS, WRITES, chain, command
from tests.support.stops import stop


def begin(project, *gates, mode=WRITES):
    steps = chain(a={"mode": "work", "gates": list(gates)}, b={"mode": "work"})
    modes = {"work": {**mode, "detours": ["aside"]}, "aside": WRITES}
    project.define(modes, {"flow": {"steps": steps}})
    return project.start("flow")


def recorded(project):
    return [event.type for event in project.events() if event.type.startswith("stop.")]


def test_a_stop_is_free_with_no_run_no_change_or_no_gate(project):
    assert stop(project) is None
    begin(project, command("one"))
    assert stop(project) is None
    ok(project.agent.mode("set", name="b"))
    project.write({"calc.py": "changed"})
    assert (stop(project), recorded(project)) == (None, [])


def test_changes_in_a_read_only_mode_are_not_the_agents_to_verify(project):
    begin(project, command("one"), mode=READS)
    project.write({"calc.py": "changed"})
    assert (stop(project), recorded(project)) == (None, [])


def test_a_hold_names_the_gates_that_have_not_passed_on_these_files(project):
    begin(project, command("good"), command("bad", "false"), command("off", "false"), "approval")
    project.waive("off", "Broken")
    project.edit({"calc.py": "changed"})
    project.agent.mode("verify")
    assert stop(project).startswith("Your changes have not passed these gates: bad. Call ")
    project.edit({"calc.py": "changed again"})
    assert "these gates: good, bad, approval. " in stop(project, None)


def test_the_same_files_hold_one_stop_and_are_recorded_as_unverified_once(project):
    begin(project, command("one"))
    project.edit({"calc.py": "changed"})
    assert [bool(stop(project)) for _ in range(3)] == [True, False, False]
    assert recorded(project) == ["stop.held", "stop.unverified"]


def test_after_two_holds_one_stop_is_free_and_the_count_starts_again(project):
    begin(project, command("one"))
    held = []
    for number in range(6):
        project.edit({"calc.py": str(number)})
        held.append(bool(stop(project)))
    assert held == [True, True, False] * 2


def test_a_detour_with_no_gates_sends_the_agent_back_to_verify_its_step(project):
    begin(project, command("one"))
    project.edit({"calc.py": "changed"})
    ok(project.agent.mode("set", name="aside"))
    assert 'Go back with operation "set", name "a".' in stop(project)


def test_the_driver_checks_its_own_agents_stops(project):
    run = begin(project, command("one"))
    with Engine(project.root) as engine, engine.store.transaction():
        members.join(engine.store, run, members.Caller("agent", str(project.root)), "a")
    project.write({"calc.py": "changed"})
    assert (stop(project), recorded(project)) == (None, [])


def test_a_true_message_starts_the_count_of_holds_for_false_ones_again(project):
    begin(project, "citations", command("other"), mode=READS)
    false, true = "See calc.py:99.", "See calc.py:1."
    held = [bool(stop(project, message)) for message in (false, false, true, false, None)]
    assert held == [True, True, False, True, False]
    assert {event.gate for event in project.events("gate.checked")} == {"citations"}
    assert {event.cause for event in project.events("stop.held")} == {"citations"}
