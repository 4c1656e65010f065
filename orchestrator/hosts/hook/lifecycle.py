"""The start of a session and the end of a turn, the events that need the whole engine."""

import os
import time
from collections.abc import Callable
from contextlib import closing

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller, find_member, join, member_of
from orchestrator.errors import ModegateError
from orchestrator.guidance.compose import baseline
from orchestrator.hosts.protocol import MARGIN, STOP, TIMEOUTS, Event, Reply
from orchestrator.journal.store import Store

# Gates are cut short here, so that their result is recorded before the hook's own time is up.
GATE_SECONDS = TIMEOUTS[STOP] - 3 * MARGIN


def engine_for(
    caller: Caller,
    home: str,
    *,
    progress: Callable[[str], None] = lambda text: None,
    seconds: float | None = None,
) -> Engine:
    """The engine of the worktree where the session began. The agent may now be elsewhere."""
    folder = next(filter(os.path.isdir, caller.folders), None) or _after_rename(caller, home)
    deadline = None if seconds is None else time.monotonic() + seconds
    return Engine(folder, home, progress=progress, deadline=deadline)


def _after_rename(caller: Caller, home: str) -> str:
    """The folder to work in, when the host names only folders that are gone."""
    with closing(Store(home)) as store:
        member = member_of(store, caller)
    if member is None:
        return caller.cwd
    return home if member.adrift else member.row.root  # a person can end the run from anywhere


def start_default(caller: Caller, home: str) -> Reply:
    from orchestrator.engine import default_workflow

    try:
        with engine_for(caller, home) as engine:
            run = default_workflow.start_default(engine, caller)
    except ModegateError as error:
        said = f"Modegate could not start the default workflow, so nothing is enforced. {error}"
        return Reply(notice=said, context=f"{said}\nTell the person before you do anything else.")
    if not (run and run.workflow):
        return Reply()
    return Reply(notice=f"Modegate started the {run.workflow['name']} workflow, as run {run.id}.")


def inherit_mode(caller: Caller, predecessor: str, home: str) -> None:
    """Make the caller a member of the run that governed the session which it replaces."""
    with engine_for(caller, home) as engine, engine.store.transaction():
        member = find_member(engine.store, Caller(predecessor, caller.cwd))
        if member and not find_member(engine.store, caller):
            join(engine.store, member.row.id, caller)


def baseline_text(caller: Caller, home: str) -> str:
    """The guidance that the config gives an agent even when no mode is on."""
    with engine_for(caller, home) as engine:
        return baseline(engine.catalog().for_mode(None))


def check_stop(event: Event, caller: Caller, home: str) -> Reply:
    from orchestrator.engine.stops import on_stop

    with engine_for(caller, home, seconds=GATE_SECONDS) as engine:
        reason = on_stop(engine, caller, event.text or None, can_hold=event.can_hold)
    # Some hosts send this back as a prompt, so it must never read as a command.
    return Reply(block=f"Modegate: {reason}" if reason else "")
