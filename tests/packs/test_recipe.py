"""The CI recipe of docs/portable-runs.md: its shell steps, with a script in the host's place."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.driver import Stage, submit
from tests.support.machines import Machine, own_key
from tests.support.project import PLAN, UNIT, cli
from tests.support.tools import TOOLS

PAGE = Path(__file__).parents[2] / "docs" / "portable-runs.md"
[RECIPE] = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)


def job(name, machine, temp, agent, **env):
    steps = yaml.safe_load(RECIPE)["jobs"][name]["steps"]
    script = "".join(step["run"] for step in steps if "name" in step)
    script = script.replace("--agent claude-code", agent)
    script = script.replace("run --resume", f"run {agent} --resume")
    env |= {"RUNNER_TEMP": temp, "MODEGATE_HOME": machine.home}
    env |= {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=machine.root, env=os.environ | env, capture_output=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@pytest.mark.slow
def test_one_job_plans_and_another_finishes_to_a_patch_that_verifies(branch, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    branch.git("switch", "-q", "main")
    draft = {"tools": {"safe": ["filesystem.read"]}, "verify": ["plan", "approval"]}
    steps = {"draft": {}, "work": {"needs": ["draft"]}}
    branch.define({"draft": draft}, {"feature": {"steps": steps}})
    assert cli("init", "--host", "claude-code", "--no-try").code == 0
    branch.commit()
    branch.publish()
    stage, commit = Stage(branch, tmp_path / "stage"), branch.git("rev-parse", "HEAD")
    plan = {**PLAN, "units": [{**UNIT, "writes": ["b.txt"], "tests": []}]}
    stage.cast(draft=submit("plan", plan), work="echo more >> b.txt")
    agent = f"--agent-command {shlex.quote(stage.command)}"

    job("plan", Machine(branch.remote, "--depth=1"), tmp_path, agent, TASK="Fix $(it)")
    assert "Fix $(it)" in stage.prompt("draft") and stage.steps == ["draft"]
    assert "Goal: Add double" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
    planner = (tmp_path / "GITHUB_OUTPUT").read_text().strip().removeprefix("key=")
    secret = own_key().with_suffix(".pem").read_text()
    variables = {"PLANNER": planner, "SIGNING_KEY": secret, "GITHUB_SHA": commit}
    job("finish", Machine(branch.remote), tmp_path, agent, **variables)

    assert stage.steps == ["draft", "work"]
    assert cli("verify", "--file", tmp_path / "out/record.jsonl").code == 0
    branch.git("apply", str(tmp_path / "out/change.patch"))
    branch.commit()
    checked = cli("verify", "--range", "origin/main..HEAD", "--require", "feature")
    assert checked.code == 0, checked


@pytest.mark.service
def test_the_recipe_is_a_workflow_that_actionlint_accepts():
    env = {"PATH": f"{TOOLS / 'forge/bin'}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["actionlint", "-"], input=RECIPE.encode(), env=env, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
