import pytest

from orchestrator.gates.protocol import CannotCheck
from tests.support.gates import gate, peers
from tests.support.tools import JUNIT, PYTEST, said, watch

OLD = "def untested():\n    a = 1\n    b = 2\n    return a + b\n"
SIGN = "def sign(x):\n    if x < 0:\n        return -1\n    return 1\n"
BOTH = "from calc import *\ndef test_sign():\n    assert (sign(-2), sign(2)) == (-1, 1)\n"
IMPORT_ONLY = "import calc\ndef test_nothing(): pass\n"
LCOV = "printf 'SF:src/a.js\\nDA:1,1\\nDA:2,1\\nDA:3,1\\nDA:4,1\\nDA:5,%s\\nend_of_record\\n'"


@pytest.fixture
def check(tmp_path):
    watched = watch(tmp_path, {"calc.py": OLD}, "coverage", peers={"tests": {"run": JUNIT}})
    return lambda edits: said(watched.check(edits))


def test_only_added_lines_count_and_the_tests_command_serves(check):
    assert check({"calc.py": OLD + SIGN, "test_calc.py": BOTH, "pkg/__init__.py": '"""A."""'}) == (
        "passed: tests cover 4 of 4 added lines (100%) and 2 of 2 added branches (100%)"
    )


def test_g3_lines_that_no_test_runs_are_named(check):
    text = check({"calc.py": OLD + SIGN, "test_calc.py": IMPORT_ONLY})
    assert text.startswith("failed: tests cover 1 of 4 added lines (25%)")
    assert "80% is needed\ncalc.py: no test runs line 6-8\nAdd tests" in text


def test_a_branch_counts_though_every_line_ran(check):
    clamp = "def clamp(x):\n    if x < 0:\n        x = 0\n    return x\n"
    test = "from calc import *\ndef test_clamp():\n    assert clamp(-1) == 0\n"
    text = check({"calc.py": OLD + clamp, "test_calc.py": test})
    assert text.startswith("failed")
    assert "calc.py: untested branch at 6" in text


@pytest.mark.parametrize(
    "hiding",
    [
        {"calc.py": OLD + SIGN.replace("(x):", "(x):  # pragma: no cover")},
        {".coveragerc": "[run]\nomit = calc.py\n[report]\ninclude = test_*\n"},
    ],
)
def test_g3_lines_kept_out_of_the_report_are_uncovered(check, hiding):
    text = check({"calc.py": OLD + SIGN, "test_calc.py": IMPORT_ONLY, **hiding})
    assert text.startswith("failed: tests cover 0 of 4 added lines")


def test_g11_a_file_that_the_project_always_omitted_needs_no_tests(tmp_path):
    files = {"pyproject.toml": '[tool.coverage.run]\nomit = ["*/migrations/*"]\n'}
    files["samples/.coveragerc"] = "[run]\nomit = *\n"
    watched = watch(tmp_path, files, "coverage", run=f"{LCOV} 1 > {{report}}")
    text = said(watched.check({"shop/migrations/first.py": SIGN}))
    assert text.startswith("passed") and "first.py is not measured" in text
    assert watched.check({"shop/sign.py": SIGN}).status == "failed"


def test_g10_a_comment_that_hides_a_branch_is_shown_to_a_person(tmp_path):
    run = "printf 'SF:a.py\\nDA:1,1\\nend_of_record\\n'"
    result = watch(tmp_path, {}, "coverage", run=run).check(
        {"a.py": "if x: y  # pragma: no branch"}
    )
    assert result.status == "waiting"
    assert result.request.lines == ["a.py: + if x: y  # pragma: no branch"]


def test_g3_an_untracked_file_that_the_report_lacks_is_uncovered(tmp_path):
    run = f"{PYTEST} --cov --cov-report=xml:{{report}}"
    watched = watch(tmp_path, {"calc.py": OLD, "test_calc.py": IMPORT_ONLY}, "coverage", run=run)
    text = said(watched.check({"new/sign.py": SIGN}))
    assert text.startswith("failed")
    assert "new/sign.py: not in the coverage report" in text


@pytest.mark.parametrize(
    ("options", "status"),
    [({}, "passed"), ({"min": 80.5}, "failed"), ({"min": 100, "exclude": ["src"]}, "passed")],
)
def test_the_threshold_is_exact(tmp_path, options, status):
    watched = watch(tmp_path, {}, "coverage", run=f"{LCOV} 0 > {{report}}", **options)
    assert watched.check({"src/a.js": "f();\n" * 5}).status == status


def test_an_added_ignore_comment_does_not_make_javascript_covered(tmp_path):
    watched = watch(tmp_path, {}, "coverage", run=f"{LCOV} 1 > {{report}}")
    assert watched.check({"src/a.js": "/* c8 ignore start */\n" + "f();\n" * 4}).status == "failed"


def test_g3_a_missing_report_is_an_error_once_there_is_code_to_cover(tmp_path):
    watched = watch(tmp_path, {}, "coverage", run="true {report}")
    assert watched.check({"README.md": "Words\n", "test_a.py": "x = 1\n"}).status == "passed"
    with pytest.raises(CannotCheck, match="left no report"):
        watched.check({"calc.py": SIGN})


def test_g3_source_that_git_takes_for_binary_is_not_overlooked(tmp_path):
    with pytest.raises(CannotCheck, match="save it as UTF-8"):
        watch(tmp_path, {}, "coverage", run="true").check({"a.js": "/* \0 */\nf();\n"})


def test_another_runner_needs_a_command_of_its_own(tmp_path):
    go = peers({"tests": {"run": "go test -json ./... > {report}"}})
    assert "no coverage command is set" in gate("coverage").obstacle(tmp_path, go)


def test_a_link_needs_no_tests_unless_it_brings_in_code_that_is_not_measured(tmp_path):
    watched = watch(tmp_path, {"calc.py": OLD}, "coverage", peers={"tests": {"run": JUNIT}})
    (watched.repo.root / "alias.py").symlink_to("calc.py")
    assert said(watched.check()) == "passed: the run added no source lines"
    (watched.repo.root / "sign.py").symlink_to("sign.txt")
    text = said(watched.check({"sign.txt": SIGN, "test_calc.py": IMPORT_ONLY}))
    assert "sign.py: not in the coverage report" in text
