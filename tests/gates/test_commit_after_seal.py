"""What a commit's hooks would change is changed before the seal, so the commit matches it."""

import json
import subprocess

import pytest

from tests.support.project import APPROVE, CHANGE, cli, code_of, ok
from tests.support.tools import JUNIT, RUFF, need

UNTIDY = {**CHANGE, "calc.py": CHANGE["calc.py"].replace("2 * a", "2*a")}
FINAL_NEWLINE = """sh -c 'for f; do [ -z "$(tail -c1 "$f")" ] || echo >> "$f"; done' --"""


def fix(project, change):
    run = project.start("bugfix", "There is no double")
    project.edit(change)
    artifact = {"hypothesis": "It is missing", "tests": ["test_calc.py::test_double"]}
    ok(project.agent.mode("submit", name="reproduction", artifact=artifact))
    return run, project.agent.mode("set", name="review")


def test_a_bugfix_is_linted(project):
    _, moved = fix(project, {**CHANGE, "calc.py": f"import os\n\n\n{CHANGE['calc.py']}"})
    assert "calc.py:1: F401" in moved.error["message"]


@pytest.mark.service
def test_g10_a_pre_commit_hook_that_formats_does_so_before_the_seal(project, monkeypatch):
    need(monkeypatch, "pre-commit")
    hooks = [
        {"id": "format", "entry": f"{RUFF} format --no-cache", "types": ["python"]},
        {"id": "final-newline", "entry": FINAL_NEWLINE, "types": ["text"]},
    ]
    hooks = [{**hook, "name": hook["id"], "language": "system"} for hook in hooks]
    settings = json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})
    project.write({".pre-commit-config.yaml": settings, "old.py": "ONE=1\n"})
    lint = [{"name": "hooks", "run": "pre-commit run --files {changed}"}]
    project.define(config={"gates": {"tests": {"run": JUNIT}, "lint": lint}})
    subprocess.run(["pre-commit", "install"], check=True)

    run, moved = fix(project, UNTIDY)
    assert code_of(moved) == "verification_failed"
    assert "calc.py" in moved.error["message"] and "lint.hooks" in moved.error["message"]
    ok(project.agent.mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    ok(project.agent.mode("clear"))
    project.commit()
    assert project.git("status", "--porcelain") == ""
    assert project.git("show", "HEAD:old.py") == "ONE=1"
    assert cli("verify", "--seal", f".modegate/seals/{run}.json", "--rerun").code == 0
