"""Where state and keys live: outside every repository, so that a commit never carries them."""

import os
import sys

# A run's own worktree is REPOSITORY.worktrees/RUN. Lists of runs go by the repository's name.
WORKTREES_SUFFIX = ".worktrees"
# Each step that a worker takes has a state folder in this one, within the machine's own.
STEP_HOMES = "worker-steps"


def state_home() -> str:
    if chosen := os.environ.get("MODEGATE_HOME"):
        return os.path.realpath(os.path.expanduser(chosen))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    else:
        base = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return os.path.realpath(os.path.join(os.path.expanduser(base), "modegate"))


def machine_home(home: str) -> str:
    """The state folder that has the keys, all of which is kept from agents."""
    outer, name = os.path.split(os.path.dirname(home))
    return outer if name == STEP_HOMES else home


def journal_path(home: str) -> str:
    return os.path.join(home, "journal.db")


def folder_of(run: str, root: str) -> str:
    """For a `--worktree` run, that of its repository."""
    return root.replace("\\", "/").removesuffix(f"{WORKTREES_SUFFIX}/{run}").rpartition("/")[2]


def project_of(run: str, root: str, remote: str | None) -> str:
    """The name of the remote, or else of the repository's folder."""
    return remote.rpartition("/")[2] if remote else folder_of(run, root)
