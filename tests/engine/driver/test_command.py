"""The command line: its options, worktrees, and a person at a terminal."""

import json
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

from tests.support.driver import MODEGATE, first_then, step, submit
from tests.support.gates import git
from tests.support.project import PLAN, cli

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("", "Name a workflow"),
        ("feature", "has no agent"),
        ("featur --agent codex", "feature"),
        ("feature --agent cursor", "claude-code, codex, copilot, gemini"),
        ("feature --agent codex --agent-command true", "not both"),
        ("feature --agent-command=", "is empty"),
        ("feature --agent-command true --model big", "--model needs --agent"),
        ("feature --agent-command true --jobs 0", "--jobs"),
        ("--resume ffff", "No run has an id"),
        ("--resume ffff --worktree", "Leave those out"),
    ],
)
def test_bad_input_is_refused_before_a_run_opens(project, arguments, said):
    ran = cli("run", *arguments.split())
    assert ran.code == 2 and said in ran.err
    assert project.status()["run"] is None


def test_runs_in_worktrees_go_at_once_and_leave_the_checkout_alone(stage, project):
    stage.define({"a": step("build", check="test -f made.txt")})
    stage.cast(a='touch "$STAGE/$WHO"; await one; await two; echo "$WHO" > made.txt')
    options = ("flow", "--worktree", "--json", "--agent-command")
    drivers = [stage.spawn(*options, f"WHO={who} {stage.command}") for who in ("one", "two")]
    for who, driver in zip(("one", "two"), drivers, strict=True):
        ended = json.loads(driver.communicate()[0].splitlines()[-1])["data"]
        root = Path(ended["root"])
        assert (ended["state"], (root / "made.txt").read_text()) == ("finished", f"{who}\n")
        assert git(root, "branch", "--show-current").strip() == f"modegate/{ended['run']}"
    assert not project.git("status", "--porcelain").strip()


def test_a_worktrees_run_is_answered_and_resumed_from_the_checkout(stage, project):
    stage.define({"plan": step("draft"), "code": step("build", "plan")})
    ran = stage.run("flow", "--worktree", "--json", plan=submit("plan", PLAN), code="touch new.py")
    ended = json.loads(ran.out.splitlines()[-1])["data"]
    assert (ran.code, ended["requests"][0]["title"]) == (3, "Approve the plan")
    assert ended["resume"] in cli("approve", ended["run"]).out
    assert cli(*ended["resume"].split()[1:]).code == 0
    assert Path(ended["root"], "new.py").exists() and not (project.root / "new.py").exists()


def test_a_worktrees_run_is_listed_under_its_repository(stage, project):
    stage.define({"a": step("build")})
    ran = stage.run("flow", "--worktree", "--json", a="touch new.py")
    run = json.loads(ran.out.splitlines()[-1])["data"]["run"]
    assert run in cli("runs", "--project", project.root.name).out
    assert run not in cli("runs", "--project", "another").out
    assert f"in {project.root.name}," in cli("show", run).out


def test_a_worktree_is_taken_away_if_its_run_cannot_start(project):
    ran = cli("run", "feature", "--worktree", "--agent-command", "true", "--task", "x" * 200_000)
    assert ran.code == 2
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert "modegate/" not in project.git("branch")


def test_a_terminal_shows_the_board_and_takes_the_answers(stage):
    stage.define({"plan": step("draft", attempts=1), "code": step("build", "plan")})
    stage.cast(plan=first_then(submit("plan", PLAN), submit("plan", {**PLAN, "goal": "Better"})))
    ours, theirs = pty.openpty()
    command = [*MODEGATE, "run", "flow", "--agent-command", stage.command]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)

    def read_until(text):
        screen = b""
        while text.encode() not in screen:
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096)
        return screen.decode()

    with subprocess.Popen(command, env={**os.environ, "TERM": "xterm"}, **streams) as driver:
        try:
            screen = read_until("Approve?")
            assert "[>] plan" in screen and "[ ] code" in screen and "Goal: Add double" in screen
            os.write(ours, b"n\nAim higher\n")
            read_until("Goal: Better")
            os.write(ours, b"y\n")
            assert "[x] code" in read_until("is finished")
            assert driver.wait(30) == 0
        finally:
            driver.kill()
            os.close(ours)
            os.close(theirs)
    assert "Aim higher" in stage.prompt("plan", 2)
