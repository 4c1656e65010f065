"""The store's tables. Only `events` is the record; the rest is derived from it, for speed."""

from orchestrator.journal.chain import FORMAT

STATEMENTS = (
    """CREATE TABLE events (
        run TEXT NOT NULL, seq INTEGER NOT NULL, type TEXT NOT NULL, time TEXT NOT NULL,
        actor TEXT NOT NULL, data TEXT NOT NULL, prev TEXT NOT NULL, hash TEXT NOT NULL,
        PRIMARY KEY (run, seq))""",
    # Allowed calls are most of a record and change no state, so rebuilding a run skips them.
    "CREATE INDEX notable ON events (run, seq) WHERE type <> 'call.allowed'",
    "CREATE INDEX by_type ON events (type, run, actor) WHERE type <> 'call.allowed'",
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, root TEXT NOT NULL, session TEXT, workflow TEXT, task TEXT NOT NULL,
        state TEXT NOT NULL, position TEXT NOT NULL, started TEXT NOT NULL, updated TEXT NOT NULL,
        closed TEXT, seq INTEGER NOT NULL, head TEXT NOT NULL)""",
    "CREATE INDEX by_root ON runs (root)",
    "CREATE UNIQUE INDEX one_per_worktree ON runs (root) WHERE closed IS NULL AND session IS NULL",
    "CREATE UNIQUE INDEX one_per_session ON runs (session) WHERE closed IS NULL",
    """CREATE TABLE members (
        session TEXT NOT NULL, run TEXT NOT NULL, step TEXT,
        PRIMARY KEY (session, run)) WITHOUT ROWID""",
    # An open run's policy, one row for each mode, so the hook never reads a whole snapshot.
    """CREATE TABLE rules (
        run TEXT NOT NULL, mode TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run, mode))""",
    """CREATE TRIGGER no_edits BEFORE UPDATE ON events
        BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END""",
    # Archiving removes a closed run's row first, and then its events.
    """CREATE TRIGGER no_removals BEFORE DELETE ON events
        WHEN EXISTS (SELECT 1 FROM runs WHERE id = OLD.run)
        BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END""",
    f"PRAGMA user_version = {FORMAT}",
)
