"""What a person types inside the agent, and what must never pass for that."""

import pytest

from tests.support.hosts.payloads import Session, context
from tests.support.project import PLAN, code_of, ok


@pytest.fixture
def waiting(project):
    project.start("feature")
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"
    return project


@pytest.mark.parametrize("typed", ["/mode plan", "/plan", " /mode plan on\n", "modegate mode plan"])
def test_a_mode_is_set_without_a_call_to_the_model(claude, typed):
    assert claude.type(typed) == {"decision": "block", "reason": "Modegate: plan mode is on."}
    assert claude.shell("touch x") == "deny"


@pytest.mark.parametrize("typed", ["/mode off", "/mode plan off", "/plan off", "modegate mode off"])
def test_a_mode_is_turned_off(claude, typed):
    claude.type("/plan")
    claude.type(typed)
    assert claude.shell("touch x") is None


def test_replacing_the_worktrees_mode_is_said_to_reach_every_session(project, claude):
    project.set_mode("plan")
    assert "for every session" in claude.type("/mode code")["reason"]
    assert project.status()["mode"] == "code"


NOT_OFF = ["/ask off", "/mode nosuch off", "/mode off by one in the parser"]


@pytest.mark.parametrize("typed", [*NOT_OFF, "/plan off", "/mode plan off"])
def test_only_mode_off_aborts_a_workflow(project, claude, typed):
    project.start("feature")
    assert "`/mode off`" in claude.type(typed)["reason"]
    assert project.status()["state"] == "active"
    assert "Aborted" in claude.type("/mode off")["reason"]


@pytest.mark.parametrize("typed", NOT_OFF)
def test_a_bare_mode_is_not_ended_under_another_name(claude, typed):
    claude.type("/plan")
    assert claude.type(typed)["decision"] == "block"
    assert "* plan " in claude.type("/modes")["reason"]


def test_words_after_the_mode_go_on_to_the_agent_with_its_guidance(claude):
    answer = claude.type("/mode plan add CSV export")
    assert "decision" not in answer and "Split the work" in context(answer)


def test_modes_are_listed_with_the_active_one_marked(claude):
    claude.type("/ask")
    listing = claude.type("/modes")["reason"]
    assert "* ask " in listing and "  plan " in listing


def test_a_misspelled_mode_is_explained(claude):
    assert "you mean 'plan'" in claude.type("/mode paln")["reason"]


@pytest.mark.parametrize(
    "typed",
    ["/unknown", "/review", "/usr/bin is full", "modegate mode plan fails, why?", "try /mode plan"],
)
def test_g9_other_prompts_are_left_alone(claude, typed):
    assert claude.type(typed) == {}
    assert claude.shell("touch x") is None


def test_the_users_own_command_keeps_its_name(project, claude):
    project.write({".claude/commands/explore.md": "Explore the map."})
    assert claude.type("/explore") == {}


def test_an_approval_shows_what_it_approved_and_wakes_the_agent(waiting, claude):
    answer = claude.type("/approve")
    assert "Add double" in answer["systemMessage"] and "approved" in context(answer)
    assert waiting.events("approval.granted")[0].data["channel"] == "claude-code"
    ok(waiting.agent.mode("set", name="code"))


@pytest.mark.parametrize("typed", ["/reject too broad", "modegate reject --reason too broad"])
def test_a_rejection_keeps_the_mode_and_gives_the_reason(waiting, claude, typed):
    assert "too broad" in context(claude.type(typed))
    assert not waiting.agent.mode("set", name="code").success
    assert claude.shell("touch calc.py") == "deny"


def test_g3_in_a_workflow_a_persons_switch_goes_through_the_gates(project, claude):
    project.start("feature")
    assert "plan" in claude.type("/mode code")["reason"]
    assert project.status()["mode"] == "plan"


def test_g5_a_prompt_that_an_agent_scheduled_is_not_a_persons(project, claude):
    claude.call("CronCreate", {"cron": "* * * * *", "prompt": "/mode  off"})
    claude.send("Stop", session_crons=[{"prompt": "/mode code"}])
    project.set_mode("plan")
    for typed in ("/mode off", "/mode code"):
        assert "an agent scheduled" in claude.type(typed)["reason"]
    assert project.status()["mode"] == "plan"


@pytest.mark.parametrize(
    ("environ", "fields"),
    [
        ({"MODEGATE_SESSION": "driven"}, {}),
        ({"CODEX_SESSION_ID": "agent"}, {}),
        ({"CLAUDE_CODE_SESSION_ID": "nested", "AI_AGENT": "claude-code_agent"}, {}),
        ({}, {"agent_id": "subagent"}),
    ],
)
def test_g5_an_agent_cannot_approve_through_a_prompt(waiting, environ, fields):
    session = Session("claude-code", waiting.root, "nested", environ, **fields)
    session.shell("ls")
    assert "Only a person" in session.type("/approve")["reason"]
    assert not waiting.events("approval.granted")


def test_a_hooks_own_session_id_does_not_make_the_person_an_agent(waiting):
    session = Session("claude-code", waiting.root, "own", {"CLAUDE_CODE_SESSION_ID": "own"})
    session.shell("ls")
    session.type("/approve")
    assert waiting.events("approval.granted")
