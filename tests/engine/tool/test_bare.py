"""Modes with no workflow, and the end of an agent's turn."""

import pytest

from orchestrator import BadInput, Orchestrator
from tests.support.project import CHANGE, code_of, ok
from tests.support.stops import stop

WRITE = ("write_file", {"file_path": "a.py"})


def test_a_mode_set_in_a_session_governs_that_session_alone(project):
    ok(project.agent.mode("set", name="plan"))
    ok(project.reviewer.mode("set", name="careful"))
    sessions = (project.agent, project.agent.subagent("s"), project.reviewer, project.session("c"))
    assert [session.decide(*WRITE).verdict for session in sessions] == [
        "deny",
        "deny",
        "ask",
        "allow",
    ]


def test_the_mode_survives_a_new_process(project):
    ok(project.agent.mode("set", name="plan"))
    with Orchestrator(project.root) as later:
        assert later.session("agent").mode("current").output["active_mode"] == "plan"


def test_a_person_always_replaces_or_ends_a_bare_mode(project):
    ok(project.agent.mode("set", name="ask"))
    for name, verdict in [
        ("code", "allow"),
        ("review", "deny"),
        ("off", "allow"),
        ("off", "allow"),
    ]:
        ok(project.set_mode(name))
        assert project.agent.decide(*WRITE).verdict == verdict


def test_bare_plan_needs_no_artifact_but_needs_the_person(project):
    project.set_mode("plan")
    assert code_of(project.agent.mode("clear")) == "approval_required"
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"
    project.approve()
    ok(project.agent.mode("set", name="code"))
    assert project.agent.decide(*WRITE).verdict == "allow"


def test_gates_that_are_not_set_up_are_left_out_with_a_note(project):
    project.define(config={})
    project.set_mode("code")
    assert "tests" in " ".join(project.agent.mode("current").output["notes"])
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="review"))


def test_g2_leaving_a_persons_mode_by_an_ungated_edge_needs_them(project):
    project.set_mode("explore")
    for _ in range(3):
        assert not project.agent.mode("clear").success
    project.approve()
    assert ok(project.agent.mode("clear")).output["previous_mode"] == "explore"


def test_an_agent_leaves_its_own_ungated_mode(project):
    project.define(modes={"own": {}})
    ok(project.agent.mode("set", name="own"))
    assert ok(project.agent.mode("clear")).output["status"] == "cleared"


def test_allow_clear_false_can_be_put_to_the_person(project):
    project.define(modes={"held": {"allow_clear": False, "gate_policy": "auto"}})
    ok(project.agent.mode("set", name="held"))
    assert code_of(project.agent.mode("clear")) == "clear_denied"
    project.approve()
    ok(project.agent.mode("clear"))


@pytest.mark.parametrize(("policy", "tries"), [("auto", [True]), ("warn", [False, True])])
def test_gate_policy_can_let_an_agent_leave(project, policy, tries):
    project.define(modes={"loose": {"gate_policy": policy}})
    project.set_mode("loose")
    assert [project.agent.mode("set", name="plan").success for _ in tries] == tries


def test_gate_policy_guards_entering(project):
    project.define(modes={"told": {"gate_policy": "warn"}, "asked": {"gate_policy": "confirm"}})
    warned = project.agent.mode("set", name="told")
    assert (warned.success, warned.error, warned.output["denied_mode"]) == (False, None, "told")
    assert project.agent.decide(*WRITE).verdict == "allow"
    ok(project.agent.mode("set", name="told"))
    assert code_of(project.agent.mode("set", name="asked")) == "approval_required"
    project.approve()
    ok(project.agent.mode("set", name="asked"))


def test_going_back_along_the_path_runs_no_gates(project):
    ok(project.agent.mode("set", name="code"))
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="review"))
    assert "gates" not in ok(project.agent.mode("set", name="code")).output


def test_g2_starting_a_workflow_is_no_way_out_of_a_mode(project):
    project.set_mode("plan")
    assert code_of(project.agent.mode("start", name="bugfix")) == "transition_denied"
    assert code_of(project.agent.mode("start", name="feature")) == "approval_required"
    project.approve()
    assert ok(project.agent.mode("start", name="feature", task="Do it")).output["step"] == "plan"
    assert (project.status()["workflow"], project.status()["task"]) == ("feature", "Do it")


def test_the_tools_errors_are_amplifiers(project):
    assert code_of(project.agent.mode("dance")) == "invalid_operation"
    assert code_of(project.agent.mode("set")) == "missing_name"
    missing = project.agent.mode("set", name="../plan")
    assert code_of(missing) == "mode_not_found"
    assert "plan" in missing.error["available_modes"]
    assert "mode-design" not in str([missing, project.agent.mode("list")])
    assert project.agent.mode("current").output["active_mode"] is None


def test_outside_git_a_mode_holds_and_a_workflow_says_what_it_needs(tmp_path):
    with Orchestrator(tmp_path) as folder:
        with pytest.raises(BadInput, match="git init"):
            folder.start("feature")
        folder.set_mode("plan")
        agent = folder.session("agent")
        assert agent.decide(*WRITE).verdict == "deny"
        assert code_of(agent.mode("set", name="code")) == "approval_required"
        folder.approve()
        ok(agent.mode("set", name="code"))
        assert agent.decide(*WRITE).verdict == "allow"


def test_a_stop_is_held_once_for_unverified_changes_and_then_recorded(project):
    project.reach("code")
    assert stop(project) is None
    project.edit(CHANGE)
    assert "scope, lint, tests" in stop(project)
    assert [stop(project), stop(project)] == [None, None]
    assert len(project.events("stop.unverified")) == 1


def test_a_stop_is_free_once_verified_or_while_a_person_is_awaited(project):
    project.reach("code")
    project.edit(CHANGE)
    ok(project.agent.mode("verify"))
    assert stop(project) is None
    project.edit({"calc.py": ""})
    project.agent.decide("write_file", {"file_path": "README.md"})
    assert stop(project) is None


def test_holds_are_bounded_however_the_tree_changes(project):
    project.reach("code")
    held = []
    for number in range(3):
        project.edit({"calc.py": f"A = {number}\n"})
        held.append(bool(stop(project)))
    assert held == [True, True, False]


def test_a_stop_is_held_for_false_citations_alone(project):
    project.set_mode("ask")
    assert stop(project, "`add` is in calc.py:1") is None
    assert stop(project, "Which module do you mean?") is None
    assert [bool(stop(project, "See calc.py:99")) for _ in range(3)] == [True, True, False]
