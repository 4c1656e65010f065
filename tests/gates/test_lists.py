"""A kind that is a list in the config, and `cwd`, `paths` and `env`, in real runs."""

import shlex
import sys

import pytest

from tests.support.definitions import Definitions, workflow
from tests.support.project import APPROVE, PYTEST, Project, cli, code_of, ok

pytestmark = pytest.mark.slow

RUFF = f"{shlex.quote(sys.executable)} -m ruff check --output-format concise"
SUITE = f'basename "$PWD" >> "$RAN"; {PYTEST} --junitxml={{report}}'
TEST = "import calc\n\n\ndef test_one():\n    assert calc.one() == 1\n"
MEMBER = {"calc.py": "def one():\n    return 1\n", "test_calc.py": TEST}
FILES = {f"{name}/{path}": text for name in ("api", "web") for path, text in MEMBER.items()}
TWO = {
    "api/calc.py": MEMBER["calc.py"] + "\n\ndef two():\n    return 2\n",
    "api/test_calc.py": TEST + "\n\ndef test_two():\n    assert calc.two() == 2\n",
}


@pytest.fixture
def members(tmp_path, monkeypatch):
    """Two folders with files of the same names, each with a suite and a linter."""
    env = {"RAN": str(tmp_path / "ran"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    where = [{"name": name, "cwd": name, "paths": [f"{name}/**"]} for name in ("api", "web")]
    gates = {
        "tests": [{**member, "run": SUITE, "env": env} for member in where],
        "lint": [{**member, "run": f"{RUFF} {{changed}}"} for member in where],
        "coverage": {"skip": "Measured in CI"},
    }
    with Project(tmp_path / "the project", FILES) as project:
        monkeypatch.chdir(project.root)
        project.define(config={"gates": gates})
        project.ran = lambda: (tmp_path / "ran").read_text().split()
        yield project


def begin(project, writes=("api/calc.py",), tests=("api/test_calc.py",)):
    unit = {"id": "u", "writes": list(writes), "tests": list(tests), "acceptance": "It counts"}
    run = project.start("feature", "Count to two")
    ok(project.agent.mode("submit", name="plan", artifact={"goal": "Two", "units": [unit]}))
    project.approve()
    ok(project.agent.mode("set", name="code"))
    return run


def results(project):
    return {event.gate: event for event in project.events("gate.checked")}


def test_a_change_to_one_member_is_sealed_on_its_own_checks(members):
    run = begin(members)
    members.edit(TWO)
    ok(members.agent.mode("set", name="review"))
    found = results(members)
    assert found["tests.api"].summary == "2 tests passed"
    assert members.ran() == ["api", "api"]
    assert found["tests.web"].summary == "not applicable: the change touches nothing in web/**"
    ok(members.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(members.agent.mode("set", name="security"))
    ok(members.agent.mode("clear"))
    members.commit()
    seal = f".modegate/seals/{run}.json"
    verified = cli("verify", "--seal", seal, "--require", "feature", "--rerun")
    assert verified.code == 0, verified.out + verified.err


def test_g3_every_entry_must_pass_and_its_files_are_named_from_the_root(members):
    begin(members, writes=("api/calc.py", "web/calc.py"))
    members.edit({**TWO, "web/calc.py": "import os\n\n\ndef one():\n    return 0\n"})
    assert code_of(members.agent.mode("set", name="review")) == "verification_failed"
    found = results(members)
    assert found["tests.api"].status == found["lint.api"].status == "passed"
    assert found["tests.web"].details[0].startswith("web/test_calc.py::test_one")
    assert found["lint.web"].details[0].startswith("web/calc.py:1: F401")


@pytest.mark.parametrize("also", [{}, {"web/requirements.txt": "absent-here==1\n"}])
def test_a_member_that_the_plan_left_out_gets_its_baseline_when_it_is_touched(members, also):
    """With other dependencies, a failure of the old code may be their doing."""
    members.write({"web/test_old.py": "def test_old():\n    assert False\n"})
    members.commit()
    begin(members)
    members.write({**TWO, "web/calc.py": MEMBER["calc.py"] + "\n", **also})
    members.agent.mode("verify")
    assert results(members)["tests.web"].status == ("failed" if also else "passed")


def test_coverage_joins_the_members_and_names_a_file_that_none_measures(members):
    suite = f"{SUITE} -p pytest_cov"
    env = {"RAN": "/dev/null", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    api = {"name": "api", "cwd": "api", "run": suite, "env": env}
    web = {**api, "name": "web", "cwd": "web", "run": SUITE.replace("-m pytest", "-mpytest")}
    members.define(config={"gates": {"tests": [api, web]}})
    begin(members, writes=("api/calc.py", "web/calc.py"))
    members.edit({**TWO, "web/calc.py": TWO["api/calc.py"]})
    ok(members.agent.mode("verify"))
    coverage = results(members)["coverage"]
    assert coverage.summary == "tests cover 2 of 2 added lines (100%)"
    assert coverage.details[0].startswith("web/calc.py is not measured")


def test_a_suite_that_does_not_apply_vouches_for_no_test_of_another(members):
    begin(members, tests=("api/test_calc.py::test_two",))
    members.edit({"api/calc.py": TWO["api/calc.py"]})
    assert "no such test ran" in members.agent.mode("set", name="review").error["message"]


def test_a_planned_test_of_an_untouched_member_does_not_hold_the_run(members):
    begin(members, tests=("api/test_calc.py", "web/test_calc.py"))
    members.edit(TWO)
    ok(members.agent.mode("set", name="review"))


def test_a_reproduction_runs_the_suite_that_holds_its_test(members):
    members.start("bugfix", "There is no two")
    members.edit(TWO)
    before = len(members.ran())
    artifact = {"hypothesis": "It is missing", "tests": ["api/test_calc.py::test_two"]}
    ok(members.agent.mode("submit", name="reproduction", artifact=artifact))
    ok(members.agent.mode("set", name="review"))
    assert set(members.ran()[before:]) == {"api"}


def test_a_waiver_names_one_entry_or_the_whole_list(members):
    members.start("feature", "Count")
    members.waive("lint.web", "It is broken")
    members.waive("tests", "No database here")
    assert members.status()["waivers"] == ["lint.web", "tests.api", "tests.web"]


def test_a_command_gets_its_folder_its_variables_and_its_own_changed_files(members, tmp_path):
    run = 'echo "$(basename "$PWD") $LEVEL $FAST" {changed}; false'
    env = {"LEVEL": 3, "FAST": True}
    gate = {"name": "show", "run": run, "cwd": "./api/", "paths": "**/calc.py", "env": env}
    members.define(workflows={"w": {"steps": {"work": {"mode": "careful", "gates": [gate]}}}})
    members.start("w", "Show")
    members.write({**TWO, "web/calc.py": "\n"})
    members.agent.mode("verify")
    assert results(members)["show"].details == ["api 3 true calc.py"]


LINTERS = "gates:\n  lint:\n    - {name: ruff, run: ruff check}\n    - {name: types, run: mypy}\n"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({}, {"lint.ruff": {"run": "ruff check"}, "lint.types": {"run": "mypy"}}),
        ({"skip": ["lint"]}, {}),
        ({"skip": ["lint.ruff"]}, {"lint.types": {"run": "mypy"}}),
        ({"gates": [{"name": "lint", "run": "flake8"}]}, {"lint": {"run": "flake8"}}),
        (
            {"gates": [{"name": "lint", "timeout": 5}]},
            {
                "lint.ruff": {"run": "ruff check", "timeout": 5},
                "lint.types": {"run": "mypy", "timeout": 5},
            },
        ),
        (
            {"skip": ["lint"], "gates": [{"name": "more", "uses": "lint"}]},
            {"more.ruff": {"run": "ruff check"}, "more.types": {"run": "mypy"}},
        ),
    ],
)
def test_a_step_speaks_of_a_list_or_of_one_entry(tmp_path, step, expected):
    files = {"config.yaml": LINTERS, "workflows/w.yaml": workflow({"code": step})}
    snapshot = Definitions(tmp_path, files).catalog.for_workflow("w")
    gates = snapshot["workflow"]["steps"]["code"]["gates"]
    running = {g["name"]: g["options"] for g in gates if g["kind"] == "lint" and not g["skip"]}
    assert running == expected


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("[]", "'lint' cannot be empty"),
        ("[{run: mypy}]", "'name' is missing"),
        ("[ruff]", "takes keys with values"),
        ("[{name: a, run: x}, {name: a, run: y}]", "gate 'lint.a' is listed twice"),
        ("[{name: a, rnu: x}]", "gate 'lint.a': unknown key 'rnu'"),
        ("[{name: a, uses: lnit}]", "there is no kind of gate 'lnit'"),
        ("{cwd: ../other}", "'cwd' is a folder of the repository"),
        ("{cwd: /srv}", "'cwd' is a folder of the repository"),
        ("{paths: []}", "'paths' cannot be empty"),
        ("{paths: ['!docs/**']}", "cannot be negated"),
        ("{paths: 'api/**, web/**'}", "write a list"),
        ("{paths: ['/srv/api/**']}", "relative to the repository's root"),
        ("{env: {PYTHON: 3.10}}", "put it in quotes"),
        ("{env: {MODEGATE_SESSION: ''}}", "Modegate sets MODEGATE_SESSION itself"),
    ],
)
def test_a_slip_is_named_where_it_stands(tmp_path, written, said):
    problems = Definitions(tmp_path, {"config.yaml": f"gates:\n  lint: {written}\n"}).problems()
    assert [p.line for p in problems if said in p.message] == [2], problems
