"""Every example in the three pages of the docs on writing modes and workflows."""

import re
import shlex
from pathlib import Path

import pytest

from orchestrator.definitions.rules import RULES
from tests.support.project import APPROVE, cli, ok

ROOT = Path(__file__).parents[3]
# A block is a console session, or the file whose name ends the paragraph before it.
BLOCK = re.compile(r"(?:`([^`\n]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["modes.md", "workflows.md", "authoring.md"])
def test_the_examples_in_the_docs_do_what_they_show(project, page):
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text())
    assert blocks
    project.write(dict.fromkeys(["docs/index.md", "Makefile", "config/prod.yaml"], ""))
    for name, language, text in blocks:
        if language != "console":
            assert name, text
            project.write({name: text})
            continue
        for command, shown in re.findall(
            r"^\$ modegate (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE
        ):
            ran = cli(*shlex.split(command))
            pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
            assert re.fullmatch(pattern, (ran.out + ran.err).strip(), re.DOTALL), (command, ran)
    assert cli("check", "--strict").code == 0, cli("check").out


def test_the_docs_branching_workflow_runs_to_its_end(project):
    name, _, text = BLOCK.findall((ROOT / "docs/workflows.md").read_text())[0]
    project.write({name: text})
    project.reach("review", "release")
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    assert project.agent.mode("set", name="sign-off").error["code"] == "step_not_ready"
    ok(project.agent.mode("set", name="audit"))
    ok(project.agent.mode("set", name="sign-off"))
    assert project.agent.mode("clear").error["code"] == "approval_required"
    project.approve()
    ok(project.agent.mode("clear"))
    assert cli("verify").code == 0


def test_the_docs_list_every_rule_with_its_severity():
    text = (ROOT / "docs/authoring.md").read_text()
    listed = re.findall(r"^\| `([a-z-]+)` \| (error|warning|note) \| (.*) \|$", text, re.MULTILINE)
    assert {name: (severity, meaning) for name, severity, meaning in listed} == RULES
