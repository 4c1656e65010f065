import pytest

from orchestrator.gates.protocol import ArtifactRefused
from tests.support.gates import Repo, gate
from tests.support.tools import JUNIT, said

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


@pytest.mark.parametrize(
    ("edits", "problem"),
    [
        ({TESTS: TEST, "stats.py": "def mean(xs): return 9\n"}, "stats.py has changed"),
        ({TESTS: "def test_empty(): pass\n"}, "passes, so it does not show the bug"),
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
    changed = "failed: the reproduction's tests changed"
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
