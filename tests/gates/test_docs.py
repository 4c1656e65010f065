"""docs/gates.md and docs/seals.md: their examples run, and the table of kinds is the code's."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from orchestrator.definitions.artifacts import Plan, Verdict
from orchestrator.gates import registry
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.gates.examples import DOCS, example
from tests.support.gates import git
from tests.support.project import cli, code_of, ok


def test_the_table_has_every_kind_and_its_options():
    rows = re.findall(r"^\| \[`(\w+)`\].*?\|.*?\|(.*?)\|", (DOCS / "gates.md").read_text(), re.M)
    listed = {kind: set(re.findall(r"\w+", options)) for kind, options in rows}
    models = registry.kinds()
    assert listed == {
        kind: set(models[kind].options_model.model_fields) for kind in registry.BUILT_IN
    }


@pytest.fixture
def size_gate(tmp_path, monkeypatch):
    """The page's package, laid out as pip installs it."""
    [(group, points)] = tomllib.loads(example("gates.md", "toml"))["project"][
        "entry-points"
    ].items()
    info = tmp_path / "site/size_gate-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: size-gate\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nsize = {points['size']}\n")
    (info.parent / "size_gate.py").write_text(example("gates.md", "python"))
    monkeypatch.syspath_prepend(info.parent)
    registry._added.cache_clear()
    yield
    registry._added.cache_clear()
    sys.modules.pop("size_gate", None)


def test_the_added_kind_holds_a_run(project, size_gate):
    workflow = example("gates.md", "yaml")
    project.write({".modegate/workflows/small.yaml": workflow.replace("50", "many")})
    checked = cli("check")
    assert checked.code and "most" in checked.out + checked.err
    project.write({".modegate/workflows/small.yaml": workflow})
    project.start("small", "Notes")
    project.edit({"notes.md": "A line\n" * 51})
    result = project.agent.mode("clear")
    assert code_of(result) == "verification_failed"
    assert "51 lines added; the limit is 50" in result.error["message"]
    project.edit({"notes.md": "A line\n" * 50})
    ok(project.agent.mode("clear"))


def run_recipe(project, folder):
    """The job's shell steps, in a clone of `main` on a machine with no state."""
    git(folder, "clone", "-q", "--branch=main", project.root.as_uri(), "ci")
    steps = yaml.safe_load(example("seals.md", "yaml"))["jobs"]["seal"]["steps"]
    env = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MODEGATE_HOME": str(folder / "no state"),
        "RUNNER_TEMP": str(folder),
        "CHANGE": project.git("rev-parse", "HEAD"),
    }
    script = "".join(step["run"] for step in steps if "name" in step)
    argv = ["bash", "-ec", script]
    return subprocess.run(argv, cwd=folder / "ci", env=env, capture_output=True, text=True)


@pytest.fixture
def branch(project):
    """A branch off a `main` that has the key and a short `feature` workflow."""
    mode = {"default_action": "allow", "verify": ["secrets", "seal"]}
    project.write({".modegate/signing.pub": signing.public_key(state_home())})
    project.define(modes={"work": mode}, workflows={"feature": {"steps": {"work": {}}}})
    project.git("switch", "-qc", "change")
    return project


def commit_a_run(project, path):
    project.start("feature")
    project.edit({path: ""})
    ok(project.agent.mode("clear"))
    project.commit()


def test_the_ci_recipe_follows_a_second_run_back_to_the_first(branch, tmp_path):
    commit_a_run(branch, "first.md")
    commit_a_run(branch, "second.md")
    done = run_recipe(branch, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"verified for commit {branch.git('rev-parse', 'HEAD~')[:12]}" in done.stdout
    assert "Run again here, gate secrets passed" in done.stdout


@pytest.mark.parametrize(
    ("before", "said"),
    [
        ({"unjudged.py": ""}, "No seal covers commit"),
        ({".modegate/config.yaml": "gates: {secrets: {skip: Slow}}"}, "another definition"),
    ],
)
def test_the_ci_recipe_refuses_unjudged_commits_and_other_rules(branch, tmp_path, before, said):
    branch.write(before)
    branch.commit()
    commit_a_run(branch, "work.md")
    done = run_recipe(branch, tmp_path)
    assert done.returncode == 1 and said in done.stdout


def test_the_artifacts_fit_their_schemas():
    plan, verdict = re.findall(r"```json\n(.*?)```", (DOCS / "gates.md").read_text(), re.DOTALL)
    assert Plan.model_validate_json(plan).files == ["src/export.py", "tests/test_export.py"]
    assert Verdict.model_validate_json(verdict).findings[0].line == 3
