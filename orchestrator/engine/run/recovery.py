"""A person's way out when the journal itself is what is wrong (G7)."""

import os
import time

from orchestrator.engine.run import markers
from orchestrator.engine.run.anchors import Anchor
from orchestrator.engine.run.closing import close, tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.opening import first_event, new_id
from orchestrator.errors import StoreError
from orchestrator.journal.snapshot import Snapshot
from orchestrator.worktree import roots

_NO_DEFINITIONS: Snapshot = {
    "format": 1,
    "workflow": None,
    "modes": {},
    "library": {},
    "agents": [],
    "config": {
        "default_workflow": None,
        "gate_policy": None,
        "gates": {},
        "commands": {},
        "tools": {},
        "protect": [],
        "secrets": [],
        "sandbox": False,
        "mounts": [],
    },
}


def marked_here(engine: Engine) -> list[str]:
    """The marked runs of this worktree, and those of single sessions, whose worktree is unknown."""
    above = roots.worktrees_above(str(engine.root))
    return [
        run
        for run, keys in markers.all_marked(engine.home).items()
        if all(key in above for key in keys if os.path.isabs(key))
        or Anchor(engine.home, run).has_come_to(above)
    ]


def lost_runs(engine: Engine) -> list[str]:
    with engine.store.transaction():
        return [run for run in marked_here(engine) if engine.store.run(run) is None]


def recover(engine: Engine, cause: str, actor: str, channel: str) -> str:
    """Release this worktree from a damaged or lost journal, on a new record. Nothing is deleted."""
    store, notes = engine.store, []
    if not store.is_intact():
        store.close()
        kept = f"{store.path}.damaged-{time.time_ns()}"
        for suffix in ("-wal", "-shm", ""):
            if os.path.lexists(store.path + suffix):
                os.replace(store.path + suffix, kept + suffix)
        notes.append(f"The damaged journal is kept as {kept}.")
    lost, run, root = lost_runs(engine), new_id(), str(engine.root)
    notes.append(f"Released from {', '.join(lost) or 'no run'}, whose record cannot be read.")
    with store.transaction():
        store.add_run(run, root, run, None, "Recovery from a damaged journal")
        store.append(run, actor, first_event(run, root, _NO_DEFINITIONS, "", channel, task=cause))
        close(store, run, "aborted", actor, " ".join(notes), channel)
    for name in lost:
        tidy(engine.home, name)
    os.makedirs(markers.marker_folder(engine.home), exist_ok=True)
    return " ".join([*notes, f"This is on the record as run {run}."])


def release(engine: Engine, cause: StoreError) -> str:
    """If the disk is full or the journal is locked, release the run now and record it later."""
    runs = marked_here(engine)
    try:
        for run in runs:
            markers.release(engine.home, run)
    except OSError:
        raise StoreError(f"{cause} To take the hooks out, run `modegate uninstall`.") from cause
    if not runs:
        raise cause
    return f"{cause} Released from {', '.join(runs)}; the abort is recorded once that is mended."
