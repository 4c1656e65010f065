"""The connection to the SQLite file. What a transaction wrote is on disk when it ends (G8)."""

from __future__ import annotations

import os
import sqlite3
import time

from orchestrator.errors import StoreDamaged, StoreError, StoreTooNew
from orchestrator.journal.chain import FORMAT
from orchestrator.journal.home import journal_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# Shorter than every host's hook time-out, so a locked store gives our refusal and not theirs.
LOCK_WAIT = 10.0
SHORT_LOG = 256 * 1024  # bytes; whoever opens the store next has to read them


class Database:
    """One connection, opened on first use, for one thread at a time."""

    def __init__(self, home: str) -> None:
        self.home = home
        self.path = journal_path(home)
        self._db: sqlite3.Connection | None = None
        self._after_commit: list[Callable[[], None]] = []

    def close(self, *, lazily: bool = False) -> None:
        """`lazily` leaves a short write-ahead log for a later close to fold into the main file.

        Commits are durable in the log. Folding it in and making a new one takes three more syncs,
        which is too much to pay on every tool call.
        """
        db, self._db = self._db, None
        if db:
            reader = self._log_keeper() if lazily else None
            db.close()
            if reader:
                reader.close()

    def _log_keeper(self) -> sqlite3.Connection | None:
        """A read-only connection to close last, as only a writable one folds the log in."""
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

    def after_commit(self, action: Callable[[], None]) -> None:
        """Does this once the open transaction is on disk, and never if it is rolled back."""
        self._after_commit.append(action)

    def in_transaction(self) -> bool:
        return self._db is not None and self._db.in_transaction

    def execute(self, sql: str, *values: object) -> list[Any]:
        return list(self.stream(sql, *values))

    def stream(self, sql: str, *values: object) -> Iterator[Any]:
        try:
            # `yield from` would close an abandoned cursor, which fails once the store has closed.
            for row in self._connection().execute(sql, values):  # noqa: UP028
                yield row
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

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
    """A transaction. One that is opened inside another becomes part of the outer one."""

    __slots__ = ("database", "outermost")

    def __init__(self, database: Database) -> None:
        self.database = database

    def __enter__(self) -> None:
        self.outermost = not self.database.in_transaction()
        if self.outermost:
            self.database.execute("BEGIN IMMEDIATE")

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not self.outermost:
            return
        actions, self.database._after_commit = self.database._after_commit, []
        try:
            if failure is None:
                self.database.execute("COMMIT")
        finally:
            if self.database.in_transaction():
                self.database.execute("ROLLBACK")
        for action in actions if failure is None else ():
            action()
