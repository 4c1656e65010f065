"""What the hook needs from a run's record, without reading the record.

None of these grows with the number of calls or of unanswered requests, apart from `was_requested`.
"""

from __future__ import annotations

import json

from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.store import EventT, Store

_COLUMNS = "seq, type, time, actor, data, prev, hash"
_OF_TYPE = "FROM events INDEXED BY by_type WHERE type <> 'call.allowed' AND type = ? AND run = ?"


def latest(store: Store, run: str, type: type[EventT], actor: str, count: int) -> list[EventT]:
    """An actor's last events of one type, the newest first."""
    condition = "actor = ? ORDER BY rowid DESC LIMIT ?"
    return _read(store, run, type, condition, actor, count)


def lacks_title(store: Store, run: str) -> bool:
    """Whether the config began the run, and no prompt has named it yet."""
    if store.execute(f"SELECT 1 {_OF_TYPE}", events.TaskNoted.TYPE, run):
        return False
    by_config = f"SELECT 1 {_OF_TYPE} AND actor = ? AND json_extract(data, '$.channel') = 'config'"
    return bool(store.execute(by_config, events.RunStarted.TYPE, run, events.ENGINE))


def granted_for_run(store: Store, run: str) -> set[str]:
    """The kinds of call that a person has granted for the rest of the run."""
    grants = _read(store, run, events.ApprovalGranted, "instr(data, ?)", '"for_run"')
    return {kind for grant in grants for kind in grant.for_run or ()}


def was_answered(store: Store, run: str, subject: str) -> bool:
    """Whether a person has ever answered a request with this subject."""
    answered = f"SELECT json_extract(data, '$.request') {_OF_TYPE}"
    query = f"SELECT 1 FROM events WHERE run = ? AND seq IN ({answered}) AND instr(data, ?)"
    answers = (events.ApprovalGranted, events.ApprovalRejected)
    return any(store.execute(query, run, answer.TYPE, run, subject) for answer in answers)


def was_requested(store: Store, run: str, subject: str) -> bool:
    query = f"SELECT 1 {_OF_TYPE} AND instr(data, ?) LIMIT 1"
    return bool(store.execute(query, events.ApprovalRequested.TYPE, run, subject))


def _read(store: Store, run: str, type: type[EventT], where: str, *values: object) -> list[EventT]:
    found = []
    query = f"SELECT {_COLUMNS} {_OF_TYPE} AND {where}"
    for seq, name, at, actor, data, prev, hash in store.execute(query, type.TYPE, run, *values):
        event = events.read_event(seq, name, at, actor, json.loads(data), prev, hash)
        if event.hash != event.true_hash():
            raise store.damaged(f"event {seq} of run {run} was changed")
        found.append(event)
    return found
