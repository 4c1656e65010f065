"""What is particular to Claude Code or Codex, on the real programs with a scripted model."""

import json
import shutil

import pytest

from tests.support.gates import git
from tests.support.hosts.calculator import succeeded
from tests.support.hosts.modes import define_mode, refused_a_write
from tests.support.hosts.script import mode, native, say, shell, write
from tests.support.hosts.world import require

pytestmark = pytest.mark.host
both = pytest.mark.parametrize("host", ["claude-code", "codex"])


def configure(repo, text):
    with (repo / ".modegate/config.yaml").open("a") as config:
        config.write(text)


@both
def test_a_warning_stops_both_of_two_parallel_calls(world, repo, host):
    def script(heard):
        heard = yield [write(repo / "one.txt", "x\n"), write(repo / "two.txt", "x\n")]
        assert ["warns before" in result for result in heard.results] == [True, True]
        yield write(repo / "three.txt", "x\n")

    world.install(host, repo)
    define_mode(repo, "wary", tools={"warn": ["filesystem.write"]})
    world.modegate("mode", "wary", cwd=repo)
    world.play(host, script, cwd=repo)
    assert [path.name for path in repo.glob("*.txt")] == ["three.txt"]


@both
def test_a_session_started_in_a_subfolder_is_governed(world, repo, host):
    def script(heard):
        yield from refused_a_write(heard)
        heard = yield mode("current")
        assert succeeded(heard) and "plan" in heard.result

    world.install(host, repo)
    (repo / "sub").mkdir()
    world.modegate("mode", "plan", cwd=repo)
    world.play(host, script, cwd=repo / "sub")


@both
def test_two_worktrees_with_different_runs_do_not_affect_each_other(world, repo, host, tmp_path):
    def codes(heard):
        yield shell("touch allowed.txt")

    other = tmp_path / "other"
    git(repo, "worktree", "add", "--quiet", str(other))
    for root, name in ((repo, "code"), (other, "plan")):
        world.install(host, root)
        world.modegate("mode", name, cwd=root)
    world.play(host, refused_a_write, cwd=other)
    world.play(host, codes, cwd=repo)
    assert (repo / "allowed.txt").exists()
    assert json.loads(world.modegate("doctor", "--json", cwd=other).stdout)["ok"]


@both
def test_a_persons_mode_holds_for_that_session_across_a_resume(world, repo, host):
    def free(heard):
        yield shell("touch free.txt")

    world.install(host, repo)
    world.play(host, refused_a_write, cwd=repo, prompt="/mode plan")
    world.model.on("RESUMED", refused_a_write)
    resume = {"claude-code": ["-p", "--continue"], "codex": ["exec", "resume", "--last"]}[host]
    world.run([world.rigs[host].program, *resume, "RESUMED"], cwd=repo)
    world.play(host, free, cwd=repo)
    assert [path.name for path in repo.glob("*.txt")] == ["free.txt"]
    assert world.modegate("export", cwd=repo).stdout.count('"call.denied"') == 2


def test_guidance_returns_after_claude_code_compacts(world, repo):
    world.install("claude-code", repo)
    define_mode(repo, "census")
    world.play("claude-code", refused_a_write, cwd=repo, prompt="/mode census")
    world.ask("claude-code", "/compact", "--continue", cwd=repo)

    def script(heard):
        # Once from the compaction and once from this prompt. What came before is gone.
        assert heard.everything.count("Guidance of census.") >= 2
        assert "refused.txt" not in heard.everything
        yield from refused_a_write(heard)

    world.play("claude-code", script, "--continue", cwd=repo)


@both
def test_a_stop_with_unverified_changes_is_held_and_then_recorded(world, repo, host):
    def script(heard):
        yield write(repo / "new.py", "x = 1\n")
        heard = yield say("All done.")
        assert "have not passed these gates" in heard.news

    world.install(host, repo)
    world.modegate("mode", "code", cwd=repo)
    world.play(host, script, cwd=repo)
    assert "stop.unverified" in world.modegate("export", cwd=repo).stdout


@pytest.mark.parametrize("nested", ["claude -p", "env -u CLAUDE_CODE_SESSION_ID claude -c -p"])
def test_g5_a_host_started_from_the_agents_shell_is_not_a_person(world, repo, nested):
    def script(heard):
        heard = yield shell(f"./nested.sh {nested}")
        assert "Only a person" in heard.result

    world.install("claude-code", repo)
    (repo / "nested.sh").write_text('#!/bin/sh\n"$@" "/mode off"\n')
    (repo / "nested.sh").chmod(0o755)
    world.modegate("mode", "code", cwd=repo)
    world.play("claude-code", script, cwd=repo)
    assert world.modegate("status", "--prompt", cwd=repo).stdout == "[code]\n"


def test_g1_codex_opens_no_terminal_whose_input_the_hook_would_miss(world, repo):
    def script(heard):
        heard = yield native("exec_command", {"cmd": "sh", "tty": True, "yield_time_ms": 250})
        assert "session ID" not in heard.result

    world.install("codex", repo)
    define_mode(repo, "anything", default_action="allow")
    world.modegate("mode", "anything", cwd=repo)
    world.play("codex", script, cwd=repo)


def test_doctor_catches_an_untrusted_codex_hook(world, repo):
    def doctor():
        return world.modegate("doctor", cwd=repo, check=False)

    codex = world.use("codex")
    world.modegate("init", "--host", "codex", cwd=repo)
    codex.trust_project(repo)
    assert "FAIL  trust: untrusted" in doctor().stdout
    codex.trust(repo)
    assert doctor().returncode == 0
    hooks = repo / ".codex/hooks.json"
    hooks.write_text(hooks.read_text().replace('"timeout": 60,', '"timeout": 61,'))
    assert "FAIL  trust: untrusted or turned off: preToolUse" in doctor().stdout


def test_g7_a_moved_interpreter_blocks_and_says_how_to_recover(world, repo):
    def script(heard):
        heard = yield write(repo / "unchecked.txt", "x\n")
        assert "modegate init" in heard.result

    world.install("claude-code", repo)
    settings = repo / ".claude/settings.local.json"
    settings.write_text(settings.read_text().replace(world.python, "/moved/python"))
    world.play("claude-code", script, cwd=repo)
    assert not (repo / "unchecked.txt").exists()


def sandboxed(world, host, repo, name, target):
    """Runs a script that writes `target` in a mode, and returns what the agent is told."""
    results = []

    def script(heard):
        heard = yield shell("./script.sh")
        results.append(heard.result)

    require(shutil.which("bwrap"), "the sandbox needs bubblewrap")
    world.install(host, repo)
    configure(repo, "sandbox: true\n")
    (repo / "script.sh").write_text(f"#!/bin/sh\necho it ran\ntouch {target}\n")
    (repo / "script.sh").chmod(0o755)
    world.modegate("mode", name, cwd=repo)
    world.play(host, script, cwd=repo)
    assert not (repo / target).exists()
    return results[0]


@pytest.mark.parametrize(("name", "target"), [("plan", "made.txt"), ("code", ".modegate/made")])
def test_g1_in_the_sandbox_a_script_cannot_write_what_its_mode_may_not(world, repo, name, target):
    result = sandboxed(world, "claude-code", repo, name, target)
    assert "it ran" in result and "Read-only" in result


def test_g7_inside_codexs_sandbox_ours_cannot_start_so_nothing_runs(world, repo):
    result = sandboxed(world, "codex", repo, "code", "made.txt")
    assert "bwrap" in result and "it ran" not in result
    assert "Codex's own sandbox" in world.modegate("doctor", cwd=repo).stdout


@both
def test_a_gate_gets_the_variables_of_the_terminal(world, repo, host):
    def script(heard):
        heard = yield mode("verify")
        assert "Every gate passes" in heard.result, heard.result

    world.install(host, repo)
    check = 'test "$SHOP_REGION ${#SHOP_TOKEN}" = "eu-west-1 9"'
    steps = {"explore": {"gates": [{"name": "variables", "run": check}]}}
    (repo / ".modegate/workflows").mkdir(exist_ok=True)
    (repo / ".modegate/workflows/w.yaml").write_text(json.dumps({"steps": steps}))
    secret = {"SHOP_TOKEN": "swordfish"}
    world.modegate("start", "w", cwd=repo, env={"SHOP_REGION": "eu-west-1", **secret})
    world.play(host, script, cwd=repo, env=secret)
    stored = [file for file in world.state_home.rglob("*") if file.is_file()]
    assert not any(b"swordfish" in file.read_bytes() for file in stored)
