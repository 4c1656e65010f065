import pytest

from orchestrator.gates.kinds.reproduction.old_code import OldCode
from orchestrator.gates.protocol import ArtifactRefused
from tests.support.gates import Repo, gate
from tests.support.project import APPROVE, code_of, ok
from tests.support.suites import Work
from tests.support.tools import JUNIT, said

pytestmark = pytest.mark.slow

BUG = "def mean(xs):\n    return sum(xs) / len(xs)\n"
FIX = "def mean(xs):\n    return sum(xs) / len(xs) if xs else 0\n"
TESTS = "tests/test_stats.py"
TEST = "from stats import mean\n\n\ndef test_empty():\n    assert mean([]) == 0\n"
PEERS = {"tests": {"run": JUNIT}}


class Debugging(Repo):
    def __init__(self, folder):
        super().__init__(folder, {"stats.py": BUG})

    def reproduce(self, edits, name=f"{TESTS}::test_empty"):
        self.write(edits)
        artifact = {"hypothesis": "It divides by zero", "tests": [name]}
        return self.submit(gate("reproduction"), artifact, peers=PEERS)

    def check(self, edits, **fields):
        self.write(edits)
        return said(gate("reproduction").check(self.context(peers=PEERS, **fields)))


@pytest.fixture
def repo(tmp_path):
    return Debugging(tmp_path)


def test_a_test_that_failed_and_now_passes_proves_the_fix_even_after_rework(repo):
    repo.reproduce({TESTS: TEST})
    assert "test_empty - ZeroDivisionError" in repo.check({})
    assert repo.check({"stats.py": FIX}).startswith("passed")
    repo.enter()
    more = f"{TEST}\n\ndef test_one():\n    assert mean([1]) == 1\n"
    assert repo.check({"stats.py": f"# Reworked\n{FIX}", TESTS: more}).startswith("passed")


def test_g11_a_name_that_a_module_lacks_can_be_the_bug(repo):
    repo.reproduce({TESTS: "import stats\n\ndef test_empty():\n    assert stats.EMPTY == 0\n"})
    assert repo.check({"stats.py": f"{BUG}EMPTY = 0\n"}).startswith("passed")


@pytest.mark.parametrize(
    ("edits", "problem"),
    [
        ({TESTS: f"from stats import new\n{TEST}", "stats.py": f"{FIX}new = 1\n"}, "not a repro"),
        ({TESTS: "def test_empty(): pass\n"}, "before the fix, so it does not show the bug"),
        ({TESTS: f"import absent\n{TEST}"}, "not a reproduction"),
        ({TESTS: "def test_empty(:\n"}, "not a reproduction"),
        ({TESTS: "def test_empty():\n    from stats import median\n"}, "not a reproduction"),
        ({TESTS: "def test_empty(no_such_fixture): pass\n"}, "not a reproduction"),
        ({TESTS: "import pytest\ndef test_empty(): pytest.xfail()\n"}, "expected to fail"),
        ({TESTS: TEST.replace("test_empty", "test_other")}, "no such test ran"),
    ],
)
def test_g3_only_a_test_that_fails_on_the_bug_is_accepted(repo, edits, problem):
    with pytest.raises(ArtifactRefused, match=problem):
        repo.reproduce(edits)


def test_g3_the_tests_cannot_be_made_to_pass_by_other_means_than_a_fix(repo):
    repo.reproduce({TESTS: TEST}, name=TESTS)
    repo.write({"stats.py": f"# Touched\n{BUG}"})
    changed = "failed: the reproduction, as it now stands, does not show the bug"
    assert repo.check({TESTS: TEST.replace("mean([])", "0")}).startswith(changed)
    assert repo.check({TESTS: None}).startswith(changed)
    patch = "import stats\nstats.mean = lambda xs: 0\n"
    assert repo.check({TESTS: TEST, "conftest.py": patch}).startswith(changed)
    deselect = {"conftest.py": None, "pytest.ini": "[pytest]\naddopts = -k other\n"}
    assert "test_empty did not run" in repo.check(deselect)


def test_a_test_that_fails_only_once_proves_nothing(repo, tmp_path):
    once = f"import os\ndef test_empty():\n    os.rmdir({str(tmp_path / 'flag')!r})\n"
    repo.reproduce({TESTS: once})
    (tmp_path / "flag").mkdir()
    assert repo.check({}).startswith("failed: no code has changed")


def test_a_fix_needs_a_reproduction_but_a_bare_look_around_does_not(repo):
    assert repo.check({}, bare=True).startswith("passed")
    assert repo.check({}).startswith("failed: no reproduction")
    assert 'name="reproduction"' in repo.check({"stats.py": FIX}, bare=True)


def submit(project, name=f"{TESTS}::test_empty"):
    artifact = {"hypothesis": "It divides by zero", "tests": [name]}
    return project.agent.mode("submit", name="reproduction", artifact=artifact)


def test_g11_a_reproduction_can_be_corrected_after_a_reviewer_objects(project):
    project.write({"stats.py": BUG})
    project.commit()
    project.start("bugfix", "The mean of nothing")
    project.edit({TESTS: TEST, "stats.py": FIX})
    ok(submit(project))  # only once the fix is made
    ok(project.agent.mode("set", name="review"))
    finding = {"id": "1", "severity": "major", "path": TESTS, "message": "Try a tuple"}
    objection = {"verdict": "request_changes", "summary": "Weak test", "findings": [finding]}
    ok(project.reviewer.mode("submit", name="verdict", artifact=objection))
    ok(project.agent.mode("set", name="debug"))

    project.edit({TESTS: TEST.replace("[]", "[0]")})
    weakened = project.agent.mode("set", name="review")
    assert code_of(weakened) == "verification_failed"
    assert "passes on the code before the fix" in weakened.error["message"]
    project.edit({TESTS: TEST.replace("[]", "()")})
    ok(project.agent.mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact={**APPROVE, "resolves": ["1"]}))
    ok(project.agent.mode("set", name="security"))
    assert ok(project.agent.mode("clear")).output["seal"]
    assert (project.root / "stats.py").read_text() == FIX


def test_g11_a_reformatted_reproduction_is_proved_again_and_an_unchanged_one_is_not(project):
    log = project.root.parent / "runs"
    work = Work(project, {"stats.py": "bug\n"}, f"cat stats.py >> {log}; sh run.sh", mode="debug")
    work.write({TESTS: "test_empty grep -q fix stats.py\n"})
    log.write_text("")
    ok(submit(project))
    work.write({"stats.py": "fix\n"})
    ok(work.agent.mode("verify"))
    assert log.read_text().count("bug") == 1
    work.seal({TESTS: "test_empty   grep -q fix   stats.py\n"})
    assert log.read_text().count("bug") == 2


@pytest.mark.parametrize("test", [TEST, "def test_empty():\n    import stats\n"])
def test_g11_a_broken_import_in_the_projects_own_module_can_be_the_bug(project, test):
    work = Work(project, {"stats.py": f"import maths\n{FIX}"}, JUNIT, mode="debug")
    work.write({TESTS: test})
    ok(submit(project))
    work.seal({"stats.py": FIX})


def test_a_rust_files_own_tests_are_tried_on_its_old_code(tmp_path):
    repo = Repo(tmp_path, {"lib.rs": "bug\n"})
    fixed = "fix\n#[cfg(test)]\ntests\n"
    repo.write({"lib.rs": fixed})
    with OldCode(repo.context(), repo.base_tree).shown():
        assert (repo.root / "lib.rs").read_text().split() == ["bug", "#[cfg(test)]", "tests"]
    assert (repo.root / "lib.rs").read_text() == fixed


def test_g10_a_reproduction_that_is_gutted_after_its_step_stops_the_seal(project):
    project.write({"stats.py": BUG})
    project.commit()
    project.start("bugfix", "The mean of nothing")
    project.edit({TESTS: TEST})
    ok(submit(project))
    project.edit({"stats.py": FIX})
    ok(project.agent.mode("set", name="review"))
    project.write({TESTS: "def test_empty():\n    pass\n"})  # no hook sees this
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    assert not project.agent.mode("set", name="security").success
    project.approve()  # adopts the edit
    ok(project.agent.mode("set", name="security"))
    result = project.agent.mode("clear")
    assert "passes on the code before the fix" in result.error["message"]


def test_g11_a_fix_that_a_branch_has_already_is_proved_against_the_base(project):
    project.write({"stats.py": BUG})
    project.commit()
    project.write({TESTS: TEST, "stats.py": FIX})
    project.commit()
    project.start("bugfix", "The mean of nothing")
    assert "`--base REV`" in submit(project).error["message"]
    project.abort()

    project.start("bugfix", "The mean of nothing", base="HEAD~")
    ok(submit(project))
    project.edit({TESTS: TEST.replace("[]", "[0]")})
    assert "does not show the bug" in project.agent.mode("set", name="review").error["message"]
    project.edit({TESTS: TEST})
    ok(project.agent.mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    assert ok(project.agent.mode("clear")).output["seal"]


def test_g11_with_a_base_a_bug_of_the_branchs_own_is_proved_against_the_branch(project):
    project.write({"stats.py": BUG})
    project.commit()
    project.start("bugfix", "The mean of nothing", base="HEAD~")
    project.edit({TESTS: TEST})
    ok(submit(project))
    project.edit({"stats.py": FIX})
    ok(project.agent.mode("set", name="review"))
