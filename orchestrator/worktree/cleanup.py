"""Lets go of what a closed run held in its repository."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import CannotCheck
from orchestrator.worktree import pins
from orchestrator.worktree.git import Git
from orchestrator.worktree.swaps import Swaps

ROOT = "root"  # the file in a scratch folder that says where the worktree was last seen
SITES = "units"  # its folder with a folder for each piece of work that is done apart


def release(scratch: Path) -> None:
    """Removes a run's scratch folder. Nothing here may keep a run from closing (G7)."""
    root = None
    with suppress(OSError):
        root = Path(os.fsdecode((scratch / ROOT).read_bytes()))
        for noted in scratch.glob(f"{SITES}/*/{ROOT}"):
            remove_site(root, noted.parent, Path(os.fsdecode(noted.read_bytes())))
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError, CannotCheck):
        if root:
            folder = Git(root).own_folder()
            Swaps(root, folder).recover()
            pins.release_unused(folder)


def remove_site(main: Path, folder: Path, root: Path) -> None:
    """Removes the worktree at `root`, in whatever state it is, and what `folder` has of it.

    `git worktree remove` refuses one that is damaged, and `prune` would touch a person's others.
    """
    with suppress(OSError):  # it is elsewhere if the repository was renamed since
        _remove(Path(os.fsdecode((folder / ROOT).read_bytes())))
    _remove(root)
    with suppress(OSError):
        root.parent.rmdir()
    with suppress(OSError, CannotCheck):
        _remove((registry := Git(main).path("worktrees")) / root.name)
        registry.rmdir()
    _remove(folder / "work")
    (folder / ROOT).unlink(missing_ok=True)


def _remove(top: Path) -> None:
    shutil.rmtree(top, ignore_errors=True)
    if top.is_dir() and not top.is_symlink():  # some tools leave folders that cannot be written
        for folder, _, _ in os.walk(top):
            with suppress(OSError):
                os.chmod(folder, 0o700)
        shutil.rmtree(top, ignore_errors=True)
