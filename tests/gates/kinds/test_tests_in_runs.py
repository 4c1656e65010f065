"""What the `tests` gate excuses and what it notices, from the start of a run to its seal."""

import pytest

from tests.support.project import ok
from tests.support.suites import RUNNER, Work
from tests.support.tools import JUNIT, NODE_MODULES, PYTEST, need

pytestmark = pytest.mark.slow

A = "tests/test_a.py"
FINE = "test_fine true\n"
ROWS = FINE + "test_rate[1] true\ntest_rate[2] grep -q + calc.py\n"
BREAK = {"calc.py": "def add(a, b):\n    return a - b\n"}
MEND = {"calc.py": "def add(a, b):\n    return b + a\n"}


def test_g10_an_old_failure_is_excused_only_until_it_has_passed(project, tmp_path):
    database = tmp_path / "up"
    tests = f"{FINE}test_db test -e {database} -a -s calc.py\ntest_old false\n"
    work = Work(project, {A: tests, "tests/test_b.py": "test_new test ! -e new\n"})
    assert f"2 tests failed before any edit: {A}::test_db" in work.notes()
    ok(work.agent.mode("verify"))
    database.touch()
    assert "test_db" not in work.refused({"new": ""})  # it passes in a result that fails
    database.unlink()
    assert "has passed since" in work.refused({"new": None})  # the tree that passed at first
    database.touch()
    assert "test_db" in work.refused({"calc.py": ""})
    assert work.seal(MEND).facts["excused"]["ids"] == [f"{A}::test_old"]


def with_no_runner(project, tmp_path):
    """A run begun before the runner was installed, and a function that installs it."""
    runner = tmp_path / "installed.sh"
    work = Work(project, {A: FINE + "test_old false\n"}, run=f"sh {runner}")
    return work, lambda: runner.write_text(RUNNER)


def test_g11_a_baseline_that_failed_is_taken_again_before_the_first_edit(project, tmp_path):
    work, install = with_no_runner(project, tmp_path)
    advice = '"verify" before your first edit'
    assert advice in work.agent.guidance()
    assert not work.agent.mode("verify").success  # too early, which spoils nothing
    install()
    ok(work.agent.mode("verify"))
    assert advice not in work.agent.guidance()
    assert work.seal(MEND).facts["excused"]["ids"] == [f"{A}::test_old"]


def test_g10_a_baseline_that_failed_is_not_taken_again_after_an_edit(project, tmp_path):
    work, install = with_no_runner(project, tmp_path)
    install()
    work.write(MEND)
    assert not work.agent.mode("verify").success
    assert "test_old" in work.refused()
    assert len(project.events("baseline.taken")) == 1


def test_g10_a_file_that_did_not_load_excuses_nothing_once_it_does(project):
    work = Work(project, {A: FINE, "tests/test_b.py": "# needs lib\ntest_b test -s lib\n"})
    assert "tests/test_b.py::test_b" in work.refused({"lib": ""})
    assert "tests/test_b.py - absent" in work.refused({"lib": None})
    assert "excused" not in work.seal({"lib": "x"}).facts


def test_g10_one_title_twice_in_a_file_is_two_tests(project):
    one, two = "test_it test -e one\n", "test_it test ! -e two\n"
    work = Work(project, {A: one + two})
    assert "test ! -e two" in work.refused({"two": "", "one": ""})
    assert "test -e one" in work.refused({"one": None, "two": None})  # it has passed since
    work.seal({"one": ""})


def test_g10_twins_that_changed_places_are_not_taken_for_each_other(project):
    one, two = "test_it test -e one\n", "test_it test ! -e two\n"
    work = Work(project, {A: one + two + FINE})
    assert "maybe another" in work.refused({A: two + one + FINE, "two": "", "one": ""})


def test_g11_an_old_failure_with_a_twin_is_named_exactly_in_the_seal(project):
    work = Work(project, {A: "test_it true\ntest_it false\n"})
    assert work.seal(MEND).facts["excused"]["ids"] == [f"{A}::test_it (2 of 2)"]


def test_g11_a_planned_edit_may_change_a_case_but_not_drop_one(project):
    work = Work(project, {A: ROWS}, writes=["calc.py"], tests=[A])
    dropped = ROWS.replace("test_rate[2] grep -q + calc.py\n", "")
    assert "test_rate[2] no longer runs" in work.refused({**BREAK, A: dropped})
    assert "test_rate[2] no longer runs" in work.refused({A: dropped + "test_other true\n"})
    sealed = work.seal({A: dropped + "test_rate[3] grep -q -- - calc.py\n"})
    assert "1 case replaced under the plan" in sealed.summary


def test_g10_a_case_swapped_through_its_data_needs_a_person(project):
    files = {A: FINE + "test_rate[$(cat<row)] grep -qf row calc.py\n", "row": "+\n"}
    work = Work(project, files, writes=["calc.py", "row"], tests=[A])
    assert "test_rate[+]" in work.refused(BREAK)
    assert "test_rate[add] took its place" in work.refused({"row": "add\n"})
    project.approve()
    assert "a person approved 1 change" in work.seal().summary


def test_g11_a_person_may_let_a_test_go_where_there_is_no_plan(project):
    test = "def test_a(): pass\n"
    work = Work(project, {A: test + "def test_b(): pass\n"}, JUNIT)
    assert "modegate approve" in work.refused({A: test})
    project.approve()
    work.seal()


def test_g10_a_planned_test_that_failed_cannot_vanish(project):
    work = Work(project, {A: FINE}, writes=["calc.py"], tests=[A])
    ok(work.agent.mode("verify"))
    added = {A: FINE + "test_new grep -q b.+.a calc.py\n"}
    work.refused(added)
    assert "test_new failed earlier in this run" in work.refused({A: FINE})
    work.seal({**added, **MEND})


@pytest.mark.parametrize("chance", ["$(date${IFS}+%s%N)", "n$$"])
def test_g11_random_ids_keep_their_excuse_and_survive_an_edit(project, chance):
    tests = f"test_a[{chance}] true\ntest_old[{chance}] false\n"
    work = Work(project, {A: tests})
    assert "test_a[" in work.refused({A: tests.replace("true", "false")})
    assert len(work.seal({A: tests + FINE}).facts["excused"]["ids"]) == 1


def test_g10_settings_cannot_leave_out_a_new_test(project):
    work = Work(project, {A: "def test_a(): pass\n"}, JUNIT)
    edits = {"tests/test_b.py": "def test_b(): assert 0\n"}
    edits["conftest.py"] = "collect_ignore = ['tests/test_b.py']\n"
    assert "tests/test_b.py::test_b is left out" in work.refused(edits)


def test_g11_coverage_that_was_under_the_commands_minimum_may_stay_but_not_fall(project):
    code = "def f():\n    return 1\n\n\ndef g():\n    return 2\n"
    settings = "[pytest]\naddopts = --cov=calc --cov-fail-under=90\n"
    files = {"calc.py": code, A: "import calc\ndef test_f(): calc.f()\n", "pytest.ini": settings}
    work = Work(project, files, f"{PYTEST} --junitxml={{report}}")
    assert "coverage is 75%, under the minimum of 90%" in work.notes()
    assert "it was 75%" in work.refused({"calc.py": code + "def h():\n    return 3\n"})
    assert "from 90% to 10%" in work.refused({"pytest.ini": settings.replace("90", "10")})
    work.seal({"calc.py": code.replace("1", "3"), "pytest.ini": settings})


def test_g10_coverage_may_not_newly_fall_under_the_minimum_behind_an_old_failure(project):
    line = "Required test coverage of 90% reached. Total coverage: {}%\n"
    files = {A: FINE + "test_old false\n", "said": line.format(95)}
    work = Work(project, files, "cat said >&2; sh run.sh")
    assert "it was 95%" in work.refused({"said": line.format(80)})


@pytest.mark.parametrize("code", [2, 3, 4, 5])
def test_g10_old_failures_do_not_explain_pytests_other_exit_codes(project, code):
    tests = FINE + "".join(f"test_{n} false\n" for n in range(code))
    work = Work(project, {A: tests}, f"sh run.sh; : pytest junit; exit {code}")
    assert f"exited with {code}, which means" in work.notes()
    assert f"exited with {code}, which means" in work.refused(MEND)


BIN = NODE_MODULES / ".bin"
NODE = "const {test: it} = require('node:test');\n"
RUNNERS = {
    "node": ("node --test --test-reporter=junit", NODE),
    "jest": (f"{BIN}/jest --config '{{}}' --json", ""),
    "vitest": (f"{BIN}/vitest run --globals --no-cache --reporter=junit", ""),
    "mocha": (f"{BIN}/mocha -R xunit -O output={{report}}", ""),
    "mocha-json": (f"{BIN}/mocha -R json", ""),
}


def holds(title, name):
    return f"it({title}, () => {{ require('assert').ok(require('../state.json').{name}); }});\n"


def state(**values):
    return {"state.json": str(values).replace("'", '"')}


@pytest.mark.service
@pytest.mark.parametrize("runner", RUNNERS)
def test_g10_real_runners_tell_twins_apart_and_survive_random_titles(project, monkeypatch, runner):
    need(monkeypatch, runner.partition("-")[0])
    run, head = RUNNERS[runner]
    a = head + holds("'works'", "a") + holds("`at ${Date.now()}`", "never")
    b = head + holds("'works'", "b") + holds("'twice'", "c") + holds("'twice'", "d")
    b += "it('n' + Math.random().toString(36), () => {});\n"
    files = {"test/a.test.js": a, "test/b.test.js": b, "package.json": "{}"}
    work = Work(project, {**files, ".gitignore": "node_modules\n", **state(b=1, d=1)}, run)
    refusal = work.refused(state(a=1, c=1))
    assert "2 tests failed" in refusal and "test/b.test.js::works" in refusal
    edits = {**state(a=1, b=1, c=1, d=1), "test/b.test.js": b + "it('more', () => {});\n"}
    assert len(work.seal(edits).facts["excused"]["ids"]) == 1


@pytest.mark.service
def test_g11_mochas_exit_code_is_its_count_of_failures(project, monkeypatch):
    need(monkeypatch, "mocha")
    tests = "".join(holds(f"'{name}'", name) for name in "abc")
    tests += "describe('db', () => { before(() => { require('../db'); }); it('x', () => {}); });\n"
    work = Work(project, {"test/a.js": tests, **state()}, RUNNERS["mocha"][0])
    only = "describe.only('new', () => { it('y', () => {}); });\n"
    assert "runs only some of the tests" in work.refused({"test/a.js": tests + only})
    sealed = work.seal({"test/a.js": tests, "db.js": "", **state(a=1)})
    assert sealed.facts["excused"] == {"exit_code": 2, "ids": ["test/a.js::b", "test/a.js::c"]}


def test_with_no_report_the_exit_code_decides_and_the_seal_says_what_is_not_proved(project):
    test = "def test_add():\n    pass\n"
    project.write({"check.sh": "grep -q + calc.py\n", "test_calc.py": test})
    project.define(
        modes={"work": {"default_action": "allow", "verify": ["reproduction", "tests", "seal"]}},
        workflows={"w": {"steps": {"work": {}}}},
        config={"gates": {"tests": {"run": "sh check.sh", "exit_code_only": True}}},
    )
    project.write(BREAK)
    project.start("w", "It subtracts")
    artifact = {"hypothesis": "The sign is wrong", "tests": ["test_calc.py::test_add"]}
    ok(project.agent.mode("submit", name="reproduction", artifact=artifact))
    assert "the test command exited with 1" in project.agent.mode("clear").error["message"]
    project.write({**MEND, "test_calc.py": ""})
    assert "test_add no longer runs" in project.agent.mode("clear").error["message"]
    project.write({"test_calc.py": test})
    run = project.status()["run"]
    ok(project.agent.mode("clear"))
    *_, proof, tests, _ = project.events("gate.checked", run)
    assert "not proved which test did" in proof.summary
    assert "not proved which tests ran" in tests.summary
