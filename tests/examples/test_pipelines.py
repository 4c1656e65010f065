"""Each workflow in examples/, taken to its end by a scripted agent."""

import os
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support.gates import git
from tests.support.project import APPROVE, CHANGE, PLAN, PYTEST, UNIT, cli, code_of, ok
from tests.support.remote import Remote

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def mode(project):
    """The agent's tool, in a project that has the examples. The record must verify afterwards."""
    for folder in ("modes", "workflows", "scenarios"):
        shutil.copytree(EXAMPLES / folder, project.root / ".modegate" / folder)
    test = f"PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST}"
    project.write({"VERSION": "1.4.2\n", "Makefile": f"test:\n\t{test}\n"})
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    project.commit()
    yield project.agent.mode
    if project.status()["run"]:
        assert cli("verify").code == 0, cli("verify").out


def deliver(mode, value):
    return ok(mode("submit", name="output", artifact=value))


def approve(project, shown, *move, **named):
    """The move waits for a person, who is shown this text. Once they approve, it is made."""
    assert code_of(project.agent.mode(*move, **named)) == "approval_required"
    assert shown in cli("approve", "--yes").out
    return ok(project.agent.mode(*move, **named))


def state(project):
    return project.status()["state"]


def test_the_examples_are_clean_and_fit_the_schema_for_editors(mode):
    assert cli("check", "--strict").code == 0, cli("check").out
    assert cli("test").code == 0
    for kind, folder in (("workflow", "workflows"), ("scenarios", "scenarios")):
        schema = cli("schema", kind).json
        for file in (EXAMPLES / folder).iterdir():
            jsonschema.validate(yaml.safe_load(file.read_text()), schema)
    jsonschema.validate({"extends": "feature"}, cli("schema", "workflow").json)


def test_spec_first(project, mode):
    project.start("spec-first", inputs={"feature": "a way to double"})
    assert "<data>a way to double</data>" in project.agent.guidance()
    project.edit({"specs/spec.md": "Users double numbers.\n"})
    approve(project, "Users double numbers.", "set", name="design")
    project.edit({"specs/design.md": "One function.\n"})
    approve(project, "One function.", "set", name="tasks")
    ok(mode("submit", name="plan", artifact=PLAN))
    ok(mode("set", name="code"))
    project.edit(CHANGE)
    ok(mode("clear"))
    assert state(project) == "finished"


def test_spec_first_ends_at_a_rejection(project, mode):
    project.start("spec-first", inputs={"feature": "doubling"})
    project.edit({"specs/spec.md": "Users halve numbers.\n"})
    assert code_of(mode("set", name="design")) == "approval_required"
    project.reject(reason="Not what we need")
    assert state(project) == "aborted"


def test_task_by_task(project, mode, tmp_path, monkeypatch):
    remote, gh = Remote(project), tmp_path / "bin/gh"
    gh.parent.mkdir()
    gh.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/opened"\n')  # it stands in for GitHub
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{gh.parent}:{os.environ['PATH']}")
    project.git("switch", "-qc", "double")
    run = project.start("task-by-task", "Add double")
    project.edit({"specs/design.md": "One function.\n"})
    approve(project, "One function.", "set", name="plan")
    readme = {"id": "readme", "writes": ["README.md"], "acceptance": "It names double"}
    ok(mode("submit", name="plan", artifact={**PLAN, "units": [UNIT, readme]}))
    for files in (CHANGE, {"README.md": "# Calc\n\nIt doubles.\n"}):
        ok(mode("set", name="code"))
        project.edit(files)
        ok(mode("set", name="review"))
        ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(mode("set", name="final-review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(mode("clear"))
    assert state(project) == "finished"
    assert (tmp_path / "opened").read_text() == "pr create --fill\n"
    seal = f".modegate/seals/{run}.json"
    assert seal in git(remote.path, "ls-tree", "-r", "double")
    assert cli("verify", "--seal", seal, "--require", "task-by-task").code == 0


def test_branch_review(project, mode):
    project.git("switch", "-qc", "double")
    project.write({"calc.py": CHANGE["calc.py"]})
    project.commit()
    assert cli("start", "branch-review", "--base", "main").code == 0
    assert "+def double" in str(ok(mode("diff")).output)
    deliver(mode, ["tests", "docs"])
    for reviewer, findings in (("docs", []), ("tests", ["double has no test"])):
        ok(mode("set", name=reviewer))
        deliver(mode, findings)
    assert "double has no test" in str(ok(mode("set", name="merge")).output)
    deliver(mode, ["double has no test"])
    ok(mode("set", name="fix"))
    project.edit(CHANGE)
    ok(mode("clear"))
    skipped = [step["name"] for step in project.status()["steps"] if step["state"] == "skipped"]
    assert (state(project), skipped) == ("finished", ["errors"])


@pytest.mark.parametrize(("dry_run", "tags"), [("false", "v1.5.0"), ("true", "")])
def test_release_publishes_only_after_its_approval(project, mode, dry_run, tags):
    remote = Remote(project)
    given = ("--input", "bump=minor", "--input", f"dry_run={dry_run}")
    assert cli("start", "release", *given).code == 0
    assert "Add version 1.5.0" in project.agent.guidance()
    project.edit({"CHANGELOG.md": "1.5.0 doubles.\n"})
    assert code_of(mode("set", name="publish")) == "approval_required"
    assert (project.git("tag"), git(remote.path, "tag")) == ("", "")
    approve(project, "1.5.0 doubles.", "clear")
    assert (state(project), git(remote.path, "tag")) == ("finished", tags)


def test_staged_upgrade(project, mode):
    project.start("staged-upgrade")
    for text, following in (("pytest is at 7", "risks"), ("It drops nose", "rollout")):
        deliver(mode, text)
        assert text in str(approve(project, text, "set", name=following).output)
    deliver(mode, "One phase")
    approve(project, "One phase", "clear")
    assert state(project) == "finished"


@pytest.mark.parametrize(("tries", "outcome"), [("-+", "finished"), ("-*/", "failed")])
def test_bounded_fix(project, mode, tries, outcome):
    project.write({"calc.py": "def add(a, b):\n    return a\n"})
    project.commit()
    project.start("bounded-fix", "add ignores b")
    deliver(mode, "Return the sum")
    for sign in tries:
        ok(mode("set", name="fix"))
        project.edit({"calc.py": f"def add(a, b):\n    return a {sign} b\n"})
        assert mode("clear").success is (sign == "+")
    if outcome == "failed":
        assert not mode("set", name="fix").success
    assert project.events("run.closed")[0].data["outcome"] == state(project) == outcome
