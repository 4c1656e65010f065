"""`init` and `doctor` on the gates: trying them, and repairing only what `init` wrote."""

import sys
import venv
from pathlib import Path

import pytest

from orchestrator.gates.adoption.project import Detected
from orchestrator.gates.adoption.trial import Outcome
from orchestrator.hosts.setup.config_text import FOOTER, HEADER, gates_in, rewritten
from orchestrator.hosts.setup.guesses import Guesses
from tests.support.adoption import package
from tests.support.hosts.settings import failures, init
from tests.support.project import cli

pytestmark = pytest.mark.slow

CONFIG = Path(".modegate/config.yaml")
RELEASED = f"""{HEADER}version: 1
gates:
  tests:
    run: python3 -m pytest --junitxml={{report}}
    timeout: 20m  # slow on old laptops
  coverage:
    run: python3 -m pytest --cov=. --cov-branch --cov-report=xml:{{report}}
    min: 90
  # We only care about these.
  lint:
    run: ruff check --select F {{changed}}
{FOOTER}protect: [Makefile]
"""


@pytest.fixture(autouse=True)
def no_config(project, monkeypatch):
    CONFIG.unlink()
    project.write({".gitignore": ".venv\n"})
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_cov.plugin")


def install_packages():
    Path(".venv").symlink_to(Path(sys.executable).parents[1])


def gates():
    return gates_in(CONFIG.read_text())


def test_a_second_init_repairs_a_guess_that_could_not_run():
    said = init()
    assert "cannot run: `python3` is not installed" in said and "then run init again" in said
    assert "gate tests" in failures()
    install_packages()
    ran = cli("init")
    assert "Trying tests: .venv/bin/python -m pytest" in ran.err
    assert (
        "works: 1 test passed, with coverage" in ran.out and "updated .modegate/config" in ran.out
    )
    assert list(gates()) == ["tests", "lint.ruff"]

    repaired = CONFIG.read_text()
    Path(".venv").unlink()  # as in a teammate's fresh clone
    assert "cannot run" in init() and CONFIG.read_text() == repaired


def test_the_released_guesses_are_repaired_and_a_persons_edits_stay():
    install_packages()
    CONFIG.write_bytes(RELEASED.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "left as you wrote them: lint" in init()
    assert gates()["tests"]["run"].startswith(".venv/") and gates()["tests"]["timeout"] == "20m"
    assert gates()["coverage"] == {"min": 90}
    text = CONFIG.read_text()
    assert "# slow on old laptops" in text and RELEASED[RELEASED.index("  # We only") :] in text
    assert CONFIG.read_bytes().count(b"\r\n") == text.count("\n")


def test_an_entry_that_a_person_edited_added_or_deleted_stays_so(project):
    install_packages()
    project.write({"pyproject.toml": "[tool.ruff.format]\n"})
    init()
    text = CONFIG.read_text().replace("-m pytest", "-m pytest -q")
    start, end = text.index("    - name: format"), text.rindex("\n# `modegate init` repairs")
    CONFIG.write_text(f"{text[:start]}    - {{name: mine, run: 'true'}}{text[end:]}")
    edited = CONFIG.read_text()
    ran = cli("init")
    assert "left as you wrote them: lint.mine, tests" in ran.out and "Trying tests" not in ran.err
    assert CONFIG.read_text() == edited


@pytest.mark.parametrize(
    ("run", "is_ours"),
    [
        ("node_modules/.bin/jest -c x.js --ci --json --outputFile={report}", True),
        ("node_modules/.bin/jest -c x.js -i --ci --json --outputFile={report}", False),
        ("poetry run python -m pytest --junitxml={report}", True),
        ("uv run python -m pytest --junitxml={report}", False),
    ],
)
def test_a_released_guess_is_known_only_to_the_letter(project, run, is_ours):
    project.write({"package.json": package({"test": "tsc && jest -c x.js"})})
    guesses = Guesses(project.root, f"{HEADER}gates:\n  tests:\n    run: {run}\n")
    assert guesses.may_write("tests") == is_ours


@pytest.mark.parametrize(
    "text",
    [
        "version: 1\ngates:\n# note\nsandbox: false",
        "gates: {lint: {run: a}}  # note\nsandbox: false\n",
        "sandbox: false\ngates:\n    lint:\n        run: |\n            a #b\n# note\n",
        "gates:\n  lint: &a {run: a}\n  # note\n  sast: *a\nsandbox: false\n",
        "---\nsandbox: false  # note\n",
    ],
)
def test_the_gates_are_rewritten_in_any_layout(text):
    wanted = {"lint.a": {"run": "é {changed}", "paths": ["**"]}, "tests": {"run": "b: c"}}
    new = rewritten(text, wanted, {})
    assert gates_in(new) == wanted and new.count("# note") == 1 and "\nsandbox: false" in f"\n{new}"


def test_a_config_that_init_did_not_write_is_left_alone():
    CONFIG.write_text("version: 1\n")
    assert "has no `tests` gate" in init() and CONFIG.read_text() == "version: 1\n"


def test_nothing_is_run_or_rewritten_while_a_run_is_open(project):
    init("--no-try")
    written = CONFIG.read_text()
    install_packages()
    project.set_mode("ask")
    ran = cli("init")
    assert "a run is open" in ran.out and not ran.err and CONFIG.read_text() == written
    assert "Trying" not in cli("doctor").err


def test_doctor_finds_a_suite_that_cannot_import(project):
    install_packages()
    init("--no-try")
    project.write({"calc.py": "import absent\n"})
    assert cli("doctor", "--no-try").code == 0
    ran = cli("doctor")
    assert ran.code == 1 and "cannot run: no test loads" in ran.out
    assert "No module named 'absent'" in ran.out


def test_a_missing_scanner_is_only_a_warning(project):
    project.write({"requirements.txt": "six==1.16.0\n", str(CONFIG): "version: 1\n"})
    assert "warn  dependencies: only a change to the dependencies needs a scan" in cli("doctor").out


def test_an_environment_without_pytest_is_named():
    venv.create(".venv", symlinks=True)
    assert "cannot run: `pytest` is not installed" in init()


def test_a_check_goes_when_the_project_drops_it_and_not_when_it_fails_here(project):
    written = {name: {"run": name} for name in ("tests", "lint.gone", "lint.absent", "lint.red")}
    text = rewritten(HEADER, *Guesses(project.root, HEADER).merged(Detected(written)))
    states = {"tests": "works", "lint.absent": "cannot run", "lint.red": "runs"}
    found = Detected({"tests": {"run": "new"}}, {n: Outcome(state) for n, state in states.items()})
    merged, _ = Guesses(project.root, text).merged(found)
    assert [entry["run"] for entry in merged.values()] == ["new", "lint.absent", "lint.red"]
