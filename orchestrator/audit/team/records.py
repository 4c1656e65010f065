"""Reading a team's store."""

import json
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import count
from typing import Any

import psycopg

from orchestrator.audit.team import database, indexing
from orchestrator.errors import StoreDamaged
from orchestrator.journal.records import Records

_ROWS_AT_ONCE = 500


class TeamRecords(Records):
    runs_table, origins_table = "runs", "origins"

    def __init__(self, url: str) -> None:
        self._cursors = count()
        try:
            self._connection = database.connect(url)
        except psycopg.Error as error:
            raise database.as_store_error(error) from error
        try:
            self._exists = database.is_set_up(self._connection)
            self._connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            # Plan for reading every row. The queries are too short to gain from JIT compilation.
            self._connection.execute("SET LOCAL cursor_tuple_fraction = 1; SET LOCAL jit = off")
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.Error):
                raise database.as_store_error(error) from error
            raise

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, *values: object) -> Iterator[Any]:
        if not self._exists:
            return
        try:
            # A named cursor stays on the server, so a long run is never held in memory.
            with self._connection.cursor(f"rows{next(self._cursors)}") as cursor:
                cursor.itersize = _ROWS_AT_ONCE
                yield from cursor.execute(sql.replace("?", "%s"), values)
        except psycopg.Error as error:
            raise database.as_store_error(error) from error

    @cached_property
    def is_indexed(self) -> bool:
        return any(found for (found,) in self.query(indexing.IS_READABLE))

    def rows_of(self, texts: Collection[str]) -> tuple[str, object]:
        return 'SELECT unnest(?::text[]) COLLATE "C"', [t for t in texts if t.isprintable()]

    def stamp(self) -> str:
        """Any transaction that has written to the server changes its snapshot."""
        return "".join(snapshot for (snapshot,) in self.query("SELECT pg_current_snapshot()::text"))

    def stored_actor(self, actor: str) -> str:
        return database.escaped(actor)

    def read_actor(self, stored: str) -> str:
        try:
            return str(json.loads(f'"{stored}"'))
        except ValueError as error:
            raise StoreDamaged(f"An event's actor is not JSON text: {stored}") from error
