import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.gates.protocol import CannotCheck
from orchestrator.worktree import lfs
from orchestrator.worktree.committed import tree_id
from orchestrator.worktree.git import LARGE, PIECE
from orchestrator.worktree.tree import Worktree
from tests.support.gates import Repo, git

FILES = {"a.py": "one = 1\n", "src/b.py": "two = 2\n", ".gitignore": "*.tmp\n"}


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path, FILES)


def changed(repo):
    return sorted(repo.worktree.changes(repo.base_tree, repo.worktree.fingerprint()))


def add_submodule(repo):
    library = Repo(repo.root.parent / "library", {"lib.py": "x = 1\n"})
    repo.git("submodule", "add", "-q", str(library.root), "vendor/lib")
    repo.commit()
    repo.begin()
    return repo.root / "vendor/lib"


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_clean_tree_has_the_id_that_git_gives_it(tmp_path, object_format):
    files = {**FILES, "src.py": "", "src-x/é": ""}
    repo = Repo(tmp_path, files, f"--object-format={object_format}")
    assert repo.base_tree == repo.git("rev-parse", "HEAD^{tree}")
    assert tree_id(repo.worktree.entries(repo.base_tree), object_format) == repo.base_tree
    assert repo.worktree.dirty(repo.base_tree) == []


def test_g4_the_fingerprint_follows_content_through_commit_and_restore(repo):
    repo.write({"a.py": "one = 11\n", "new file.py": "", "src/b.py": None})
    edited = repo.worktree.fingerprint()
    assert changed(repo) == repo.worktree.dirty(edited) == ["a.py", "new file.py", "src/b.py"]
    repo.commit()
    assert repo.worktree.fingerprint() == edited
    repo.write({**FILES, "new file.py": None})
    assert repo.worktree.fingerprint() == repo.base_tree


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("content", ["one = 9\n", None])
def test_g4_index_flags_hide_nothing(repo, flag, content):
    repo.git("update-index", flag, "a.py")
    repo.begin()
    repo.write({"a.py": content})
    assert changed(repo) == ["a.py"]


def test_g4_an_ignored_file_counts_once_it_is_tracked(repo):
    repo.write({"x.tmp": "1"})
    assert changed(repo) == []
    repo.git("add", "-f", "x.tmp")
    assert changed(repo) == ["x.tmp"]
    repo.commit()
    repo.begin()
    repo.write({"x.tmp": "2"})
    assert changed(repo) == ["x.tmp"]


def test_the_fingerprint_does_not_depend_on_what_was_seen_earlier(repo):
    repo.write({"build.out": "1"})
    assert changed(repo) == ["build.out"]
    repo.write({".gitignore": "*.out\n"})
    assert changed(repo) == [".gitignore"]


@pytest.mark.parametrize(
    "hiding",
    [
        {".git/info/exclude": "hidden/\n"},
        {"hidden/.gitignore": "*\n"},
        {"hidden/.gitignore": ".gitignore\nconftest.py\n"},
        {"hidden/.gitignore": "*\n", "hidden/pyvenv.cfg": ""},
    ],
)
def test_g4_ignore_rules_that_are_not_in_the_tree_hide_nothing_new(repo, hiding):
    repo.write({**hiding, "hidden/conftest.py": "1"})
    before = repo.worktree.fingerprint()
    assert "hidden/conftest.py" in changed(repo)
    repo.write({"hidden/conftest.py": "2"})
    assert repo.worktree.fingerprint() != before


def test_g4_a_new_excludes_file_hides_nothing(repo, tmp_path):
    (tmp_path / "ignore").write_text("x.py\n")
    repo.git("config", "core.excludesFile", str(tmp_path / "ignore"))
    repo.write({"x.py": ""})
    assert changed(repo) == ["x.py"]


def test_what_the_user_ignored_before_the_run_stays_ignored(repo):
    repo.write({".git/info/exclude": "mine.txt\n", "notes/.gitignore": "*\n", "notes/a.md": ""})
    repo.begin()
    repo.write({"mine.txt": "", "notes/b.md": ""})
    assert repo.worktree.fingerprint() == repo.git("rev-parse", "HEAD^{tree}")


def test_g4_a_clean_filter_neither_hides_an_edit_nor_runs(repo, tmp_path):
    repo.git("config", "filter.same.clean", f"touch '{tmp_path}/ran'; echo 'one = 1'")
    repo.write({".git/info/attributes": "a.py filter=same\n", "a.py": "one = 9\n"})
    assert changed(repo) == repo.worktree.dirty(repo.worktree.fingerprint()) == ["a.py"]
    assert not (tmp_path / "ran").exists()


def test_g4_line_endings_and_modes_count_whatever_git_is_told(repo):
    repo.git("config", "core.fileMode", "false")
    repo.write({".git/info/attributes": "* text=auto\n", "a.py": "one = 1\r\n"})
    (repo.root / "src/b.py").chmod(0o755)
    assert changed(repo) == ["a.py", "src/b.py"]
    assert repo.worktree.dirty(repo.worktree.fingerprint()) == []  # a commit would be the same


def test_g4_an_edit_that_keeps_size_and_time_is_seen(repo):
    for number in range(3):
        before = repo.worktree.fingerprint()
        repo.write({"a.py": f"one = {number + 5}\n"})
        os.utime(repo.root / "a.py", (1e9, 1e9))
        assert repo.worktree.fingerprint() != before


def test_g4_an_edit_in_a_submodule_counts_and_committing_it_changes_nothing(repo):
    submodule = add_submodule(repo)
    assert repo.worktree.dirty(repo.base_tree) == []
    git(submodule, "update-index", "--assume-unchanged", "lib.py")
    repo.write({"vendor/lib/lib.py": "x = 2\n", "vendor/lib/new.py": ""})
    edited = repo.worktree.fingerprint()
    assert (
        changed(repo) == repo.worktree.dirty(edited) == ["vendor/lib/lib.py", "vendor/lib/new.py"]
    )
    git(submodule, "add", "-A")
    git(submodule, "commit", "-qm", "Work")
    repo.commit()
    assert repo.worktree.fingerprint() == edited


def test_g4_a_submodule_that_is_not_checked_out_is_no_hiding_place(repo):
    add_submodule(repo)
    repo.git("submodule", "deinit", "-q", "vendor/lib")
    repo.begin()
    assert repo.base_tree == repo.git("rev-parse", "HEAD^{tree}")
    repo.write({"vendor/lib/x.py": ""})
    assert "vendor/lib/x.py" in changed(repo)


def test_a_nested_repository_with_no_commit_is_read(repo):
    repo.write({"inner/x.py": ""})
    git(repo.root / "inner", "init", "-q")
    assert changed(repo) == repo.worktree.dirty(repo.worktree.fingerprint()) == ["inner/x.py"]


def test_a_repository_with_no_commit_works(tmp_path):
    repo = Repo(tmp_path)
    repo.write({"a.py": "1\n"})
    assert repo.worktree.head() is None
    assert changed(repo) == repo.worktree.dirty(repo.worktree.fingerprint()) == ["a.py"]


def test_a_sparse_checkout_is_not_a_deletion(repo):
    repo.git("sparse-checkout", "set", "--sparse-index", "other")
    repo.begin()
    assert repo.base_tree == repo.git("rev-parse", "HEAD^{tree}")
    repo.write({"src/b.py": "two = 3\n"})
    assert changed(repo) == ["src/b.py"]


def test_a_linked_worktree_and_a_split_index_work(repo, tmp_path):
    repo.git("worktree", "add", "-q", str(tmp_path / "other"))
    git(tmp_path / "other", "update-index", "--split-index")
    worktree = Worktree(tmp_path / "other", tmp_path / "scratch")
    assert worktree.read(worktree.fingerprint(), "a.py") == b"one = 1\n"


def test_g4_a_name_that_windows_reserves_is_no_hiding_place(repo):
    repo.write({"git~1/x.py": ""})
    assert changed(repo) == ["git~1/x.py"]


def test_files_folders_and_links_may_replace_each_other(repo):
    shutil.rmtree(repo.root / "src")
    repo.write({"a.py": None})
    repo.write({"a.py/inner": "", "lib/b.py": "two = 2\n"})
    (repo.root / "src").symlink_to("lib")
    os.mkfifo(repo.root / "pipe")
    assert changed(repo) == ["a.py", "a.py/inner", "lib/b.py", "src", "src/b.py"]


def test_the_users_repository_is_never_touched(repo):
    def stamps():
        files = (file for file in (repo.root / ".git").rglob("*") if file.is_file())
        theirs = (file for file in files if not file.is_relative_to(repo.root / ".git/modegate"))
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in theirs}

    before = stamps()
    repo.begin()
    repo.write({"copy.py": FILES["a.py"], "src/b.py": "new\n"})
    tree = repo.worktree.fingerprint()
    assert repo.worktree.dirty(tree) and repo.worktree.diff(repo.base_tree, tree)
    assert stamps() == before


def test_git_variables_from_a_calling_hook_are_not_obeyed(repo, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "theirs"))
    repo.write({"a.py": "2"})
    assert changed(repo) == ["a.py"]
    assert not (tmp_path / "theirs").exists()


def test_g10_caches_count_once_they_are_tracked_and_lookalikes_always(tmp_path):
    repo = Repo(tmp_path, {"a.py": ""})
    caches = [".coverage", ".pytest_cache/v/x", "__pycache__/a.cpython-311.pyc", "coverage.xml"]
    repo.write(dict.fromkeys([*caches, "node_modules/x/index.js", "a.egg-info/PKG-INFO"], "1"))
    assert changed(repo) == repo.worktree.dirty(repo.worktree.fingerprint()) == []
    repo.git("add", *caches)
    assert changed(repo) == caches
    repo.begin()
    lookalikes = [".coveragerc", ".modegate/seals/r.json", "__pycache__/x.py", "t/coverage.xml"]
    repo.write(dict.fromkeys(lookalikes, "{}"))
    assert changed(repo) == lookalikes


def test_a_large_file_is_left_out_of_patches_and_converted_in_pieces(repo):
    text = b"x" * (PIECE - 1) + b"\r\n" + b"line\r\n" * (LARGE // 6)
    repo.write({".gitattributes": "*.csv text\n", "big.csv": text, "a.py": "one = 2\n"})
    tree = repo.worktree.fingerprint()
    assert sorted(repo.worktree.added_lines(repo.base_tree, tree)) == [".gitattributes", "a.py"]
    assert repo.worktree.diff(repo.base_tree, tree).endswith("Large file big.csv differs\n")
    expected = repo.worktree.as_committed(tree)
    assert expected == repo.worktree.entries(repo.commit())


def test_an_untouched_lfs_file_is_not_copied_and_an_edit_to_it_counts(repo):
    content = os.urandom(100_000)
    pointer = lfs.pointer_to([content])
    repo.write({".gitattributes": "*.bin filter=lfs\n", "asset.bin": pointer})
    repo.commit()
    repo.write({"asset.bin": content})  # as Git LFS checks it out
    repo.begin()
    assert repo.base_tree == repo.git("rev-parse", "HEAD^{tree}")
    assert max(file.stat().st_size for file in repo.scratch.rglob("*")) < len(content)
    repo.write({"asset.bin": content[::-1]})
    assert changed(repo) == ["asset.bin"]
    assert repo.worktree.read(repo.worktree.fingerprint(), "asset.bin") == content[::-1]
    repo.write({"asset.bin": content})
    assert changed(repo) == []


def test_added_lines_survive_odd_names_and_content(repo):
    odd = os.fsdecode(b'we"ird \xff\n\xc3\xa9.py')
    repo.write(
        {
            ".gitattributes": "*.py -diff\n",
            "a.py": "\ufeffzero\r\none = 1\n++ b/x\n@@ -1 +1 @@",
            odd: "x\n",
            "a b.py": "y\n",
            "src/b.py": None,
            "moved.py": FILES["src/b.py"],
        }
    )
    tree = repo.worktree.fingerprint()
    assert repo.worktree.added_lines(repo.base_tree, tree) == {
        ".gitattributes": {1: "*.py -diff"},
        "a.py": {1: "zero", 3: "++ b/x", 4: "@@ -1 +1 @@"},
        odd: {1: "x"},
        "a b.py": {1: "y"},
    }
    assert repo.worktree.read(tree, odd) == b"x\n"
    assert repo.worktree.read(repo.base_tree, "src/b.py") == b"two = 2\n"
    for no_file in ("src", "src/", "missing", "../a.py", "/a.py", "*.py", ""):
        assert repo.worktree.read(repo.base_tree, no_file) is None


def test_concurrent_fingerprints_agree(repo, tmp_path):
    repo.write({"new.py": ""})
    with ThreadPoolExecutor(4) as pool:
        trees = pool.map(lambda _: Worktree(repo.root, tmp_path / "s").fingerprint(), range(4))
    assert set(trees) == {repo.worktree.fingerprint()}


def test_a_kill_at_any_moment_leaves_a_usable_scratch(repo):
    loop = (
        "import sys, itertools, pathlib; from orchestrator.worktree.tree import Worktree\n"
        "root, scratch = map(pathlib.Path, sys.argv[1:]); print(flush=True)\n"
        "for n in itertools.count():\n"
        "    (root / f'{n % 3}.py').write_text(str(n)); Worktree(root, scratch).fingerprint()"
    )
    for delay in (0.013, 0.031, 0.067):
        argv = [sys.executable, "-c", loop, repo.root, repo.scratch]
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.kill()
        repo.commit()
        assert repo.worktree.fingerprint() == repo.git("rev-parse", "HEAD^{tree}")


def test_a_git_failure_is_an_error_with_its_cause(repo):
    repo.write({".git/index": "damaged"})
    with pytest.raises(CannotCheck, match="index"):
        repo.worktree.fingerprint()


PATHS = st.sampled_from(["a.py", "src/b.py", "src/c.py", "x.tmp", "d/e f"])
ACTIONS = st.sampled_from(["1", "2", "delete", "stage", "untrack", "commit"])


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(ACTIONS, PATHS), min_size=4, max_size=8))
def test_g4_any_history_gives_the_tree_that_git_would_commit(tmp_path_factory, actions):
    repo = Repo(tmp_path_factory.mktemp("history"), FILES)
    for action, path in actions:
        exists = (repo.root / path).exists()
        if action.isdigit():
            repo.write({path: action})
        elif action == "commit":
            repo.commit()
        elif action == "untrack":
            repo.git("update-index", "--force-remove", path)
        elif exists and action == "delete":
            repo.write({path: None})
        elif exists:
            repo.git("add", "-f", path)
        tree = repo.worktree.fingerprint()
    repo.commit()
    assert tree == repo.git("rev-parse", "HEAD^{tree}")
