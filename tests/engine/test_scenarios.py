import pytest
import yaml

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
