import pytest

from orchestrator.engine.driver.folder import RunFolder
from orchestrator.errors import Refused
from orchestrator.journal.home import state_home
from tests.support.project import APPROVE, cli, ok
from tests.support.team import text

pytestmark = pytest.mark.slow

MINE, FIX = {"a.txt": text(l1="mine")}, {"tax.txt": "rate 2\n"}
PUSH = ("bash", {"command": "git push"})


def test_another_run_comes_between_and_lands_upstream(team):
    team.reviewed(MINE)
    first = team.status()["run"]
    assert cli("pause", "--reason", "An urgent fix").code == 0
    assert team.agent.decide(*PUSH).rule == "no-run"
    assert "modegate resume" in cli("status").out
    assert first in cli("runs", "--state", "paused").out and cli("verify", first).code == 0

    team.git("switch", "-q", "main")
    team.reviewed(FIX)
    assert "is still open" in cli("resume", first, "--here").err
    team.finish()
    team.commit()
    team.git("push", "-q")
    assert "Switch back" in cli("resume").err

    team.git("switch", "-q", "work")
    team.rebase()
    assert cli("resume").code == 0
    assert team.agent.decide(*PUSH).verdict == "deny"
    assert list(team.finish()["changes"]) == ["a.txt"]
    assert cli("verify", first).code == 0
    assert "An urgent fix" in cli("show", first).out


def test_g4_what_was_edited_or_pushed_meanwhile_is_judged(team):
    team.reviewed(MINE)
    team.pause()
    team.write(FIX)
    team.commit()
    team.git("push", "-q", "origin", "work")
    team.resume()
    assert team.changed() == ["a.txt", "tax.txt"]
    assert "stale" in team.agent.mode("set", name="security").error["message"]


@pytest.mark.parametrize("command", ["pause", "resume"])
def test_g5_an_agent_cannot_pause_or_resume(team, monkeypatch, command):
    team.start("light")
    assert team.agent.decide("bash", {"command": f"modegate {command}"}).verdict == "deny"
    monkeypatch.setenv("MODEGATE_SESSION", "agent")
    assert "This is for people" in cli(command).err


def test_a_paused_run_takes_nothing_but_an_abort(team):
    run = team.start("light")
    team.pause()
    for command in (["waive", "verdict", run, "--reason", "x"], ["approve", run], ["pause", run]):
        assert "modegate resume" in cli(*command).err
    assert run in cli("abort").err
    team.abort(run)
    assert team.status(run)["state"] == "aborted" and team.status(run)["session"] is None
    assert cli("verify", run).code == 0


def test_several_paused_runs_are_told_apart_by_id(team):
    runs = []
    for _ in range(2):
        runs.append(team.start("light"))
        team.pause()
    with pytest.raises(Refused, match=f"{runs[1]} .work., {runs[0]}"):
        team.resume()
    assert team.resume(runs[0]) == runs[0]


def test_a_run_is_not_paused_under_its_driver(team):
    with RunFolder(state_home(), team.start("light")).held():
        assert "driver" in cli("pause").err


def test_a_person_may_move_the_run_to_another_branch(team):
    team.start("light")
    team.edit(MINE)
    team.commit()
    team.git("switch", "-q", "-c", "again", "main")
    team.git("cherry-pick", "-x", "work")
    assert not team.agent.mode("verify").success
    assert cli("resume", "--here").code == 0
    ok(team.agent.mode("set", name="review"))
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    assert list(team.finish()["changes"]) == ["a.txt"]


def test_a_paused_run_is_resumed_in_its_renamed_folder(team, monkeypatch):
    run = team.start("light")
    team.pause()
    monkeypatch.chdir(team.root.rename(team.root.with_name("renamed")))
    assert cli("resume", run).code == 0
    assert cli("status", "--json").json["state"] == "active" and cli("verify").code == 0
