"""Keeps an open run with its worktree when the folder is renamed or moved."""

from __future__ import annotations

import os

from orchestrator.engine.run import markers
from orchestrator.engine.run.anchors import Anchor
from orchestrator.journal import events
from orchestrator.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from orchestrator.journal.store import RunRow, Store


def catch_up(store: Store, folders: Iterable[str], session: str | None = None) -> None:
    """Follow the runs that have come to these folders or left them, and the session's own."""
    folders = list(folders)
    above = [path for folder in folders for path in roots.worktrees_above(folder)]
    runs = [row.id for path in above for row in store.open_runs(path)]
    runs += [run for run, _ in store.joined(session)] if session else []
    try:
        runs += markers.marked_runs(store.home, None, folders, every=True)
    except FileNotFoundError:
        pass  # a restored journal has no markers yet
    for run in dict.fromkeys(runs):
        follow(store, run, above)


def follow(store: Store, run: str, folders: Sequence[str] = ()) -> bool:
    """Record where a run's worktree is now. False if the run is open and that is not known."""
    row = store.run(run)
    if row is None or row.closed or row.paused or markers.is_released(store.home, run):
        return True
    anchor = Anchor(store.home, run)
    in_place = anchor.is_at(row.root) and markers.is_anchored(store.home, row)
    if in_place and not (folders and anchor.has_come_to(folders)):
        return True
    if not _locate(anchor, row, folders) and is_gone(row):
        return False
    with store.transaction():
        row = store.run(run)  # another process may have been first
        return row is None or bool(row.closed) or row.paused or _settle(store, row, folders)


def anchor_at(home: str, run: str, root: str) -> None:
    Anchor(home, run).fix(root)
    markers.mark(home, run, markers.inode_key(root))


def is_gone(row: RunRow) -> bool:
    return row.displaced or not os.path.isdir(row.root)


def cut_off(root: str) -> str | None:
    """What to say of a linked worktree whose repository was moved, which git does not follow."""
    shared = roots.main_repository(root)
    if not shared or os.path.isdir(shared):
        return None
    return (
        f"The repository that {root} is a worktree of is gone from {shared}. If it was moved, a "
        f"person runs `git worktree repair '{root}'` in its new place."
    )


def missing(row: RunRow) -> str:
    """What to say when `follow` finds nothing."""
    return (
        f"The folder of run {row.id} is gone from {row.root}. If it was moved, a person runs "
        "`modegate status` in its new place, and the run goes on there. If it was deleted, "
        f"`modegate abort {row.id}` ends the run."
    )


def _locate(anchor: Anchor, row: RunRow, folders: Sequence[str]) -> str | None:
    if anchor.roots:
        return anchor.locate(row.root, folders)
    # An earlier version opened the run, or the journal was restored. The path is all that we have.
    return None if is_gone(row) else os.path.realpath(row.root)


def _settle(store: Store, row: RunRow, folders: Sequence[str]) -> bool:
    root = _locate(Anchor(store.home, row.id), row, folders)
    if root and row.session is None and (other := store.worktree_run(root)) and other.id != row.id:
        if _locate(Anchor(store.home, other.id), other, ()) == root:
            root = None  # a copy that has a run of its own keeps that one
        else:
            _displace(store, other)
    if root is None:
        if not is_gone(row):
            _displace(store, row)
        return False
    if root != row.root:
        store.append(row.id, events.ENGINE, events.RunRelocated(root=root))
    store.move_run(row.id, root)
    if row.session is None:
        markers.mark(store.home, row.id, root)
        markers.unmark_other_roots(store.home, row.id, root)
    anchor_at(store.home, row.id, root)
    return True


def _displace(store: Store, row: RunRow) -> None:
    """Free a run's path for the folder that is there now. The run stays open, to be found later."""
    if (anchor := Anchor(store.home, row.id)).roots:
        anchor.save(displaced=True)
    key = store.displace_run(row)
    if row.session is None:
        markers.mark(store.home, row.id, key)
        markers.unmark_other_roots(store.home, row.id, key)
