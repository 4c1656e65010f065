"""What each host is allowed to do for a step, and which agent does it."""

import pytest

from orchestrator.engine.driver.folder import Options
from orchestrator.engine.run.engine import Engine
from orchestrator.hosts.headless.step_agents import AGENTS, StepAgents
from tests.support.driver import step
from tests.support.project import cli

BYPASSES = ("dangerously", "bypass", "yolo", "full-access", "skip")


def snapshot_of(workflow):
    with Engine() as engine:
        return engine.catalog().for_workflow(workflow)


def command(host, mode, workflow="feature"):
    snapshot = snapshot_of(workflow)
    agent = AGENTS[host](".", ".", None)
    return " ".join(agent.command([snapshot["modes"][mode]], snapshot["config"]))


@pytest.mark.parametrize(
    ("host", "to_write"),
    [("claude-code", "Edit,Write"), ("codex", "workspace-write"), ("gemini", "auto_edit")],
)
def test_g9_only_a_writing_mode_may_edit_and_no_mode_bypasses_the_host(project, host, to_write):
    for mode in ("plan", "code", "review", "security"):
        line = command(host, mode)
        assert (to_write in line) == (mode == "code")
        assert not any(word in line.lower() for word in BYPASSES)


def test_the_web_and_mcp_tools_are_granted_only_where_the_mode_has_them(stage, project):
    tools = {
        "safe": ["network.egress", "shell.execute", "mcp__docs__*"],
        "confirm": ["mcp__*"],
        "block": ["web_search", "mcp__mail__send"],
    }
    project.define({"fetch": {"tools": tools}})
    stage.define({"a": step("fetch")})
    granted = command("claude-code", "fetch", "flow").rpartition("=")[2].split(",")
    assert granted == ["mcp__modegate__mode", "Bash", "WebFetch", "mcp__docs__*"]
    assert "network_access=true" in command("codex", "fetch", "flow")
    assert "network_access=false" in command("codex", "code")
    assert "Web" not in command("claude-code", "security")


def test_a_steps_agent_and_model_come_before_the_options(stage):
    own = {"a": {}, "b": {"model": "small"}, "c": {"agent": "gemini"}}
    stage.define({name: step("look", **keys) for name, keys in own.items()})
    step_agents = StepAgents(snapshot_of("flow")["workflow"], Options(agent="codex", model="big"))
    chosen = {
        name: (agent.name, agent.model) for name, agent in step_agents.agents(".", ".").items()
    }
    assert chosen == {"a": ("codex", "big"), "b": ("codex", "small"), "c": ("gemini", None)}


def test_a_host_that_is_not_installed_is_named_before_a_run_opens(project, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = cli("run", "feature", "--agent", "codex")
    assert ran.code == 1 and "`codex` is not on PATH" in ran.err
    assert project.status()["run"] is None
