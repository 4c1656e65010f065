import sqlite3
from pathlib import Path

import pytest

from orchestrator.errors import BadInput, StoreError
from orchestrator.journal.chain import FORMAT, GENESIS
from orchestrator.journal.database import SHORT_LOG
from orchestrator.journal.events import AuthorNoted, WarningsRead
from orchestrator.journal.store import Store


@pytest.fixture
def store(tmp_path):
    store = Store(str(tmp_path / "state"))
    with store.transaction():
        for run in ("aa11", "aa22"):
            store.add_run(run, f"/{run}", None, None, "")
            for number in range(3):
                store.append(run, "engine", AuthorNoted(step=f"caf\xe9\udcff {number}"))
    yield store
    store.close()


def test_g8_each_run_is_its_own_chain(store):
    for run in ("aa11", "aa22"):
        events = list(store.events(run))
        assert [event.seq for event in events] == [1, 2, 3]
        assert [event.prev for event in events] == [GENESIS, events[0].hash, events[1].hash]
        assert all(event.hash == event.true_hash() for event in events)
        assert store.run(run).head == events[-1].hash


def test_g8_commits_are_durable(store):
    assert store.execute("PRAGMA journal_mode") == [("wal",)]
    assert store.execute("PRAGMA synchronous") == [(2,)]
    assert store.execute("PRAGMA user_version") == [(FORMAT,)]


@pytest.mark.parametrize("statement", ["UPDATE events SET actor = 'x'", "DELETE FROM events"])
def test_g8_the_journal_is_append_only(store, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sqlite3.connect(store.path).execute(statement)


def test_g8_a_lazy_close_loses_nothing_and_its_log_stays_short(store):
    store.close()
    sizes = []
    for _ in range(40):
        with store.transaction():
            store.append("aa11", "engine", WarningsRead())
        store.close(lazily=True)
        log = Path(store.path + "-wal")
        sizes.append(log.stat().st_size if log.exists() else 0)
    assert 0 in sizes and 0 < max(sizes) < SHORT_LOG
    assert len(list(store.events("aa11"))) == 43


def test_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.transaction():
        store.append("aa11", "engine", WarningsRead())
        raise ZeroDivisionError
    assert store.run("aa11").seq == len(list(store.events("aa11"))) == 3


def test_a_closed_run_takes_no_more_events(store):
    store.execute("UPDATE runs SET closed = 'now' WHERE id = 'aa11'")
    with pytest.raises(StoreError, match="has closed"), store.transaction():
        store.append("aa11", "engine", WarningsRead())


def test_a_run_is_found_by_a_unique_prefix(store):
    assert store.find("aa2").id == "aa22"
    with pytest.raises(BadInput, match="aa11, aa22"):
        store.find("aa")
    with pytest.raises(BadInput, match="No run"):
        store.find("%")
