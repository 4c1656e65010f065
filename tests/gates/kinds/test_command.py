import pytest

from orchestrator.gates.protocol import CannotCheck
from tests.support.gates import Repo, gate


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path, {"a.py": "", "old.py": ""})


def test_g3_the_exit_code_decides_and_not_the_output(repo):
    assert gate("command", run="echo FAILED").check(repo.context()).status == "passed"
    command = "echo 'error: boom'; seq 5000; echo all passed; exit 2"
    result = gate("command", run=command).check(repo.context())
    assert (result.status, result.facts) == ("failed", {"exit_code": 2})
    assert result.details[0] == "error: boom" and len(result.details) <= 12


def test_changed_is_the_files_that_still_exist(repo):
    listing = gate("command", run="ls -1 {changed}; false")
    assert listing.check(repo.context()).status == "passed"
    repo.write({"old.py": None, "-n $(x).py": "1"})
    assert listing.check(repo.context()).details == ["./-n $(x).py"]


@pytest.mark.parametrize(
    "options", [{"run": "no-such-tool"}, {"run": "sleep 9", "timeout": "50ms"}]
)
def test_a_command_that_does_not_finish_is_an_error(repo, options):
    with pytest.raises(CannotCheck):
        gate("command", **options).check(repo.context())


@pytest.mark.parametrize(
    ("run", "missing"),
    [
        ("A=1 no-such-tool x", True),
        ("./check.sh", True),
        ("git status", False),
        ("cd x && make", False),
        ("exit 1", False),
        ("A=1", False),
        ("PATH=bin tool", False),
    ],
)
def test_a_missing_program_is_named_before_work_begins(tmp_path, run, missing):
    assert bool(gate("command", run=run).obstacle(tmp_path, {})) == missing
