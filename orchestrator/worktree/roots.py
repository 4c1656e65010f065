"""Which worktree a folder belongs to. The hook asks on every call, so this never runs git."""

import os


def worktrees_above(folder: str) -> list[str]:
    """The folders whose run would govern this one, nearest first."""
    found = [os.path.realpath(folder)]
    while (parent := os.path.dirname(found[-1])) != found[-1] and not main_repository(found[-1]):
        found.append(parent)
    return found


def main_repository(folder: str) -> str | None:
    """If the folder is a linked worktree, the git folder that it shares."""
    try:
        with open(os.path.join(folder, ".git"), errors="replace") as link:
            target = link.readline().removeprefix("gitdir:").strip()
    except OSError:
        return None
    above = os.path.dirname(os.path.realpath(os.path.join(folder, target)))
    return os.path.dirname(above) if os.path.basename(above) == "worktrees" else None


def find_root(folder: str) -> str:
    """The worktree that holds a folder; outside git, the project that has `.modegate`."""
    above = worktrees_above(folder)
    user = os.path.realpath(os.path.expanduser("~"))
    repositories = (path for path in above if os.path.exists(os.path.join(path, ".git")))
    projects = (p for p in above if p != user and os.path.isdir(os.path.join(p, ".modegate")))
    return next(repositories, None) or next(projects, above[0])


def in_git(root: str | os.PathLike[str]) -> bool:
    return os.path.exists(os.path.join(root, ".git"))
