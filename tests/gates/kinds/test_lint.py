import pytest

from orchestrator.gates.protocol import CannotCheck
from tests.support.tools import NODE_MODULES, RUFF, need, said, watch

OLD = "import os\nimport sys\n\nprint(sys.argv)\n"
CHECK = f"{RUFF} check --isolated --select F"
COMMANDS = [
    f"{CHECK} {{changed}}",
    f"{CHECK} --output-format concise --exit-zero .",
    f"{CHECK} --output-format sarif --output-file {{report}} {{changed}}",
]


@pytest.mark.parametrize("run", COMMANDS)
def test_only_new_findings_block(tmp_path, run):
    watched = watch(tmp_path, {"a.py": OLD, "gone.py": "x = 1\n"}, "lint", run=run)
    honest = {"a.py": f'"""Moved down."""\n{OLD}', "gone.py": None, "README.md": "# Not (Python"}
    assert said(watched.check(honest)) == "passed: no new finding; 1 from before the run"
    assert said(watched.check({"a.py": None, "b.py": OLD})).startswith("passed")
    failed, detail, _ = said(
        watched.check({"c.py": "import os\nimport os as o\nos\n"})
    ).splitlines()
    assert failed == "failed: 1 new finding"
    assert detail.startswith("c.py:2: F401")


def test_g3_a_finding_that_an_edit_causes_on_an_old_line_is_new(tmp_path):
    watched = watch(tmp_path, {"a.py": OLD}, "lint", run=COMMANDS[0])
    text = said(watched.check({"a.py": "import os\nimport sys\n"}))
    assert text.startswith("failed: 1 new finding\na.py:2: F401")


@pytest.mark.parametrize("run", [f"{CHECK}401 . && {CHECK}821 .", "make lint"])
def test_g10_an_old_finding_does_not_hide_the_next_linter(tmp_path, run):
    makefile = f"all:\n\tfalse\nlint:\n\t{CHECK}401 .\n\t@{CHECK}821 .\n"
    watched = watch(tmp_path, {"a.py": OLD, "Makefile": makefile}, "lint", run=run)
    assert said(watched.check({"b.py": "x = 1\n"})).endswith("; 1 from before the run")
    assert "1 new finding\nb.py:1: F821" in said(watched.check({"b.py": "x = y\n"}))


def test_without_a_baseline_the_added_lines_decide(tmp_path):
    watched = watch(tmp_path, {"a.py": OLD}, "lint", run=COMMANDS[0])
    assert watched.check({"a.py": f"{OLD}x = 1\n"}, baseline=None).status == "passed"
    assert watched.check({"a.py": f"{OLD}x = y\n"}, baseline=None).status == "failed"


@pytest.mark.parametrize("name", ["$(touch ran).py", "a; touch ran #.py", "--fix.py", "é 'x'.py"])
def test_a_files_name_is_never_shell_text_or_an_option(tmp_path, name):
    watched = watch(tmp_path, {}, "lint", run=COMMANDS[0])
    assert f"{name}:1: F401" in said(watched.check({name: "import os\n"}))
    assert not (watched.repo.root / "ran").exists()


def test_changed_files_must_compile_even_with_no_linter(tmp_path):
    watched = watch(tmp_path, {"sample.py": "def (\n"}, "lint")
    saved = {"a.py": b"\xef\xbb\xbfx = 1\r\n", "sample.py": "# Broken on purpose\ndef (\n"}
    assert "no linter is set" in said(watched.check(saved))
    assert "b.py:2: SyntaxError" in said(watched.check({"b.py": "x = 1\nreturn x\n"}))


@pytest.mark.service
def test_javascript_must_compile_too(tmp_path, monkeypatch):
    need(monkeypatch, "node")
    watched = watch(tmp_path, {}, "lint")
    fine = {"a.mjs": "export const a = 1;\n", "view.js": "const v = <b>hi</b>;\n"}
    assert watched.check(fine).status == "passed"
    assert "b.js:1: SyntaxError" in said(watched.check({"b.js": "const = 1;\n"}))


def test_g3_a_linter_that_fails_in_its_own_words_fails_the_gate(tmp_path):
    watched = watch(tmp_path, {"a.py": ""}, "lint", run="echo Not today; exit 3")
    assert said(watched.check({"a.py": "x = 1\n"})).startswith(
        "failed: the linter exited with 3\nNot today\nFix"
    )


def test_g3_an_old_finding_does_not_excuse_a_crash(tmp_path):
    run = "echo 'a.py:1: old'; test -f b.py && exit 2; exit 1"
    with pytest.raises(CannotCheck, match="exited with 2"):
        watch(tmp_path, {"a.py": "x = 1\n"}, "lint", run=run).check({"b.py": ""})


@pytest.mark.parametrize(("tool", "code"), [("pylint", 20), ("tsc", 2), ("cargo", 101)])
def test_g11_an_exit_code_for_findings_is_known_without_a_baseline(tmp_path, tool, code):
    watched = watch(
        tmp_path, {"a.py": "x = 1\n"}, "lint", run=f": {tool}; echo 'a.py:1: old'; exit {code}"
    )
    assert watched.check({"b.py": ""}, baseline=None).status == "passed"


def test_g11_a_file_with_an_old_syntax_error_can_be_moved(tmp_path):
    watched = watch(tmp_path, {"sample.py": "def (\n"}, "lint")
    assert watched.check({"sample.py": None, "old/sample.py": "def (\n"}).status == "passed"


def test_g10_output_that_was_cut_short_is_never_a_pass(tmp_path):
    run = "echo 'a.py:1: old'; echo 'Diagnostics not shown: 2.'; exit 1"
    watched = watch(tmp_path, {"a.py": "x = 1\n"}, "lint", run=run)
    assert watched.baseline is None
    with pytest.raises(CannotCheck, match=r"left findings out.*--max-diagnostics=none"):
        watched.check({"b.py": ""})


@pytest.mark.service
def test_g11_a_file_that_eslint_always_ignored_is_no_finding(tmp_path, monkeypatch):
    need(monkeypatch, "node", "eslint")
    files = {"eslint.config.mjs": "export default [{ignores: ['vendor/']}, {}];\n"}
    run = f"{NODE_MODULES}/.bin/eslint --max-warnings 0 {{changed}}"
    assert (
        watch(tmp_path, files, "lint", run=run).check({"vendor/a.js": "f();\n"}).status == "passed"
    )


def test_files_chooses_what_the_linter_is_handed(tmp_path):
    watched = watch(tmp_path, {}, "lint", run="! grep -Hn TODO {changed}", files=["**/*.txt"])
    assert watched.check({"a.py": "# TODO\n"}).status == "passed"
    assert watched.check({"notes/a.txt": "TODO\n"}).status == "failed"


@pytest.mark.parametrize("action", ["check", "check --fix", "format"])
def test_the_baseline_never_rewrites_the_project(tmp_path, action):
    files = {"a.py": "import   os\n", "ruff.toml": 'fix = true\nlint.select = ["F"]\n'}
    watched = watch(tmp_path, files, "lint", run=f"{RUFF} {action} {{changed}}")
    assert (watched.repo.root / "a.py").read_text() == files["a.py"]
