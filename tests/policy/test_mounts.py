"""What the sandbox asks bubblewrap to show, hide and keep read-only. No sandbox is started."""

import sys
from pathlib import Path

import pytest

from orchestrator.journal.home import state_home
from orchestrator.policy import sandbox
from orchestrator.policy.paths import RunPaths
from tests.support.gates import CONFIG

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.fixture
def root(tmp_path):
    return make(tmp_path / "repo", ".git/config", "a.py", ".env", "id_rsa", "conf/prod.yaml")


def access(root, path, *, twin=None, network=False, **options):
    """Whether the innermost mount leaves a path writable, read-only or hidden."""
    run_paths = RunPaths(
        root, state_home(), {**CONFIG, "secrets": ["conf/*.yaml"]}, twin and str(twin)
    )
    words = sandbox.arguments(run_paths, network=network, cwd=str(twin or root), **options)
    found = None
    for option, first, second in zip(words, words[1:], words[2:], strict=False):
        if option == "--tmpfs" and (root / path).is_relative_to(first):
            found = "hidden"
        elif option in ("--bind", "--ro-bind") and (root / path).is_relative_to(second):
            shown = "writable" if option == "--bind" else "read-only"
            found = shown if first == second else "hidden"
    return found


@pytest.mark.parametrize("secret", [".env", "id_rsa", "conf/prod.yaml"])
def test_a_projects_secrets_are_hidden_where_git_would_not_miss_them(root, secret):
    assert access(root, secret, writable=False) == "hidden"
    assert access(root, secret, writable=False, secrets=True) == "read-only"
    assert access(root, secret, writable=True) == "writable"
    (root / ".gitignore").write_text(f"\n/{secret}\n")
    assert access(root, secret, writable=True) == "hidden"
    assert access(root, "a.py", writable=True) == "writable"


def test_g1_the_home_folder_is_read_only_but_for_the_caches_of_a_writing_mode(root):
    home = make(Path.home(), ".bashrc", ".cache/a", ".netrc")
    assert access(root, home / ".bashrc", writable=True) == "read-only"
    assert access(root, home / ".cache/a", writable=True) == "writable"
    assert access(root, home / ".cache/a", writable=False) == "read-only"
    assert access(root, home / ".netrc", writable=True) == "hidden"
    assert access(root, home / ".netrc", writable=True, network=True) == "read-only"


def test_g6_the_callers_own_worktree_is_guarded_like_the_runs(root, tmp_path):
    twin = make(tmp_path / "twin", ".git", "a.py", ".modegate/config.yaml")
    assert access(root, twin / "a.py", twin=twin, writable=False) == "read-only"
    assert access(root, twin / "a.py", twin=twin, writable=True) == "writable"
    assert access(root, twin / ".modegate", twin=twin, writable=True) == "read-only"


@pytest.fixture
def bwrap(tmp_path, monkeypatch):
    """Puts a script on PATH in bubblewrap's place."""

    def bwrap(script, *, temporary=False):
        program = make(tmp_path, "bin/bwrap") / "bin/bwrap"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent))
        monkeypatch.setattr(sandbox, "_temporary_folders", lambda: [str(tmp_path)] * temporary)

    return bwrap


@pytest.mark.parametrize("temporary", [False, True])
def test_g6_a_bwrap_in_a_repository_or_a_temporary_folder_is_refused(bwrap, tmp_path, temporary):
    bwrap("", temporary=temporary)
    if not temporary:
        make(tmp_path, ".git/config")
    assert "an agent could have put it" in sandbox.unavailable()


def test_g7_a_bwrap_that_cannot_start_is_explained(bwrap):
    bwrap("exit 0")
    assert sandbox.probe() is None
    bwrap("echo no namespaces >&2; exit 1")
    assert "cannot start here (no namespaces)" in sandbox.probe()
