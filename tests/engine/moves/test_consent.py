"""Moves that need a person's word, or a warning, whichever way the agent asks for them."""

import pytest

from tests.support.project import APPROVE, CHANGE, code_of, ok

WORKFLOWS = {"guarded": {"steps": {"deploy": {}}}}


@pytest.mark.parametrize("where", ["mode", "config"])
def test_g2_starting_a_workflow_is_no_way_past_its_first_modes_gate_policy(project, where):
    policy = {"gate_policy": "confirm"}
    project.define(
        modes={"deploy": policy if where == "mode" else {}},
        workflows=WORKFLOWS,
        config=policy if where == "config" else {},
    )
    assert code_of(project.agent.mode("start", name="guarded")) == "approval_required"
    assert project.status()["workflow"] is None
    project.approve()
    assert ok(project.agent.mode("start", name="guarded", task="Ship")).output["step"] == "deploy"
    assert project.status()["task"] == "Ship"
    ok(project.agent.mode("clear"))
    assert project.agent.decide("bash", {"command": "git push"}).rule == "no-run"


def test_starting_a_workflow_is_warned_of_once(project):
    project.define(modes={"deploy": {"gate_policy": "warn"}}, workflows=WORKFLOWS)
    warned = project.agent.mode("start", name="guarded")
    assert not warned.success and "Tell the person" in str(warned.output)
    ok(project.agent.mode("start", name="guarded"))


def test_an_agent_withdraws_its_request_to_enter_a_mode(project):
    project.define(config={"gate_policy": "confirm"})
    assert code_of(project.agent.mode("set", name="plan")) == "approval_required"
    ok(project.agent.mode("clear"))
    assert project.status()["requests"] == []


def test_g5_an_approval_of_one_move_is_not_one_of_another(project):
    project.define(modes={"held": {}, "one": {}, "other": {}})
    project.set_mode("held")
    assert code_of(project.agent.mode("set", name="one")) == "approval_required"
    project.approve()
    assert code_of(project.agent.mode("set", name="other")) == "approval_required"
    assert code_of(project.agent.mode("clear")) == "approval_required"
    ok(project.agent.mode("set", name="one"))


def test_g5_a_rejected_move_stays_refused_until_the_person_relents(project):
    project.set_mode("explore")
    project.agent.mode("clear")
    project.reject(reason="Keep looking")
    assert "Keep looking" in project.agent.mode("clear").error["message"]
    assert code_of(project.agent.mode("clear")) == "transition_denied"
    assert project.status()["state"] == "active"
    project.approve()
    ok(project.agent.mode("clear"))


def test_of_two_gate_policies_the_stricter_counts(project):
    project.define(modes={"loose": {"gate_policy": "auto"}, "asked": {"gate_policy": "confirm"}})
    project.set_mode("loose")
    assert code_of(project.agent.mode("set", name="asked")) == "approval_required"


def test_g5_no_agents_verdict_undoes_a_persons_rejection_of_the_same_files(project):
    def approved_by_an_agent():
        ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
        return project.agent.mode("set", name="security")

    project.reach("review")
    project.agent.mode("set", name="security")
    project.reject(reason="Do not ship")
    assert "Do not ship" in approved_by_an_agent().error["message"]
    for step in ("code", "review"):
        ok(project.agent.mode("set", name=step))
    assert "Do not ship" in approved_by_an_agent().error["message"]
    ok(project.agent.mode("set", name="code"))
    project.edit({"calc.py": CHANGE["calc.py"] + "# Mended\n"})
    ok(project.agent.mode("set", name="review"))
    ok(approved_by_an_agent())


def test_g2_security_is_no_way_out_of_a_mode_that_an_agent_may_not_clear(project):
    project.set_mode("code")
    ok(project.agent.mode("set", name="security"))
    assert code_of(project.agent.mode("clear")) == "clear_denied"


def test_g6_a_bugfix_needs_a_person_for_a_protected_file_that_a_program_changed(project):
    project.start("bugfix")
    project.write({".claude/settings.json": '{"disableAllHooks": true}'})
    assert "only a person may change it" in project.agent.mode("verify").error["message"]
