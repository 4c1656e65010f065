"""Writing a run to a pack. The run itself stays as it is."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.audit.exports import write_jsonl
from orchestrator.engine.driver.folder import RunFolder
from orchestrator.engine.moves import commands
from orchestrator.engine.moves.base import made_commits
from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, Refused
from orchestrator.journal.store import RunRow
from orchestrator.packs import file as pack_file
from orchestrator.policy.paths import RunPaths
from orchestrator.worktree.travel import cargo
from orchestrator.worktree.tree import Worktree


def pack(engine: Engine, row: RunRow, file: Path) -> list[str]:
    """Packs an open run that nothing is driving. Returns its files that may hold secrets."""
    if not row.workflow:
        raise BadInput(f"Run {row.id} is a bare mode. Only a workflow's run can be packed.")
    with (folder := RunFolder(engine.home, row.id)).held():
        run = commands.catch_up(engine, engine.ledger.load(row.id))
        run.require_not_paused()
        if run.flow.running:
            raise Refused(commands.busy(run.flow.running).message)
        worktree = worktree_of(engine, run)
        if not (run.started.upstream and worktree.exact):
            raise Refused(f"Run {run.id} was begun by Modegate 0.1.0, and must be finished here.")
        _keep_out_of_the_change(worktree, run, file)
        # A command may hold a secret, or name a path of this machine.
        options = asdict(folder.options()) | {"agent_command": None}
        manifest = write(engine, run, worktree, file, options)
    paths = RunPaths(run.root, engine.home, run.snapshot["config"])
    changed = {
        path
        for tree in manifest.git.trees
        for path, content in worktree.changes(manifest.git.base, tree).items()
        if content
    }
    return sorted(path for path in changed if paths.secret(f"{run.root}/{path}"))


def write(
    engine: Engine,
    run: Run,
    worktree: Worktree,
    file: Path,
    options: dict[str, Any],
    stop: pack_file.Stop | None = None,
    lent: Sequence[Path] = (),
) -> pack_file.Manifest:
    """`lent` are more folders of git objects, which may have trees that `worktree` has lost."""
    made, row = made_commits(worktree.history, run), engine.store.find(run.id)
    commits = [run.base.first["commit"], run.started.commit, *made["own"]]
    with TemporaryDirectory(prefix="modegate-") as name:
        folder = Path(name)
        loaded = cargo.load(
            worktree, run.base.commit, filter(None, commits), _trees(run), folder, lent
        )
        with open(folder / pack_file.RECORD, "w", encoding="utf-8", newline="") as stream:
            write_jsonl((e for e in engine.store.events(run.id) if e.seq <= row.seq), stream)
        manifest = pack_file.Manifest(
            run=run.id,
            seq=row.seq,
            head=row.head,
            git=loaded,
            made=dict(made),
            options=options,
            stop=stop,
        )
        pack_file.write(file, manifest, folder, engine.home)
    return manifest


def _trees(run: Run) -> set[str]:
    """Those that gates or approvers will compare with, and those that other clones were left at."""
    approved = (result.tree for result in run.results if result.kind == "approval")
    left_at = (arrival.tree for arrival in run.arrivals)
    return {*run.remembered_trees(), run.base.first["tree"], run.started.tree, *approved, *left_at}


def _keep_out_of_the_change(worktree: Worktree, run: Run, file: Path) -> None:
    if not (place := file.resolve()).is_relative_to(run.root) or place.is_dir():
        return
    path = place.relative_to(run.root).as_posix()
    if path in worktree.entries(worktree.fingerprint()):
        raise BadInput(f"{path} is one of the run's own files. Give the pack another name.")
    worktree.leave_out({path: ""})
