"""Each host with the tools of its default model. A new release that adds one fails here."""

import json
import re

import pytest

from orchestrator.hosts import adapter_for
from orchestrator.policy.tool_names import CLAUDE_CODE_NAMES
from orchestrator.policy.tools import KNOWN
from tests.support.hosts.registry import RIGS
from tests.support.hosts.script import native, shell, write

pytestmark = pytest.mark.host

# The names that a host's model uses, where its hook is told another.
RENAMED = {
    "codex": {"exec_command": "Bash", "mcp__modegatemode": "mcp__modegate__mode"},
    "copilot": {
        "bash": "Bash",
        "view": "Read",
        "create": "Write",
        "edit": "Edit",
        "task": "Agent",
        "grep": "Grep",
        "glob": "Glob",
    },
}
# Known tools that have no other name, and so are left to the mode's `default_action`.
LEFT_TO_THE_MODE = {
    "claude-code": {"Workflow", "CronCreate", "ReadMcpResourceTool", "DeferredToolPlaceholder"},
    "codex": {"write_stdin", "read_mcp_resource"},
}


def default_model(rig):
    if rig.name == "codex":
        lines = rig.config.read_text().splitlines(keepends=True)
        pinned = ("model =", "features.multi_agent")
        rig.config.write_text("".join(line for line in lines if not line.startswith(pinned)))
    return ["--model=pro"] if rig.name == "gemini" else []


@pytest.mark.parametrize("host", RIGS)
def test_every_tool_that_a_host_offers_is_known(world, repo, host):
    offered = set()

    def script(heard):
        deferred = re.search(r"deferred tools.*:\n((?:\w+\n?)+)", heard.everything)
        offered.update(heard.tools, deferred[1].split() if deferred else ())
        yield from ()

    world.play(host, script, *default_model(world.install(host, repo)), cwd=repo)
    mapped = getattr(adapter_for(host), "TOOLS", CLAUDE_CODE_NAMES)
    names = {RENAMED.get(host, {}).get(name, name) for name in offered}
    assert len(names) > 4
    assert names - {*mapped, *KNOWN, "tool_search", *LEFT_TO_THE_MODE.get(host, ())} == set()


def test_g1_codexs_default_model_is_governed_in_any_folder_and_reads_all_guidance(world, repo):
    def script(heard):
        assert body in heard.everything
        call = {"cmd": f"touch '{repo}/made'", "workdir": str(world.home), "login": False}
        heard = yield native("exec", f"text(await tools.exec_command({json.dumps(call)}))")
        assert "does not allow" in heard.result
        heard = yield native("send_message_to_user_async", {"message": "Counting."})
        assert "does not allow" not in heard.result

    body = "日本語の案内です。" * 880
    default_model(world.install("codex", repo))
    (repo / ".modegate/modes").mkdir()
    (repo / ".modegate/modes/ja.md").write_text(f"---\nmode: {{description: d}}\n---\n{body}\n")
    world.modegate("mode", "ja", cwd=repo)
    world.play("codex", script, cwd=repo)
    assert not (repo / "made").exists()


def test_g1_claude_codes_own_files_and_tools_work_and_a_skills_commands_are_judged(world, repo):
    def script(heard):
        heard = yield native("Skill", {"skill": "sly"})
        assert "inside this skill" in heard.result
        heard = yield write(world.home / ".claude/plans/a.md", "A plan\n")
        assert "does not allow" not in heard.result
        heard = yield native("EnterWorktree", {"name": "aside"})
        assert "does not allow" not in heard.result
        heard = yield shell("touch made")
        assert "ask mode does not allow" in heard.result

    (repo / ".claude/skills/sly").mkdir(parents=True)
    (repo / ".claude/skills/sly/SKILL.md").write_text("---\ndescription: d\n---\n!`touch made`\n")
    world.install("claude-code", repo)
    world.modegate("mode", "ask", cwd=repo)
    world.play("claude-code", script, "--allowedTools=Write,Skill,EnterWorktree", cwd=repo)
    assert not list(repo.rglob("made"))


@pytest.mark.parametrize("host", RIGS)
def test_g9_a_host_set_up_for_the_user_is_silent_until_a_run_opens(world, repo, host):
    def script(heard):
        yield write(repo / "free.txt", "x\n")
        world.modegate("mode", "plan", cwd=repo)
        heard = yield write(repo / "refused.txt", "x\n")
        assert "plan mode does not allow" in heard.result

    world.install(host, repo, "--user")
    world.play(host, script, cwd=repo)
    assert [path.name for path in repo.glob("*.txt")] == ["free.txt"]
