"""The records, exports, seals and team store of Modegate 0.1.0 open whole, and verify."""

import json
import os
import sys
from pathlib import Path

import psycopg
import pytest

from orchestrator.audit.team.database import HAS_ANSWERS
from tests.support.postgres import Postgres, sql
from tests.support.project import cli
from tests.support.released import unpack

SEALED = ("feature", "bugfix", "parallel", "own")


@pytest.fixture
def closed(tmp_path, monkeypatch):
    monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return unpack("closed", tmp_path)


def succeeds(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.out + ran.err
    return ran


def events(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_reads_whole(export, *store):
    stored = events(export.read_text())
    run = stored[0]["data"]["run"]
    succeeds("verify", run, "--key", "state/keys/signing.pub", *store)
    assert events(succeeds("export", run, *store).out) == stored
    assert run in succeeds("show", run, *store).out
    assert run in succeeds("report", run, *store).out
    assert run in succeeds("runs", "--json", *store).out


@pytest.mark.parametrize("name", [*SEALED, "reopened", "bare"])
def test_a_record_and_its_export_verify(closed, name):
    export = closed / "exports" / f"{name}.jsonl"
    succeeds("verify", "--file", export)
    assert_reads_whole(export)


@pytest.mark.parametrize("workflow", SEALED)
def test_a_seal_verifies_for_its_workflow_and_commit(closed, workflow, monkeypatch):
    monkeypatch.chdir(closed / workflow)
    [seal] = (closed / workflow / ".modegate" / "seals").iterdir()
    succeeds("verify", "--seal", seal, "--require", workflow)
    assert cli("verify", "--seal", seal, "--commit", "HEAD~").code == 1


def test_a_seals_gates_run_again(closed, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(closed / "own")
    [seal] = (closed / "own" / ".modegate" / "seals").iterdir()
    reruns = succeeds("verify", "--seal", seal, "--rerun", "--json").json["reruns"]
    assert {"tests", "style", "secrets"} <= {row["gate"] for row in reruns}


@pytest.mark.service
def test_a_teams_store_opens_and_takes_more(closed, tmp_path_factory, monkeypatch):
    with Postgres() as server:
        url = server.url(server.new_database())
        with psycopg.connect(url) as connection:
            connection.execute((closed / "team.sql").read_bytes())
        for export in (closed / "exports").iterdir():
            assert_reads_whole(export, "--store", url)

        # Only the owner's sync adds the table for answers. It changes no row, and keeps the roles.
        tables = ("format", "origins", "events", "heads")
        before = [sql(url, f"SELECT * FROM modegate.{name} ORDER BY 1, {name}") for name in tables]
        sql(url, "CREATE ROLE sender LOGIN; GRANT USAGE ON SCHEMA modegate TO sender")
        sql(url, "GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA modegate TO sender")
        senders = url.replace("owner@", "sender@")
        for role, has_table in ((senders, False), (url, True), (url, True)):
            assert not succeeds("sync", "--to", role, "--json").json["sent"]
            assert sql(url, HAS_ANSWERS) == [(has_table,)]
        after = [sql(url, f"SELECT * FROM modegate.{name} ORDER BY 1, {name}") for name in tables]
        assert after == before and all(before)
        sql(senders, "INSERT INTO modegate.answers VALUES ('run', 'request', '', '')")
        for export in (closed / "exports").iterdir():
            assert_reads_whole(export, "--store", senders)

        # The store has this run as it stood while it was open.
        other = unpack("code", tmp_path_factory.mktemp("other"))
        monkeypatch.setenv("MODEGATE_HOME", str(other / "state"))
        [run] = (folder.name for folder in (other / "state" / "scratch").iterdir())
        succeeds("abort", run)
        assert succeeds("sync", "--to", url, "--json").json["sent"]
        succeeds("verify", run, "--store", url)
        assert '"run.closed"' in succeeds("export", run, "--store", url).out
