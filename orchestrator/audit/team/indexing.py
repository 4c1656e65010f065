"""Adds closed runs to the search index of a team's store. See `journal/terms.py`."""

from contextlib import suppress
from importlib.resources import files
from typing import Any

import psycopg

from orchestrator.audit.team import database
from orchestrator.audit.team.database import Connection
from orchestrator.journal import terms

_OWNS_IT = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'origins'::regclass"
# Whether the store has the index, and this role may read it.
IS_READABLE = (
    "SELECT has_table_privilege(to_regclass('terms'), 'SELECT') "
    "AND has_table_privilege(to_regclass('unindexed'), 'SELECT')"
)


def catch_up(connection: Connection) -> None:
    """The owner's sync makes the index. A sender then adds its own runs, and the owner any."""

    def query(sql: str, *values: object) -> list[Any]:
        return connection.execute(sql, values).fetchall()

    with suppress(psycopg.errors.InsufficientPrivilege):
        if not _make(connection):
            return
        runs = [run for (run,) in query("SELECT id FROM indexable ORDER BY id")]
        for start in range(0, len(runs), terms.BATCH):
            batch = runs[start : start + terms.BATCH]
            if found := terms.of_runs(query, "origins r WHERE id = ANY(%s)", batch):
                query("SELECT add_terms(%s, %s, %s)", *map(list, zip(*found, strict=True)))


def _make(connection: Connection) -> bool:
    """Returns whether the index is there."""
    with connection.transaction():
        database.lock(connection, "tables")
        found = (
            "SELECT count(*) FROM pg_tables WHERE (schemaname, tablename) = ('modegate', 'terms')"
        )
        if _holds(connection, found):
            return True
        if is_owner := _holds(connection, _OWNS_IT):
            connection.execute(files(__package__).joinpath("terms.sql").read_bytes())
        return is_owner


def _holds(connection: Connection, sql: str) -> bool:
    return any(value for (value,) in connection.execute(sql))
