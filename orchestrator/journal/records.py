"""Reading runs. One set of queries serves this machine's SQLite and a team's PostgreSQL."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from orchestrator.errors import StoreDamaged
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.filters import EXCEPT_ALLOWED_CALLS, Filter, of_types
from orchestrator.journal.home import WORKTREES_SUFFIX
from orchestrator.journal.store import DISPLACED, Store, require_one
from orchestrator.journal.typed import TypedEvent

_COLUMNS = "id, root, workflow, task, state, step, started, updated, closed, seq, head, machine"
_NEWEST_FIRST = "ORDER BY started DESC, id"
DENIALS = (events.CallDenied, events.CallPending)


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

    @property
    def project(self) -> str:
        """The worktree's folder name, or for a `--worktree` run that of its repository."""
        root = self.root.replace("\\", "/").removesuffix(f"{WORKTREES_SUFFIX}/{self.id}")
        return root.rpartition("/")[2]


class Records(ABC):
    """A read-only view of a store. It does not see what is appended after its first query."""

    runs_table: str

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def query(self, sql: str, *values: object) -> Iterator[Any]:
        """Streams the rows. Placeholders are `?`."""

    def stored_actor(self, actor: str) -> str:
        """An actor's name as this store spells it. `read_actor` is the inverse."""
        return actor

    def read_actor(self, stored: str) -> str:
        return stored

    def runs(self, chosen: Filter, limit: int | None = None, offset: int = 0) -> list[ListedRun]:
        """Newest first."""
        condition, values = chosen.sql(self.stored_actor)
        page = "" if limit is None else f"LIMIT {limit:d} OFFSET {offset:d}"
        return self._listed(f"{condition} {_NEWEST_FIRST} {page}", values)

    def count(self, chosen: Filter) -> dict[str, int]:
        """How many runs are in each state."""
        condition, values = chosen.sql(self.stored_actor)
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

    def stamp(self) -> str:
        """A text that changes whenever an event is added or a run is removed."""
        rows = self.query(f"SELECT count(*), sum(seq) FROM {self.runs_table} r")
        return "-".join(str(number) for row in rows for number in row)

    def events(self, run: str, *, routine: bool = True) -> Iterator[Event]:
        """A run's events in order. `routine=False` leaves out the allowed calls."""
        sql = (
            "SELECT seq, type, time, actor, data, prev, hash FROM events "
            f"WHERE {'' if routine else f'{EXCEPT_ALLOWED_CALLS} AND'} run = ? ORDER BY seq"
        )
        for seq, type, time, actor, data, prev, hash in self.query(sql, run):
            parsed = _parse(data, run, seq)
            yield events.read_event(seq, type, time, self.read_actor(actor), parsed, prev, hash)

    def across(
        self, chosen: Filter, types: Sequence[type[TypedEvent]]
    ) -> Iterator[tuple[str, Event]]:
        """The chosen runs' events of some types, each with its run's id, in order within a run.

        They are for counting, so `actor`, `prev` and `hash` are not fetched, and are empty.
        """
        condition, values = chosen.sql(self.stored_actor)
        sql = (
            f"SELECT run, seq, type, time, data FROM events WHERE {of_types(types)} "
            f"AND run IN (SELECT id FROM {self.runs_table} r WHERE {condition}) ORDER BY run, seq"
        )
        for run, seq, type, time, data in self.query(sql, *values):
            yield run, events.read_event(seq, type, time, "", _parse(data, run, seq), "", "")

    def _listed(self, condition: str, values: Sequence[object]) -> list[ListedRun]:
        counts = ", ".join(
            f"(SELECT count(*) FROM events WHERE {of_types(types)} AND run = page.id)"
            for types in (DENIALS, [events.GateWaived])
        )
        page = f"SELECT {_COLUMNS} FROM {self.runs_table} r WHERE {condition}"
        sql = f"SELECT page.*, {counts} FROM ({page}) page {_NEWEST_FIRST}"
        rows = self.query(sql, *values)
        return [ListedRun(id, root.partition(DISPLACED)[0], *rest) for id, root, *rest in rows]


class LocalRecords(Records):
    runs_table = "(SELECT *, json_extract(position, '$.step') AS step, NULL AS machine FROM runs)"

    def __init__(self, home: str) -> None:
        self.store = Store(home)
        self._exists = os.path.exists(self.store.path)  # reading must not create a journal
        if self._exists:
            self.store.execute("BEGIN")

    def close(self) -> None:
        self.store.close()

    def query(self, sql: str, *values: object) -> Iterator[Any]:
        return self.store.stream(sql, *values) if self._exists else iter(())


def _parse(text: str, run: str, seq: int) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (RecursionError, TypeError, ValueError):
        data = None
    if not isinstance(data, dict):
        raise StoreDamaged(f"The data of event {seq} of run {run} is not a JSON object.")
    return data
