"""Every example in the three pages of the docs on writing modes and workflows."""

import re
import shlex
from pathlib import Path

import pytest

from orchestrator.definitions.rules import RULES
from tests.support.project import APPROVE, CHANGE, cli, ok

ROOT = Path(__file__).parents[3]
# A block is a console session, or the file whose name ends the paragraph before it.
BLOCK = re.compile(
    r"(?:(Add this to )?`([^`\n]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE
)


def save(project, name, text, adds):
    project.write({name: (project.root / name).read_text() + text if adds else text})


@pytest.mark.parametrize("page", ["modes.md", "workflows.md", "authoring.md"])
def test_the_examples_in_the_docs_do_what_they_show(project, page):
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text())
    assert blocks
    project.write({"docs/index.md": ""})
    for adds, name, language, text in blocks:
        if language != "console":
            assert name, text
            save(project, name, text, adds)
            continue
        for command, shown in re.findall(
            r"^\$ modegate (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE
        ):
            ran = cli(*shlex.split(command))
            pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
            assert re.fullmatch(pattern, (ran.out + ran.err).strip(), re.DOTALL), (command, ran)
    assert cli("check", "--strict").code == 0, cli("check").out


def test_the_docs_growing_workflow_runs_to_its_end(project, tmp_path):
    lesson = (ROOT / "docs/workflows.md").read_text().partition("## Keys")[0]
    for adds, name, language, text in BLOCK.findall(lesson):
        if language != "console":
            save(project, name, text, adds)
    project.write({"scripts/announce": f'#!/bin/sh\necho "$1: $2" >> "{tmp_path}/told"\n'})
    (project.root / "scripts/announce").chmod(0o755)
    project.commit()
    mode = project.agent.mode
    project.start("ticket", inputs={"ticket": "T-7"})
    ok(mode("submit", name="output", artifact={"size": "small", "teams": ["web", "$(ops)"]}))
    ok(mode("set", name="code"))
    project.edit(CHANGE)
    ok(mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(mode("set", name="notes"))
    ok(mode("submit", name="output", artifact="It doubles."))
    assert mode("clear").error["code"] == "approval_required"
    assert not (tmp_path / "told").exists()
    project.approve()
    ok(mode("clear"))
    assert (tmp_path / "told").read_text() == "web: It doubles.\n$(ops): It doubles.\n"
    assert project.status()["state"] == "finished"
    assert cli("verify").code == 0


def test_the_docs_list_every_rule_with_its_severity():
    text = (ROOT / "docs/authoring.md").read_text()
    listed = re.findall(r"^\| `([a-z-]+)` \| (error|warning|note) \| (.*) \|$", text, re.MULTILINE)
    assert {name: (severity, meaning) for name, severity, meaning in listed} == RULES
