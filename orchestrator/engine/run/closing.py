"""Closing a run: signing the head of its record, and letting go of what it governed."""

import os
from pathlib import Path
from typing import Literal

from orchestrator.engine.run import markers
from orchestrator.engine.run.members import person
from orchestrator.engine.run.state import is_person
from orchestrator.errors import ModegateError, Refused
from orchestrator.journal import events
from orchestrator.journal.chain import Event, now
from orchestrator.journal.masking import mask
from orchestrator.journal.store import Store
from orchestrator.worktree import cleanup


def close(
    store: Store,
    run: str,
    outcome: Literal["finished", "aborted", "failed"],
    actor: str,
    reason: str,
    channel: str,
) -> events.RunClosed:
    """Close a run. Call this inside a transaction, and call `tidy` after the commit.

    It does not rebuild the run's state, so a person can close even a run whose record is broken.
    """
    from orchestrator.journal import signing

    row = store.run(run)
    if row is None or row.closed:
        raise Refused(f"Run {run} is already closed. See what is open with `modegate status`.")
    at, reason = now(), mask(reason)
    try:
        key = signing.public_key(store.home)
        claimed = events.RunClosed(outcome=outcome, reason=reason, channel=channel, key=key)
        claim = signing.head_claim(
            run, Event(row.seq + 1, claimed.type, at, actor, claimed.data, row.head)
        )
        signature = signing.sign(store.home, signing.HEAD_TYPE, claim)
        closed = events.RunClosed(
            outcome=outcome, reason=reason, channel=channel, key=key, signature=signature
        )
    except ModegateError as error:
        if not is_person(actor):
            raise
        # A broken key must not keep a person from closing the run (G7).
        closed = events.RunClosed(
            outcome=outcome, reason=reason, channel=channel, unsigned=str(error)
        )
    event = store.append(run, actor, closed, at)
    store.close_run(run, outcome, at)
    return event


def tidy(home: str, run: str) -> None:
    from orchestrator.journal import indexing

    markers.unmark(home, run)
    cleanup.release(Path(home, "scratch", run))
    indexing.catch_up(home)


def record_releases(store: Store) -> None:
    """Close the runs that a person left while the journal could not be written."""
    names = os.listdir(store.home) if os.path.isdir(store.home) else []
    for name in names:
        if name.startswith(markers.RELEASED):
            run = name.removeprefix(markers.RELEASED)
            with store.transaction():
                if (row := store.run(run)) and not row.closed:
                    reason = "Aborted earlier, while the journal could not be written."
                    close(store, run, "aborted", person(), reason, "cli")
            tidy(store.home, run)
            try:
                os.remove(os.path.join(store.home, name))
            except FileNotFoundError:
                pass
