"""`modegate check`."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support.definitions import mode
from tests.support.project import cli

ROOT = Path(__file__).parents[3]


def test_the_pre_commit_hooks_run(project):
    for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()):
        if hook["id"] != "modegate-verify":  # see tests/cli/audit
            assert re.search(hook["files"], ".modegate/modes/a.md")
            assert cli(*hook["entry"].split()[1:]).code == 0


def test_check_fails_on_errors_and_on_warnings_only_if_strict(project):
    project.write({".modegate/modes/design.md": mode()})
    assert (cli("check").code, cli("check", "--strict").code) == (0, 1)
    project.write({"my drafts/w.yaml": "steps: {plna: {}}"})
    ran = cli("check", "my drafts", "--json")
    assert (ran.code, ran.json["checked"]) == (1, {"modes": 0, "workflows": 1})
    [problem] = ran.json["problems"]
    assert (problem["file"], problem["line"], problem["column"]) == ("my drafts/w.yaml", 1, 9)
    assert (problem["rule"], problem["excerpt"]) == ("unknown-mode", "steps: {plna: {}}")


def test_check_has_nothing_to_pass_in_a_missing_or_empty_place(project):
    (project.root / "empty").mkdir()
    assert [cli("check", path).code for path in ("empty", "gone.md")] == [2, 2]


@pytest.mark.parametrize("file", ["drafts/context/tone.md", "drafts/tone/SKILL.md"])
def test_check_reads_a_shared_file_that_is_not_installed_yet(project, file):
    project.write({file: "<!-- mode:plan -->Be brief."})
    assert [problem["rule"] for problem in cli("check", file, "--json").json["problems"]] == [
        "bad-region"
    ]


def test_sarif_points_at_the_file(project):
    project.write({"my drafts/w.yaml": "steps: {plna: {}}"})
    [run] = cli("check", "my drafts/w.yaml", "--format", "sarif").json["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startColumn"]) == (
        "my%20drafts/w.yaml",
        9,
    )
    assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}
