"""`blame`, `runs --commit` and `runs --path` in real histories, with the journal and without."""

import pytest

from orchestrator.engine.moves import sealing
from tests.support.project import cli
from tests.support.sealing import lines

pytestmark = pytest.mark.slow

ONE, TWO = "def one():\n    pass\n\n", "def two():\n    pass\n\n"


def blamed(path="a.txt"):
    ran = cli("blame", path, "--json")
    assert ran.code == 0, ran.err
    return {line["line"]: line["run"] for line in ran.json["lines"] if line["run"]}


def found(*filters):
    return {run["run"] for run in cli("runs", *filters, "--json").json}


@pytest.fixture
def in_a_fresh_clone(branch, tmp_path, monkeypatch):
    def go():
        monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "empty"))
        monkeypatch.chdir(branch.remote.clone().root)

    return go


@pytest.mark.parametrize("by_hand", ["in the squash", "after it"])
def test_three_runs_a_rebase_a_squash_and_an_edit_by_hand(branch, in_a_fresh_clone, by_hand):
    def edit(old, new):
        return {"a.txt": (branch.root / "a.txt").read_text().replace(old, new)}

    first = branch.seal({"a.txt": lines(l2="first", l3="soon gone") + ONE})
    second = branch.seal(edit("soon gone", "second") | {"new é.txt": "new\n"})
    branch.teammate.push({"a.txt": "theirs\n" + lines(l20="theirs")})
    branch.teammate.push({"b.txt": "theirs\n"})
    branch.rebase()
    third = branch.seal(edit(ONE, ONE + TWO))
    assert found("--commit", "HEAD~") == {second}
    hand = edit("line 30\n", "    pass\n")["a.txt"].replace("def one", "def won")
    if by_hand == "in the squash":
        branch.write({"a.txt": hand})
        branch.commit()
    branch.publish()
    squash = branch.teammate.squash("work")
    later = branch.teammate.push({"a.txt": hand})
    branch.git("fetch", "-q")
    branch.git("switch", "-qC", "main", "origin/main")

    expected = {3: first, 4: second, 43: first, 44: first, 45: third, 46: third, 47: third}
    for go in (lambda: None, in_a_fresh_clone):
        go()
        assert blamed() == expected
        assert blamed("new é.txt") == {1: second} and blamed("b.txt") == {}
        assert found("--commit", squash) == found("--path", "./a.txt") == {first, second, third}
        assert found("--commit", later) == found("--path", "b.txt") == set()
        assert found("--path", "new é.txt", "--commit", squash) == {second}
    assert first in cli("runs", "--path", ".").out and f"{first}  " in cli("blame", "a.txt").out


def test_a_line_that_is_typed_again_by_hand_is_not_the_run_s(branch):
    run = branch.seal({"a.txt": lines(l1="mine", l9="kept")})
    for text in (lines(l9="kept"), lines(l1="mine", l9="kept")):
        branch.write({"a.txt": text})
        branch.commit()
    assert blamed() == {9: run}
    assert found("--commit", "HEAD") == set()


def test_lines_are_followed_through_a_new_name_and_an_edit_on_disk(branch):
    run = branch.seal({"a.txt": lines(l1="mine")})
    renamer = branch.seal({"a.txt": None, "c.txt": lines(l1="mine", l5="too")})
    branch.write({"c.txt": "top\n" + lines(l1="mine", l5="too")})
    assert blamed("c.txt") == {2: run, 6: renamer}


@pytest.mark.parametrize("seal", ["committed later", "left on disk", "only in the journal"])
def test_work_is_found_apart_from_its_seal_after_a_rebase(branch, seal):
    run = branch.seal({"a.txt": lines(l1="mine")}, commit=False)
    assert blamed() == {1: run}
    branch.git("commit", "-qam", "The work")
    if seal == "committed later":
        branch.commit()
    elif seal == "only in the journal":
        branch.write({f".modegate/seals/{run}.json": None})
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    branch.rebase()
    assert blamed() == {1: run}
    assert found("--commit", "HEAD^{/The work}") == {run}


def test_a_seal_with_no_marks_is_read_from_git_or_named(branch, in_a_fresh_clone, monkeypatch):
    monkeypatch.setattr(sealing, "MAX_MARKED", 0)
    run = branch.seal({"a.txt": lines(l1="mine")})
    lost = [branch.seal({"b.txt": text}) for text in ("one\n", "one\ntwo\n")]
    branch.teammate.push({"a.txt": lines(l9="theirs")})
    branch.publish()
    branch.teammate.squash("work")
    in_a_fresh_clone()
    assert (blamed(), blamed("b.txt")) == ({1: run}, {})
    assert all(each in cli("blame", "b.txt").err for each in lost)


def test_a_seal_by_an_unknown_key_is_marked(branch, in_a_fresh_clone):
    run = branch.seal({"a.txt": lines(l1="mine")})
    branch.publish()
    branch.teammate.squash("work")
    branch.teammate.push({".modegate/signers/me.pub": None})
    in_a_fresh_clone()
    assert f"{run}?" in cli("blame", "a.txt").out
    assert cli("runs", "--commit", "HEAD~", "--json").json[0]["trusted"] is False


def test_a_clone_without_the_run_points_to_its_seal_and_the_store(branch, in_a_fresh_clone):
    branch.define(config={"store": "postgresql://db.example.com/runs"})
    run = branch.seal({"a.txt": lines(l1="mine")})
    branch.publish()
    branch.teammate.squash("work")
    in_a_fresh_clone()
    said = [cli(command, run[:4]).err for command in ("show", "report", "verify")]
    check = f"verify --seal .modegate/seals/{run}.json --key .modegate/signers"
    assert all(check in text for text in said) and cli(*check.split()).code == 0
    assert all("--store postgresql://db.example.com/runs" in t for t in (*said, cli("runs").out))
    assert "runs --path ." in cli("runs").out and "--seal" not in cli("show", "zz").err


def test_a_search_that_finds_nothing_says_what_may_be_mistyped(branch):
    run = branch.seal({"a.txt": lines(l1="mine")})
    assert "There is no b.text here" in cli("runs", "--path", "b.text").out
    assert cli("runs", "--path", "b.txt").out == "No run matches.\n"
    assert "Did you mean 'quick'?" in cli("runs", "--workflow", "quik").out
    ran = cli("verify", "--file", f".modegate/seals/{run}.json")
    assert ran.code == 2 and "is a seal" in ran.err


def test_bad_input_is_named(branch):
    branch.write({"new.txt": "new\n"})
    for arguments, cause in [
        (["blame", "nope"], "There is no file nope"),
        (["blame", ".modegate"], "is not a file"),
        (["blame", "new.txt"], "is not committed"),
        (["blame", "../a.txt"], "is outside"),
        (["runs", "--commit", "nope"], "has a commit 'nope'"),
    ]:
        ran = cli(*arguments)
        assert (ran.code, cause in ran.err) == (2, True), ran
