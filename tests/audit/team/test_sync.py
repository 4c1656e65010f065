import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psycopg
import pytest

from orchestrator import Orchestrator
from orchestrator.audit.team.database import escaped
from orchestrator.journal.chain import Event, canonical
from tests.audit import runs
from tests.support.postgres import sql
from tests.support.project import cli

service = pytest.mark.service


def sync(url, *more):
    return cli("sync", "--to", url, "--json", *more)


def insert(url, run, event):
    row = {**event, "actor": escaped(event["actor"]), "data": canonical(event["data"])}
    statement = "INSERT INTO modegate.events VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"
    sql(url, statement, [run, *row.values()])


def following(line):
    return Event(
        line["seq"] + 1, "warnings.read", line["time"], "agent:x", {}, line["hash"]
    ).to_json()


def test_a_bad_url_or_an_absent_server_is_explained_without_the_password(quick, tmp_path):
    absent = f"postgresql://me:hunter2@/team?host={tmp_path}"
    for url, code in [("mysql://me:hunter2@/team", 2), (absent + "&x=%zz", 2), (absent, 1)]:
        for result in (cli("sync", "--to", url), cli("runs", "--store", url)):
            assert (result.code, "URL" in result.err, "hunter2" in result.err) == (
                code,
                True,
                False,
            )


@service
def test_only_new_events_are_sent(quick, team):
    run = runs.held(quick)
    assert sync(team, "--project", "another").json["sent"] == {}
    assert sync(team).json["sent"] == {run: len(quick.events())}
    assert sync(team).json == {"sent": {}, "unchanged": 1, "refused": {}}
    quick.abort()
    assert sync(team).json["sent"] == {run: 1}
    assert cli("verify", run, "--store", team, "--json").json["state"] == "aborted"


@service
@pytest.mark.parametrize("kept", [lambda e: e["type"] != "call.denied", lambda e: e["seq"] < 9])
def test_g8_a_rewritten_history_is_refused_and_the_rest_goes_on(quick, team, kept):
    run = runs.held(quick)
    sync(team)
    before = cli("export", run).out
    quick.edit({"a.py": "", "b.py": ""})
    runs.rewrite(run, runs.rechained(list(filter(kept, runs.exported(run)))))
    runs.tamper("UPDATE runs SET closed = updated")
    other = quick.start("quick")
    result = sync(team)
    assert (result.code, list(result.json["sent"])) == (1, [other])
    assert "rewritten" in result.json["refused"][run]
    assert cli("export", run, "--store", team).out == before


@service
def test_g8_a_broken_record_never_arrives(quick, team):
    run = runs.finished(quick)
    runs.tamper("UPDATE events SET actor = 'person:x' WHERE seq = 20")
    assert "Event 20" in sync(team).json["refused"][run]
    assert sql(team, "SELECT count(*) FROM modegate.events") == [(0,)]


@service
def test_g8_the_server_checks_each_event_itself(quick, team):
    closed, open_run = runs.waived(quick), runs.waiting(quick)
    sync(team)
    lines = runs.exported(open_run)
    for run, event, says in [
        (open_run, {**following(lines[-1]), "actor": "person:x"}, "does not fit its hash"),
        (open_run, following({**lines[-1], "hash": "f" * 64}), "does not follow"),
        (open_run, following(lines[-2]), "does not follow"),
        (closed, following(runs.exported(closed)[-1]), "after the run closed"),
    ]:
        with pytest.raises(psycopg.Error, match=says):
            insert(team, run, event)
    with pytest.raises(psycopg.Error, match="append-only"):
        sql(team, "DELETE FROM modegate.heads")


@service
def test_the_documented_role_can_only_append_to_its_own_runs(quick, postgres):
    database = postgres.new_database()
    owner, sender = postgres.url(database), postgres.url(database, "build_01")
    theirs = runs.waiting(quick)
    sync(owner)
    manual = (Path(__file__).parents[3] / "docs" / "team.md").read_text()
    sql(owner, re.search(r"```sql\n(CREATE ROLE.*?)```", manual, re.DOTALL)[1])
    with pytest.raises(psycopg.Error, match="another role"):
        insert(sender, theirs, following(runs.exported(theirs)[-1]))
    quick.abort()
    sync(owner)
    run = runs.waiting(quick)
    assert list(sync(sender).json["sent"]) == [run]
    quick.abort()
    assert sync(sender).json["sent"] == {run: 1}
    for change in ("UPDATE modegate.events SET type = ''", "DROP TABLE modegate.heads CASCADE"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            sql(sender, change)
    assert "owner runs the first" in sync(postgres.url(postgres.new_database(), "build_01")).err


@service
def test_a_newer_store_is_left_alone(quick, team):
    sync(team)
    sql(team, "UPDATE modegate.format SET version = 99")
    assert "Upgrade Modegate" in sync(team).err
    assert "Upgrade Modegate" in cli("runs", "--store", team).err


def journal_of_a_machine(root):
    with Orchestrator(root) as machine:
        for _ in range(5):
            machine.start("quick")
            for _ in range(20):
                machine.session("agent").decide("read_file", {"file_path": "calc.py"})
            machine.abort()
    return {run["id"]: cli("export", run["id"]).out for run in cli("runs", "--json").json}


@service
def test_eight_machines_arrive_whole_and_once_through_a_crash(
    quick, postgres, team, tmp_path, monkeypatch
):
    sync(team)
    records, homes, holder = {}, [], psycopg.connect(team)
    for number in range(8):
        homes.append(str(tmp_path / f"machine{number}"))
        monkeypatch.setenv("MODEGATE_HOME", homes[-1])
        journal = journal_of_a_machine(quick.root)
        records |= journal
        # Holding the id of its third run stops each machine there, inside a transaction.
        row = "INSERT INTO modegate.origins VALUES (%s, '', '', '', '', '')"
        holder.execute(row, [list(journal)[2]])
    command = [sys.executable, "-m", "orchestrator", "sync", "--to", team]
    senders = [
        subprocess.Popen(command, env={**os.environ, "MODEGATE_HOME": home}, stderr=subprocess.PIPE)
        for home in homes
    ]
    while sql(team, "SELECT count(*) FROM pg_locks WHERE NOT granted") != [(8,)]:
        assert all(sender.poll() is None for sender in senders)
        time.sleep(0.1)
    assert len(cli("runs", "--store", team, "--json").json) == 16
    postgres.crash()
    holder.close()
    postgres.start()
    for sender in senders:
        said = sender.communicate()[1].decode()
        assert (sender.returncode, "connection was lost" in said) == (0, True), said
    assert sorted(run["id"] for run in cli("runs", "--store", team, "--json").json) == sorted(
        records
    )
    for run, record in records.items():
        assert cli("export", run, "--store", team).out == record
        assert cli("verify", run, "--store", team).code == 0


@service
def test_a_run_that_moved_between_syncs_is_sent_and_verifies(project, team):
    project.set_mode("plan")
    run = project.status()["run"]
    assert sync(team).json["sent"]
    project.root.rename(project.root.with_name("renamed"))
    assert project.status()["run"] == run
    assert sync(team).json["sent"] == {run: 1}
    verified = cli("verify", run, "--store", team)
    assert verified.code == 0, verified.out
