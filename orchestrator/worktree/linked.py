"""A git worktree and a branch of a run's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.errors import BadInput
from orchestrator.journal.home import WORKTREES_SUFFIX
from orchestrator.worktree.git import Git
from orchestrator.worktree.roots import in_git


def branch_of(run: str) -> str:
    return f"modegate/{run}"


@contextmanager
def new_worktree(root: Path, run: str) -> Iterator[Path]:
    """A checkout of HEAD, which is taken away again if the block fails.

    It lies beside the repository: inside, the project's own tools would find it, and under the
    state home no agent could write to it.
    """
    git = Git(root)
    if not (in_git(root) and git.commit()):
        raise BadInput(f"--worktree starts from a commit, and {root} has none. Commit first.")
    path = root.with_name(root.name + WORKTREES_SUFFIX) / run
    git("worktree", "add", "--quiet", "--no-track", "-b", branch_of(run), str(path), "HEAD")
    try:
        yield path
    except BaseException:
        git("worktree", "remove", "--force", str(path))
        git("branch", "--delete", "--force", branch_of(run))
        raise
