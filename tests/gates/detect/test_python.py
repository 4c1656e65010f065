"""Python projects, with the real uv, mypy, make and pre-commit."""

import sys
from pathlib import Path

import pytest

from tests.support.adoption import Adopter
from tests.support.project import APPROVE, cli, ok
from tests.support.tools import need

CALC = "def double(a: int) -> int:\n    return 2 * a\n"
TEST = "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
FILES = {"calc.py": CALC, "test_calc.py": TEST}
BUILD = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'


@pytest.fixture
def adopter(tmp_path, monkeypatch):
    """The project's environment is the one that runs these tests."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_cov.plugin")

    def make(files):
        project = Adopter(tmp_path, monkeypatch, files)
        (project.root / ".venv").symlink_to(Path(sys.executable).parents[1])
        return project

    return make


@pytest.fixture
def uv(monkeypatch):
    need(monkeypatch, "uv")
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


def manifest(name, *needs, more=""):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(needs)}\n{more}'


@pytest.mark.service
def test_mypy_and_the_formatter_are_adopted(adopter):
    settings = "[tool.mypy]\nfiles = ['calc.py']\n[tool.ruff.format]\nquote-style = 'double'\n"
    project = adopter({**FILES, "pyproject.toml": settings})
    project.init()
    assert str(project.root) not in project.config
    said = project.verdict({"calc.py": f"{CALC}\n\nNAME: int = 'calc'\n"})
    assert "Incompatible types in assignment" in said and "lint.format" in said


@pytest.mark.service
def test_the_projects_own_task_runs_whole(adopter):
    makefile = "test: rates\n\tpytest\nrates:\n\tmkdir -p build && cp rates.txt build/\n"
    test = "def test_rate():\n    assert open('build/rates.txt').read() == '1'\n"
    project = adopter({**FILES, "Makefile": makefile, "rates.txt": "1", "test_rate.py": test})
    assert "works: 2 tests passed, with coverage" in project.init()
    assert "test_rate" in project.verdict({"rates.txt": "2"})


def test_init_in_a_subfolder_writes_a_command_that_can_import(adopter, monkeypatch):
    files = {f"{name}/{path}": FILES[path] for name in ("api", "jobs") for path in FILES}
    project = adopter({**files, "api/pyproject.toml": "", "jobs/requirements.txt": ""})
    monkeypatch.chdir("api")
    assert project.init().count("works: 1 test passed") == 2
    assert project.gates["tests.api"]["paths"] == ["api/**"]


@pytest.mark.service
def test_a_uv_workspace_works_in_a_fresh_clone(tmp_path, monkeypatch, uv):
    top = (
        "[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.uv.sources]\ncalc = {workspace = true}\n"
    )
    project = Adopter(
        tmp_path,
        monkeypatch,
        {
            "pyproject.toml": manifest("top", more=f"{top}[dependency-groups]\nqa = ['pytest']\n"),
            "libs/calc/pyproject.toml": manifest("calc", more=BUILD),
            "libs/calc/src/calc/__init__.py": CALC,
            "libs/app/pyproject.toml": manifest("app", "calc"),
            "libs/app/test_app.py": TEST,
            "libs/other/pyproject.toml": manifest("other"),
            "libs/other/test_other.py": "def test_alone():\n    assert True\n",
        },
    )
    project.shell("uv lock")
    assert project.init().count("works: 1 test passed") == 2
    assert "libs/calc/**" not in project.gates["tests.libs-other"]["paths"]
    said = project.verdict({"libs/calc/src/calc/__init__.py": CALC.replace("2 *", "3 *")})
    assert "libs/app/test_app.py::test_double" in said


@pytest.mark.service
def test_the_commit_after_a_seal_changes_nothing(adopter, monkeypatch):
    need(monkeypatch, "pre-commit")
    hook = "{id: f, name: f, entry: .venv/bin/ruff format, language: system, types: [python]}"
    project = adopter(
        {**FILES, ".pre-commit-config.yaml": f"repos:\n- repo: local\n  hooks:\n  - {hook}\n"}
    )
    assert "works: its hooks are installed" in project.init()
    project.shell("pre-commit install")
    assert project.verdict({"calc.py": CALC.replace("2 * a", "a+a")}).startswith("failed")
    project.shell(".venv/bin/ruff format calc.py")
    ok(project.agent.mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    ok(project.agent.mode("clear"))
    project.commit()
    [seal] = project.root.glob(".modegate/seals/*")
    assert cli("verify", "--seal", seal).code == 0


@pytest.mark.service
def test_a_test_that_fails_only_under_coverage_is_told(adopter):
    test = "def test_plain(pytestconfig):\n    assert not pytestconfig.option.cov_source\n"
    assert "1 more failure with coverage" in adopter({**FILES, "test_plain.py": test}).init()
