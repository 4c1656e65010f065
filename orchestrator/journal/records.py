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
from orchestrator.journal import events, terms
from orchestrator.journal.chain import Event
from orchestrator.journal.filters import EXCEPT_ALLOWED_CALLS, OPEN_STATES, Filter, folded, of_types
from orchestrator.journal.home import project_of
from orchestrator.journal.store import DISPLACED, Store, require_one
from orchestrator.journal.typed import TypedEvent

_COLUMNS = "id, root, workflow, task, state, step, started, updated, closed, seq, head, machine"
_EVENTS = "SELECT seq, type, time, actor, data, prev, hash FROM events WHERE"
_NEWEST_FIRST = "ORDER BY started DESC, id"
HAS_TERMS = "SELECT 1 FROM sqlite_master WHERE name = 'terms'"
# A held call is not a denial until a person rejects it, and the answer's title tells a call.
ABOUT_A_CALL = "Allow one "
UNREADABLE = "unreadable"  # the type that `across` gives an event whose data is not JSON
_OF_A_CALL = f"""replace(data, '"title":"{ABOUT_A_CALL}', '') <> data"""
_DENIALS = (
    f"{of_types([events.CallDenied, events.ApprovalRejected])} "
    f"AND (type = '{events.CallDenied.TYPE}' OR {_OF_A_CALL})"
)
COMMON = 500  # a term that more runs have than this
_FEW_KEYS = 20

_Clause = tuple[str, *tuple[object, ...]]  # a condition on the runs `r`, then its values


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
    observed: bool = False
    from_prompt: bool = False  # it was given no task, and `task` is how its first prompt began

    @property
    def project(self) -> str:
        return project_of(self.id, self.root, self.remote)


class Records(ABC):
    """A read-only view of a store. It does not see what is appended after its first query."""

    runs_table: str
    origins_table: str  # only what a run has from its start, which is quicker to read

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
    def rows_of(self, texts: Collection[str]) -> tuple[str, object]:
        """A query that gives any number of texts as rows, and its one value."""

    @cached_property
    @abstractmethod
    def is_indexed(self) -> bool:
        """Whether it has the tables that `terms.py` describes."""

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

    def total(self, chosen: Filter) -> int:
        condition, values = self._condition(chosen)
        table = self.runs_table if chosen.state else self.origins_table
        return sum(
            n for (n,) in self.query(f"SELECT count(*) FROM {table} r WHERE {condition}", *values)
        )

    def ids(self, chosen: Filter) -> set[str]:
        condition, values = self._condition(chosen)
        table = self.runs_table if chosen.state else self.origins_table
        return {id for (id,) in self.query(f"SELECT id FROM {table} r WHERE {condition}", *values)}

    def around(self, chosen: Filter, time: str, limit: int) -> set[str]:
        """The last runs to start before a time, and the first to start after it."""
        condition, values = self._condition(chosen)
        sql = f"SELECT id FROM {self.runs_table} r WHERE {condition} AND started"
        return {
            id
            for side in ("< ? ORDER BY started DESC", ">= ? ORDER BY started")
            for (id,) in self.query(f"{sql} {side} LIMIT {limit:d}", *values, time)
        }

    def find(self, prefix: str) -> ListedRun:
        """The run whose id is `prefix`, or starts with it."""
        usable = prefix.isascii() and prefix.isalnum()
        found = self._listed("id >= ? AND id < ? LIMIT 6", [prefix, f"{prefix}~"]) if usable else []
        require_one(prefix, [run.id for run in found])
        return found[0]

    def workflows(self) -> list[str]:
        sql = f"SELECT DISTINCT workflow FROM {self._one_of_each(terms.WORKFLOW)}"
        return sorted(name for (name,) in self.query(sql) if name)

    def roots(self) -> list[str]:
        """Every worktree, the latest used first."""
        sql = f"SELECT root FROM {self.origins_table} r GROUP BY root ORDER BY max(started) DESC"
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
        for clause, *more in self._selections(chosen):
            condition += f" AND {clause}"
            values += more
        return condition, values

    def _selections(self, chosen: Filter) -> Iterator[_Clause]:
        if chosen.ids is not None:
            yield self._among(chosen.ids)
        if chosen.state in OPEN_STATES and self.is_indexed:
            yield ("id IN (SELECT run FROM unindexed)",)
        if chosen.project and chosen.project.strip():
            yield self._of_project(chosen.project)
        if wanted := folded(chosen.search or ""):
            found = [id for id, task in self._tasks if wanted in task or id.startswith(wanted)]
            yield self._among(found)
        if chosen.paths is not None:
            yield self._having(terms.PATH, set(map(terms.key, chosen.paths)), self._changes)
        if chosen.contents is not None:
            keys = {terms.key(*pair) for pair in chosen.contents}
            yield self._having(terms.CONTENT, keys, self._changes)

    def _among(self, ids: Collection[str]) -> _Clause:
        rows, value = self.rows_of(ids)
        return f"id IN ({rows})", value

    def _having(self, kind: str, keys: Collection[str], unindexed: Sequence[terms.Term]) -> _Clause:
        """The runs of a rare term are fetched and sorted. For a common one, it is quicker to walk
        the runs in order and ask each, as a page is soon full. Neither planner sees which it is."""
        others = {t.run for t in unindexed if t.kind == kind and t.key in keys}
        if not self.is_indexed:
            return self._among(others)
        rows, ids = self.rows_of(others)
        if 0 < len(keys) <= _FEW_KEYS:
            found = f"FROM terms WHERE kind = '{kind}' AND key IN ({', '.join('?' * len(keys))})"
            if any(self.query(f"SELECT 1 {found} LIMIT 1 OFFSET {COMMON:d}", *keys)):
                values: tuple[object, ...] = (*keys, ids)
                return f"(EXISTS (SELECT 1 {found} AND run = r.id) OR id IN ({rows}))", *values
        wanted, value = self.rows_of(keys)
        indexed = f"SELECT run FROM terms WHERE kind = '{kind}' AND key IN ({wanted})"
        return f"id IN ({indexed} UNION ALL {rows})", value, ids

    def _unindexed(self, also: str = "") -> str:
        """What follows FROM to select the runs whose terms the index lacks."""
        which = f" WHERE id IN (SELECT run FROM unindexed{also})" if self.is_indexed else ""
        return f"{self.origins_table} r{which}"

    def _one_of_each(self, kind: str) -> str:
        """The same, with one indexed run for each key. It leaps from key to key of the index."""
        terms_of_kind = f"terms WHERE kind = '{kind}' AND key"
        after = f"(SELECT key FROM {terms_of_kind} > keys.last ORDER BY key LIMIT 1)"
        first = f"(SELECT key FROM {terms_of_kind} > '' ORDER BY key LIMIT 1)"
        keys = f"keys (last) AS (SELECT {first} UNION ALL SELECT {after} FROM keys WHERE last > '')"
        one = f"SELECT (SELECT run FROM {terms_of_kind} = last ORDER BY run LIMIT 1) FROM keys"
        return self._unindexed(f" UNION ALL SELECT * FROM (WITH RECURSIVE {keys} {one}) found")

    @cached_property
    def _changes(self) -> list[terms.Term]:
        return list(terms.of_changes(self.query, self._unindexed()))

    @cached_property
    def _tasks(self) -> list[tuple[str, str]]:
        noted = self.query(f"SELECT run, data FROM events WHERE {of_types([events.TaskNoted])}")
        prompts = {run: terms.field_of(data, "text") or "" for run, data in noted}
        rows = self.query(f"SELECT id, task FROM {self.origins_table} r")
        return [(id, folded(task or prompts.get(id, ""))) for id, task in rows]

    @cached_property
    def _places(self) -> list[tuple[str, terms.Place]]:
        return list(terms.places(self.query, self._one_of_each(terms.PLACE)))

    def _of_project(self, project: str) -> _Clause:
        """A run that noted no remote goes with the other runs of its worktree."""
        ending, places = folded(f"/{project.strip()}"), {place for _, place in self._places}
        named = {
            place
            for place in places
            if place.root == project
            or any(folded(f"/{n}").endswith(ending) for n in (place.folder, place.remote) if n)
        }
        remotes = {place.remote for place in named if place.remote}
        roots = {place.root for place in places if place.remote in remotes}
        named |= {p for p in places if (p.remote in remotes if p.remote else p.root in roots)}
        found = [terms.Term(terms.PLACE, terms.key(*p), id) for id, p in self._places if p in named]
        return self._having(terms.PLACE, {term.key for term in found}, found)

    def _listed(self, condition: str, values: Sequence[object]) -> list[ListedRun]:
        counts = ", ".join(
            f"(SELECT count(*) FROM events WHERE {which} AND run = page.id)"
            for which in (_DENIALS, of_types([events.GateWaived]), of_types([events.RunObserved]))
        )
        page = f"SELECT {_COLUMNS} FROM {self.runs_table} r WHERE {condition}"
        notes = ", ".join(
            terms.last_data(type, "page.id") for type in (events.RemoteNoted, events.TaskNoted)
        )
        sql = f"SELECT page.*, {counts}, {notes} FROM ({page}) page {_NEWEST_FIRST}"
        return [
            replace(
                ListedRun(id, root.partition(DISPLACED)[0], workflow, task, *rest),
                task=task or terms.field_of(prompt, "text") or "",
                remote=terms.field_of(remote, "address"),
                observed=bool(observed),
                from_prompt=bool(prompt and not task),
            )
            for id, root, workflow, task, *rest, observed, remote, prompt in self.query(
                sql, *values
            )
        ]


class TolerantStore(Store):
    def _prepare(self, db: sqlite3.Connection) -> None:
        super()._prepare(db)
        # Bytes that are not UTF-8 then fail one run's verification, and not a query of many.
        db.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")


class LocalRecords(Records):
    runs_table = (
        "(SELECT *, CASE WHEN json_valid(position) THEN json_extract(position, '$.step') END "
        "AS step, NULL AS machine FROM runs)"
    )
    origins_table = "runs"

    def __init__(self, home: str) -> None:
        self.store = TolerantStore(home)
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

    @cached_property
    def is_indexed(self) -> bool:
        return any(self.query(HAS_TERMS))

    def rows_of(self, texts: Collection[str]) -> tuple[str, object]:
        return "SELECT value FROM json_each(?)", json.dumps(list(texts))

    def stamp(self) -> str:
        last = (number for (number,) in self.query("SELECT max(rowid) FROM events"))
        return "-".join(map(str, (*self._written, *last)))


def _parse(text: str, run: str, seq: int) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (RecursionError, TypeError, ValueError):
        data = None
    if not isinstance(data, dict):
        raise StoreDamaged(f"The data of event {seq} of run {run} is not a JSON object.")
    return data
