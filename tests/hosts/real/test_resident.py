"""`init --resident` on the real hosts, where the MCP server decides each tool call."""

import json
from pathlib import Path

import pytest

from orchestrator.hosts.claude_code.install import WAIT_MILLISECONDS
from tests.support.hosts.calculator import PLAN, succeeded
from tests.support.hosts.modes import define_mode, refused_a_write
from tests.support.hosts.script import delegate, mode, native, shell

pytestmark = pytest.mark.host


@pytest.fixture(params=["claude-code", "codex"])
def host(request, world, repo):
    world.install(request.param, repo, "--resident")
    return request.param


def replace_server(world, script):
    """From now on, this runs first when the host starts `modegate mcp`."""
    real = Path(world.python).with_name("modegate")
    stand_in = world.bin / "modegate"
    stand_in.write_text(f'#!/bin/sh\n[ "$1" = mcp ] && {script}\nexec "{real}" "$@"\n')
    stand_in.chmod(0o755)


def alter(settings, old, new):
    assert old in settings.read_text()
    settings.write_text(settings.read_text().replace(old, new))


def allow_anything(world, repo):
    define_mode(repo, "anything", default_action="allow")
    world.modegate("mode", "anything", cwd=repo)


def test_it_decides_for_agents_and_subagents_out_of_the_models_reach(world, repo, host):
    def reviewer(heard):
        yield from refused_a_write(heard)
        heard = yield mode("set", name="code")
        assert "delegated" in heard.result

    def script(heard):
        yield from refused_a_write(heard)
        heard = yield shell("cat calc.py")
        assert "a + b" in heard.result
        heard = yield native("mcp__modegate__hook", {})
        assert "No such tool" in heard.result or "unsupported call" in heard.result
        yield delegate("OKAPI look")
        heard = yield mode("submit", name="plan", artifact=PLAN)
        assert succeeded(heard) and "warning" not in heard.result

    world.model.on("OKAPI", reviewer)
    world.modegate("start", "feature", cwd=repo)
    world.play(host, script, cwd=repo)
    events = map(json.loads, world.modegate("export", cwd=repo).stdout.splitlines())
    denied = [event["actor"] for event in events if event["type"] == "call.denied"]
    assert ["/" in actor for actor in denied] == [False, True]
    world.modegate("doctor", cwd=repo)


def test_g7_a_dead_server_denies(world, repo, host):
    def script(heard):
        yield shell("touch before.txt")
        replace_server(world, "exit 1")  # A host may try to start it again.
        [server] = [p for p in world.processes() if p.cmdline()[-1:] == ["mcp"]]
        server.kill()
        for _ in range(2):
            heard = yield shell("touch after.txt")
            assert "hook" in heard.result, heard.result

    allow_anything(world, repo)
    world.play(host, script, cwd=repo)
    assert [path.name for path in repo.glob("*.txt")] == ["before.txt"]


def test_a_session_waits_for_a_server_that_starts_slowly(world, repo, host):
    def script(heard):
        heard = yield mode("current")
        assert succeeded(heard), heard.result

    replace_server(world, "sleep 8")
    world.play(host, script, cwd=repo)


def test_g7_a_server_that_is_still_starting_denies(world, repo, host):
    def script(heard):
        assert [p for p in world.processes() if p.cmdline() == ["sleep", "600"]]
        heard = yield shell("touch early.txt")
        assert "hook" in heard.result, heard.result

    allow_anything(world, repo)
    replace_server(world, "exec sleep 600")
    # As installed, both hosts hold the session until the server is up. Here they go ahead.
    if host == "codex":
        alter(repo / ".codex/config.toml", "required = true", "required = false")
    else:
        alter(repo / ".claude/settings.local.json", WAIT_MILLISECONDS, "100")
    world.play(host, script, cwd=repo)
    assert not (repo / "early.txt").exists()


def test_it_answers_while_a_gate_outlasts_the_hosts_time_out(world, repo, host, tmp_path):
    def script(heard):
        while not runs.exists():
            heard = yield mode("set", name="second")
            assert "timed out" in heard.result, heard.result
        yield from refused_a_write(heard)
        heard = yield shell("cat calc.py")
        assert "a + b" in heard.result
        release.touch()
        while "timed out" in (heard := (yield mode("set", name="second"))).result:
            pass
        assert succeeded(heard), heard.result

    runs, release = tmp_path / "runs", tmp_path / "release"
    slow = {"name": "slow", "run": f"echo >> {runs}; until [ -e {release} ]; do sleep 0.1; done"}
    reading = {"safe": ["filesystem.read"]}
    define_mode(repo, "first", tools=reading, verify=[slow], allowed_transitions=["second"])
    define_mode(repo, "second")
    world.modegate("mode", "first", cwd=repo)
    if host == "codex":
        alter(repo / ".codex/config.toml", "tool_timeout_sec = 3600", "tool_timeout_sec = 5")
    world.play(host, script, cwd=repo, env={"MCP_TOOL_TIMEOUT": "5000"})
    assert runs.read_text() == "\n"
