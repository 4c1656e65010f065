"""Connecting to a team's store, making its tables, and saying what went wrong."""

import logging
from importlib.resources import files
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from orchestrator.errors import BadInput, StoreError, StoreTooNew
from orchestrator.journal.chain import FORMAT, canonical

Connection = psycopg.Connection[tuple[Any, ...]]

HAS_ANSWERS = "SELECT to_regclass('modegate.answers') IS NOT NULL"
_IS_OWNER = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'events'::regclass"
_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}

# Silences what psycopg logs after a lost connection: we report that ourselves.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


def connect(url: str) -> Connection:
    """A connection in autocommit mode. No error repeats the URL, which may hold a password."""
    try:
        if not url.startswith(("postgresql://", "postgres://")):
            raise ValueError
        settings: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url), "client_encoding": "utf8"}
    except (psycopg.Error, ValueError):
        raise BadInput(
            "That is not a PostgreSQL URL. Give one like postgresql://USER@HOST/DATABASE, "
            "with any special characters percent-encoded."
        ) from None
    connection = psycopg.connect(autocommit=True, **settings)
    try:
        connection.execute("SET search_path = modegate")
    except BaseException:
        connection.close()
        raise
    return connection


def is_set_up(connection: Connection) -> bool:
    found = "SELECT 1 FROM pg_tables WHERE schemaname = 'modegate' AND tablename = 'format'"
    if not connection.execute(found).fetchone():
        return False
    for (version,) in connection.execute(
        "SELECT version FROM modegate.format WHERE version > %s", [FORMAT]
    ):
        raise StoreTooNew(
            f"The team's store has format {version}, and this Modegate reads up to {FORMAT}. "
            "Upgrade Modegate."
        )
    return True


def set_up(connection: Connection) -> None:
    """Make the tables, unless they are there. Several machines may try this at once.

    A store of 0.1.0 lacks `answers`. Its owner adds that, and other senders go on without it.
    """
    with connection.transaction():
        lock(connection, "tables")
        if not is_set_up(connection):
            connection.execute(files(__package__).joinpath("schema.sql").read_bytes())
            connection.execute("INSERT INTO format VALUES (%s)", [FORMAT])
        if connection.execute(f"{_IS_OWNER} AND NOT ({HAS_ANSWERS})").fetchone() == (True,):
            connection.execute(files(__package__).joinpath("answers.sql").read_bytes())


def lock(connection: Connection, name: str) -> None:
    """Locks `name` until the transaction ends. Unlike a row lock, it needs no UPDATE right."""
    connection.execute(
        "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"modegate {name}"]
    )


def escaped(text: str) -> str:
    """Text as it is spelled inside the hashed JSON."""
    return canonical(text)[1:-1]


def as_store_error(error: psycopg.Error) -> StoreError:
    cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        fix = (
            "The database's owner runs the first `modegate sync`, which makes the tables, and then "
            "grants this role USAGE on schema modegate, and SELECT and INSERT on its tables."
        )
    else:
        fix = "Check the URL and that the server is up, then try again."
    return StoreError(f"The team's store cannot be used: {cause}. {fix}")
