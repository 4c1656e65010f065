"""Which worktree a folder belongs to. The hook asks on every call, so this never runs git."""

import os

TAG = "modegate-run-"  # with a run's id, the name of a file in its worktree's git folder


def worktrees_above(folder: str) -> list[str]:
    """The folders whose run would govern this one, nearest first."""
    found = [os.path.realpath(folder)]
    while (parent := os.path.dirname(found[-1])) != found[-1] and not main_repository(found[-1]):
        found.append(parent)
    return found


def main_repository(folder: str) -> str | None:
    """If the folder is a linked worktree, the git folder that it shares."""
    above = os.path.dirname(_target(os.path.join(folder, ".git")) or "")
    return os.path.dirname(above) if os.path.basename(above) == "worktrees" else None


def git_folder(root: str) -> str | None:
    """The git folder of this worktree alone. A copy of a linked worktree has none."""
    link = os.path.join(root, ".git")
    if os.path.isdir(link):
        return link
    if not (folder := _target(link)) or not os.path.isdir(folder):
        return None
    owner = _target(os.path.join(folder, "gitdir"))
    return None if owner and owner != link and _target(owner) == folder else folder


def branch_at(root: str) -> str | None:
    """The branch that is checked out, if the HEAD file names one."""
    try:
        with open(os.path.join(git_folder(root) or root, "HEAD"), errors="replace") as file:
            _, named, branch = file.readline().strip().partition("ref: refs/heads/")
    except OSError:
        return None
    return branch if named and branch != ".invalid" else None  # the latter with a reftable


def _target(link: str) -> str | None:
    """The path in one of the files by which git ties a worktree and its git folder together."""
    try:
        with open(link, errors="replace") as file:
            target = file.readline().removeprefix("gitdir:").strip()
    except OSError:
        return None
    return os.path.realpath(os.path.join(os.path.dirname(link), target))


def find_root(folder: str) -> str:
    """The worktree that holds a folder; outside git, the project that has `.modegate`."""
    above = worktrees_above(folder)
    user = os.path.realpath(os.path.expanduser("~"))
    repositories = (path for path in above if os.path.exists(os.path.join(path, ".git")))
    projects = (p for p in above if p != user and os.path.isdir(os.path.join(p, ".modegate")))
    return next(repositories, None) or next(projects, above[0])


def in_git(root: str | os.PathLike[str]) -> bool:
    return os.path.exists(os.path.join(root, ".git"))
