"""Shipping this machine's runs to a team's store. A run's new events arrive whole or not at all."""

import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import psycopg

from orchestrator.audit.team import database, indexing
from orchestrator.audit.team.database import Connection
from orchestrator.audit.verifying.checker import Checker
from orchestrator.audit.verifying.legality import Broken, require
from orchestrator.errors import Refused, StoreDamaged
from orchestrator.journal.chain import GENESIS, Event, canonical
from orchestrator.journal.events import RunArrived
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import ListedRun, LocalRecords, Records

PATIENCE = 30.0  # seconds to wait for a server that went away during a sync
_PAUSE = 0.25
_REWRITTEN = (
    "Two copies of it have both carried on, or its history was rewritten or restored from a "
    "backup: the team's copy"
)


@dataclass
class SyncResult:
    sent: dict[str, int] = field(default_factory=dict)  # run -> events
    unchanged: int = 0
    refused: dict[str, str] = field(default_factory=dict)  # run -> why


def sync(
    local: Records, url: str, chosen: Filter, progress: Callable[[str], None] = lambda text: None
) -> SyncResult:
    """A run that is refused does not hold up the others."""
    result, pending = SyncResult(), local.runs(chosen)
    reached, deadline = False, None
    while True:
        left = len(pending)
        try:
            with database.connect(url) as connection:
                reached = True
                database.set_up(connection)
                _ship_all(connection, local, pending, result)
                indexing.catch_up(connection)
            return result
        except psycopg.Error as error:
            if not (reached and isinstance(error, psycopg.OperationalError)):
                raise database.as_store_error(error) from error
            if deadline is None or len(pending) < left:
                progress("The connection was lost. Trying again...")
                deadline = time.monotonic() + PATIENCE
            elif time.monotonic() > deadline:
                raise database.as_store_error(error) from error
            time.sleep(_PAUSE)


def send_one(home: str, url: str, run_id: str) -> None:
    """Sends one run now, or raises. Somebody waits, so it neither retries nor queues for long."""
    result = SyncResult()
    try:
        with LocalRecords(home) as local, database.connect(url) as connection:
            connection.execute("SET lock_timeout = '5s'")
            database.set_up(connection)
            _ship_all(connection, local, [local.find(run_id)], result)
    except psycopg.Error as error:
        raise database.as_store_error(error) from error
    if why := result.refused.get(run_id):
        raise Refused(why)


def _ship_all(
    connection: Connection, local: Records, pending: list[ListedRun], result: SyncResult
) -> None:
    """Sends the oldest first. Each run then leaves `pending`, so that a retry skips it."""
    ids = [run.id for run in pending]
    heads: dict[str, str] = dict(
        connection.execute("SELECT id, head FROM runs WHERE id = ANY(%s)", [ids]).fetchall()
    )
    while pending:
        run = pending[-1]
        try:
            if heads.get(run.id) != run.head and (added := _ship(connection, local, run)):
                result.sent[run.id] = added
            else:
                result.unchanged += 1
        except (Broken, StoreDamaged) as error:
            result.refused[run.id] = str(error)
        except (psycopg.errors.RaiseException, psycopg.DataError) as error:
            cause = error.diag.message_primary or error
            result.refused[run.id] = f"The server refused it: {cause}."
        pending.pop()


def _ship(connection: Connection, local: Records, run: ListedRun) -> int:
    with connection.transaction():
        database.lock(connection, run.id)
        found = connection.execute("SELECT seq, head FROM runs WHERE id = %s", [run.id]).fetchone()
        seq, head = found or (0, GENESIS)
        if not found:
            task = "" if run.from_prompt else run.task.replace("\0", "")
            origin = (run.id, run.root, run.workflow, task, run.started)
            connection.execute(
                "INSERT INTO origins (id, root, workflow, task, started, machine) "
                "VALUES (%s, %s, %s, %s, %s, %s)",
                [*origin, socket.gethostname()],
            )
        checker, held = Checker(), list[Event]()
        record = _until_last_arrivals(local.events(run.id), held)
        with connection.cursor().copy("COPY events FROM STDIN") as copy:
            for e in _checked_after(record, checker, seq, head):
                actor, data = database.escaped(e.actor), canonical(e.data)
                copy.write_row((run.id, e.seq, e.type, e.time, actor, data, e.prev, e.hash))
        if checker.seq < seq and _went_on_elsewhere(connection, run.id, checker.head):
            return 0
        require(checker.seq >= seq, f"{_REWRITTEN} has {seq} events, and this one {checker.seq}.")
        state, last = checker.run, held[-1].hash if held else checker.head
        if state is None or (state.id, last) != (run.id, run.head):
            raise Broken(f"Its events stop at {checker.seq}, which is not the head in the index.")
        if checker.seq > seq:
            closed = checker.closing and checker.closing.time
            connection.execute(
                "INSERT INTO heads VALUES (%s, %s, %s, %s, %s, %s, %s)",
                [run.id, checker.seq, checker.head, state.state, state.place, run.updated, closed],
            )
    return checker.seq - int(seq)


def _checked_after(
    record: Iterator[Event], checker: Checker, seq: int, head: str
) -> Iterator[Event]:
    """The events after `seq`, the last one that the team has, whose hash is `head`.

    The earlier events are checked too, and must end in that hash.
    """
    for event in record:
        checker.feed(event)
        if event.seq == seq:
            require(event.hash == head, f"{_REWRITTEN} differs at or before event {seq}.")
        elif event.seq > seq:
            yield event


def _until_last_arrivals(record: Iterator[Event], held: list[Event]) -> Iterator[Event]:
    """A copy that was only unpacked must not shut out the one that carries on."""
    for event in record:
        held.append(event)
        if not isinstance(event, RunArrived):
            yield from held
            held.clear()


def _went_on_elsewhere(connection: Connection, run: str, head: str) -> bool:
    """Whether the team's copy has this one's events, and then an arrival from its pack."""
    query = "SELECT 1 FROM events WHERE run = %s AND prev = %s AND type = %s"
    return bool(connection.execute(query, [run, head, RunArrived.TYPE]).fetchone())
