"""A short-lived clone of a checkout, for one step."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from orchestrator.worktree import remotes
from orchestrator.worktree.git import Git

_PATIENCE = 600  # seconds


def make(checkout: Path, root: Path, commit: str, *, submodules: bool) -> None:
    """It borrows the checkout's objects and settings, so it has its remotes and credentials."""
    source, git = Git(checkout), Git(root)
    root.mkdir(parents=True)
    algorithm = source.line("rev-parse", "--show-object-format")
    git("init", "--quiet", "--template=", f"--object-format={algorithm}")
    objects = source.path("objects")
    (root / ".git/objects/info/alternates").write_text(f"{objects}\n", errors="surrogateescape")
    if (shallow := objects.with_name("shallow")).exists():
        shutil.copyfile(shallow, root / ".git/shallow")
    git("config", "include.path", str(objects.with_name("config")))
    shared = ("--format=create %(refname) %(objectname)", "refs/remotes", "refs/tags")
    git("update-ref", "--stdin", stdin=source("for-each-ref", *shared))
    git("checkout", "--quiet", "--detach", commit)
    if submodules:
        remotes.ask(git, ["submodule", "update", "--init", "--recursive"], timeout=_PATIENCE)


def ignore(root: Path, files: Iterable[Path]) -> None:
    """Keeps what was set up for this clone alone out of the run's change."""
    (listing := root / ".git/info/exclude").parent.mkdir(exist_ok=True)
    with open(listing, "a", encoding="utf-8") as stream:
        stream.writelines(f"/{file.relative_to(root).as_posix()}\n" for file in files)
