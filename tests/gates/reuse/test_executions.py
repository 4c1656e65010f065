"""A suite is executed once for each tree, command and environment, and no more seldom."""

import json
import os
import time
import zlib
from pathlib import Path

import pytest

from orchestrator.gates.measuring import with_pytest_flags
from orchestrator.gates.reuse import shelf
from orchestrator.journal.home import state_home
from tests.support.project import APPROVE, CHANGE, FILES, PLAN, cli, ok
from tests.support.suites import Work
from tests.support.tools import JUNIT, PYTEST

pytestmark = pytest.mark.slow

TRIPLE = {
    "calc.py": CHANGE["calc.py"] + "\n\ndef triple(a):\n    return 3 * a\n",
    "test_calc.py": CHANGE["test_calc.py"]
    + "\n\ndef test_triple():\n    assert calc.triple(1) == 3\n",
}
A = "tests/test_a.py"


class Tally:
    """`command` counts an execution, and calling this says how many there were since last time."""

    def __init__(self, file):
        self.command, self._file, self._seen = f"echo >> {file}", file, 0

    def __call__(self):
        before, self._seen = self._seen, len(self._file.read_text())
        return self._seen - before


@pytest.fixture
def tally(tmp_path):
    return Tally(tmp_path / "tally")


def build(project, change):
    run = project.start("feature", "Multiply")
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    project.approve()
    ok(project.agent.mode("set", name="code"))
    project.edit(change)
    return run, project.agent.mode("set", name="review")


def seal(project, change):
    run, moved = build(project, change)
    ok(moved)
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    ok(project.agent.mode("clear"))
    project.commit()
    return run, {event.gate: event for event in project.events("gate.checked", run)}


def test_a_feature_executes_its_suite_twice_and_the_next_one_once(project, tally):
    project.define(config={"gates": {"tests": {"run": f"{tally.command}; {JUNIT}"}}})
    assert seal(project, CHANGE)[1]["coverage"].summary == "tests cover 2 of 2 added lines (100%)"
    assert tally() == 2
    run, results = seal(project, TRIPLE)
    assert results["tests"].summary == "3 tests passed"
    assert tally() == 1
    latest = f".modegate/seals/{run}.json"
    assert cli("verify", "--seal", latest, "--rerun").code == 0
    assert tally() == 1


COV = "--cov=. --cov-report=xml:"


@pytest.mark.parametrize(
    "gates",
    [
        {"tests": {"run": f"{JUNIT} {COV}{{coverage}} && true"}},
        {"tests": {"run": f"{JUNIT} {COV}out/c.xml && true", "coverage": "out/*.xml"}},
        {"tests": {"run": f"{JUNIT} {COV}out/c.xml && true"}, "coverage": {"report": "out/c.xml"}},
        {
            "tests": {
                "run": f"{PYTEST} && true",
                "env": {"PYTEST_ADDOPTS": f"--junitxml={{report}} {COV}{{coverage}}"},
            }
        },
    ],
)
def test_the_coverage_of_that_one_execution_holds_untested_code(project, tally, gates):
    tests = {**gates["tests"], "run": f"{tally.command}; {gates['tests']['run']}"}
    project.define(config={"gates": {**gates, "tests": tests}})
    _, moved = build(project, {**CHANGE, "calc.py": TRIPLE["calc.py"]})
    assert "calc.py: no test runs line 10" in moved.error["message"]
    assert tally() == 2


@pytest.mark.parametrize(
    "marked",
    [
        "pytest FLAGS",
        "TZ=UTC .venv/bin/pytest -k 'a; b' tests FLAGS",
        "'/my tools/python' -m pytest -q FLAGS 2> /dev/null",
        "make data && (cd api; uv run --with pytest pytest -q FLAGS) && echo done",
        "pip install pytest && make test",
        "pytest $(ls tests | head) \\\n -q FLAGS",
        "pytest -- tests",
        "tox -e pytest",
        "pytest a; pytest b",
    ],
)
def test_flags_go_to_the_one_call_of_pytest(marked):
    expected = marked if "FLAGS" in marked else None
    assert with_pytest_flags(marked.replace(" FLAGS", ""), "FLAGS") == expected


def test_measuring_turns_on_no_minimum_that_the_projects_command_lacks(project):
    project.write({".coveragerc": "[report]\nfail_under = 100\n", "unused.py": "ONE = 1\n"})
    project.define(config={"gates": {"tests": {"run": JUNIT}}})
    ok(build(project, CHANGE)[1])
    [tests] = [event for event in project.events("gate.checked") if event.gate == "tests"]
    assert tests.summary == "2 tests passed"


def test_g10_measuring_leaves_the_projects_own_minimum_in_force(project):
    project.write({"pytest.ini": "[pytest]\naddopts = --cov=calc --cov-fail-under=100\n"})
    project.define(config={"gates": {"tests": {"run": JUNIT}}})
    _, moved = build(project, {**CHANGE, "calc.py": TRIPLE["calc.py"]})
    assert "under the test command's own minimum" in moved.error["message"]


def test_a_suite_without_pytest_cov_still_runs(project):
    project.define(config={"gates": {"tests": {"run": JUNIT.replace(" -p pytest_cov", "")}}})
    _, moved = build(project, CHANGE)
    assert "coverage will hold the run: pytest-cov is not installed" in str(ok(moved).output)


def installed(project, monkeypatch):
    project.write({".venv/lib/package.py": "ONE = 2\n"})


def installed_and_disguised(project, monkeypatch):
    file = project.root / ".venv/lib/package.py"
    before = file.stat()
    installed(project, monkeypatch)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def forged(project, monkeypatch):
    for file in Path(state_home(), "executions").iterdir():
        tag, _, packed = file.read_bytes().partition(b"\n")
        content = json.loads(zlib.decompress(packed))
        content[4] = "another output"
        file.write_bytes(tag + b"\n" + zlib.compress(json.dumps(content).encode()))


def a_day_later(project, monkeypatch):
    later = time.time() + shelf.MAX_AGE
    monkeypatch.setattr(shelf.time, "time", lambda: later)


@pytest.mark.parametrize(
    ("meanwhile", "executions"),
    [
        (lambda project, monkeypatch: None, 0),
        (lambda project, monkeypatch: monkeypatch.setenv("OLDPWD", "/elsewhere"), 0),
        (lambda project, monkeypatch: project.write({".pytest_cache/x": ""}), 0),
        (lambda project, monkeypatch: project.write({"calc.py": "\n"}), 1),
        (lambda project, monkeypatch: project.write({".env": "A=1\n"}), 1),
        (lambda project, monkeypatch: monkeypatch.setenv("FEATURE", "on"), 1),
        (lambda project, monkeypatch: (project.root.parent / "bin/tool").touch(), 1),
        (installed, 1),
        (installed_and_disguised, 1),
        (forged, 1),
        (a_day_later, 1),
    ],
)
def test_g4_a_result_serves_the_next_run_only_if_nothing_differs(
    project, tally, monkeypatch, meanwhile, executions
):
    (project.root.parent / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{project.root.parent / 'bin'}:{os.environ['PATH']}")
    files = {A: "test_a true\n", ".gitignore": ".venv\n.env\n", ".venv/lib/package.py": "ONE = 1\n"}
    work = Work(project, files, run=f"{tally.command}; sh run.sh")
    work.write({"calc.py": FILES["calc.py"] + "\n"})
    ok(work.agent.mode("clear"))
    assert tally() == 2
    meanwhile(project, monkeypatch)
    project.start("quick", "Another")
    assert tally() == executions


def test_g10_a_baselines_failure_is_no_excuse_in_the_next_run(project, tmp_path):
    database = tmp_path / "up"
    work = Work(project, {A: f"test_db test -e {database} -a -s calc.py\n"})
    project.abort(reason="The database is down")
    database.touch()
    project.start("quick", "Again")
    assert "test_db" in work.refused({"calc.py": ""})


def test_a_reused_result_names_its_run_and_an_output_with_a_secret_is_not_kept(
    project, monkeypatch
):
    work = Work(project, {A: "test_a true\n"}, run='echo "$SHOP_TOKEN" >&2; sh run.sh')
    first = project.status()["run"]
    project.abort(reason="Later")
    project.start("quick", "Again")
    assert work.seal().summary == f"1 test passed (as executed on these files in run {first})"
    monkeypatch.setenv("SHOP_TOKEN", "swordfish")
    project.start("quick", "With a token")
    for file in Path(state_home(), "executions").iterdir():
        assert b"swordfish" not in zlib.decompress(file.read_bytes().partition(b"\n")[2])
