"""Taking a pack's run into this clone and this machine's journal. Every check comes first."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, cast

from orchestrator.engine.driver.folder import Options, RunFolder
from orchestrator.engine.moves import sealing
from orchestrator.engine.moves.isolation import planned_paths
from orchestrator.engine.moves.organisation import require_begun_under_policy
from orchestrator.engine.run import markers, members, relocation
from orchestrator.engine.run.closing import tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import position
from orchestrator.engine.run.opening import add_rules, already_open, require_startable
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.environment import variables
from orchestrator.journal import away, events, signing
from orchestrator.journal.store import RunRow, Store
from orchestrator.packs.file import Pack
from orchestrator.worktree import branches, cleanup, reflog, remotes
from orchestrator.worktree.git import Git
from orchestrator.worktree.linked import branch_of
from orchestrator.worktree.roots import in_git
from orchestrator.worktree.travel import drafts
from orchestrator.worktree.travel.landing import Landing
from orchestrator.worktree.tree import Worktree


def options_of(pack: Pack) -> Options:
    given = pack.manifest.options
    return Options(**{f.name: given[f.name] for f in fields(Options) if f.name in given})


def unpack(
    engine: Engine,
    pack: Pack,
    actor: str,
    channel: str,
    *,
    spared: Iterable[Path] = (),
    prepare: Callable[[], None] = lambda: None,
) -> bool:
    """Returns False if the run is here already, with all that the pack has.

    `spared` are files, such as the pack itself, that are no part of the change if they lie here.
    """
    root, run = engine.root, pack.run
    if not in_git(root):
        raise BadInput(f"{root} is not a git repository. Run this in a clone of the project.")
    others = [row for row in engine.open_rows() if row.id != run.id]
    own = engine.store.run(run.id) if Path(engine.store.path).exists() else None
    if own and not _gives_way(engine, own, pack):
        return False
    if others:
        raise already_open(others[0].id, others[0].workflow)
    if not run.outcome:
        require_startable(run.snapshot, root, "")
        require_begun_under_policy(run.snapshot, root)
    places = (file.resolve() for file in spared)
    inside = [file.relative_to(root).as_posix() for file in places if file.is_relative_to(root)]
    scratch = Path(engine.home, "scratch", run.id)
    # A finished run's pack lacks the trees that it came by. A copy that was left here has some.
    left_at, lent = [each.tree for each in run.arrivals], [*scratch.glob("git/objects")]
    landing = Landing(root, pack.manifest.git, pack.folder, inside, left_at, lent)
    landing.check()

    with (folder := RunFolder(engine.home, run.id)).held():
        if not (own and own.root == str(root) and not relocation.is_gone(own)):
            cleanup.release(scratch)
        planned = planned_paths(run.planned_files() or ())
        worktree = Worktree(root, scratch, run.leftovers, planned)
        landing.land(worktree, branch_of(run.id), prepare)
        drafts.replace(worktree, pack.manifest.drafts)
        if run.outcome:
            signing.sender_key_path(engine.home, run.id).write_text(pack.key)
            away.forget(engine.home, run.id)
        with engine.store.transaction():
            _copy_record(engine.store, pack, own, str(root))
            if not run.outcome:
                _arrive(engine, pack, actor, channel)
        if folder.options() == Options():
            folder.save(options_of(pack))
    if run.seal:
        sealing.write_file(run, root)
    if run.outcome:
        tidy(engine.home, run.id)
    return True


def whereabouts(engine: Engine, run: Run) -> str:
    """The clone may have been switched to another branch."""
    branch = branches.current(Git(engine.root))
    where = f"on branch {branch}" if branch else "on a detached HEAD"
    return f"Run {run.id} and its change are now in {engine.root}, {where}."


def compare(store: Store, own: RunRow, pack: Pack) -> Literal["behind", "level", "ahead"]:
    """Where this machine's copy stands beside the pack. Refuses if both have carried on.

    A copy that has done nothing but arrive here has not carried on, so it gives way.
    """
    for ours, theirs in zip(store.events(own.id), pack.events(), strict=False):
        if ours.hash == theirs.hash:
            continue
        if all(isinstance(e, events.RunArrived) for e in store.events(own.id, ours.seq - 1)):
            return "behind"
        how = f"which is {own.state}" if own.closed else f"with `modegate run --resume {own.id}`"
        raise Refused(
            f"Two copies of run {own.id} have both carried on: at event {ours.seq} this "
            f"machine's has {ours.type}, and the pack has {theirs.type}. They cannot be joined. "
            f"Keep this one, {how}, or take the other to another clone with another MODEGATE_HOME."
        )
    lead = own.seq - pack.manifest.seq
    return "ahead" if lead > 0 else "behind" if lead else "level"


def _gives_way(engine: Engine, own: RunRow, pack: Pack) -> bool:
    """Whether the pack is to take the place of this machine's copy of the run."""
    if (standing := compare(engine.store, own, pack)) == "behind":
        return True
    if own.closed or (own.root == str(engine.root) and not relocation.is_gone(own)):
        return False
    if standing == "ahead":
        raise Refused(
            f"Run {own.id} has gone on in {own.root} since this pack was written. Carry on there "
            f"with `modegate run --resume {own.id}`, or pack it again."
        )
    return True


def _copy_record(store: Store, pack: Pack, own: RunRow | None, root: str) -> None:
    run, now = pack.run, store.run(pack.run.id)
    if (now and now.head) != (own and own.head):
        raise Refused(f"Run {run.id} went on here while the pack was read. Try again.")
    if not run.outcome:
        members.require_no_lost_run(store, None, [root])
    if (other := store.worktree_run(root)) and other.id != run.id:
        raise already_open(other.id, other.workflow)
    store.remove_run(run.id)  # the pack has all that it did
    store.add_run(run.id, root, None, run.started.workflow, run.task, run.started.time)
    add_rules(store, run.id, run.snapshot)
    for event in pack.events():
        store.append(run.id, event.actor, cast(Any, event), event.time)  # it gets the same hash
    if run.outcome:
        store.save_position(run.id, run.state, position(run))
        store.close_run(run.id, run.outcome, event.time)
        store.move_run(run.id, run.root)


def _arrive(engine: Engine, pack: Pack, actor: str, channel: str) -> None:
    run, root, git = pack.run.id, str(engine.root), Git(engine.root)
    arrived = events.RunArrived(
        root=root,
        channel=channel,
        key=pack.key,
        tree=pack.manifest.git.tree,
        branch=branches.current(git),
        mark=reflog.mark(git),
        remotes=remotes.addresses(git),
        made=pack.manifest.made_commits,
    )
    markers.unmark(engine.home, run)
    markers.mark(engine.home, run, root)
    relocation.anchor_at(engine.home, run, root)
    with engine.ledger.writing(run) as entry:
        entry.add(actor, arrived)
    variables.remember(engine.scratch(run))
