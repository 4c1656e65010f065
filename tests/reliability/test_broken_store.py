"""G7: whatever is wrong with the journal, an agent is refused and a person can get out."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from orchestrator.journal import database
from orchestrator.journal.home import state_home
from tests.support.project import PLAN, cli, code_of, ok

pytestmark = pytest.mark.slow

READ = ("read_file", {"file_path": "calc.py"})


@pytest.fixture
def journal(project):
    project.start("feature")
    assert project.agent.decide(*READ).verdict == "allow"
    project.close()
    return Path(state_home(), "journal.db")


def denied(project):
    decision = project.agent.decide(*READ)
    project.close()
    assert decision.verdict == "deny"
    return decision.reason


def sql(journal, script):
    db = sqlite3.connect(journal)
    db.executescript(script)
    db.close()


def modegate(*arguments, stdin="", wrapper=(), **options):
    command = [*wrapper, sys.executable, "-m", "orchestrator", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, **options)


def hook(project, **options):
    event = {"hook_event_name": "PreToolUse", "session_id": "agent", "cwd": str(project.root)}
    payload = json.dumps({**event, "tool_name": "Read", "tool_input": READ[1]})
    return modegate("hook", "claude-code", stdin=payload, **options).stdout


DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"not a database" * 500),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
    "a table gone": lambda path: sql(path, "DROP TABLE rules"),
    "rules gone": lambda path: sql(path, "DELETE FROM rules"),
    "a row garbled": lambda path: sql(path, "UPDATE runs SET position = '{'"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_g7_a_damaged_store_denies_until_a_person_aborts(project, journal, damage):
    DAMAGE[damage](journal)
    assert "modegate abort" in denied(project)
    assert not project.agent.mode("set", name="code").success
    project.close()
    aborted = cli("abort")
    assert aborted.code == 0, aborted.err
    assert project.agent.decide(*READ).rule == "no-run"
    assert project.status()["state"] == "aborted"
    assert cli("verify").code == 0
    project.start("feature")


def test_a_damaged_store_is_kept(project, journal):
    DAMAGE["garbage"](journal)
    assert cli("mode", "off").code == 0
    [kept] = journal.parent.glob("journal.db.damaged-*")
    assert kept.read_bytes().startswith(b"not a database")


def test_g9_a_damaged_store_does_not_stop_an_ungoverned_agent(project, journal):
    project.abort()
    project.close()
    DAMAGE["garbage"](journal)
    assert project.agent.decide(*READ).verdict == "allow"


def test_g7_a_sessions_own_mode_is_not_lost_with_the_store(project):
    ok(project.agent.mode("set", name="plan"))
    project.close()
    Path(state_home(), "journal.db").unlink()
    denied(project)
    assert cli("abort").code == 0
    assert project.agent.decide(*READ).verdict == "allow"


def test_g8_an_edited_event_moves_nothing(project, journal):
    sql(
        journal, "DROP TRIGGER no_edits; UPDATE events SET data = replace(data, 'verdict', 'scope')"
    )
    assert "was changed" in cli("status").err
    assert cli("abort").code == 0


def test_a_journal_restored_without_its_markers_still_governs(project, journal):
    shutil.rmtree(journal.parent / "open")
    assert project.agent.decide("write_file", {"file_path": "a"}).verdict == "deny"
    assert project.session("new").decide("write_file", {"file_path": "a"}).verdict == "deny"


def test_g1_a_run_that_status_reports_is_enforced_whatever_became_of_its_markers(project, journal):
    for marker in (journal.parent / "open").iterdir():
        marker.write_text("")
    assert project.session("one").decide("write_file", {"file_path": "a"}).verdict == "deny"
    for marker in (journal.parent / "open").iterdir():
        marker.unlink()
    assert cli("status", "--json").json["state"] == "active"
    assert project.session("two").decide("write_file", {"file_path": "a"}).verdict == "deny"


def test_a_store_from_a_newer_version_is_refused_untouched(project, journal):
    sql(journal, "PRAGMA user_version = 99")
    before = journal.read_bytes()
    assert "Upgrade" in denied(project)
    assert [cli(name).code for name in ("status", "abort")] == [1, 1]
    assert journal.read_bytes() == before


def test_g7_a_locked_store_denies_and_the_abort_is_recorded_later(project, journal, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.1)
    holder = sqlite3.connect(journal, isolation_level=None)
    holder.execute("BEGIN IMMEDIATE")
    assert "locked" in denied(project)
    assert "Released" in cli("abort").out
    assert project.agent.decide(*READ).verdict == "allow"
    holder.close()
    assert project.status()["state"] == "aborted"
    assert cli("verify").code == 0


def test_g7_a_full_disk_denies_and_a_person_still_gets_out(project, journal):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    assert "Free some space" in hook(project, preexec_fn=no_room)
    assert hook(project) == ""
    assert modegate("abort", preexec_fn=no_room).returncode == 0
    assert hook(project, preexec_fn=no_room) == ""
    assert project.status()["state"] == "aborted"


@pytest.mark.service
def test_g7_a_read_only_store_denies_and_names_the_way_out(project, journal):
    wrapper = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", state_home(), state_home()]
    assert "writable" in hook(project, wrapper=wrapper)
    assert "modegate uninstall" in modegate("abort", wrapper=wrapper).stderr
    assert modegate("uninstall", wrapper=wrapper).returncode == 0
    assert hook(project) == ""


def test_g7_a_broken_key_does_not_lock_a_person_in(project, journal):
    (journal.parent / "keys").mkdir(exist_ok=True)
    (journal.parent / "keys/signing.pem").write_text("garbage")
    assert cli("abort").code == 0
    assert "cannot be used" in project.events("run.closed")[0].data["unsigned"]
    assert cli("verify").code == 1


def test_g8_an_agent_cannot_close_a_run_unsigned(project, journal):
    project.abort()
    ok(project.agent.mode("set", name="explore"))
    (journal.parent / "keys/signing.pem").write_text("garbage")
    assert "cannot be used" in project.agent.mode("clear").error["message"]
    assert project.agent.mode("current").output["active_mode"] == "explore"


def test_a_clock_set_back_changes_nothing(project, journal, monkeypatch):
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - 10**17)
    project.approve()
    ok(project.agent.mode("set", name="code"))
    project.abort()
    assert project.events()[-1].time < project.events()[0].time
    assert [cli(name).code for name in ("verify", "show")] == [0, 0]


KILLED_AT = """
import os, pkgutil, signal, sys
from orchestrator import Orchestrator

owner, name = sys.argv[1].rsplit(".", 1)
setattr(pkgutil.resolve_name(owner), name, lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL))
Orchestrator().session("agent").mode("clear")
"""


@pytest.mark.parametrize(
    ("stage", "state"),
    [
        ("moves.gates.GateRound.check", "active"),
        ("moves.gates.GateRound.edits", "active"),
        ("moves.gates.GateRound.record", "active"),
        ("moves.sealing.seal", "active"),
        ("moves.transition.close", "active"),
        ("run.ledger.position", "active"),
        ("moves.sealing.write_file", "finished"),
        ("moves.transition.tidy", "finished"),
    ],
)
def test_a_kill_at_each_stage_of_a_transition_leaves_all_of_it_or_none(project, stage, state):
    steps = {"a": {"mode": "m", "gates": [{"name": "t", "run": "true"}, {"uses": "seal"}]}}
    project.define({"m": {}}, {"one": {"steps": steps}})
    project.start("one")
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, f"orchestrator.engine.{stage}"])
    assert killed.returncode == -signal.SIGKILL
    assert project.status()["state"] == state
    assert project.agent.decide(*READ).verdict == ("deny" if state == "active" else "allow")
    ok(project.agent.mode("clear"))
    assert len(project.events("transition.fired")) == len(project.events("run.sealed")) == 1
    assert cli("verify").code == 0
    assert not os.listdir(Path(state_home(), "open"))
