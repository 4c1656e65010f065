"""A throwaway repository, such as the one that `modegate demo` works in."""

from pathlib import Path

from orchestrator.worktree.git import Git


def create_repository(root: Path, *, name: str, email: str, message: str) -> None:
    """Makes `root` a repository, with all of its files in a first commit by that person."""
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email}
    git = Git(root, env={**author, "GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email})
    git("init", "--quiet")
    git("add", "--all")
    git("commit", "--quiet", "--message", message)
