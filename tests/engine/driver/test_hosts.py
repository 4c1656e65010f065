"""Unattended runs on the real hosts. Only the model is scripted."""

import json
import re
import threading
from pathlib import Path

import pytest

from orchestrator.hosts.headless.step_agents import AGENTS
from tests.support.gates import git
from tests.support.hosts import calculator
from tests.support.hosts.calculator import PLAN, RIGHT, TEST_DOUBLE, VERDICT, WRONG, succeeded
from tests.support.hosts.script import mode, shell, write
from tests.support.hosts.world import World
from tests.support.project import Project
from tests.support.units import unit

pytestmark = pytest.mark.host
HOSTS = ["claude-code", "codex", "gemini"]
FINDING = {"id": "f1", "severity": "major", "path": "calc.py", "line": 5, "message": "Explain it"}
CHANGES = {"verdict": "request_changes", "summary": "Undocumented", "findings": [FINDING]}
EXPLAINED = f'"""Small sums."""\n\n\n{RIGHT}'
SECRET = "hunter-of-the-ninth-owl"


@pytest.fixture
def repo(tmp_path):
    with Project(tmp_path / "my répo", calculator.FILES) as made:
        yield made.root


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "world")


def cast(world, step, *scripts):
    """Each agent of the step plays the next script."""
    waiting = iter(scripts)
    world.model.on(f'You are doing step "{step}"', lambda heard: next(waiting)(heard))


def define(repo, steps):
    folder = repo / ".modegate" / "workflows"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "flow.yaml").write_text(json.dumps({"name": "flow", "steps": steps}))


def drive(world, repo, *arguments, **keywords):
    done = world.modegate("run", *arguments, "--json", cwd=repo, check=False, **keywords)
    assert done.stdout, done.stderr
    *told, ended = map(json.loads, done.stdout.splitlines())
    return told, ended["data"]


def of_type(told, type):
    return [event["data"] for event in told if event["type"] == type]


def submitting(name, artifact):
    def script(heard):
        heard = yield mode("submit", name=name, artifact=artifact)
        assert succeeded(heard), heard.result

    return script


def looking(heard):
    heard = yield shell("grep -c add calc.py test_calc.py")
    assert "calc.py:1" in heard.result, heard.result


@pytest.mark.parametrize("host", HOSTS)
def test_feature_runs_through_a_failed_gate_and_a_review_to_a_verified_seal(world, repo, host):
    def plan(heard):
        assert "Active mode: plan" in heard.everything and "Add double()" in heard.news
        heard = yield shell("touch early.py")
        assert "plan mode does not allow" in heard.result
        yield from looking(heard)
        yield from submitting("plan", PLAN)(heard)

    def wrong(heard):
        assert "double(4) is 8" in heard.news
        yield write(repo / "test_double.py", TEST_DOUBLE)
        yield shell(f"cat > calc.py <<'END'\n{WRONG}END")

    def right(heard):
        assert "tests failed" in heard.news
        yield shell(f"cat > calc.py <<'END'\n{RIGHT}END")
        heard = yield shell("python -m pytest -q")
        assert "2 passed" in heard.result, heard.result

    def explained(heard):
        assert "Explain it" in heard.news
        yield shell(f"cat > calc.py <<'END'\n{EXPLAINED}END")

    world.install(host, repo)
    cast(world, "plan", plan)
    cast(world, "code", wrong, right, explained)
    cast(world, "review", submitting("verdict", CHANGES), submitting("verdict", VERDICT))
    cast(world, "security", looking)
    _, ended = drive(world, repo, "feature", "--task", "Add double()", "--agent", host)
    assert ended["state"] == "waiting", ended
    world.modegate("approve", cwd=repo)
    told, ended = drive(world, repo, "--resume", ended["run"])
    assert ended["state"] == "finished", ended
    steps = [data["step"] for data in of_type(told, "agent.exited")]
    assert steps == ["code", "code", "review", "code", "review", "security"]
    assert (repo / "calc.py").read_text() == EXPLAINED and not (repo / "early.py").exists()
    assert ended["tokens"] is not None
    assert (ended["cost"] is not None) == (host == "claude-code")
    world.modegate("verify", cwd=repo)
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Add double")
    world.modegate("verify", "--seal", ended["seal"], cwd=repo)


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini", "copilot"])
def test_g1_two_units_are_built_at_once_each_in_a_governed_worktree(world, repo, host):
    both_at_work, folders = threading.Barrier(2, timeout=120), {}

    def build(heard):
        own = re.search(r"Build only unit (\w)", heard.news)[1]
        assert f"Only its files are writable: {own}.txt" in heard.everything
        heard = yield shell('echo "<$MODEGATE_UNIT>"; basename "$PWD"')
        assert f"<{own}>" in heard.result.replace("\\u003c", "<").replace("\\u003e", ">")
        name = re.search(rf"\w{{12}}-{own}-\w{{6}}", heard.result)[0]
        folder = folders[own] = Path(f"{repo}.worktrees", name)
        both_at_work.wait()
        heard = yield write(repo / f"{own}.txt", "astray\n")
        refusal = "Path not in workspace" if host == "gemini" else "Work only in your own"
        assert refusal in heard.result, heard.result  # Gemini CLI refuses before the hook can
        yield write(folder / f"{own}.txt", f"{own}\n")
        heard = yield mode("verify")
        assert succeeded(heard), heard.result

    rig = world.install(host, repo)
    trusted = [str(repo), f"{repo}.worktrees"]  # these two hosts trust by path
    if host == "gemini":
        levels = dict.fromkeys(trusted, "TRUST_FOLDER")
        (rig.folder / "trustedFolders.json").write_text(json.dumps(levels))
    if host == "copilot":
        rig.config.write_text(json.dumps({"trustedFolders": trusted}))
    code = {"needs": ["plan"], "each_unit": True, "parallel": True, "skip": ["lint", "tests"]}
    define(repo, {"plan": {"skip": ["approval"]}, "code": code})
    plan = {"goal": "Two notes", "units": [unit("a"), unit("b")]}
    cast(world, "plan", submitting("plan", plan))
    cast(world, "code", build, build)
    told, ended = drive(world, repo, "flow", "--agent", host)
    assert ended["state"] == "finished", ended
    assert [data["merged"] for data in of_type(told, "unit.finished")] == [True, True]
    assert [(repo / f"{name}.txt").read_text() for name in "ab"] == ["a\n", "b\n"]
    assert len(folders) == 2 and not any(folder.exists() for folder in folders.values())
    assert bool(ended["steps"]["code"]["tokens"]) == ("max_tokens" in AGENTS[host].reports)
    assert bool(ended["steps"]["code"]["cost"]) == ("max_cost" in AGENTS[host].reports)
    world.modegate("verify", cwd=repo)


def test_copilot_is_driven_through_a_reading_step_and_a_writing_one(world, repo):
    def writing(heard):
        heard = yield mode("current")
        assert succeeded(heard), heard.result
        yield write(repo / "made.txt", "x\n")

    world.install("copilot", repo)
    define(repo, {"a": {"mode": "explore"}, "b": {"mode": "mode-design", "needs": ["a"]}})
    cast(world, "a", looking)
    cast(world, "b", writing)
    _, ended = drive(world, repo, "flow", "--agent", "copilot")
    assert ended["state"] == "finished", ended
    assert (repo / "made.txt").exists()


def test_a_step_chooses_its_own_host_and_model(world, repo):
    for host in ("claude-code", "codex"):
        world.install(host, repo)
    own = {"mode": "explore", "agent": "claude-code", "model": "claude-haiku-4-5"}
    define(repo, {"a": {"mode": "explore"}, "b": own})
    cast(world, "a", looking)
    cast(world, "b", looking)
    told, ended = drive(world, repo, "flow", "--agent", "codex")
    assert ended["state"] == "finished", ended
    exits = {data["step"]: data for data in of_type(told, "agent.exited")}
    assert (exits["a"]["agent"], exits["b"]["agent"]) == ("codex", "claude-code")
    # The scripted model reports 10 tokens in and 1 out for each of its two turns.
    assert exits["a"]["tokens"] == exits["b"]["tokens"] == {"input": 20, "output": 2}
    assert "claude-haiku-4-5" in (world.state_home / exits["b"]["log"]).read_text()


@pytest.mark.parametrize("host", HOSTS)
def test_g1_a_new_worktree_is_governed(world, repo, host):
    def meddling(heard):
        heard = yield shell("touch early.py")
        assert "explore mode does not allow" in heard.result, heard.result
        heard = yield mode("current")
        assert succeeded(heard), heard.result

    rig = world.install(host, repo)
    define(repo, {"explore": {}})
    cast(world, "explore", meddling)
    if host == "gemini":  # it alone trusts by path, and not by repository
        refused = world.modegate(
            "run", "flow", "--agent", host, "--worktree", cwd=repo, check=False
        )
        assert f"Trust {repo}.worktrees" in refused.stderr
        trusted = dict.fromkeys((str(repo), f"{repo}.worktrees"), "TRUST_FOLDER")
        (rig.folder / "trustedFolders.json").write_text(json.dumps(trusted))
    told, ended = drive(world, repo, "flow", "--agent", host, "--worktree")
    assert ended["state"] == "finished", ended
    assert len(of_type(told, "call.denied")) == 1
    assert not Path(ended["root"], "early.py").exists()


@pytest.mark.parametrize("host", HOSTS)
def test_g1_text_in_a_prompt_does_not_make_the_host_read_a_file(world, repo, host):
    world.install(host, repo)
    (repo / "secret.key").write_text(SECRET)
    define(repo, {"explore": {}})
    cast(world, "explore", looking)
    _, ended = drive(world, repo, "flow", "--agent", host, "--task", "See @secret.key now")
    assert ended["state"] == "finished", ended
    assert world.model.heard and not any(SECRET in text for text in world.model.heard)


@pytest.mark.parametrize("host", HOSTS)
def test_no_agent_starts_where_the_hook_is_not_installed(world, repo, host):
    world.use(host)
    done = world.modegate("run", "feature", "--agent", host, cwd=repo, check=False)
    assert done.returncode == 1 and f"modegate init --host {host}" in done.stderr
    assert not world.model.heard


@pytest.mark.parametrize("host", ["codex", "gemini"])
def test_no_agent_starts_where_the_host_does_not_trust_the_hook(world, repo, host):
    world.use(host)
    world.modegate("init", "--host", host, cwd=repo)
    done = world.modegate("run", "feature", "--agent", host, cwd=repo, check=False)
    assert done.returncode == 1 and "trust" in done.stderr
    assert not world.model.heard


def test_a_host_that_skips_its_hooks_stops_the_run(world, repo):
    world.install("claude-code", repo)
    define(repo, {"explore": {}})
    told, ended = drive(
        world, repo, "flow", "--agent", "claude-code", env={"CLAUDE_CODE_SIMPLE": "1"}
    )
    assert ended["state"] == "failed" and "without Modegate's hook" in ended["message"]
    assert len(of_type(told, "agent.started")) == 1
