"""The links, commands and examples in the manual. See also tests/cli/authoring."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from orchestrator.cli.commands import COMMANDS
from orchestrator.cli.main import command
from orchestrator.definitions.load.models import Config
from tests.support.project import APPROVE, CHANGE, PLAN, cli, ok

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}


@each_page
def test_commands_have_the_flags_that_are_shown(page):
    text = page.read_text().replace("\\\n", " ")
    for name, rest in re.findall(r"\bmodegate ([a-z]+)\b([^`|;&#\n]*)", text):
        if name in COMMANDS:
            known = {flag for each in command(name).params for flag in each.opts} | {"--help"}
            unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", rest)
            assert set(re.findall(r"(?<= )--[\w-]+", unquoted)) <= known, (name, rest)


def test_pages_that_the_source_names_exist():
    sources = (ROOT / "orchestrator").rglob("*.py")
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert named and {name for name in named if not (ROOT / name).exists()} == set()


def test_every_command_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if not re.search(rf"(modegate |`){name}\b", manual)] == []


def test_the_configs_page_has_every_key_and_its_example_works(project):
    page = ROOT / "docs/config.md"
    keys = page.read_text().partition("## Keys")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", keys, re.MULTILINE)) == set(Config.model_fields)
    project.write({".modegate/config.yaml": blocks(page, "yaml")[0]})
    project.write(dict.fromkeys(["Makefile", "config/prod.yaml"], ""))
    assert cli("check", "--strict").code == 0
    [session] = blocks(page, "console")
    for line, verdict in re.findall(r"^\$ modegate (.*)\n(\w+):", session, re.MULTILINE):
        assert cli(*shlex.split(line)).out.startswith(verdict)


def test_the_architecture_lists_the_packages_in_the_order_of_their_imports():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    text = (ROOT / "docs/architecture.md").read_text()
    listed = re.findall(r"^\| `(\w+)(?:\.py)?` \|", text, re.MULTILINE)
    assert listed == settings["tool"]["importlinter"]["contracts"][0]["layers"]


def test_the_readmes_workflow_is_clean(project):
    [text] = blocks(PAGES[0], "yaml")
    project.write({text.partition("\n")[0].removeprefix("# "): text})
    assert cli("check", "--strict").code == 0
    assert cli("start", "typed").code == 0


def test_the_python_example_runs(project):
    text, _added_kind = blocks(ROOT / "docs/python-api.md", "python")
    exec(text, {})
    assert project.status()["step"] == "code"


def test_the_quick_start_leads_to_a_verified_run(project):
    def typed(text):
        for line in text.splitlines():
            ran = cli(*shlex.split(line, comments=True)[1:])
            assert ran.code == 0, (line, ran)

    set_up, start, answers, audit = blocks(ROOT / "docs/quickstart.md", "sh")
    approve, reject = answers.splitlines()
    (project.root / ".claude").mkdir()
    typed(set_up)
    project.commit()
    typed(start)
    for answer, goal in ((reject, "Add it"), (approve, "Add double")):
        ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "goal": goal}))
        assert not project.agent.mode("set", name="code").success
        typed(answer)
    ok(project.agent.mode("set", name="code"))
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    ok(project.agent.mode("clear"))
    typed(audit)
    assert list((project.root / ".modegate/seals").glob("*.json"))
