"""Workflows of plain modes and instant gates: edges, waivers, requests, and what `status` says."""

import pytest

from orchestrator import Refused
from orchestrator.engine.moves.machine import intent_for_step, judge
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.move_table import CLEAR, ENGINE, SET, Intent
from orchestrator.engine.run.status import prompt_text
from tests.support.project import CHANGE, PLAN, UNIT, code_of, ok
from tests.support.stops import stop

WORK = {"default_action": "allow"}
CLEAN = {"name": "clean", "run": "test ! -e bad.py"}


def start(project, gates=(CLEAN,), a=None, b=None, **modes):
    """Step `a`, then step `b`, each in a mode of the same name."""
    steps = {"a": {"gates": list(gates)}, "b": {"needs": ["a"]}}
    project.define(
        modes={"a": {**WORK, **(a or {})}, "b": {**WORK, **(b or {})}, **modes},
        workflows={"two": {"steps": steps}},
    )
    return project.start("two")


def enter(run, step):
    return intent_for_step(run, SET, None, step)


def gate_states(project):
    return [gate["status"] for gate in project.status()["gates"]]


def test_g2_going_back_needs_an_edge_too(project):
    start(project, b={"allowed_transitions": []})
    ok(project.agent.mode("set", name="b"))
    assert code_of(project.agent.mode("set", name="a")) == "transition_denied"


def test_g2_an_edge_to_a_mode_outside_the_workflow_leads_nowhere_unless_a_detour(project):
    start(project, a={"detours": ["aside"]}, aside={}, elsewhere={})
    project.edit({"bad.py": ""})
    assert code_of(project.agent.mode("set", name="elsewhere")) == "transition_denied"
    assert code_of(project.agent.mode("set", name="a")) == "transition_denied"
    assert ok(project.agent.mode("set", name="aside")).output["step"] == "a"


def test_g2_the_driver_opens_only_a_ready_step_and_closes_only_an_open_one(project):
    run_id = start(project)
    with Engine(project.root) as engine:
        run = engine.ledger.load(run_id)
        for intent in (enter(run, "a"), enter(run, "b"), Intent(CLEAR, ENGINE, "b")):
            with pytest.raises(Refused):
                judge(run, intent)
        ok(project.agent.mode("set", name="b"))
        with pytest.raises(Refused):
            judge(engine.ledger.load(run_id), enter(run, "a"))


def test_g3_a_failure_is_never_reused_as_a_pass(project):
    start(project)
    project.edit({"bad.py": ""})
    for operation in ("verify", "set", "set"):
        assert code_of(project.agent.mode(operation, name="b")) == "verification_failed"


def test_g4_one_gates_pass_is_not_anothers(project):
    start(project, [CLEAN, {"name": "never", "run": "false"}])
    gates = project.agent.mode("verify").output["gates"]
    assert [gate["status"] for gate in gates] == ["passed", "failed"]


def test_g3_a_unit_that_fails_opens_no_other(project):
    steps = {"plan": {}, "a": {"needs": ["plan"], "each_unit": True, "gates": [CLEAN]}}
    scoped = {"tools": {"safe": ["filesystem.write($plan)"]}}
    project.define(
        modes={"plan": {"verify": ["plan"]}, "a": scoped}, workflows={"units": {"steps": steps}}
    )
    docs = {"id": "docs", "needs": ["double"], "writes": ["README.md"], "acceptance": "Told"}
    project.start("units")
    ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "units": [UNIT, docs]}))
    ok(project.agent.mode("set", name="a"))
    project.write({"bad.py": ""})
    assert code_of(project.agent.mode("clear")) == "verification_failed"
    (project.root / "bad.py").unlink()
    ok(project.agent.subagent("helper").mode("verify"))
    assert project.agent.decide("write_file", {"file_path": "README.md"}).verdict == "deny"
    assert code_of(project.agent.mode("clear")) == "step_not_ready"
    assert project.agent.decide("write_file", {"file_path": "README.md"}).verdict == "allow"


def test_g5_a_failed_gate_comes_before_a_persons_approval(project):
    start(project, [CLEAN, {"uses": "approval"}])
    project.edit({"bad.py": ""})
    for operation in ("verify", "set"):
        assert code_of(project.agent.mode(operation, name="b")) == "verification_failed"
        assert project.status()["state"] == "active"
    project.waive("clean", "Known")
    for operation in ("verify", "set"):
        assert code_of(project.agent.mode(operation, name="b")) == "approval_required"
        assert project.status()["state"] == "waiting"
    project.waive("approval", "Agreed by phone")
    assert project.status()["state"] == "active"
    ok(project.agent.mode("set", name="b"))


def test_g4_an_approval_of_the_work_does_not_outlive_an_edit(project):
    start(project, [{"uses": "approval"}])
    project.approve()
    project.edit(CHANGE)
    assert code_of(project.agent.mode("set", name="b")) == "approval_required"


def test_g5_a_person_answers_only_what_they_were_shown(project):
    start(project, [{"uses": "approval"}])
    with Engine(project.root) as engine:
        person = Person(engine, "cli")
        run, shown = person.questions()
        project.edit(CHANGE)
        project.agent.mode("set", name="b")
        with pytest.raises(Refused, match="replaced"):
            person.answer(run, shown, granted=True)
        with pytest.raises(Refused, match="not open"):
            person.questions(request=shown[0].seq)
    assert project.status()["state"] == "waiting"


def test_moving_on_drops_the_calls_that_waited_or_were_granted(project):
    start(project, a={"default_action": "confirm", "detours": ["aside"]}, aside={})
    granted = ("write_file", {"file_path": "a.py"})
    project.agent.decide(*granted)
    project.approve()
    project.agent.decide("write_file", {"file_path": "b.py"})
    for name in ("aside", "a"):
        ok(project.agent.mode("set", name=name))
    assert project.status()["requests"] == []
    assert project.agent.decide(*granted).verdict == "ask"


def test_status_shows_a_gates_result_from_this_visit_only(project):
    start(project)
    ok(project.agent.mode("verify"))
    assert gate_states(project) == ["passed"]
    for name in "ba":
        ok(project.agent.mode("set", name=name))
    assert gate_states(project) == [None]


def test_the_prompt_names_the_mode_the_step_and_a_wait(project):
    assert prompt_text(str(project.root)) == ""
    start(project, [{"uses": "approval"}])
    assert prompt_text(str(project.root)) == "[a] two:a"
    project.agent.mode("set", name="b")
    assert prompt_text(str(project.root)) == "[a] two:a waiting"


def test_the_prompt_shows_a_sessions_own_mode_to_that_session(project):
    ok(project.agent.mode("set", name="explore"))
    assert [prompt_text(str(project.root), who) for who in ("agent", None)] == ["[explore]", ""]


@pytest.mark.parametrize("action", ["allow", "block"])
def test_the_tool_gives_the_default_action_as_it_was_written(project, action):
    project.define(modes={"own": {"default_action": action}})
    assert ok(project.agent.mode("set", name="own")).output["default_action"] == action


def test_a_stop_that_the_host_cannot_hold_is_recorded_and_a_subagents_is_not(project):
    start(project)
    project.edit(CHANGE)
    assert stop(project, agent="helper") is None
    assert project.events("stop.unverified") == []
    assert stop(project, can_hold=False) is None
    assert len(project.events("stop.unverified")) == 1


def test_g9_geminis_shell_is_a_persons_while_no_run_is_open(project, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_IN_SHELL", "1")
    ok(project.set_mode("plan"))


def test_g8_the_effect_that_was_denied_is_recorded_however_many_come_first(project):
    project.set_mode("explore")
    reads = " ".join(f"file-{number}" for number in range(250))
    project.agent.decide("bash", {"command": f"cat {reads}; touch last"})
    [denied] = project.events("call.denied")
    assert "filesystem.write" in [capability for capability, *_ in denied.data["effects"]]


def test_a_person_in_a_session_ends_that_sessions_mode_alone(project):
    for session in (project.agent, project.reviewer):
        ok(session.mode("set", name="explore"))
    with Engine(project.root) as engine:
        Person(engine, "prompt", Caller("agent", str(project.root))).mode_off()
    modes = [s.mode("current").output["active_mode"] for s in (project.agent, project.reviewer)]
    assert modes == [None, "explore"]


def test_an_agent_is_offered_only_the_steps_that_it_can_move_to(project):
    steps = {"a": {}, "b": {"needs": ["a"]}, "c": {"needs": ["b"]}, "d": {"needs": ["c"]}}
    project.define(modes=dict.fromkeys(steps, WORK), workflows={"four": {"steps": steps}})
    project.start("four")
    ok(project.agent.mode("set", name="b"))
    assert project.agent.mode("current").output["next"].endswith("move to: c.")


def test_g4_a_pass_is_reused_for_the_same_files_only(project):
    start(project)
    for files in ({}, {}, CHANGE):
        project.edit(files)
        ok(project.agent.mode("verify"))
    assert [e.data["reused"] for e in project.events("gate.checked")] == [False, True, False]


@pytest.mark.parametrize(("files", "authors"), [({}, []), (CHANGE, ["agent:agent"])])
def test_g5_handing_on_unseen_changes_is_authorship(project, files, authors):
    start(project)
    project.write(files)
    ok(project.agent.mode("set", name="b"))
    assert [event.actor for event in project.events("author.noted")] == authors


def test_a_stop_while_a_person_is_awaited_is_free_but_unverified_work_is_recorded(project):
    start(project, [CLEAN, {"uses": "approval"}])
    project.edit(CHANGE)
    assert code_of(project.agent.mode("set", name="b")) == "approval_required"
    assert (stop(project), project.events("stop.unverified")) == (None, [])
    project.edit({"bad.py": ""})
    assert stop(project) is None
    assert len(project.events("stop.unverified")) == 1


def test_a_step_goes_by_its_modes_name_too(project):
    steps = {"first": {"mode": "a"}, "second": {"mode": "b", "needs": ["first"]}}
    project.define(modes={"a": WORK, "b": WORK}, workflows={"two": {"steps": steps}})
    project.start("two")
    assert ok(project.agent.mode("set", name="b")).output["step"] == "second"
