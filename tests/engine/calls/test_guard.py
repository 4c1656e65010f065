"""Deciding calls in a run: tiers that remember, subagents, and who is governed."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import Orchestrator, Refused
from orchestrator.engine.calls import guard as guard_module
from orchestrator.engine.calls.guard import Caller, Guard
from orchestrator.journal.home import state_home
from orchestrator.policy.tools import Call
from tests.support.project import CHANGE, code_of, ok

WRITE = ("write_file", {"file_path": "a.py", "content": "the content"})
OFF_PLAN = ("write_file", {"file_path": "README.md", "content": "x"})


@pytest.fixture
def guard():
    guard = Guard(state_home())
    yield guard
    guard.close()


def hook(guard, folder, tool, arguments, session="agent", id=None, **more):
    caller = Caller(session, str(folder), host="claude-code")
    return guard.decide(caller, Call(tool, arguments, str(folder), id=id), can_ask=True, **more)


def test_g9_with_no_run_all_is_allowed_and_nothing_is_stored(project):
    assert project.agent.decide("bash", {"command": "rm -rf .modegate"}).verdict == "allow"
    assert not os.path.exists(state_home())


def test_g8_a_decision_is_recorded_with_its_rule_and_without_contents(project):
    project.set_mode("plan")
    decision = project.agent.decide(*WRITE)
    project.agent.decide("bash", {"command": "TOKEN=hunter22 cat > a <<E\nthe content\nE"})
    [first, _] = project.events("call.denied")
    assert (first.actor, first.data["rule"]) == ("agent:agent", "block: filesystem.write")
    assert first.data["reason"] == decision.reason
    assert "move on, to code" in decision.reason
    recorded = str([event.data for event in project.events()[1:]])
    assert "the content" not in recorded
    assert "hunter22" not in recorded


def test_g7_an_internal_error_denies_with_its_cause(project, monkeypatch):
    project.set_mode("plan")
    monkeypatch.setattr(guard_module, "judge", lambda *_, **__: 1 / 0)
    decision = project.agent.decide("read_file", {"file_path": "calc.py"})
    assert decision.verdict == "deny"
    assert "ZeroDivisionError" in decision.reason


def test_warn_denies_once_for_each_agent_and_mode(project):
    project.define(modes={"wary": {"tools": {"warn": ["write_file"]}}})
    project.set_mode("wary")
    assert [project.agent.decide(*WRITE).verdict for _ in range(3)] == ["deny", "allow", "allow"]
    assert project.agent.subagent("sub").decide(*WRITE).verdict == "deny"
    project.set_mode("wary")
    assert project.agent.decide(*WRITE).verdict == "deny"


def test_warn_holds_until_the_host_says_that_it_was_read(project, guard):
    project.define(modes={"wary": {"default_action": "warn"}})
    project.set_mode("wary")
    assert [hook(guard, project.root, *WRITE).verdict for _ in range(2)] == ["deny", "deny"]
    guard.end_batch(Caller("agent", str(project.root)))
    assert hook(guard, project.root, *WRITE).verdict == "allow"
    turns = [hook(guard, project.root, "other", {}, batch=lambda t=t: t).verdict for t in "112"]
    assert turns == ["deny", "deny", "allow"]


def test_warn_holds_against_overlapping_api_calls(project, monkeypatch):
    project.define(modes={"wary": {"default_action": "warn"}})
    project.set_mode("wary")
    both, judge = threading.Barrier(2, timeout=30), guard_module.judge
    monkeypatch.setattr(guard_module, "judge", lambda *a, **k: (both.wait(), judge(*a, **k))[1])
    with ThreadPoolExecutor() as pool:
        assert [d.verdict for d in pool.map(lambda _: project.agent.decide(*WRITE), "ab")] == [
            "deny"
        ] * 2
    assert len(project.events("call.warned")) == 2


def test_an_approval_grants_that_exact_call_once(project):
    project.reach("code")
    assert project.agent.decide(*OFF_PLAN).verdict == "ask"
    assert project.status()["state"] == "waiting"
    project.approve()
    assert project.agent.decide("write_file", {**OFF_PLAN[1], "content": "y"}).verdict == "ask"
    assert [project.agent.decide(*OFF_PLAN).verdict for _ in range(2)] == ["allow", "ask"]
    project.reject(reason="Leave the docs")
    assert "Leave the docs" in project.agent.decide(*OFF_PLAN).reason


def test_a_write_that_the_person_allowed_in_the_host_is_in_scope(project, guard):
    project.reach("code")
    project.edit(CHANGE)
    assert hook(guard, project.root, *OFF_PLAN, id="call-1").verdict == "ask"
    project.write({"README.md": "x"})
    assert code_of(project.agent.mode("verify")) == "verification_failed"
    guard.confirm(Caller("agent", str(project.root)), "call-1")
    ok(project.agent.mode("verify"))


def test_g1_subagents_inherit_unless_delegates_says_otherwise(project):
    lead = {"tools": {"safe": ["delegate"]}, "delegates": {"builder": "free"}}
    project.define(modes={"lead": lead, "free": {"default_action": "allow"}})
    project.set_mode("lead")
    builder = project.agent.subagent("1", "builder")
    assert project.agent.subagent("2", "other").decide(*WRITE).verdict == "deny"
    assert builder.decide(*WRITE).verdict == "allow"
    assert project.events("call.allowed")[-1].data["mode"] == "free"
    assert builder.mode("current").output["active_mode"] == "free"
    assert builder.decide("delegate", {"agent": "other"}).rule == "nested-delegate"


def test_g2_a_subagent_cannot_move_its_parents_run(project):
    project.reach("code")
    helper = project.agent.subagent("helper")
    assert code_of(helper.mode("set", name="plan")) == "transition_denied"
    assert code_of(helper.mode("clear")) == "clear_denied"
    recorded = project.events("transition.refused")[-2:]
    assert all("delegated to you" in event.data["message"] for event in recorded)
    assert project.status()["step"] == "code"


def test_g1_a_session_stays_governed_wherever_it_moves(project, guard, tmp_path):
    project.set_mode("plan")
    (project.root / "sub").mkdir()
    assert hook(guard, project.root / "sub", *WRITE).verdict == "deny"
    assert hook(guard, tmp_path, *WRITE).verdict == "deny"
    assert hook(guard, tmp_path, *WRITE, session="stranger").verdict == "allow"


def test_worktrees_have_their_own_runs(project, guard):
    project.reach("code")
    other = project.root / "nested"
    project.git("worktree", "add", "-q", str(other))
    assert hook(guard, other, "bash", {"command": "git push"}, session="new").verdict == "allow"
    with Orchestrator(other) as second:
        second.set_mode("plan")
        assert (
            second.session("new").decide("write_file", {"file_path": "calc.py"}).verdict == "deny"
        )
    # The first run's agent, in the other worktree, still goes by its own plan.
    assert hook(guard, other, "write_file", {"file_path": "calc.py"}).verdict == "allow"
    assert hook(guard, other, *OFF_PLAN).verdict == "ask"


def test_g5_a_governed_session_is_not_a_person(project, monkeypatch):
    project.reach("code")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "agent")
    for act in (project.abort, project.approve, lambda: project.session("reviewer")):
        with pytest.raises(Refused, match="CLAUDE_CODE_SESSION_ID"):
            act()
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "of another project")
    monkeypatch.setenv("GEMINI_CLI_IN_SHELL", "1")
    with pytest.raises(Refused, match="GEMINI_CLI_IN_SHELL"):
        project.abort()
    monkeypatch.delenv("GEMINI_CLI_IN_SHELL")
    project.abort()
