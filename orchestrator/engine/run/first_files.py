"""The worktree as a run finds it, and the base that the run begins with."""

from typing import NamedTuple

from orchestrator.errors import BadInput
from orchestrator.journal.events import ChangeNoted
from orchestrator.journal.shapes import BasePoint, Upstream
from orchestrator.worktree import address, branches, upstream
from orchestrator.worktree.carrying import Carrier
from orchestrator.worktree.tree import Worktree

MAX_NOTED = 10_000  # files of a change


class FirstFiles(NamedTuple):
    tree: str = ""
    commit: str | None = None
    dirty: tuple[str, ...] = ()
    upstream: Upstream | None = None
    base: BasePoint | None = None  # if it is not the worktree itself
    change: ChangeNoted | None = None  # from that base
    remote: str | None = None


def look_at(worktree: Worktree, target: str | None, base: str | None) -> FirstFiles:
    """With `base`, a revision, the run's base is the commit that HEAD shares with it."""
    git, head = worktree.history, worktree.head()
    noted = upstream.as_it_stands(git, target)
    if base is not None:
        if not (tip := git.commit(base) if base.isprintable() else None):
            raise BadInput(
                f"This repository has no commit or branch '{base}' to take as the base. Check the "
                "name, or run `git fetch`."
            )
        if not (fork := head and branches.merge_base(git, head, tip)):
            raise BadInput(
                f"HEAD shares no commit with '{base}', so there is no base. In a shallow clone, "
                "run `git fetch --unshallow`."
            )
        noted["tips"].append(tip)  # a person named it, so it is as good as the target
    tree = worktree.fingerprint()
    remote = address.of_remote(git) if noted["remotes"] else None
    found = FirstFiles(tree, head, tuple(worktree.dirty(tree)), noted, remote=remote)
    if base is None:
        return found
    point = BasePoint(commit=fork, tree=Carrier(worktree, tree).tree_of(fork), dirty=[])
    return found._replace(base=point, change=noting(worktree, point["tree"], tree))


def noting(worktree: Worktree, base_tree: str, tree: str) -> ChangeNoted:
    files = worktree.line_counts(base_tree, tree)
    return ChangeNoted(base_tree=base_tree, tree=tree, files=files[:MAX_NOTED], total=len(files))
