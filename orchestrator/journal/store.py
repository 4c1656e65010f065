"""The SQLite store. An event is on disk when its transaction ends (G8)."""

from __future__ import annotations

import json
import os
import sqlite3
import time

from orchestrator.errors import BadInput, StoreDamaged, StoreError, StoreTooNew
from orchestrator.journal.chain import FORMAT, GENESIS, Event, canonical, now
from orchestrator.journal.home import journal_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

# Below every host's hook time-out, so that a locked store gives our refusal and not theirs.
LOCK_WAIT = 10.0
SHORT_LOG = 256 * 1024  # bytes; whoever opens the store next has to read them
_RUN = "SELECT id, root, session, workflow, state, position, closed, seq, head FROM runs"
_EVENTS = "SELECT seq, type, time, actor, data, prev, hash FROM events"


class RunRow:
    """A run's line in the index of runs. `position` is what the hook needs of its state."""

    __slots__ = ("closed", "head", "id", "position", "root", "seq", "session", "state", "workflow")

    def __init__(self, row: Sequence[Any]) -> None:
        self.id: str = row[0]
        self.root: str = row[1]
        self.session: str | None = row[2]
        self.workflow: str | None = row[3]
        self.state: str = row[4]
        self.position: dict[str, Any] = json.loads(row[5])
        self.closed: str | None = row[6]
        self.seq: int = row[7]
        self.head: str = row[8]


class Store:
    """One connection, opened on first use, for one thread at a time."""

    def __init__(self, home: str) -> None:
        self.home = home
        self.path = journal_path(home)
        self._db: sqlite3.Connection | None = None

    def close(self, *, lazily: bool = False) -> None:
        """`lazily` leaves a short write-ahead log for a later close to fold into the main file.

        Commits are durable in the log. Folding it in and making a new one takes three more syncs,
        which is too much to pay on every tool call.
        """
        db, self._db = self._db, None
        if db:
            reader = self._last_out() if lazily else None
            db.close()
            if reader:
                reader.close()

    def _last_out(self) -> sqlite3.Connection | None:
        """The last connection to close folds the log in, unless it is read-only."""
        escaped = self.path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")
        try:
            if os.path.getsize(self.path + "-wal") < SHORT_LOG:
                reader = sqlite3.connect(f"file:{escaped}?mode=ro", uri=True)
                reader.execute("PRAGMA user_version").fetchall()
                return reader
        except (OSError, sqlite3.Error):
            pass  # closing in the ordinary way is only slower
        return None

    def transaction(self) -> _Transaction:
        """Takes the write lock at once, so that what is read inside still holds at the commit."""
        return _Transaction(self)

    def execute(self, sql: str, *values: object) -> list[Any]:
        return list(self.stream(sql, *values))

    def stream(self, sql: str, *values: object) -> Iterator[Any]:
        try:
            # `yield from` would close an abandoned cursor, which fails once the store has closed.
            for row in self._connection().execute(sql, values):  # noqa: UP028
                yield row
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

    def append(
        self, run: str, type: str, actor: str, data: dict[str, Any], at: str | None = None
    ) -> Event:
        """Add an event to an open run. Call it inside a transaction."""
        heads = self.execute("SELECT seq, head FROM runs WHERE id = ? AND closed IS NULL", run)
        if not heads:
            raise StoreError(f"Run {run} has closed. See how with `modegate show {run}`.")
        seq, prev = heads[0]
        event = Event(seq + 1, type, at or now(), actor, data, prev)
        row = (run, event.seq, type, event.time, actor, canonical(data), prev, event.hash)
        self.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        self.execute(
            "UPDATE runs SET seq = ?, head = ?, updated = ? WHERE id = ?",
            *(event.seq, event.hash, event.time, run),
        )
        return event

    def events(self, run: str, after: int = 0, *, routine: bool = True) -> Iterator[Event]:
        """A run's events in order. Without `routine`, allowed calls are left out."""
        source = "WHERE" if routine else "INDEXED BY notable WHERE type <> 'call.allowed' AND"
        query = f"{_EVENTS} {source} run = ? AND seq > ? ORDER BY seq"
        for seq, type, at, actor, data, prev, hash in self.stream(query, run, after):
            try:
                yield Event(seq, type, at, actor, json.loads(data), prev, hash)
            except ValueError as error:
                raise self.damaged(f"event {seq} of run {run} is not JSON") from error

    def add_run(
        self, run: str, root: str, session: str | None, workflow: str | None, task: str
    ) -> None:
        started = now()
        self.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, 'active', '{}', ?, ?, NULL, 0, ?)",
            *(run, root, session, workflow, task, started, started, GENESIS),
        )

    def runs(self, condition: str, *values: object) -> list[RunRow]:
        try:
            return [RunRow(row) for row in self.execute(f"{_RUN} WHERE {condition}", *values)]
        except ValueError as error:
            raise self.damaged("a run's position is not JSON") from error

    def run(self, run: str) -> RunRow | None:
        return next(iter(self.runs("id = ?", run)), None)

    def find(self, prefix: str) -> RunRow:
        """The run that an id, or the start of one, names."""
        found = self.runs("id >= ? AND id < ? LIMIT 6", prefix, prefix + "\U0010ffff")
        require_one(prefix, [row.id for row in found])
        return found[0]

    def damaged(self, cause: object) -> StoreDamaged:
        return StoreDamaged(
            f"The journal {self.path} is damaged: {cause}. Restore it from a backup, or have a "
            "person run `modegate abort`, which keeps the damaged file and releases this worktree."
        )

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            os.makedirs(self.home, mode=0o700, exist_ok=True)
            db = sqlite3.connect(
                self.path, timeout=LOCK_WAIT, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(db)
            except BaseException:
                db.close()
                raise
            self._db = db
        return self._db

    def _prepare(self, db: sqlite3.Connection) -> None:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise StoreTooNew(
                f"The journal {self.path} has format {version}, and this Modegate reads up to "
                f"{FORMAT}. It was left untouched. Upgrade Modegate, or take its hooks out with "
                "`modegate uninstall`."
            )
        db.execute("PRAGMA synchronous = FULL")
        if version == 0:
            _create(db)

    def _explain(self, error: Exception) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            fix = "Try again; if it lasts, end the process that holds it open."
        elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            fix = "Free some space on that disk, then try again."
        elif name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")) or isinstance(error, OSError):
            fix = "Make it and its folder writable, or set MODEGATE_HOME to a folder that is."
        else:
            return self.damaged(error)
        return StoreError(f"The journal {self.path} cannot be used: {error}. {fix}")


def require_one(prefix: str, ids: Sequence[str]) -> None:
    """`ids` are those that start with what a person typed for a run."""
    if not ids:
        raise BadInput(f"No run has an id that starts with '{prefix}'. See `modegate runs`.")
    if len(ids) > 1:
        listed = ", ".join(ids)
        raise BadInput(f"'{prefix}' starts several runs' ids: {listed}. Give more of the id.")


def _create(db: sqlite3.Connection) -> None:
    from orchestrator.journal.schema import STATEMENTS

    # SQLite does not wait for the lock when the journal mode changes, and first uses can race.
    deadline = time.monotonic() + LOCK_WAIT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    db.execute("BEGIN IMMEDIATE")
    if db.execute("PRAGMA user_version").fetchone()[0] == 0:
        for statement in STATEMENTS:
            db.execute(statement)
    db.execute("COMMIT")


class _Transaction:
    """A transaction inside another is part of it."""

    __slots__ = ("outermost", "store")

    def __init__(self, store: Store) -> None:
        self.store = store

    def _open(self) -> bool:
        return self.store._db is not None and self.store._db.in_transaction

    def __enter__(self) -> None:
        self.outermost = not self._open()
        if self.outermost:
            self.store.execute("BEGIN IMMEDIATE")

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not self.outermost:
            return
        try:
            if failure is None:
                self.store.execute("COMMIT")
        finally:
            if self._open():
                self.store.execute("ROLLBACK")
