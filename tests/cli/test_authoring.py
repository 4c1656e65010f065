"""The authors' commands, and every example in their three pages of the docs."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from orchestrator.definitions.drawing import Graph, svg
from orchestrator.definitions.rules import RULES
from tests.support.definitions import mode
from tests.support.project import APPROVE, cli, ok

ROOT = Path(__file__).parents[2]
# A block is a console session, or the file whose name ends the paragraph before it.
BLOCK = re.compile(r"(?:`([^`\n]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["modes.md", "workflows.md", "authoring.md"])
def test_the_examples_in_the_docs_do_what_they_show(project, page):
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text())
    assert blocks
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


def test_the_pre_commit_hooks_run(project):
    for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()):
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


def test_a_definition_cannot_restyle_the_terminal(project):
    project.write({".modegate/modes/drafting.md": mode("\x1b[2J Go.", description="\x1b[31m")})
    for command in (["check"], ["modes"], ["guidance", "drafting"]):
        assert "\\x1b" in cli(*command).out


def test_hidden_modes_are_listed_only_for_people_who_ask(project):
    assert "mode-design" not in cli("modes").out + str(project.agent.mode("list").output)
    assert "mode-design" in cli("modes", "--all").out


def test_a_listing_says_what_it_left_out(project):
    project.write({".modegate/modes/code.md": "broken"})
    assert ".modegate/modes/code.md:1:1" in cli("modes").err
    assert "feature" in cli("workflows").err


@pytest.mark.parametrize("kind", ["mode", "workflow"])
def test_a_scaffold_passes_check_and_is_never_overwritten(project, kind):
    assert cli("new", kind, "release-notes").code == 0
    assert cli("check", "--strict").code == 0
    assert "release-notes" in cli(f"{kind}s").out
    assert cli("new", kind, "release-notes").code == 1
    assert cli("new", kind, "../escape").code == 2


def test_a_scaffold_spares_a_file_that_is_no_definition(project):
    project.write({".modegate/modes/README.md": "Ours."})
    assert cli("new", "mode", "README").code == 1
    assert (project.root / ".modegate/modes/README.md").read_text() == "Ours."


def test_import_refuses_a_key_that_is_given_twice(project):
    project.write({".roomodes": "customModes: [{slug: docs, groups: [read], groups: [edit]}]"})
    ran = cli("import")
    assert (ran.code, "'groups' is given twice" in ran.err) == (2, True)


def test_the_schemas_take_real_definitions_and_refuse_typos(project):
    examples = {
        "workflow": [yaml.safe_load(path.read_text()) for path in ROOT.glob("workflows/*.yaml")],
        "mode": [
            yaml.safe_load(path.read_text().split("---\n")[1]) for path in ROOT.glob("modes/*.md")
        ],
        "config": [yaml.safe_load((project.root / ".modegate/config.yaml").read_text())],
    }
    examples["workflow"].append({"steps": {"a": None, "b": {"needs": "a", "gates": ["lint"]}}})
    for kind, documents in examples.items():
        for document in documents:
            jsonschema.validate(document, cli("schema", kind).json)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"gates": {"tests": {"rnu": "x"}}}, cli("schema", "config").json)


def test_each_format_draws_every_edge(project):
    assert cli("graph", "parallel").out.count("-->") == 5
    assert '"security" -> "seal";' in cli("graph", "parallel", "--format", "dot").out
    picture = ElementTree.fromstring(cli("graph", "--format", "svg").out)
    assert len(picture.findall("{*}path")) == cli("graph", "--format", "dot").out.count("->")


def test_a_picture_keeps_names_as_text_and_shows_states():
    graph = Graph("<t>", {"<a>": "&", "b": ""}, [("<a>", "b")])
    first, second = ElementTree.fromstring(svg(graph, {"b": "done"})).findall("{*}g")
    assert [text.text for text in first.findall("{*}text")] == ["<a>", "&"]
    assert second.get("class") == "node done"
