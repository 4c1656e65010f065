"""Seals made by real runs of the engine, verified against real commits."""

import base64
import json
import random
import shutil
import subprocess
import sys

import pytest

from orchestrator.audit.seals.verification import verify_seal
from orchestrator.engine.moves.statement import PAYLOAD_TYPE
from orchestrator.errors import BadInput
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.gates.examples import example
from tests.support.gates import Repo, git
from tests.support.project import FILES, PYTEST, ok

pytestmark = pytest.mark.slow

CHECK = {"name": "check", "run": 'echo ran > gate.log; test -z "$BROKEN"'}
WORK = {"calc.py": "edited = 1\n", "new é.py": "new = 1\n"}


def define(project, check=CHECK):
    mode = {"default_action": "allow", "verify": ["scope", "secrets", "seal"]}
    steps = {"steps": {"work": {"gates": [check]}}}
    project.define(modes={"work": mode}, workflows={"quick": steps, "other": steps})


@pytest.fixture
def project(project):
    define(project)
    return project


def seal(project, work=WORK, waive=None):
    run = project.start("quick", "Edit")
    project.edit(work)
    if waive:
        project.waive(waive, "The server is down")
    ok(project.agent.mode("clear"))
    return project.root / f".modegate/seals/{run}.json"


def verify(project, file, root=None, **options):
    return verify_seal(root or project.root, file, **{"require": ["quick"], **options})


def clone(project, *options):
    git(project.root.parent, "clone", "-q", *options, project.root.as_uri(), "ci")
    return project.root.parent / "ci"


def test_a_seal_verifies_in_a_shallow_clone_with_no_journal(project, tmp_path, monkeypatch):
    file = seal(project)
    project.commit()
    key = shutil.copy(signing.public_key_path(state_home()), tmp_path / "key.pub")
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "empty"))
    ci = clone(project, "--depth=1")
    report = verify(project, ci / file.relative_to(project.root), ci, keys=[key])
    assert (report.problems, report.ok, report.run) == ([], True, file.stem)
    assert {gate["gate"] for gate in report.gates} == {"scope", "secrets", "seal", "check"}
    assert not (ci / "gate.log").exists()
    assert not (tmp_path / "empty").exists()

    (ci / "calc.py").write_text("edited = 2\n")
    git(ci, "commit", "-qam", "More")
    assert verify(project, file, ci, keys=[key]).differing == ["calc.py"]


def test_securesystemslib_alone_verifies_it_and_git_knows_its_subject(project):
    file = seal(project)
    project.git("add", *WORK)
    argv = [
        sys.executable,
        "-c",
        example("seals.md", "python"),
        file,
        signing.public_key_path(state_home()),
    ]
    assert subprocess.check_output(argv, text=True).strip() == project.git("write-tree")
    envelope = json.loads(file.read_text())
    payload = base64.b64decode(envelope["payload"]).replace(b'"quick"', b'"quack"')
    file.write_text(json.dumps({**envelope, "payload": base64.b64encode(payload).decode()}))
    assert b"VerificationError" in subprocess.run(argv, capture_output=True).stderr


def test_one_changed_byte_of_the_seal_fails(project, tmp_path):
    content = seal(project).read_bytes()
    project.commit()
    ends = [*range(15), *range(len(content) - 300, len(content), 5)]
    for place in [*ends, *random.Random(1).sample(range(len(content)), 30)]:
        changed = bytearray(content)
        changed[place] ^= 1
        (tmp_path / "seal.json").write_bytes(changed)
        report = verify(project, tmp_path / "seal.json")
        assert not report.ok and report.run is None, place


@pytest.mark.parametrize(
    "change",
    [
        {"calc.py": "edited = 2\n"},
        {"calc.py": "edited = 1\r\n"},
        {"README.md": "# Calk\n", "extra.py": ""},
        {"gate.log": "ran\n"},
        {".coverage": "", ".modegate/seals/data.json": "{}"},
        {".modegate/seals/hook.py": ""},
        {"__pycache__/calc.cpython-311.pyc": "..\r\n\1\0\0\0 runs whatever the source says"},
    ],
)
def test_g4_another_tree_fails_and_its_files_are_named(project, change):
    file = seal(project)
    project.commit()
    project.write(change)
    project.git("add", "-f", *change)
    project.commit()
    report = verify(project, file)
    assert (report.ok, report.differing) == (False, list(change))
    assert verify(project, file, commit="HEAD~").ok


def test_work_that_was_left_out_of_the_commit_is_named(project):
    file = seal(project)
    project.git("commit", "-qam", "Without the new file")
    assert verify(project, file).differing == ["new é.py"]


def test_the_seal_may_be_committed_anywhere_beside_caches(project):
    file = seal(project).rename(project.root / "seal.json")
    project.write({"__pycache__/calc.cpython-311.pyc": "..\r\n\0\0\0\0", ".coverage": ""})
    project.commit()
    assert verify(project, file).ok


def test_files_that_were_dirty_and_left_alone_may_be_committed_or_not(project):
    project.write({"README.md": "Mine", "notes.txt": "Mine", "calc.py": "mine = 1\n"})
    (project.root / "test_calc.py").unlink()
    file = seal(project)
    assert verify(project, file).differing == list(WORK)  # calc.py was dirty, but not left alone
    project.git("add", *WORK)
    project.git("commit", "-qm", "The run's work")
    report = verify(project, file, rerun=True)
    assert report.ok and report.notes[-1].endswith("before the run to: calc.py")
    project.commit()
    report = verify(project, file)
    assert report.ok and report.notes[-1].endswith("README.md, calc.py, notes.txt, test_calc.py")
    project.write({"README.md": "Never seen by any gate"})
    project.commit()
    assert verify(project, file).differing == ["README.md"]


def test_a_hosts_personal_settings_need_not_be_committed(project):
    run = project.start("quick", "Edit")
    project.write({".claude/settings.local.json": "{}", ".git/info/exclude": "*.local.json\n"})
    assert "protected" in project.agent.mode("clear").error["message"]
    project.approve()
    ok(project.agent.mode("clear"))
    project.commit()
    assert verify(project, project.root / f".modegate/seals/{run}.json").ok


def test_git_may_convert_line_endings_but_a_filter_may_not_change_the_code(project):
    project.write({".gitattributes": "* text=auto\n", "README.md": "# Calc\r\n"})
    project.commit()
    file = seal(project, {"calc.py": "edited = 1\r\n"})
    project.commit()
    assert verify(project, file).ok
    project.git("config", "filter.swap.clean", "echo unreviewed")
    project.write({".git/info/attributes": "calc.py filter=swap\n"})
    project.git("add", "--renormalize", ".")
    project.commit()
    assert verify(project, file).differing == ["calc.py"]


def test_a_file_in_lfs_is_sealed_as_its_pointer(project):
    pointer = r"printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 3\n'"
    digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # of "abc"
    project.git("config", "filter.lfs.clean", pointer % digest)
    project.write({".gitattributes": "*.bin filter=lfs\n"})
    project.commit()
    file = seal(project, {"data.bin": "abc"})
    project.commit()
    assert verify(project, file).ok


@pytest.mark.parametrize("work", [WORK, {"lib/x.py": "x = 2\n"}])
def test_a_submodule_is_sealed_by_its_commit_or_its_files(project, tmp_path, work):
    project.git("submodule", "add", "-q", str(Repo(tmp_path, {"x.py": "x = 1\n"}).root), "lib")
    project.commit()
    file = seal(project, work)
    for text, sealed in (("", True), ("x = 3\n", False)):
        project.write({"lib/x.py": text} if text else {})
        if git(project.root / "lib", "status", "--porcelain"):
            git(project.root / "lib", "commit", "-qam", "Work")
        project.commit()
        assert verify(project, file).ok == sealed


def test_another_key_workflow_or_definition_fails(project, tmp_path):
    file = seal(project)
    project.commit()
    sealed = project.git("rev-parse", "HEAD")
    signing.public_key(str(tmp_path / "other"))
    other_key = signing.public_key_path(str(tmp_path / "other"))
    assert "signature" in verify(project, file, keys=[other_key]).problems[0]
    assert "other is required" in verify(project, file, require=["other"]).problems[0]
    define(project, {**CHECK, "run": "make check"})
    (problem,) = verify(project, file, commit=sealed).problems
    assert "another definition" in problem


def test_rules_that_were_never_committed_are_named(project):
    project.write({".modegate/config.yaml": "protect: [Makefile]\n"})
    file = seal(project)
    project.git("restore", ".modegate/config.yaml")
    project.commit()
    (problem,) = verify(project, file).problems
    assert problem.endswith("uncommitted when it began: .modegate/config.yaml.")


def test_a_waiver_fails_unless_it_is_allowed(project, monkeypatch):
    monkeypatch.setenv("BROKEN", "1")
    file = seal(project, waive="check")
    project.commit()
    (problem,) = verify(project, file).problems
    assert "The server is down" in problem
    assert verify(project, file, allow_waivers=True, rerun=True).ok


def test_a_rerun_does_not_take_the_seals_word(project, monkeypatch):
    file = seal(project)
    project.commit()
    report = verify(project, file, rerun=True)
    assert (report.ok, [row["gate"] for row in report.reruns]) == (True, ["secrets", "check"])
    monkeypatch.setenv("BROKEN", "1")
    assert verify(project, file).ok
    assert "gate check ended failed" in verify(project, file, rerun=True).problems[0]


def test_a_rerun_excuses_the_old_failures_that_the_seal_names_and_no_other(project, monkeypatch):
    tests = (
        "import os\n\ndef test_old(): assert 0\ndef test_here(): assert not os.getenv('BROKEN')\n"
    )
    project.write({"test_more.py": tests})
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST} --junitxml={{report}}"
    define(project, {"uses": "tests", "run": command})
    file = seal(project, {"calc.py": FILES["calc.py"] + "# Adds\n"})
    project.commit()
    report = verify(project, file, rerun=True)
    assert report.ok and report.notes == ["Failing since before the run: test_more.py::test_old"]
    monkeypatch.setenv("BROKEN", "1")
    (problem,) = verify(project, file, rerun=True).problems
    assert "1 test failed" in problem and "test_here" in problem


def test_a_rerun_judges_a_dirty_file_that_the_run_edited_and_git_converted(project):
    project.write({".gitattributes": "* text=auto\n"})
    define(project, {"name": "check", "run": "cat {changed}"})
    project.write({"calc.py": "mine = 1\r\n"})
    file = seal(project, {"calc.py": "edited = 1\r\n"})
    project.commit()
    assert verify(project, file, rerun=True).reruns[-1]["summary"].endswith("exited with 0")


def test_a_rerun_needs_the_commit_checked_out_with_its_history(project):
    file = seal(project)
    project.commit()
    with pytest.raises(BadInput, match="unshallow"):
        verify(project, file, clone(project, "--depth=1"), rerun=True)
    project.write({"calc.py": "later"})
    with pytest.raises(BadInput, match=r"edited: calc\.py"):
        verify(project, file, rerun=True)
    project.commit()
    with pytest.raises(BadInput, match="Check out"):
        verify(project, file, commit="HEAD~", rerun=True)


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 2}, "upgrade"), ({"gates": []}, "no result for gate")]
)
def test_a_signed_statement_must_be_complete_and_of_a_known_format(project, change, cause):
    file = seal(project)
    project.commit()
    statement = json.loads(base64.b64decode(json.loads(file.read_text())["payload"]))
    statement["predicate"] |= change
    file.write_text(json.dumps(signing.sign(state_home(), PAYLOAD_TYPE, statement)))
    assert cause in verify(project, file).problems[0]


def test_unusable_input_names_the_cause(project, tmp_path):
    file = seal(project)
    for cause, options in {
        "cannot be read": {"file": tmp_path / "missing.json"},
        "not a commit": {"file": file, "commit": "--all"},
        "not a public key": {"file": file, "keys": [file]},
        "not a git repository": {"file": file, "root": tmp_path},
    }.items():
        with pytest.raises(BadInput, match=cause):
            verify(project, **options)


def test_a_damaged_key_stops_the_finish_at_the_gate(project):
    signing.public_key(state_home())
    project.start("quick", "Edit")
    signing.public_key_path(state_home()).with_suffix(".pem").write_text("damaged")
    assert "signing key" in project.agent.mode("clear").error["message"]
