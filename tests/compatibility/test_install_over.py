"""This version, installed by pip over 0.1.0 in the same environment, in the middle of a run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.gates import git
from tests.support.project import APPROVE, CHANGE, PLAN

pytestmark = pytest.mark.service

REPOSITORY = Path(__file__).parents[2]
RELEASE = "902cb5a"


def test_a_run_carries_on_across_an_upgrade(project, tmp_path, monkeypatch):
    def run(*command, input=""):
        done = subprocess.run(command, input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(source):
        constraints = REPOSITORY / "constraints.txt"
        pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
        run(*pip, "install", "--quiet", "--no-compile", "-c", constraints, source)

    def tool(session, operation, **arguments):
        call = json.dumps({"operation": operation, **arguments})
        assert json.loads(run("modegate", "tool", "--session", session, call))["success"]

    def hook_denies(path):
        settings = json.loads(Path(".claude/settings.local.json").read_text())
        command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        assert str(venv) in command
        call = {"tool_name": "Write", "tool_input": {"file_path": str(project.root / path)}}
        message = {"hook_event_name": "PreToolUse", "session_id": "agent", "cwd": str(project.root)}
        return '"deny"' in run("sh", "-c", command, input=json.dumps(message | call))

    try:
        git(REPOSITORY, "archive", "--prefix=old/", "-o", str(tmp_path / "old.tar.gz"), RELEASE)
    except subprocess.CalledProcessError:
        pytest.skip(f"this copy of the repository lacks commit {RELEASE}")
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install(tmp_path / "old.tar.gz")
    monkeypatch.setenv("PATH", str(venv / "bin"), prepend=os.pathsep)
    run("modegate", "init", "--host", "claude-code")
    project.commit()
    run("modegate", "start", "feature", "--task", "Add double")
    tool("agent", "submit", name="plan", artifact=PLAN)
    assert not list(venv.glob("lib/*/site-packages/orchestrator/definitions/identity/editions"))

    install(REPOSITORY)
    assert list(venv.glob("lib/*/site-packages/orchestrator/definitions/identity/editions/1"))
    assert hook_denies("calc.py")
    run("modegate", "approve", "--yes")
    tool("agent", "set", name="code")
    assert not hook_denies("calc.py")
    project.write(CHANGE)
    tool("agent", "set", name="review")
    tool("reviewer", "submit", name="verdict", artifact=APPROVE)
    tool("agent", "set", name="security")
    tool("agent", "clear")
    project.commit()
    [seal] = Path(".modegate/seals").iterdir()
    run("modegate", "verify")
    run("modegate", "verify", "--seal", seal, "--require", "feature")
    run("modegate", "doctor", "--host", "claude-code")
