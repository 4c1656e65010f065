"""Whether the files that a person would sign for are those of a commit that they have read."""

from orchestrator.cli.authoring.project import project_root
from orchestrator.errors import BadInput, Refused
from orchestrator.journal.events import ApprovalRequested
from orchestrator.worktree import committed
from orchestrator.worktree.git import Git


def require_files_of(revision: str | None, request: ApprovalRequested) -> None:
    """Git alone cannot compare them, as the tree that is signed leaves seals out."""
    if revision is None:
        return
    if not request.git_tree:
        raise BadInput(f"'{request.title}' is no named approval of files. Leave --commit out.")
    git = Git(project_root())
    if not ((git.root / ".git").exists() and (commit := git.commit(revision))):
        raise BadInput(
            f"There is no commit '{revision}' here. Fetch it, in a clone of the project."
        )
    files = committed.counted(git, git.entries(commit), exact=True)
    if (tree := committed.tree_id(files, committed.algorithm_of(commit))) != request.git_tree:
        raise Refused(
            f"Nothing was signed: the request is for tree {request.git_tree[:12]}, and {revision} "
            f"has {tree[:12]}. Have all of the run's files committed and pushed, and read them."
        )
