"""Reading runs. One set of queries serves this machine's SQLite and a team's PostgreSQL."""

import hashlib
import json
import marshal
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

from orchestrator.errors import StoreDamaged
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.filters import EXCEPT_ALLOWED_CALLS, Filter, folded, of_types
from orchestrator.journal.home import WORKTREES_SUFFIX
from orchestrator.journal.store import DISPLACED, Store, require_one
from orchestrator.journal.typed import TypedEvent

_COLUMNS = "id, root, workflow, task, state, step, started, updated, closed, seq, head, machine"
_EVENTS = "SELECT seq, type, time, actor, data, prev, hash FROM events WHERE"
_NEWEST_FIRST = "ORDER BY started DESC, id"
# A held call is not a denial until a person rejects it, and the answer's title tells a call.
ABOUT_A_CALL = "Allow one "
UNREADABLE = "unreadable"  # the type that `across` gives an event whose data is not JSON
_OF_A_CALL = f"""replace(data, '"title":"{ABOUT_A_CALL}', '') <> data"""
_DENIALS = (
    f"{of_types([events.CallDenied, events.ApprovalRejected])} "
    f"AND (type = '{events.CallDenied.TYPE}' OR {_OF_A_CALL})"
)


@dataclass(frozen=True)
class ListedRun:
    """A run as the store's index lists it. `verify` checks that this agrees with its events."""

    id: str
    root: str
    workflow: str | None
    task: str
    state: str
    step: str | None
    started: str
    updated: str
    closed: str | None
    seq: int
    head: str
    machine: str | None  # in a team's store, the machine that sent the run
    denials: int
    waivers: int
    remote: str | None = None  # its host and path

    @property
    def project(self) -> str:
        """The name of the remote, or else of the repository's folder."""
        return self.remote.rpartition("/")[2] if self.remote else _folder(self.id, self.root)


def _folder(run: str, root: str) -> str:
    """For a `--worktree` run, that of its repository."""
    return root.replace("\\", "/").removesuffix(f"{WORKTREES_SUFFIX}/{run}").rpartition("/")[2]


class Records(ABC):
    """A read-only view of a store. It does not see what is appended after its first query."""

    runs_table: str
    name: str  # tells this store from any other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def query(self, sql: str, *values: object) -> Iterator[Any]:
        """Streams the rows. Placeholders are `?`."""

    @abstractmethod
    def among(self, ids: Collection[str]) -> tuple[str, object]:
        """A condition that `id` is one of any number of ids, and its one value."""

    @abstractmethod
    def stamp(self) -> str:
        """A text that changes whenever anything in the store does, by an edit too."""

    def stored_actor(self, actor: str) -> str:
        """An actor's name as this store spells it. `read_actor` is the inverse."""
        return actor

    def read_actor(self, stored: str) -> str:
        return stored

    def runs(self, chosen: Filter, limit: int | None = None, offset: int = 0) -> list[ListedRun]:
        """Newest first."""
        condition, values = self._condition(chosen)
        page = "" if limit is None else f"LIMIT {limit:d} OFFSET {offset:d}"
        return self._listed(f"{condition} {_NEWEST_FIRST} {page}", values)

    def count(self, chosen: Filter) -> dict[str, int]:
        """How many runs are in each state."""
        condition, values = self._condition(chosen)
        sql = f"SELECT state, count(*) FROM {self.runs_table} r WHERE {condition} GROUP BY state"
        return dict(self.query(sql, *values))

    def find(self, prefix: str) -> ListedRun:
        """The run whose id is `prefix`, or starts with it."""
        usable = prefix.isascii() and prefix.isalnum()
        found = self._listed("id >= ? AND id < ? LIMIT 6", [prefix, f"{prefix}~"]) if usable else []
        require_one(prefix, [run.id for run in found])
        return found[0]

    def workflows(self) -> list[str]:
        sql = f"SELECT DISTINCT workflow FROM {self.runs_table} r WHERE workflow IS NOT NULL"
        return sorted(name for (name,) in self.query(sql))

    def heads(self, chosen: Filter) -> dict[str, str]:
        condition, values = self._condition(chosen)
        return dict(
            self.query(f"SELECT id, head FROM {self.runs_table} r WHERE {condition}", *values)
        )

    def roots(self) -> list[str]:
        """Every worktree, the latest used first."""
        sql = f"SELECT root FROM {self.runs_table} r GROUP BY root ORDER BY max(started) DESC"
        return [root for (root,) in self.query(sql)]

    def digest(self, run: str) -> bytes:
        """Of a run's events as they are stored. It takes far less time than verifying them."""
        found = hashlib.sha256()
        for row in self.query(f"{_EVENTS} run = ? ORDER BY seq", run):
            found.update(marshal.dumps(row, 0))  # version 0 does not depend on shared objects
        return found.digest()

    def events(self, run: str, *, routine: bool = True) -> Iterator[Event]:
        """A run's events in order. `routine=False` leaves out the allowed calls."""
        sql = f"{_EVENTS} {'' if routine else f'{EXCEPT_ALLOWED_CALLS} AND'} run = ? ORDER BY seq"
        for seq, type, time, actor, data, prev, hash in self.query(sql, run):
            parsed = _parse(data, run, seq)
            yield events.read_event(seq, type, time, self.read_actor(actor), parsed, prev, hash)

    def across(
        self, chosen: Filter, types: Sequence[type[TypedEvent]]
    ) -> Iterator[tuple[str, Event]]:
        """The chosen runs' events of some types, each with its run's id, in order within a run.

        They are for counting, so `actor`, `prev` and `hash` are not fetched, and are empty.
        """
        condition, values = self._condition(chosen)
        sql = (
            f"SELECT run, seq, type, time, data FROM events WHERE {of_types(types)} "
            f"AND run IN (SELECT id FROM {self.runs_table} r WHERE {condition}) ORDER BY run, seq"
        )
        for run, seq, type, time, data in self.query(sql, *values):
            try:
                yield run, events.read_event(seq, type, time, "", _parse(data, run, seq), "", "")
            except StoreDamaged:
                yield run, Event(seq, UNREADABLE, time, "", {}, "", "")

    def _condition(self, chosen: Filter) -> tuple[str, list[object]]:
        """Text is compared here, as the two databases fold case differently, or not at all."""
        condition, values = chosen.sql(self.stored_actor)
        ids: list[Collection[str]] = [] if chosen.ids is None else [chosen.ids]
        if chosen.project and chosen.project.strip():
            ids.append(self._of_project(chosen.project))
        if wanted := folded(chosen.search or ""):
            ids.append([id for id, task in self._tasks if wanted in task or id.startswith(wanted)])
        if not ids:
            return condition, values
        clause, value = self.among(set(ids[0]).intersection(*ids[1:]))
        return f"{condition} AND {clause}", [*values, value]

    @cached_property
    def _tasks(self) -> list[tuple[str, str]]:
        rows = self.query(f"SELECT id, task FROM {self.runs_table} r")
        return [(id, folded(task)) for id, task in rows]

    @cached_property
    def _places(self) -> list[tuple[str, str, str | None]]:
        """Each run's id, worktree and remote."""
        sql = f"SELECT id, root, {_remote_of('r')} FROM {self.runs_table} r"
        return [(id, root, _address(noted)) for id, root, noted in self.query(sql)]

    def _of_project(self, project: str) -> list[str]:
        """A run that noted no remote goes with the other runs of its worktree."""
        ending = folded(f"/{project.strip()}")
        named = [
            (id, root, remote)
            for id, root, remote in self._places
            if root == project
            or any(
                folded(f"/{name}").endswith(ending) for name in (_folder(id, root), remote) if name
            )
        ]
        remotes = {remote for _, _, remote in named if remote}
        roots = {root for _, root, remote in self._places if remote in remotes}
        return [id for id, _, _ in named] + [
            id
            for id, root, remote in self._places
            if (remote in remotes if remote else root in roots)
        ]

    def _listed(self, condition: str, values: Sequence[object]) -> list[ListedRun]:
        counts = ", ".join(
            f"(SELECT count(*) FROM events WHERE {which} AND run = page.id)"
            for which in (_DENIALS, of_types([events.GateWaived]))
        )
        page = f"SELECT {_COLUMNS} FROM {self.runs_table} r WHERE {condition}"
        sql = f"SELECT page.*, {counts}, {_remote_of('page')} FROM ({page}) page {_NEWEST_FIRST}"
        return [
            replace(ListedRun(id, root.partition(DISPLACED)[0], *rest), remote=_address(noted))
            for id, root, *rest, noted in self.query(sql, *values)
        ]


class _Reader(Store):
    def _prepare(self, db: sqlite3.Connection) -> None:
        super()._prepare(db)
        # Bytes that are not UTF-8 then fail one run's verification, and not a query of many.
        db.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")


class LocalRecords(Records):
    runs_table = (
        "(SELECT *, CASE WHEN json_valid(position) THEN json_extract(position, '$.step') END "
        "AS step, NULL AS machine FROM runs)"
    )

    def __init__(self, home: str) -> None:
        self.store = _Reader(home)
        self.name = self.store.path
        self._exists = os.path.exists(self.store.path)  # reading must not create a journal
        self._written: list[int] = []  # taken first, so that it is never newer than what is read
        for file in (self.store.path, f"{self.store.path}-wal"):
            with suppress(OSError):
                if (found := os.stat(file)).st_size:  # any reader makes an empty log
                    self._written += [found.st_mtime_ns, found.st_size]
        if self._exists:
            self.store.execute("BEGIN")

    def close(self) -> None:
        self.store.close()

    def query(self, sql: str, *values: object) -> Iterator[Any]:
        return self.store.stream(sql, *values) if self._exists else iter(())

    def among(self, ids: Collection[str]) -> tuple[str, object]:
        return "id IN (SELECT value FROM json_each(?))", json.dumps(list(ids))

    def stamp(self) -> str:
        last = (number for (number,) in self.query("SELECT max(rowid) FROM events"))
        return "-".join(map(str, (*self._written, *last)))


def _remote_of(table: str) -> str:
    which = of_types([events.RemoteNoted])
    return f"(SELECT data FROM events WHERE {which} AND run = {table}.id LIMIT 1)"


def _address(noted: str | None) -> str | None:
    try:
        return str(_parse(noted, "", 0)["address"]) if noted else None
    except (KeyError, StoreDamaged):
        return None  # verification reports it


def _parse(text: str, run: str, seq: int) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (RecursionError, TypeError, ValueError):
        data = None
    if not isinstance(data, dict):
        raise StoreDamaged(f"The data of event {seq} of run {run} is not a JSON object.")
    return data
