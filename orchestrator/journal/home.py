"""Where state and keys live: outside every repository, so that a commit never carries them."""

import os
import sys

# A run's own worktree is REPOSITORY.worktrees/RUN. Lists of runs go by the repository's name.
WORKTREES_SUFFIX = ".worktrees"


def state_home() -> str:
    if chosen := os.environ.get("MODEGATE_HOME"):
        return os.path.realpath(os.path.expanduser(chosen))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    else:
        base = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return os.path.realpath(os.path.join(os.path.expanduser(base), "modegate"))


def journal_path(home: str) -> str:
    return os.path.join(home, "journal.db")
