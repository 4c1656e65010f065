"""A run's change, for `modegate diff` and `mode(diff)`."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.moves.statement import predicate_of
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.errors import CannotCheck
from orchestrator.journal.masking import mask
from orchestrator.journal.shapes import ChangedFile
from orchestrator.policy.paths import RunPaths
from orchestrator.worktree.git import GITLINK, content_id
from orchestrator.worktree.roots import in_git
from orchestrator.worktree.tree import Worktree

_NEXT_FILE = re.compile(r"^(?=diff --git )", re.M)
_ALL = slice(None)


@dataclass(frozen=True)
class Diff:
    base: str | None  # a commit
    files: Sequence[ChangedFile]
    patch: str | None  # masked; None if the content is no longer at hand
    withheld: Sequence[str] = ()  # the files that the patch leaves out, as they may not be read

    def within(self, size: int) -> tuple[str, bool]:
        """The whole files of the patch that fit, or else its start; and whether that is all."""
        patch = self.patch or ""
        if len(patch) <= size:
            return patch, True
        ends = [found.start() for found in _NEXT_FILE.finditer(patch, 1, size)]
        return patch[: ends[-1] if ends else size], False


def of_worktree(
    engine: Engine,
    run: Run,
    below: str = "",
    may_read: Callable[[str], bool] = lambda path: True,
    window: slice = _ALL,
) -> Diff:
    """The change as it stands. `below` narrows it to one file or folder.

    The patch is of the files in `window` alone.
    """
    worktree = worktree_of(engine, run)
    tree = worktree.fingerprint()
    files = [
        file
        for file in worktree.line_counts(run.base_tree, tree)
        if not below or f"{file['path']}/".startswith(f"{below.rstrip('/')}/")
    ]
    return _with_patch(engine, run, worktree, (run.base_tree, tree), files, may_read, window)


def of_record(engine: Engine, run: Run, window: slice = _ALL) -> Diff:
    """The change as it was last recorded, with its patch if this repository has what was sealed."""
    listed = Diff(run.base.commit, run.change.files if run.change else [], None)
    root = next(filter(in_git, (Path(run.root), engine.root)), None)
    if not (run.seal and root):
        return listed
    sealed = predicate_of(run.seal.envelope)
    changes = sealed["changes"]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            worktree = Worktree(root, Path(scratch))
            worktree.fingerprint()  # which has the files that are not committed yet
            base = worktree.entries(run.base.commit) if run.base.commit else {}
            ids = [content_id(e) for e in changes.values() if e and not e.startswith(GITLINK)]
            if len(worktree.reader.existing(ids)) < len(ids):
                return listed
            final = {path: entry for path, entry in (base | changes).items() if entry}
            trees = worktree.compose(base), worktree.compose(final)
            # The record of a run of 0.1.0 has no list.
            files = listed.files if run.change else worktree.line_counts(*trees)
            return _with_patch(engine, run, worktree, trees, files, lambda path: True, window)
        except CannotCheck:
            return listed


def _with_patch(
    engine: Engine,
    run: Run,
    worktree: Worktree,
    trees: tuple[str, str],
    files: Sequence[ChangedFile],
    may_read: Callable[[str], bool],
    window: slice,
) -> Diff:
    run_paths = RunPaths(run.root, engine.home, run.snapshot["config"])
    paths = {file["path"] for file in files[window]}
    withheld = {p for p in paths if run_paths.secret(f"{run.root}/{p}") or not may_read(p)}
    shown = paths - withheld
    old, new = (
        worktree.compose({p: e for p, e in worktree.entries(tree).items() if p in shown})
        for tree in trees
    )
    return Diff(run.base.commit, files, mask(worktree.diff(old, new)), sorted(withheld))
