import fcntl
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orchestrator.worktree.tree import Worktree
from tests.support.gates import Repo

OLD = {"a.py": "old\n", "gone/b.py": "b\n", "shape": "a file\n"}
NEW = {"a.py": "new\n", "added/c.py": "c\n", "shape/inner": "a folder\n"}
PATHS = [*OLD, *NEW]


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path, OLD)
    repo.write({"gone/b.py": None, "shape": None})
    (repo.root / "gone").rmdir()
    repo.write(NEW)
    return repo


def on_disk(repo):
    files = (f for f in repo.root.rglob("*") if f.is_file() and ".git" not in f.parts)
    return {str(file.relative_to(repo.root)): file.read_text() for file in files}


def test_files_are_shown_as_in_another_tree_and_then_come_back(repo):
    tree, inode = repo.worktree.fingerprint(), (repo.root / "a.py").stat().st_ino
    with pytest.raises(ZeroDivisionError), repo.worktree.showing(repo.base_tree, PATHS):
        assert on_disk(repo) == OLD
        shown_at = int((repo.root / "a.py").stat().st_mtime)
        with repo.worktree.showing(tree, ["a.py"]):
            assert on_disk(repo) == OLD | {"a.py": "new\n"}
        assert repo.worktree.fingerprint() == repo.base_tree
        raise ZeroDivisionError
    assert on_disk(repo) == NEW and not (repo.root / "gone").exists()
    assert (repo.root / "a.py").stat().st_ino == inode
    assert (repo.root / "a.py").stat().st_mtime >= shown_at + 1  # or a stale build would be used
    assert repo.worktree.fingerprint() == tree and not repo.worktree.swaps.written


def test_g11_an_edit_during_a_swap_is_kept_and_reported(repo):
    with repo.worktree.showing(repo.base_tree, PATHS):
        repo.write({"a.py": "mine\n", "added/c.py": "mine\n", "gone/b.py": "mine\n"})
    written = repo.worktree.swaps.written
    assert sorted(written) == ["a.py", "added/c.py", "gone/b.py"]
    assert {Path(file).read_text() for file in written.values()} == {"mine\n"}
    assert on_disk(repo) == NEW | {"gone/b.py": "mine\n"}


def test_g4_nobody_else_fingerprints_a_swap(repo):
    tree = repo.worktree.fingerprint()
    with ThreadPoolExecutor(1) as pool:
        with repo.worktree.showing(repo.base_tree, PATHS):
            other = pool.submit(Worktree(repo.root, repo.scratch).fingerprint)
            with pytest.raises(TimeoutError):
                other.result(0.3)
        assert other.result() == tree


@pytest.mark.parametrize("watcher_too", [False, True])
def test_g11_the_originals_come_back_after_a_kill(repo, watcher_too):
    tree = repo.worktree.fingerprint()
    script = (
        "import sys, pathlib, subprocess; from orchestrator.worktree.tree import Worktree\n"
        "class Noted(subprocess.Popen):\n"
        "    def __enter__(self): Noted.last = self.pid; return self\n"
        "subprocess.Popen = Noted\n"
        "with Worktree(*map(pathlib.Path, sys.argv[1:3])).showing(sys.argv[3], ['added/c.py']):\n"
        "    print(Noted.last, flush=True); input()"
    )
    argv = [sys.executable, "-c", script, repo.root, repo.scratch, repo.base_tree]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watcher = int(process.stdout.readline())
        assert "added/c.py" not in on_disk(repo)
        if watcher_too:
            os.kill(watcher, signal.SIGKILL)
        process.kill()
    with open(repo.root / ".git/modegate/files.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the watcher holds it until it has finished
    assert (on_disk(repo) == NEW) is not watcher_too
    assert repo.worktree.fingerprint() == tree
    assert on_disk(repo) == NEW
