"""A search gives the same runs with no index, with part of one, and with all of it."""

import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from orchestrator.audit.reading.stores import open_records
from orchestrator.journal import indexing, terms
from orchestrator.journal.filters import Filter
from orchestrator.journal.home import journal_path, state_home
from tests.audit import runs
from tests.support.postgres import sql
from tests.support.project import cli

pytestmark = pytest.mark.slow
ODD = 'src/caf\u00e9 "x"/%s.py'


def local(statement):
    with closing(sqlite3.connect(journal_path(state_home()))) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture
def made(branch, monkeypatch):
    """Three runs that are in no index, as an earlier version leaves them. The last is open."""
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "catch_up", lambda home: None)
        sealed = branch.seal({ODD: "x\n"}), branch.seal({"b.txt": None}, "other")
    left = branch.start("quick")
    branch.write({"src/open.py": "x\n", "broken": ""})
    branch.agent.mode("verify")
    return *sealed, left


def assert_searches(made, url=None):
    """With each term taken for a rare one, and then for a common one."""
    found = searched(made, url)
    with mock.patch("orchestrator.journal.records.COMMON", 0):
        assert searched(made, url) == found
    return found


def searched(made, url):
    first, second, left = made
    with open_records(url) as records:
        for path, expected in [
            (ODD, {first}),
            ("src", {first, left}),
            ("sr", set()),
            ("b.txt", {second}),
            (".", set(made)),
        ]:
            assert records.ids(Filter(paths=frozenset([path]))) == expected, path
        assert records.ids(Filter(contents=frozenset([("b.txt", "")]))) == {second}
        assert records.total(Filter(project=records.find(first).project)) == 3
        assert records.total(Filter(project="another")) == 0
        assert records.workflows() == ["other", "quick"]
        return records.is_indexed, records.ids(Filter(state="active"))


def test_a_journal_is_indexed_as_runs_close_and_forgets_archived_ones(
    made, branch, monkeypatch, tmp_path
):
    assert assert_searches(made) == (False, {made[2]})
    monkeypatch.setattr(terms, "BATCH", 1)
    indexing.catch_up(state_home())
    assert local("SELECT run FROM unindexed") == [made[2:]]
    assert assert_searches(made) == (True, {made[2]})
    branch.abort()
    assert local("SELECT run FROM unindexed") == []
    assert assert_searches(made) == (True, set())
    assert cli("archive", made[0], "--to", tmp_path / "old").code == 0
    assert set(local("SELECT run FROM terms")) == {(run,) for run in made[1:]}


def test_a_damaged_run_stops_neither_indexing_nor_searching(made, branch):
    runs.tamper(f"UPDATE events SET data = CAST(x'7bff' AS TEXT) WHERE run = '{made[0]}'")
    branch.abort()
    assert local("SELECT run FROM unindexed") == []
    assert [run["id"] for run in cli("runs", "--path", "src", "--json").json] == [made[2]]


@pytest.mark.service
def test_a_team_s_store_gains_the_index_with_no_new_grant(made, branch, postgres, monkeypatch):
    database = postgres.new_database()
    owner, sender, other = (postgres.url(database, r) for r in ("owner", "early", "earlier"))
    with monkeypatch.context() as patch:
        patch.setattr("orchestrator.audit.team.indexing.catch_up", lambda connection: None)
        cli("sync", "--to", owner, "--project", "none")
    sql(
        owner,
        "CREATE ROLE early LOGIN; CREATE ROLE earlier LOGIN IN ROLE early;"
        "GRANT USAGE ON SCHEMA modegate TO early;"
        "GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA modegate TO early",
    )
    assert cli("sync", "--to", sender).code == 0
    assert assert_searches(made, sender) == (False, {made[2]})
    assert cli("sync", "--to", owner).code == 0
    assert assert_searches(made, sender) == (True, {made[2]})

    waiting = "SELECT run FROM modegate.unindexed"
    branch.abort()
    with monkeypatch.context() as patch:
        patch.setattr("orchestrator.audit.team.indexing.catch_up", lambda connection: None)
        cli("sync", "--to", sender)
    sql(other, "SELECT modegate.add_terms('{path}', '{x}', %s)", [[made[2]]])
    assert sql(owner, waiting) == [made[2:]]  # no other sender can hide it from a search
    assert cli("sync", "--to", sender).code == 0
    assert sql(owner, waiting) == []
    assert assert_searches(made, sender) == (True, set())
