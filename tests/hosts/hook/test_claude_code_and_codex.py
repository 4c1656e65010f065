"""Claude Code's and Codex's events, sent to the hook as those hosts shape them."""

import pytest

from tests.support.hosts.payloads import Session, context
from tests.support.project import CHANGE


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_guidance_is_given_at_each_start_and_prompt(project, host):
    session = Session(host, project.root)
    assert session.send("SessionStart", source="startup") == session.type("Hello") == {}
    project.define(modes={"census": {}})
    project.set_mode("census")
    sources = ("startup", "resume", "clear", "compact")
    answers = [session.send("SessionStart", source=source) for source in sources]
    answers += [session.type("Hello"), session.send("SubagentStart", agent_id="a", agent_type="t")]
    assert all("Guidance of census." in context(answer) for answer in answers)


def test_g1_a_session_stays_governed_wherever_it_moves(project, tmp_path):
    project.set_mode("plan")
    started_here = Session(
        "claude-code", tmp_path, environ={"CLAUDE_PROJECT_DIR": str(project.root)}
    )
    assert started_here.shell("touch x") == "deny"
    wanderer = Session("codex", project.root, "wanderer")
    assert wanderer.shell("ls") is None
    assert wanderer.shell("touch x", cwd=str(tmp_path)) == "deny"


def test_sessions_with_different_bare_modes_do_not_affect_each_other(project):
    planner, coder, free = (Session("claude-code", project.root, id) for id in "abc")
    planner.type("/mode plan")
    coder.type("/mode code")
    assert [each.shell("touch x") for each in (planner, coder, free)] == ["deny", None, None]
    assert [each.shell("git push") for each in (planner, coder, free)] == ["deny", "deny", None]
    coder.type("/mode off")
    assert [each.shell("git push") for each in (planner, coder)] == ["deny", None]


def test_the_drivers_session_id_replaces_the_hosts(project):
    project.set_mode("plan")
    Session("claude-code", project.root, environ={"MODEGATE_SESSION": "driven"}).shell("ls")
    assert [event.actor for event in project.events("call.allowed")] == ["agent:driven"]


def test_a_stop_is_held_once_for_unverified_changes(project, claude):
    project.reach("code")
    assert claude.send("Stop") == {}
    project.edit(CHANGE)
    held = claude.send("Stop", last_assistant_message="All done")
    assert held["decision"] == "block" and "tests" in held["reason"]
    assert claude.send("Stop", stop_hook_active=True) == {}
    assert project.events("stop.unverified")


def test_a_fresh_session_starts_the_default_workflow(project, claude):
    project.define(config={"default_workflow": "feature"})
    claude.send("SessionStart", source="resume")
    assert project.status()["run"] is None
    started = claude.send("SessionStart", source="startup")
    assert "feature" in started["systemMessage"] and "plan" in context(started)
    run = project.status()["run"]
    Session("codex", project.root, "second").send("SessionStart", source="startup")
    assert project.status()["run"] == run


def test_a_default_workflow_that_cannot_start_is_reported(project, claude):
    project.define(config={"default_workflow": "faeture"})
    assert "nothing is enforced" in claude.send("SessionStart", source="startup")["systemMessage"]
