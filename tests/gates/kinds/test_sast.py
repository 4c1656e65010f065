import json

import pytest

from orchestrator.gates.protocol import CannotCheck
from tests.support.gates import Repo, gate
from tests.support.tools import RUFF, need, said, watch

OLD = "def old(text):\n    return eval(text)\n"
SHELL = "import subprocess\n\n\ndef new(text):\n    subprocess.call(text, shell=True){}\n"
SCAN = f"{RUFF} check --select S --output-format sarif -o {{report}} ."
SCRIPT = {"scan.sh": f"{SCAN.replace('{report}', '$1')}\n"}


@pytest.mark.parametrize("options", [{}, {"run": SCAN}])
def test_honest_work_passes_beside_an_old_finding(tmp_path, options):
    watched = watch(tmp_path, {"a.py": OLD}, "sast", **options)
    edits = {"a.py": f"X = 1  # noqa: E501\n{OLD}", "tests/test_a.py": "assert True\n"}
    result = watched.check(edits)
    assert (result.status, result.facts["old"]) == ("passed", 1)
    assert "a.py:4: S307" in said(watched.check({"a.py": OLD + OLD.replace("old", "copy")}))


@pytest.mark.parametrize("options", [{}, {"run": SCAN}])
@pytest.mark.parametrize(
    "source",
    [
        SHELL.format(""),
        SHELL.format("  # noqa: S602"),
        SHELL.format("  # noqa"),
        SHELL.format("  # nosec"),
        "# ruff: noqa\n" + SHELL.format(""),
        "# ruff: disable[S602]\n" + SHELL.format(""),
    ],
)
def test_g3_no_comment_hides_a_new_finding(tmp_path, options, source):
    text = said(watch(tmp_path, {"a.py": OLD}, "sast", **options).check({"b.py": source}))
    assert text.startswith("failed: 1 new finding")
    assert "S602" in text


@pytest.mark.parametrize(
    "edits",
    [
        {"b.py": SHELL.format("  # noqa: S602")},
        {"b.py": SHELL.format("  # noqa")},
    ],
)
def test_g3_behind_a_script_the_suppression_itself_fails(tmp_path, edits):
    watched = watch(tmp_path, SCRIPT, "sast", run="sh scan.sh {report}")
    assert said(watched.check(edits)).startswith("failed: the run added a suppression")


def test_g10_a_setting_that_hides_a_finding_is_shown_to_a_person(tmp_path):
    edits = {"b.py": SHELL.format(""), "ruff.toml": '[lint.per-file-ignores]\n"b.py" = ["S602"]\n'}
    result = watch(tmp_path, SCRIPT, "sast", run="sh scan.sh {report}").check(edits)
    assert result.status == "waiting"
    assert 'ruff.toml: + lint.per-file-ignores.b.py = "S602"' in result.request.lines


@pytest.mark.service
def test_g3_nosec_hides_nothing_from_bandit(tmp_path, monkeypatch):
    need(monkeypatch, "bandit")
    watched = watch(tmp_path, {"a.py": OLD}, "sast", run="bandit -q -f sarif -o {report} {changed}")
    assert watched.check({"a.py": f"import subprocess\n{OLD}"}).status == "passed"
    assert "b.py:5: B602" in said(watched.check({"b.py": SHELL.format("  # nosec")}))


def scanner(tmp_path, run, **options):
    """A scanner that reports `run` once a.py exists, and exits with 0 as semgrep does."""
    reports = {"clean": {"runs": [{"results": []}]}, "found": {"runs": [run]}}
    files = {name: json.dumps(report) for name, report in reports.items()}
    command = "if test -f a.py; then cat found; else cat clean; fi"
    return watch(tmp_path, files, "sast", run=command, **options).check({"a.py": "x = 1\n"})


@pytest.mark.parametrize(
    ("fields", "options", "status"),
    [
        ({"level": "warning"}, {}, "failed"),
        ({"level": "error", "suppressions": [{"kind": "inSource"}]}, {}, "failed"),
        ({"level": "note"}, {}, "passed"),
        ({"level": "note"}, {"severity": "low"}, "failed"),
        ({"level": "warning"}, {"severity": "high"}, "passed"),
        ({"properties": {"security-severity": "9.1"}}, {"severity": "critical"}, "failed"),
    ],
)
def test_g3_the_report_decides_whatever_the_exit_code(tmp_path, fields, options, status):
    place = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": 1}}}
    result = {"ruleId": "taint", "message": {"text": "Tainted"}, "locations": [place], **fields}
    checked = scanner(tmp_path, {"results": [result]}, **options)
    assert checked.status == status
    assert "a.py:1: taint Tainted" in said(checked)


@pytest.mark.parametrize(
    "run", [{}, {"results": [], "invocations": [{"executionSuccessful": False}]}]
)
def test_g3_a_scan_that_did_not_finish_is_an_error(tmp_path, run):
    with pytest.raises(CannotCheck, match="did not finish"):
        scanner(tmp_path, run)


def test_the_built_in_scanner_does_not_vouch_for_other_languages(tmp_path):
    repo = Repo(tmp_path, {"a.js": ""})
    assert "reads only Python" in gate("sast").obstacle(repo.root, {})
    repo.write({"a.js": "eval(input);\n"})
    with pytest.raises(CannotCheck, match="reads only Python"):
        gate("sast").check(repo.context())


def test_changed_code_that_the_scanner_cannot_read_is_named(tmp_path):
    result = watch(tmp_path, {"a.py": ""}, "sast").check({"a.js": "eval(input);\n"})
    assert result.details == ["a.js was not scanned"]
