import pytest
import yaml

from orchestrator.definitions.load.sources import Source
from orchestrator.definitions.problems import DefinitionError
from orchestrator.engine.scenarios import ScenarioRunner
from tests.support.definitions import Definitions, mode
from tests.support.project import cli

FEATURE = {"workflow": "feature"}
WRITE = {"tool": "write_file", "input": {"file_path": "b.py"}}


def run(project, *scenarios):
    project.write({".modegate/scenarios/ours.yaml": yaml.safe_dump({"scenarios": list(scenarios)})})
    return cli("test")


@pytest.mark.parametrize(
    ("scenario", "verdict"),
    [
        ({"mode": "plan", "shell": "ls > x"}, "deny"),
        ({"mode": "code", **WRITE}, "allow"),
        ({"mode": "code", "plan": ["a.py"], **WRITE}, "ask"),
        ({"mode": "plan", "set": "review"}, "deny"),
        ({"mode": "ask", "clear": True}, "deny"),
        ({**FEATURE, "step": "code", "set": "review"}, "allow"),
        ({**FEATURE, "step": "code", "set": "security"}, "deny"),
        ({**FEATURE, "step": "review", "set": "code"}, "allow"),
        ({**FEATURE, "step": "plan", "clear": True}, "deny"),
        ({**FEATURE, "step": "security", "clear": True}, "allow"),
    ],
)
def test_a_scenario_passes_only_with_the_engines_answer(project, scenario, verdict):
    ran = run(project, {**scenario, "expect": verdict}, {**scenario, "expect": "warn"})
    assert ran.code == 1
    assert ran.out.count("FAIL") == 1
    assert f"expected warn, got {verdict}" in ran.out


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"mode": "plan", "set": "reveiw"}, "'review'"),
        ({**FEATURE, "step": "plan", "set": "reveiw"}, "'review'"),
        ({"mode": "plna", "shell": "ls"}, "'plan'"),
        ({**FEATURE, "step": "cod", "shell": "ls"}, "'code'"),
        ({"mode": "plan"}, "exactly one of"),
    ],
)
def test_a_misspelt_scenario_cannot_pass_as_a_denial(project, scenario, cause):
    ran = run(project, {**scenario, "expect": "deny"})
    assert ran.code == 2
    assert ran.err.startswith(".modegate/scenarios/ours.yaml:2:")
    assert cause in ran.err


def test_testing_leaves_no_run_behind(project):
    assert run(project, {"mode": "plan", "shell": "ls", "expect": "allow"}).code == 0
    assert project.status()["run"] is None


def results(tmp_path, *scenarios):
    modes = {f"modes/{name}.md": mode(name=name, gate_policy=name) for name in ("warn", "confirm")}
    catalog = Definitions(tmp_path, modes).catalog
    (tmp_path / "ours.yaml").write_text(yaml.safe_dump({"scenarios": scenarios}))
    source = Source(tmp_path / "ours.yaml", "ours.yaml", "ours.yaml")
    return list(ScenarioRunner(catalog, str(tmp_path / "state")).run(source))


def test_a_scenario_is_named_for_what_it_tries_and_explained_only_if_it_fails(tmp_path):
    found = results(
        tmp_path,
        {"mode": "explore", "set": "warn", "expect": "warn"},
        {"mode": "explore", "set": "confirm", "expect": "ask"},
        {"mode": "explore", "clear": True, "expect": "allow"},
        {**FEATURE, "step": "plan", "shell": "ls", "expect": "allow"},
        {"mode": "explore", **WRITE, "expect": "deny"},
        {"name": "Ours", "mode": "explore", **WRITE, "expect": "allow"},
    )
    assert [result.name for result in found] == [
        *("explore: set warn", "explore: set confirm", "explore: clear"),
        *("plan: ls", "explore: write_file", "Ours"),
    ]
    assert [(r.passed, bool(r.detail)) for r in found] == [(True, False)] * 5 + [(False, True)]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({}, "give either 'mode'"),
        (FEATURE, "give either 'mode'"),
        ({"mode": "plan", "step": "plan"}, "give either 'mode'"),
        ({"mode": "plan", **FEATURE, "step": "plan"}, "give either 'mode'"),
        ({"mode": "plan", "clear": True}, "exactly one of"),
        ({"mode": "plna"}, "unknown-mode"),
        ({"workflow": "featur", "step": "plan"}, "unknown-workflow"),
    ],
)
def test_a_scenario_stands_in_one_place_that_exists(tmp_path, where, cause):
    with pytest.raises(DefinitionError) as caught:
        results(tmp_path, {**where, "shell": "ls", "expect": "allow"})
    [problem] = caught.value.problems
    assert cause in f"{problem.rule} {problem.message}"


BRANCHING = """\
inputs:
  risk: {enum: [low, high], default: low}
steps:
  explore: {output: {properties: {areas: {type: array}}}}
  build: {needs: explore, foreach: "steps.explore.output.areas | default([])", run: make}
  code: {needs: build}
  review: {needs: code, when: not change.docs_only}
  security: {needs: review, when: changed("auth/**") or inputs.risk == "high"}
"""


def path_scenario(project, keys):
    scenarios = f"scenarios:\n  - {{workflow: w, {keys}}}\n"
    project.write({".modegate/workflows/w.yaml": BRANCHING, "paths.yaml": scenarios})
    ran = cli("test", "paths.yaml")
    return ran.code, ran.out + ran.err


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("outputs: {explore: {}}, change: {files: [README.md]}", "explore, code"),
        ("outputs: {explore: {}}, change: {files: [auth/a.py]}", "explore, code, review, security"),
        (
            "outputs: {explore: {areas: [a, b]}}, inputs: {risk: high}",
            "explore, build, build, code, review, security",
        ),
    ],
)
def test_a_scenario_asserts_a_whole_path(project, given, path):
    assert path_scenario(project, f"{given}, path: [{path}]")[0] == 0
    code, text = path_scenario(project, f"{given}, path: [explore]")
    assert code == 1
    assert f"expected explore, got {path.replace(', ', ' -> ')}" in text


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("path: []", "depends on the output of 'explore'"),
        ("outputs: {explor: {}}, path: []", "did you mean 'explore'"),
        ("outputs: {explore: {areas: 1}}, path: []", "not of type 'array'"),
        ("outputs: {explore: {}, build: [x]}, path: []", "as many outputs"),
        ("inputs: {risk: none}, path: []", "not one of"),
        ("inputs: {risk: low}", "give 'workflow' and 'path'"),
        ("path: [], expect: allow", "takes no 'expect'"),
    ],
)
def test_a_path_scenario_that_cannot_be_judged_is_an_error(project, keys, says):
    code, text = path_scenario(project, keys)
    assert (code, says in text) == (2, True), text
