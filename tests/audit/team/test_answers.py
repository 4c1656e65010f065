"""Answering through a real PostgreSQL, as people on other machines do."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.journal import events
from orchestrator.journal.chain import canonical
from orchestrator.journal.home import state_home
from tests.audit.web.test_web import Client
from tests.support.approvers import Approvers
from tests.support.browser import serving
from tests.support.driver import Stage, eventually, step
from tests.support.postgres import sql
from tests.support.project import cli, code_of, ok

TWO = {"uses": "approval", "by": ["*@example.com"], "count": 2}
service = pytest.mark.service


@pytest.fixture
def people(branch, tmp_path):
    made = Approvers(tmp_path / "keys")
    made.allow(branch.root, "ana", "ben")
    return made


@pytest.fixture
def afar(people, tmp_path, monkeypatch):
    """Runs a command as somebody with no clone and no journal."""

    def run(name, *arguments):
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("MODEGATE_HOME", str(tmp_path / name))
            elsewhere.chdir(people.folder)
            return cli(*arguments, "--sign", people.key(name))

    return run


def waiting(branch, url, gate=TWO):
    workflows = {"named": {"steps": {"work": {"gates": [gate]}}}}
    branch.define(workflows=workflows, config={"store": url})
    run = branch.start("named", "Edit b")
    branch.write({"b.txt": "new\n"})
    return run, branch.agent.mode("clear")


def write_row(url, run, request, answer):
    statement = "INSERT INTO modegate.answers VALUES (%s, %s, %s, %s, 'somebody else')"
    sql(url, statement, [run, request, answer["claim"], answer["signature"]])


@service
def test_g5_only_good_signatures_come_through_the_store(branch, people, afar, team, postgres):
    run, told = waiting(branch, team)
    assert f"add `--store {shlex.quote(team)}`" in told.error["message"]
    asked = branch.events("approval.requested")[-1].hash
    good = people.answer("ana")
    for junk in (
        {"claim": "approve", "signature": ""},
        good | {"signature": "-----BEGIN SSH SIGNATURE-----"},
        people.answer("mallory"),
        people.answer("mallory", granted=False),
        people.answer("ben", run="0123456789ab"),
    ):
        write_row(team, run, asked, junk)
    status = cli("status")
    assert "role owner sent does not count" in status.err and "Nor do 2 more" in status.err
    assert "still needed: 2 of" in status.out and cli("status").err == ""

    assert "is not in" in afar("mallory", "approve", run, "--store", team).err
    first = afar("ana", "approve", run[:6], "--store", team)
    assert "Task: Edit b" in first.out and "b.txt" in first.out and "git tree" in first.out
    assert first.out.endswith("still needed: 1 more of: ben@example.com.\n")
    assert "counts once" in afar("ana", "approve", run, "--store", team).err
    write_row(team, run, asked, good)  # nor does she count twice if she writes the row herself
    for store, command in ((team, "--store URL --sign KEY"), (None, "--sign KEY")):
        if store is None:
            branch.status()  # picks her answer up
        with serving(store) as app:
            page = Client(app.link).ask("approvals").text
        assert "1 more of: ben@example.com" in page and command in page
        assert 'value="approve"' not in page
    assert code_of(branch.agent.mode("clear")) == "approval_required"

    reader = f"reader_{run}"
    sql(team, f"CREATE ROLE {reader} LOGIN; GRANT USAGE ON SCHEMA modegate TO {reader}")
    sql(team, f"GRANT SELECT ON ALL TABLES IN SCHEMA modegate TO {reader}")
    bens = team.replace("owner@", f"{reader}@")
    assert "GRANT INSERT ON modegate.answers" in afar("ben", "approve", run, "--store", bens).err
    sql(team, f"GRANT INSERT ON modegate.answers TO {reader}")
    assert afar("ben", "approve", run, "--store", bens).code == 0
    assert "has the approval that it needs" in afar("ben", "approve", run, "--store", bens).err
    ok(branch.agent.mode("clear"))
    assert cli("verify", run, "--store", team, "--json").json["state"] == "finished"


@service
def test_a_request_that_was_altered_in_the_store_approves_nothing(branch, afar, team):
    run, _ = waiting(branch, team, "approval")
    real = branch.events("approval.requested")[-1]
    data = {**real.data, "lines": ["Only a typo is mended."]}
    altered = events.read_event(real.seq, real.type, real.time, real.actor, data, real.prev)
    sql(team, "ALTER TABLE modegate.events DISABLE TRIGGER USER")
    change = "UPDATE modegate.events SET data = %s, hash = %s WHERE seq = %s"
    sql(team, change, [canonical(data), real.hash, real.seq])
    assert "fails verification" in afar("ana", "approve", run, "--store", team).err

    sql(team, "ALTER TABLE modegate.heads DISABLE TRIGGER USER; DELETE FROM modegate.heads")
    sql(team, "DELETE FROM modegate.events WHERE seq > %s", [real.seq])
    sql(team, change, [canonical(data), altered.hash, real.seq])
    head = [run, real.seq, altered.hash, "waiting", "work", real.time]
    sql(team, "INSERT INTO modegate.heads VALUES (%s, %s, %s, %s, %s, %s)", head)
    answer = afar("ana", "approve", run, "--store", team, "--json").json["answer"]
    write_row(team, run, real.hash, answer)
    status = cli("status")
    assert "Waiting for you" in status.out
    assert "to no open request" in status.err and "history was rewritten" in status.err


@service
def test_a_waiting_driver_takes_a_rejection_and_then_the_approvals(branch, afar, team, tmp_path):
    stage = Stage(branch, tmp_path / "stage")
    stage.define({"code": step("build") | {"gates": [TWO]}})
    url = team.replace("owner@", "owner:hunter2@")
    ran = stage.run("flow", "--store", url, code='echo "$N" > b.txt')
    assert ran.code == 3 and "add --store URL" in ran.out
    assert not any(
        b"hunter2" in f.read_bytes() for f in Path(state_home()).rglob("*") if f.is_file()
    )
    run = branch.status()["run"]
    assert afar("ben", "reject", run, "--store", team, "--reason", "Not this number").code == 0

    command = [sys.executable, "-m", "orchestrator", "run", "--resume", run, "--wait"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as driver:
        try:
            count = "SELECT count(*) FROM modegate.events WHERE type = 'agent.exited'"
            eventually(lambda: sql(team, count) == [(2,)], 60)
            for name in ("ana", "ben"):
                assert afar(name, "approve", run, "--store", team).code == 0
            assert driver.wait(60) == 0
        finally:
            driver.kill()
    assert "Not this number" in (stage.folder / "code-2.prompt").read_text()
    assert cli("verify", run, "--store", team, "--json").json["state"] == "finished"


@service
def test_a_sync_is_enough_to_be_answered_through_the_store(branch, afar, team):
    run, _ = waiting(branch, None, "approval")
    assert cli("sync", "--to", team).code == 0
    assert afar("ana", "approve", run, "--store", team).code == 0
    ok(branch.agent.mode("clear"))


@service
@pytest.mark.parametrize("observed", [False, True])
def test_a_signer_is_told_that_a_run_is_only_observed(branch, afar, team, observed):
    steps = {"work": {"gates": ["approval"]}}
    branch.define(workflows={"named": {"steps": steps}}, config={"observe": observed})
    run = branch.start("named", "Edit b")
    branch.agent.mode("verify")
    assert cli("sync", "--to", team).code == 0
    shown = afar("ana", "approve", run, "--store", team)
    assert shown.code == 0 and ("Observed only" in shown.out) == observed


def test_a_store_that_is_down_leaves_the_run_to_be_answered_here(branch, people, tmp_path):
    _, asked = waiting(branch, f"postgresql:///team?host={tmp_path}", "approval")
    assert "cannot be answered from another machine" in asked.error["message"]
    branch.approve()
    ok(branch.agent.mode("clear"))
    for url in ("postgresql://me:hunter2@db/team", "postgresql://db/team?password=hunter2"):
        branch.define(config={"store": url})
        assert "put the password in ~/.pgpass" in cli("check").out
