"""Adds closed runs to this machine's search index. See `terms.py`."""

import os
from contextlib import closing, suppress

from orchestrator.errors import StoreError
from orchestrator.journal import terms
from orchestrator.journal.records import HAS_TERMS, TolerantStore

# The journal's format stays as it is: an earlier version reads and writes around these.
_TABLES = (
    """CREATE TABLE terms (
        kind TEXT NOT NULL, key TEXT NOT NULL, run TEXT NOT NULL,
        PRIMARY KEY (kind, key, run)) WITHOUT ROWID""",
    "CREATE INDEX terms_by_run ON terms (run)",
    "CREATE TABLE unindexed (run TEXT PRIMARY KEY) WITHOUT ROWID",
    "INSERT INTO unindexed SELECT id FROM runs",
    """CREATE TRIGGER await_indexing AFTER INSERT ON runs
        BEGIN INSERT OR IGNORE INTO unindexed VALUES (NEW.id); END""",
    """CREATE TRIGGER forget_terms AFTER DELETE ON runs BEGIN
        DELETE FROM terms WHERE run = OLD.id; DELETE FROM unindexed WHERE run = OLD.id; END""",
    "CREATE INDEX newest_first ON runs (started DESC, id)",
)
_CLOSED = (
    "runs r WHERE id IN (SELECT run FROM unindexed) AND closed IS NOT NULL ORDER BY id LIMIT ?"
)


def catch_up(home: str) -> None:
    """If the journal is busy or cannot be written, the next run to close does this."""
    with suppress(StoreError), closing(TolerantStore(home)) as store:
        if not os.path.exists(store.path):
            return
        store.execute("PRAGMA busy_timeout = 200")
        store.execute("PRAGMA synchronous = NORMAL")  # what a power cut loses is indexed again
        while _index_some(store) == terms.BATCH:
            pass


def _index_some(store: TolerantStore) -> int:
    with store.transaction():
        if not store.execute(HAS_TERMS):
            for statement in _TABLES:
                store.execute(statement)
        for term in terms.of_runs(store.execute, _CLOSED, terms.BATCH):
            store.execute("INSERT OR IGNORE INTO terms VALUES (?, ?, ?)", *term)
        store.execute(f"DELETE FROM unindexed WHERE run IN (SELECT id FROM {_CLOSED})", terms.BATCH)
        return int(store.execute("SELECT changes()")[0][0])
