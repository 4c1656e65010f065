"""Writing a run to a pack. The run itself stays as it is."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.audit.exports import write_jsonl
from orchestrator.engine.driver.folder import RunFolder
from orchestrator.engine.moves import commands
from orchestrator.engine.moves.base import made_commits
from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.run.closing import tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.wording import few
from orchestrator.journal import events
from orchestrator.journal.store import RunRow
from orchestrator.packs import file as pack_file
from orchestrator.packs import left_behind, readiness
from orchestrator.policy.paths import RunPaths
from orchestrator.worktree.roots import in_git
from orchestrator.worktree.travel import cargo, drafts
from orchestrator.worktree.tree import Worktree


def pack(engine: Engine, row: RunRow, file: Path) -> list[str]:
    """Returns what the person should know of the pack."""
    with (_as_finished if row.state == "finished" else at_rest)(engine, row) as run:
        worktree = worktree_of(engine, run)
        _keep_out_of_the_change(worktree, run, file)
        # A command may hold a secret, or name a path of this machine.
        options = asdict(RunFolder(engine.home, run.id).options()) | {"agent_command": None}
        manifest = write(engine, run, worktree, file, options)
        left_behind.note(engine.home, engine.store.find(run.id))
        return warnings(engine, run, manifest)


@contextmanager
def at_rest(engine: Engine, row: RunRow) -> Iterator[Run]:
    """A run that can be packed, and that no driver can take until the block ends."""
    if not row.workflow:
        raise BadInput(f"Run {row.id} is a bare mode. Only a workflow's run can be packed.")
    if row.closed:
        raise Refused(f"Run {row.id} is already {row.state}. See `modegate show {row.id}`.")
    with RunFolder(engine.home, row.id).held():
        run = commands.catch_up(engine, engine.ledger.load(row.id))
        run.require_not_paused()
        if run.flow.running:
            raise Refused(commands.busy(run.flow.running).message)
        if not (run.started.upstream and worktree_of(engine, run).exact):
            raise Refused(f"Run {run.id} was begun by Modegate 0.1.0, and must be finished here.")
        drafts.settle(worktree_of(engine, run))
        yield run


@contextmanager
def _as_finished(engine: Engine, row: RunRow) -> Iterator[Run]:
    """A closed run has lost its trees, so its change is read from the worktree again."""
    run = engine.ledger.load(row.id)
    moves = [e for e in engine.store.events(run.id) if isinstance(e, events.TransitionFired)]
    with RunFolder(engine.home, run.id).held():
        try:
            if not (run.started.upstream and in_git(Path(run.root))) or (
                worktree_of(engine, run).fingerprint() != moves[-1].tree
            ):
                raise Refused(
                    f"Run {run.id} is finished, and the files in {run.root} are no longer as it "
                    f"left them. Put them back, or take its record with `modegate export {run.id}`."
                )
            yield run
        finally:
            tidy(engine.home, run.id)


def warnings(
    engine: Engine, run: Run, manifest: pack_file.Manifest, shared: Collection[str] = ()
) -> list[str]:
    """What the `shared` trees hold is no news: the pack's readers have those already."""
    worktree, trees = worktree_of(engine, run), {*manifest.git.trees}

    def held(trees: set[str]) -> set[tuple[str, str]]:
        return {row for tree in trees for row in worktree.changes(manifest.git.base, tree).items()}

    paths = RunPaths(run.root, engine.home, run.snapshot["config"])
    news = {path for path, content in held(trees) - held(trees.intersection(shared)) if content}
    secret = sorted(path for path in news if paths.secret(f"{run.root}/{path}"))
    told = f"The pack has these files, which may hold secrets: {', '.join(few(secret))}."
    return [told] if secret else []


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
    unmerged = drafts.of(worktree)
    trees = _trees(run).union(*unmerged.values())
    with TemporaryDirectory(prefix="modegate-") as name:
        folder = Path(name)
        loaded = cargo.load(worktree, run.base.commit, filter(None, commits), trees, folder, lent)
        with open(folder / pack_file.RECORD, "w", encoding="utf-8", newline="") as stream:
            write_jsonl((e for e in engine.store.events(run.id) if e.seq <= row.seq), stream)
        manifest = pack_file.Manifest(
            run=run.id,
            seq=row.seq,
            head=row.head,
            git=loaded,
            made=dict(made),
            options=options,
            drafts=unmerged,
            cannot_run=sorted(readiness.lacking(run)),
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
