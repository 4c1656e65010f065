"""This machine's journal: every statement that the engine runs on it."""

from __future__ import annotations

import json

from orchestrator.errors import BadInput, StoreDamaged, StoreError, UnknownRun
from orchestrator.journal.chain import GENESIS, canonical, now
from orchestrator.journal.database import Database
from orchestrator.journal.events import read_event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any, TypeVar

    from orchestrator.journal.chain import Event
    from orchestrator.journal.shapes import Position
    from orchestrator.journal.snapshot import Snapshot
    from orchestrator.journal.typed import TypedEvent

    EventT = TypeVar("EventT", bound=TypedEvent)

_RUN = "SELECT id, root, session, workflow, state, position, closed, seq, head FROM runs"
_EVENTS = "SELECT seq, type, time, actor, data, prev, hash FROM events"
# Follows the root of a run whose path another folder has taken, so that no lookup by path finds it.
DISPLACED = "//displaced-"
# With its id, a paused run's session. No caller has that one, and the worktree is free for another.
_NOBODY = "//paused-"


class RunRow:
    """A run's line in the index of runs. `displaced` says that `root` is now another folder."""

    __slots__ = (
        "closed",
        "displaced",
        "head",
        "id",
        "position",
        "root",
        "seq",
        "session",
        "state",
        "workflow",
    )

    def __init__(self, row: Sequence[Any]) -> None:
        self.id: str = row[0]
        self.root: str = row[1].partition(DISPLACED)[0]
        self.displaced: bool = self.root != row[1]
        self.session: str | None = None if row[2] == _NOBODY + row[0] else row[2]
        self.workflow: str | None = row[3]
        self.state: str = row[4]
        self.position: Position = json.loads(row[5])
        self.closed: str | None = row[6]
        self.seq: int = row[7]
        self.head: str = row[8]

    @property
    def paused(self) -> bool:
        return self.state == "paused"


class Store(Database):
    """The journal's store. Call any method that writes from inside a transaction."""

    def append(self, run: str, actor: str, draft: EventT, at: str | None = None) -> EventT:
        """Adds an event to an open run, and returns it as it was recorded."""
        heads = self.execute("SELECT seq, head FROM runs WHERE id = ? AND closed IS NULL", run)
        if not heads:
            raise StoreError(f"Run {run} has closed. See how with `modegate show {run}`.")
        seq, prev = heads[0]
        event: EventT = read_event(seq + 1, draft.type, at or now(), actor, draft.data, prev)
        row = (event.seq, event.type, event.time, actor, canonical(event.data), prev, event.hash)
        self.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", run, *row)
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
                yield read_event(seq, type, at, actor, json.loads(data), prev, hash)
            except ValueError as error:
                raise self.damaged(f"event {seq} of run {run} is not JSON") from error

    def has_event(self, run: str, type: type[TypedEvent], actor: str, after: int = 0) -> bool:
        query = (
            "SELECT 1 FROM events INDEXED BY by_type WHERE type <> 'call.allowed' "
            "AND type = ? AND run = ? AND actor = ? AND seq > ? LIMIT 1"
        )
        return bool(self.execute(query, type.TYPE, run, actor, after))

    def add_run(
        self,
        run: str,
        root: str,
        session: str | None,
        workflow: str | None,
        task: str,
        started: str | None = None,
    ) -> None:
        started = started or now()
        self.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, 'active', '{}', ?, ?, NULL, 0, ?)",
            *(run, root, session, workflow, task, started, started, GENESIS),
        )

    def save_position(self, run: str, state: str, position: Position) -> None:
        query = "UPDATE runs SET state = ?, position = ? WHERE id = ?"
        self.execute(query, state, canonical(position), run)

    def move_run(self, run: str, root: str) -> None:
        self.execute("UPDATE runs SET root = ? WHERE id = ?", root, run)

    def displace_run(self, row: RunRow) -> str:
        """Returns what the run is listed under instead of its root."""
        self.move_run(row.id, key := row.root + DISPLACED + row.id)
        return key

    def pause_run(self, run: str) -> None:
        self.execute("UPDATE runs SET session = ? WHERE id = ?", _NOBODY + run, run)
        self.execute("DELETE FROM members WHERE run = ?", run)

    def resume_run(self, run: str, root: str) -> None:
        self.execute("UPDATE runs SET session = NULL, root = ? WHERE id = ?", root, run)

    def close_run(self, run: str, outcome: str, at: str) -> None:
        self.execute("UPDATE runs SET state = ?, closed = ? WHERE id = ?", outcome, at, run)
        self.execute("DELETE FROM members WHERE run = ?", run)
        self.execute("DELETE FROM rules WHERE run = ?", run)

    def remove_run(self, run: str) -> None:
        self.execute("DELETE FROM runs WHERE id = ?", run)  # which unlocks its events
        for table in ("events", "members", "rules"):
            self.execute(f"DELETE FROM {table} WHERE run = ?", run)

    def run(self, run: str) -> RunRow | None:
        return self._first("id = ?", run)

    def find(self, prefix: str) -> RunRow:
        """The run that an id, or the start of one, names."""
        found = self._runs("id >= ? AND id < ? LIMIT 6", prefix, prefix + "\U0010ffff")
        require_one(prefix, [row.id for row in found])
        return found[0]

    def worktree_run(self, root: str) -> RunRow | None:
        """The open run that governs every session of a worktree."""
        return self._first("root = ? AND closed IS NULL AND session IS NULL", root)

    def session_run(self, session: str) -> RunRow | None:
        """The open run that governs one session alone."""
        return self._first("session = ? AND closed IS NULL", session)

    def open_runs(self, root: str) -> list[RunRow]:
        """The open runs that are not paused: those that wait for a person, then the newest."""
        order = "ORDER BY state = 'waiting' DESC, rowid DESC"
        return self._runs(f"root = ? AND closed IS NULL AND state <> 'paused' {order}", root)

    def paused_runs(self, root: str) -> list[RunRow]:
        return self._runs("root = ? AND state = 'paused' ORDER BY rowid DESC", root)

    def latest_run(self, root: str) -> RunRow | None:
        return self._first("root = ? ORDER BY rowid DESC LIMIT 1", root)

    def add_rules(self, run: str, mode: str, rules: Snapshot) -> None:
        self.execute("INSERT INTO rules VALUES (?, ?, ?)", run, mode, canonical(rules))

    def rules(self, run: str, mode: str) -> Snapshot:
        """The part of an open run's snapshot that one mode's calls are judged by."""
        rows = self.execute("SELECT body FROM rules WHERE run = ? AND mode = ?", run, mode)
        if not rows:
            raise self.damaged(f"run {run} has no rules for {mode} mode")
        rules: Snapshot = json.loads(rows[0][0])
        return rules

    def add_member(self, run: str, session: str, step: str | None) -> None:
        self.execute("INSERT OR REPLACE INTO members VALUES (?, ?, ?)", session, run, step)

    def joined(self, session: str) -> list[tuple[str, str | None]]:
        """Each open run that a session has joined, with the step that it is bound to there."""
        return self.execute("SELECT run, step FROM members WHERE session = ?", session)

    def governed(self) -> list[tuple[str, str]]:
        """Each open run with each worktree's root and each session that it governs."""
        roots = self.execute("SELECT id, root FROM runs WHERE closed IS NULL AND session IS NULL")
        return roots + self.execute("SELECT run, session FROM members")

    def is_intact(self) -> bool:
        try:
            self.execute("SELECT 1 FROM runs, events, members, rules LIMIT 1")
            self._runs("closed IS NULL")
            return self.execute("PRAGMA quick_check") == [("ok",)]
        except StoreDamaged:
            return False

    def _first(self, condition: str, *values: object) -> RunRow | None:
        return next(iter(self._runs(condition, *values)), None)

    def _runs(self, condition: str, *values: object) -> list[RunRow]:
        try:
            return [RunRow(row) for row in self.execute(f"{_RUN} WHERE {condition}", *values)]
        except ValueError as error:
            raise self.damaged("a run's position is not JSON") from error


def require_one(prefix: str, ids: Sequence[str]) -> None:
    """Require exactly one match. `ids` are the run ids that start with what a person typed."""
    if not ids:
        from orchestrator.journal import away, home  # the hook loads this module, and not pathlib

        for told in away.described(home.state_home(), prefix):
            raise BadInput(f"{told} `approve`, `reject`, `waive` and `abort` take those flags too.")
        raise UnknownRun(f"No run has an id that starts with '{prefix}'. See `modegate runs`.")
    if len(ids) > 1:
        listed = ", ".join(ids)
        raise BadInput(f"'{prefix}' starts several runs' ids: {listed}. Give more of the id.")
