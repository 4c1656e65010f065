"""What git says about a folder, for setting it up.

Unlike `git.Git`, this asks git as the person would, with their environment and settings. It also
works outside a repository or without git, where every answer is "no" or empty.
"""

import os
import subprocess
from pathlib import Path


def is_repository(root: Path) -> bool:
    return _ask(root, "rev-parse", "--git-dir") is not None


def worktrees(root: Path) -> list[Path]:
    """The repository's worktrees that still exist, the main one first."""
    fields = (_ask(root, "worktree", "list", "--porcelain", "-z") or "").split("\0")
    paths = [Path(f.removeprefix("worktree ")) for f in fields if f.startswith("worktree ")]
    return [path for path in paths if path.is_dir()]


def tracks(root: Path, path: Path) -> bool:
    return bool(_ask(root, "ls-files", "--", str(path)))


def ignores(root: Path, path: Path) -> bool:
    return _ask(root, "check-ignore", "--", str(path)) is not None


def exclude_file(root: Path) -> Path | None:
    """Git's uncommitted list of files to ignore, which all the worktrees share."""
    found = _ask(root, "rev-parse", "--git-path", "info/exclude")
    return None if found is None else root / found


def _ask(root: Path, *arguments: str) -> str | None:
    """What git printed, or None if it failed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).strip()
