"""The files of a run, at the top of `show` and `report`, and a patch's lines."""

from orchestrator.audit.reading.change import Line, by_file
from orchestrator.engine import diffs
from orchestrator.engine.run.engine import Engine
from tests.audit import runs
from tests.support.project import cli
from tests.support.released import unpack
from tests.support.sealing import lines
from tests.support.suites import Work


def test_the_top_of_show_and_report_has_the_whole_story(quick):
    runs.finished(quick)
    for text in (cli("show").out.partition("> Started")[0], cli("report").out.partition("###")[0]):
        for fact in ("Add double", "Verified", "1 file changed, +1 -0", "calc.py", "1 call denied"):
            assert fact in text
        assert "adds, verdict" in text and "Approve the plan, by person:" in text


def test_the_top_names_the_tests_that_were_excused(project):
    work = Work(project, {"tests/test_a.py": "test_fine true\ntest_old false\n"})
    work.seal({"calc.py": "def add(a, b):\n    return b + a\n"})
    for command in (["show"], ["report"], ["report", "--format", "html"]):
        after = cli(*command).out.partition("Excused")[2].partition("Approved")[0]
        assert "tests, as failing before the run: tests/test_a.py::test_old" in after
        assert "test_fine" not in after


def test_a_record_of_the_last_release_says_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    unpack("closed", tmp_path)
    run = cli("runs", "--workflow", "feature", "--state", "finished", "--json").json[0]["run"]
    change = cli("show", run, "--json").json["change"]
    assert change["files"] and "no line counts" in change["lacks"]
    assert change["lacks"] in cli("show", run).out and change["lacks"] in cli("report", run).out


def test_a_patch_is_read_by_file_whatever_its_names_and_lines(branch):
    odd = 'é "x".txt'
    edits = {"a.txt": None, "moved.txt": lines(l9="x"), "b.txt": None, odd: "++ b/a.txt\n"}
    run = branch.seal(edits | {"a b.txt": "one\n"})
    with Engine() as engine:
        files = by_file(diffs.of_record(engine, engine.ledger.load(run)).patch)
    assert files.keys() == {"moved.txt", "b.txt", odd, "a b.txt"}
    assert files[odd][1:] == [Line("+++ b/a.txt", None, 1)]
    assert {Line("rename from a.txt"), Line("-line 9", 9), Line("+x", None, 9)} < {
        *files["moved.txt"]
    }
