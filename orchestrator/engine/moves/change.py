"""A run's change: what differs between its base and the worktree."""

from pathlib import Path

from orchestrator.engine.moves.isolation import planned_paths
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.first_files import noting
from orchestrator.engine.run.state import Run
from orchestrator.journal import events
from orchestrator.worktree.tree import Worktree


def worktree_of(engine: Engine, run: Run) -> Worktree:
    planned = planned_paths(path for unit in run.units for path in unit["files"])
    return Worktree(Path(run.root), engine.scratch(run.id), run.leftovers, planned)


def measured(run: Run, worktree: Worktree, tree: str) -> events.ChangeNoted | None:
    """The change's paths and line counts, unless the record has these already."""
    noted = (run.change.base_tree, run.change.tree) if run.change else (run.base_tree,) * 2
    if not (tree and run.workflow) or noted == (run.base_tree, tree):
        return None
    return noting(worktree, run.base_tree, tree)
