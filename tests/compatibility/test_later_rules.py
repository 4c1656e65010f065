"""A seal outlives changes to Modegate's keys, defaults and built-ins, but not to the project's."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.definitions.identity.editions import editions
from orchestrator.definitions.identity.editions.__main__ import present_rules, stored_rules
from orchestrator.definitions.load import discovery
from orchestrator.journal.chain import digest
from tests.support.project import cli
from tests.support.released import unpack

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
CONFIG = ".modegate/config.yaml"
# Add a line for each new edition, and never change one.
EDITIONS = {1: "980ba0e554a3f908", 2: "613f7426ecd75c68"}
# For each file of a later version: patterns, and what replaces them.
LATER = {
    "orchestrator/definitions/load/models.py": {
        r"class (Config|Workflow|Step|Mode|GateSettings)\(Strict\):": r"\g<0>\n    later: int = 7",
        "sandbox: StrictBool = False": "sandbox: StrictBool = True",
    },
    "orchestrator/definitions/compile/config.py": {r"ConfigSpec\(": r"\g<0>later=7, "},
    "orchestrator/definitions/compile/gates.py": {r"GateSpec\(": r"\g<0>later=7, "},
    "orchestrator/definitions/compile/modes.py": {r"ModeSpec\(": r"\g<0>later=7, "},
    "orchestrator/definitions/compile/workflows.py": {r"(Step|Workflow)Spec\(": r"\g<0>later=7, "},
    "modes/review.md": {
        r"block: \[": r"\g<0>db.drop, ",
        r"verify: \[": r"detours: [debug]\n  \g<0>{name: later, run: exit 1}, ",
    },
    "workflows/feature.yaml": {r"max_rework: \d": "max_rework: 8"},
}


def edit(file, replacements):
    text = file.read_text()
    for pattern, replacement in replacements.items():
        text, count = re.subn(pattern, replacement, text)
        assert count, f"{file} has no {pattern}"
    file.write_text(text)


def copy(folder, *names):
    for name in names:
        shutil.copytree(REPOSITORY / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Verifies the current folder's seal with a copy of the package that has moved on."""
    folder = copy(tmp_path_factory.mktemp("later"), "orchestrator", "modes", "workflows")
    for name, replacements in LATER.items():
        edit(folder / name, replacements)

    def verify(workflow):
        command = [sys.executable, "-m", "orchestrator", *verifying(workflow)]
        env = os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return json.loads(done.stdout)

    return verify


def verifying(workflow):
    [seal] = Path(".modegate/seals").iterdir()
    return ["verify", "--seal", str(seal), "--require", workflow, "--json"]


def enter_released(workflow, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(unpack("closed", tmp_path) / workflow)


@pytest.mark.parametrize(
    ("version", "workflow"), [("0.1.0", "feature"), ("0.1.0", "own"), ("this", "feature")]
)
def test_a_seal_outlives_new_keys_and_built_ins_but_not_a_new_config(
    version, workflow, later, request, tmp_path, monkeypatch
):
    if version == "this":
        project = request.getfixturevalue("project")
        project.reach("finished")
        project.commit()
    else:
        enter_released(workflow, tmp_path, monkeypatch)
    report = later(workflow)
    assert report["problems"] == []
    assert "without gate later of step review" in report["notes"][-1]

    config = Path(CONFIG).read_text()
    for edited in (config.replace("--junitxml", "-k add --junitxml"), f"{config}later: 7\n"):
        Path(CONFIG).write_text(edited)
        [problem] = later(workflow)["problems"]
        assert "another definition" in problem
        assert ("differ in config." in problem) == (version == "this")


@pytest.mark.parametrize(
    ("file", "replacements"),
    [
        (".modegate/workflows/own.yaml", {"max_rework: 2": r"\g<0>\nlater: 7"}),
        (".modegate/workflows/own.yaml", {"attempts: 2": "later: 7"}),
        (".modegate/modes/code.md", {"  detours:": r"  later: 7\n\g<0>"}),
        (".modegate/modes/code.md", {r"\[scope,": "[{name: scope, later: 7},"}),
    ],
)
def test_a_released_seal_fails_once_the_project_writes_a_later_rule(
    file, replacements, later, tmp_path, monkeypatch
):
    enter_released("own", tmp_path, monkeypatch)
    edit(Path(file), replacements)
    assert "another definition" in later("own")["problems"][0]


def test_a_released_seal_follows_the_projects_modes_but_not_their_wording(tmp_path, monkeypatch):
    enter_released("own", tmp_path, monkeypatch)
    code, plan = Path(".modegate/modes/code.md"), Path(".modegate/modes/plan.md")
    edit(code, {"Build it": "Make it", "\n": "\r\n"})
    Path(".modegate/overlays").mkdir()
    overlay = "---\noverlay: {target: plan}\n---\n<!-- add: Purpose -->\nBe brief.\n"
    Path(".modegate/overlays/plan.md").write_text(overlay)
    assert cli(*verifying("own")).json["problems"] == []

    shutil.rmtree(".modegate/overlays")
    shutil.copy(REPOSITORY / "modes/plan.md", plan)
    edit(plan, {"default_action: block": "default_action: allow"})
    assert "another definition" in cli(*verifying("own")).json["problems"][0]
    plan.unlink()
    code.unlink()
    assert "another definition" in cli(*verifying("own")).json["problems"][0]


def test_built_ins_that_no_version_had_do_not_pass(project, tmp_path, monkeypatch):
    weakened = copy(tmp_path / "weakened", "modes", "workflows")
    edit(weakened / "modes/security.md", {"secrets, ": ""})
    with monkeypatch.context() as patch:
        patch.setattr(discovery, "BUILT_INS", weakened)
        project.reach("finished")
    project.commit()
    [problem] = cli(*verifying("feature")).json["problems"]
    assert "differ in mode security." in problem and "upgrade" in problem


def test_the_newest_edition_has_the_present_rules_and_none_has_changed():
    stored = {number: stored_rules(folder) for number, folder in editions().items()}
    command = "python -m orchestrator.definitions.identity.editions"
    assert stored[max(stored)] == present_rules(), f"a built-in rule changed: run `{command}`"
    assert {number: digest(files)[:16] for number, files in stored.items()} == EDITIONS
