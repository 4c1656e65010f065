"""The work on parallel units that is not merged yet, which lies outside the run's files."""

from collections.abc import Mapping

from orchestrator.worktree import cleanup
from orchestrator.worktree.apart import Draft, Site
from orchestrator.worktree.tree import Worktree


def settle(worktree: Worktree) -> None:
    """With no driver at work: keeps the work in the worktrees that a killed one left."""
    for site in Site.all(worktree):
        site.close()


def of(worktree: Worktree) -> dict[str, Draft]:
    return {site.name: draft for site in Site.all(worktree) if (draft := site.draft())}


def replace(worktree: Worktree, drafts: Mapping[str, Draft]) -> None:
    for site in Site.all(worktree):
        site.close()
        site.discard()
    for name, draft in drafts.items():
        (worktree.scratch / cleanup.SITES / name).mkdir(parents=True)
        Site(worktree, name).keep(draft)
