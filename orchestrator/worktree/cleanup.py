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


def release(scratch: Path) -> None:
    """Removes a run's scratch folder. Nothing here may keep a run from closing (G7)."""
    root = None
    with suppress(OSError):
        root = Path(os.fsdecode((scratch / ROOT).read_bytes()))
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError, CannotCheck):
        if root:
            folder = Git(root).own_folder()
            Swaps(root, folder).recover()
            pins.release_unused(folder)
