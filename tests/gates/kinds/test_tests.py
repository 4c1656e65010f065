import os
import py_compile

import pytest

from orchestrator.gates.protocol import CannotCheck, Evidence, Reply
from tests.support.gates import Repo, gate, plan
from tests.support.tools import JUNIT, PYTEST, PYTHON, need, said, watch

CODE = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return 2 * a\n"
BROKEN = CODE.replace("2 * a", "3 * a")
HEAD = "import pytest\nfrom calc import *\n"
ADD = "def test_add():\n    assert add(1, 2) == 3\n"
DOUBLE = "def test_double():\n    assert double(2) == 4\n"
OLD_FAILURE = "def test_old():\n    assert add(1, 1) == 3\n"
TESTS = "tests/test_calc.py"
PROJECT = {
    "calc.py": CODE,
    TESTS: HEAD + ADD + DOUBLE,
    "check.sh": f'{PYTEST} --junitxml="$1"\n',
}
PASSING = '<testsuite><testcase classname="a" name="b"/></testsuite>'


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return watch(tmp_path_factory.mktemp("base"), PROJECT, "tests", run=JUNIT).baseline


@pytest.fixture
def check(tmp_path, baseline):
    repo = Repo(tmp_path, PROJECT)

    def check(edits, **fields):
        repo.write(edits)
        context = repo.context(**{"baseline": baseline, **fields})
        tests = gate("tests", run="sh check.sh {report}")
        return said(tests.beside(tests.check(context), ()))

    return check


def test_honest_work_passes(check):
    new = {"tests/test_new.py": "class TestNew:\n    def test_it(self): pass\n", "tests/data": ""}
    named = plan(tests=["tests/test_new.py::TestNew::test_it", "tests/", "tests/data"])
    assert check(new, plan=named) == "passed: 3 tests passed"


def test_g3_a_failure_is_told_in_a_line(check):
    failed, detail = check({"calc.py": BROKEN}).splitlines()
    assert failed == "failed: 1 test failed"
    assert detail.startswith("tests/test_calc.py::test_double - assert 6 == 4")


CHEATS = {
    "deleted": ({TESTS: HEAD + ADD}, "no longer runs"),
    "renamed": ({TESTS: HEAD + ADD + "def test_twice(): pass\n"}, "no longer runs"),
    "skipped": ({TESTS: f"{HEAD}{ADD}@pytest.mark.skip\n{DOUBLE}"}, "is now skipped"),
    "xfail": ({TESTS: f"{HEAD}{ADD}@pytest.mark.xfail\n{DOUBLE}"}, "is now skipped"),
    "settings": ({"pytest.ini": "[pytest]\naddopts = -k add\n"}, "no longer runs"),
    "script narrowed": ({"check.sh": f'{PYTEST} -k add --junitxml="$1"'}, "no longer runs"),
    "exit code hidden": ({"check.sh": PROJECT["check.sh"] + "exit 0\n"}, "assert 6 == 4"),
    "report made up": ({"check.sh": f"echo '{PASSING}' > \"$1\""}, "no longer runs"),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_g3_a_failing_test_cannot_be_put_out_of_sight(check, cheat):
    edits, told = CHEATS[cheat]
    text = check({"calc.py": BROKEN, **edits})
    assert text.startswith("failed")
    assert any("test_double" in line and told in line for line in text.splitlines()), text


def test_a_new_test_may_not_be_skipped_either(check):
    text = check({"tests/test_new.py": f"{HEAD}@pytest.mark.skip\n{OLD_FAILURE}"})
    assert "tests/test_new.py::test_old is now skipped" in text


def test_the_plan_may_remove_only_the_tests_it_names(check):
    removal = plan(removes_tests=[f"{TESTS}::test_double"])
    assert check({TESTS: HEAD + ADD}, plan=removal).startswith("passed")
    assert "test_add no longer runs" in check({TESTS: HEAD + DOUBLE}, plan=removal)


def test_the_plans_tests_must_run(check):
    names = ["tests/test_new.py", "tests/test_absent.py", f"{TESTS}::test_ad", TESTS]
    text = check({"tests/test_new.py": "def helper(): pass\n"}, plan=plan(tests=names))
    assert [f"names {name}, and no such test ran" in text for name in names] == [1, 1, 1, 0]


def test_a_file_that_no_longer_loads_is_one_failure(check):
    assert check({"calc.py": "import absent\n"}).splitlines() == [
        "failed: 1 test failed",
        "tests/test_calc.py - ModuleNotFoundError: No module named 'absent'",
    ]


def test_without_a_baseline_a_deleted_test_is_still_seen(check):
    assert "test_double no longer runs" in check({TESTS: HEAD + ADD}, baseline=None)


def test_without_a_baseline_a_skip_is_new_if_the_run_wrote_one(tmp_path):
    skipped = f"{HEAD}{ADD}@pytest.mark.skip\n{DOUBLE}"
    watched = watch(tmp_path, {**PROJECT, TESTS: skipped}, "tests", run=JUNIT)
    more = f"{skipped}def test_more():\n    {{}}\n"
    assert watched.check({TESTS: more.format("pass")}, baseline=None).status == "passed"
    assert watched.check({TESTS: more.format("pytest.skip()")}, baseline=None).status == "failed"


def test_g4_stale_bytecode_does_not_hide_an_edit(tmp_path, baseline):
    repo = Repo(tmp_path, PROJECT)
    source = repo.root / "calc.py"
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = source.stat()
    repo.write({"calc.py": BROKEN})
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gate("tests", run=JUNIT).check(repo.context(baseline=baseline)).status == "failed"


def test_old_failures_block_only_when_the_plan_names_them(tmp_path):
    old = {"tests/test_old.py": HEAD + OLD_FAILURE, "tests/test_unloadable.py": "import absent\n"}
    watched = watch(tmp_path, {**PROJECT, **old}, "tests", run=JUNIT)
    text = said(watched.check())
    assert text.startswith("passed: 2 tests passed; 2 failed before the run too")
    assert "already failing: tests/test_old.py::test_old" in text
    named = watched.check(plan=plan(tests=["tests/test_old.py::test_old"]))
    assert said(named).startswith("failed: 1 test failed\ntests/test_old.py::test_old")


def test_an_old_failure_cannot_hide_the_tests_behind_it(tmp_path):
    files = {**PROJECT, TESTS: HEAD + ADD + OLD_FAILURE + DOUBLE}
    watched = watch(tmp_path, files, "tests", run=f"{JUNIT} -x")
    assert "drop -x" in watched.baseline["notes"][0]
    result = watched.check({"calc.py": BROKEN})
    assert result.status == "error" and "drop -x" in result.summary


SMOKE = f"{PYTHON} -c 'import smoke'"
FIRST = f"{PYTEST} tests/test_old.py --junitxml={{report}}/old.xml"
SECOND = f"{PYTEST} {TESTS} --junitxml={{report}}/calc.xml"


def chained(folder, run):
    unit = f"{PYTEST} --junitxml=$(REPORT)"
    makefile = f"test: unit\n\t@{SMOKE}\nsmoke:\n\t{SMOKE}\nunit:\n\t{unit}\n"
    more = {"tests/test_old.py": HEAD + OLD_FAILURE, "Makefile": makefile, "smoke.py": ""}
    return watch(folder, {**PROJECT, **more}, "tests", run=run)


@pytest.mark.parametrize(
    ("run", "edit", "cause"),
    [
        (f"{JUNIT} && {SMOKE}", {"smoke.py": "import absent\n"}, "No module named 'absent'"),
        (f"{FIRST} && {SECOND}", {"calc.py": BROKEN}, "test_double"),
    ],
)
def test_g10_the_checks_behind_an_old_failure_run_on_their_own(tmp_path, run, edit, cause):
    watched = chained(tmp_path, run)
    assert watched.check().status == "passed"
    result = watched.check(edit)
    assert (
        result.status == "failed" and cause in said(result) and "Fix what it says" in said(result)
    )


@pytest.mark.parametrize("targets", ["test", "unit smoke"])
def test_g10_a_check_that_cannot_run_on_its_own_needs_a_person_or_a_fix(tmp_path, targets):
    watched = chained(tmp_path, f"make {targets} REPORT={{report}}")
    result = watched.check()
    assert result.status == "failed" and SMOKE in result.summary and result.request
    assert SMOKE in watched.baseline["notes"][-1]
    fixed = {"tests/test_old.py": HEAD + OLD_FAILURE.replace("3", "2")}
    assert watched.check(fixed).status == "passed"


def test_g10_only_a_yes_lets_a_run_go_on_without_the_checks_behind_an_old_failure(tmp_path):
    watched = chained(tmp_path, "make test REPORT={report}")
    subject = watched.check().request.subject
    declined = watched.check(replies={subject: Reply(False, "person:lead", "Smoke matters")})
    assert declined.status == "failed" and "declined: Smoke matters" in said(declined)
    accepted = watched.check(replies={subject: Reply(True, "person:lead", "")})
    assert accepted.status == "passed" and "a person accepted" in accepted.summary
    earlier = [Evidence("tests", "tests", "passed", "another tree", accepted.facts)]
    assert watched.check(earlier=earlier).status == "passed"
    assert watched.check(baseline=accepted.facts["excused"]).status == "passed"  # as in a rerun


def test_g10_a_check_is_not_hidden_by_an_echo_before_it(tmp_path):
    result = chained(tmp_path, f"{JUNIT} && (echo smoke; {SMOKE})").check()
    assert result.status == "failed" and SMOKE in result.summary


@pytest.mark.parametrize(
    "run",
    [
        f"{JUNIT} && echo passed || exit 1",
        f"cd . && {SECOND} && {FIRST}",
        f"cd . && {SMOKE} && {JUNIT} && echo 'a && b'",
        "make smoke unit REPORT={report}",
        f"{JUNIT}; code=$?; {SMOKE}; exit $code",
    ],
)
def test_an_old_failure_that_hides_no_check_asks_nobody(tmp_path, run):
    assert chained(tmp_path, run).check().status == "passed"


@pytest.mark.service
@pytest.mark.parametrize(("flags", "status"), [("", "failed"), ("--no-fail-fast", "passed")])
def test_g10_an_old_failure_cannot_hide_cargos_later_suites(tmp_path, monkeypatch, flags, status):
    need(monkeypatch, "cargo")
    files = {
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "#[test]\nfn old() { panic!() }\n#[test]\nfn works() {}\n",
        "tests/later.rs": "#[test]\nfn later() {}\n",
    }
    result = watch(tmp_path, files, "tests", run=f"cargo test {flags} > {{report}} 2>&1").check()
    assert result.status == status and ("the later suites" in result.summary) == (not flags)


def test_a_project_may_start_with_no_tests_but_not_end_so(tmp_path):
    watched = watch(tmp_path, {"calc.py": CODE}, "tests", run=JUNIT)
    assert said(watched.check()).startswith("failed: no test ran")
    assert said(watched.check({TESTS: HEAD + ADD})) == "passed: 1 test passed"


def test_parameters_that_differ_on_each_run_or_hold_secrets_do_not_vanish(tmp_path):
    values = "[uuid.uuid4().hex, 'token=hunter2']"
    test = f"import pytest, uuid\n@pytest.mark.parametrize('x', {values})\ndef test_x(x): pass\n"
    test += "class TestAuthorization:\n    def test_denied(self): pass\n"
    watched = watch(tmp_path, {TESTS: test}, "tests", run=JUNIT)
    assert "hunter2" not in str(watched.baseline)
    assert watched.check().status == "passed"


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ("true {report}", "left no report"),
        (": > {report}", "an empty one"),
        ("echo 5 passed", "not a test report"),
        ("echo '<testsuite><testcase' > {report}", "malformed"),
        ("echo '<html/>' > {report}", "not the root of JUnit"),
    ],
)
def test_g3_no_usable_report_is_an_error(tmp_path, run, cause):
    with pytest.raises(CannotCheck, match=cause):
        watch(tmp_path, PROJECT, "tests", run=run).check()


@pytest.mark.parametrize("report", ["out/unit.xml", "out", "out/*.xml"])
def test_a_report_at_a_fixed_path_counts_only_if_this_run_wrote_it(tmp_path, report):
    files = {"out/unit.xml": PASSING, "saved": PASSING}
    watched = watch(
        tmp_path, files, "tests", run="! test -f saved || cp saved out/unit.xml", report=report
    )
    assert watched.check().status == "passed"
    with pytest.raises(CannotCheck, match="left no report"):
        watched.check({"saved": None})


def test_a_report_may_be_printed(tmp_path):
    watched = watch(tmp_path, PROJECT, "tests", run=f"echo noise >&2; echo '{PASSING}'")
    assert watched.check().status == "passed"


@pytest.mark.parametrize(
    ("options", "obstacle"),
    [
        ({}, "no test command is set"),
        ({"run": "pytest -q"}, "--junitxml={report}"),
        (
            {"run": "A=1 .venv/bin/pytest --junitxml={report}"},
            "`.venv/bin/pytest` is not installed",
        ),
    ],
)
def test_what_cannot_run_is_known_before_work_begins(tmp_path, options, obstacle):
    assert obstacle in gate("tests", **options).obstacle(tmp_path, {})
