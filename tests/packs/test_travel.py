"""A run goes on in another clone, under another home, as it would have at the first."""

import os

import pytest

from orchestrator import Orchestrator
from orchestrator.journal.home import state_home
from orchestrator.journal.signing import sender_key_path
from tests.support.machines import Machine, own_key, work_in
from tests.support.project import cli, ok
from tests.support.sealing import CHECK, lines

pytestmark = pytest.mark.slow
AGENT = ("--agent-command", "echo done >> b.txt")


def done(ran, code=0):
    assert ran.code == code, ran.out + ran.err
    return ran


def test_a_waiting_run_finishes_elsewhere_to_a_seal_that_the_range_accepts(branch, file):
    steps = {"work": {"gates": [CHECK, "approval"]}}
    branch.git("switch", "-q", "main")
    branch.define(workflows={"asks": {"steps": steps}})
    branch.publish()
    branch.git("switch", "-qC", "work")
    done(cli("run", "asks", *AGENT), 3)
    run = branch.status()["run"]
    told = done(cli("pack", run, "--output", file)).out
    assert "holds source code" in told and "'the run.pack' --key KEY --agent-command CMD" in told
    branch.teammate.push({"later.txt": "The target has moved on\n"})

    other = Machine(branch.remote)
    assert "--agent-command" in done(other.cli("run", "--resume", file, "--key", own_key()), 2).err
    assert other.git("branch", "--show-current") == "main"
    done(other.cli("run", "--resume", file, "--key", own_key(), "--agent-command", "false"), 3)
    done(other.cli("approve"))
    assert "is finished" in done(other.cli("run", "--resume", file, "--key", own_key())).out
    assert (other.root / "b.txt").read_text() == "b\ndone\n"
    other.commit()
    checked = other.cli("verify", "--range", "origin/main..HEAD", "--key", other.key, "--json")
    assert [(seal["run"], seal["match"]) for seal in done(checked).json["seals"]] == [
        (run, "exact")
    ]
    done(other.cli("verify", run))
    assert "came in a pack" in other.cli("show", run).out


def test_a_finished_run_comes_home_and_closes_the_copy_that_was_left(branch, other, file):
    run = branch.start("quick", "Edit")
    branch.write({"b.txt": "As it was packed\n"})
    done(cli("pack", "--output", file))
    assert "was packed as it stands" in cli("status").err
    (other.root / "run.pack").write_bytes(file.read_bytes())
    done(other.cli("run", "--resume", "run.pack", "--key", own_key(), *AGENT))
    assert "modegate unpack" in done(other.cli("pack", "--output", file)).out

    branch.write({"b.txt": "Edited since\n"})
    assert "not the run's: b.txt" in done(cli("unpack", file, "--key", other.key), 1).err
    branch.write({"b.txt": "As it was packed\n"})
    home = done(cli("unpack", file, "--key", other.key))
    assert "is finished" in home.out and f"seals/{run}.json" in home.out
    assert f"now in {branch.root}, on branch work" in home.err
    assert "trusted when the run was unpacked" in done(cli("verify", run)).out
    assert "FAILS" not in cli("show", run).out
    done(cli("verify", run, "--key", own_key()), 1)
    assert (branch.root / "b.txt").read_text() == "As it was packed\ndone\n"
    status = cli("status", run)
    assert "finished" in status.out and not status.err
    branch.commit()
    done(cli("verify", "--range", "origin/main..HEAD", "--key", other.key))
    sender_key_path(state_home(), run).write_text(own_key().read_text())
    assert "not this machine's" in done(cli("verify", run), 1).out


def test_every_sort_of_change_travels_there_and_back(branch, other, file, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "tangerine-quartz-41")
    monkeypatch.setenv("PLAIN_SETTING", "marzipan")
    branch.write({"mine.txt": "Uncommitted before the run\n"})
    run = branch.start("quick", "Edit")
    branch.write({"committed.txt": "c\n"})
    branch.git("add", "committed.txt")
    branch.git("commit", "-qm", "The run's own")
    branch.write({"staged.txt": "one\n", ".gitignore": "*.out\n", "forced.out": "f\n"})
    branch.git("add", "-f", "staged.txt", "forced.out")
    branch.write({"staged.txt": "two\r\n", "b.txt": None, "é dir/raw.bin": bytes(range(256))})
    branch.write({"b.txt/now a folder": "x\n", "ignored.out": "stays behind\n", ".env": "A=1\n"})
    (branch.root / "a.txt").chmod(0o755)
    (branch.root / "link").symlink_to("a.txt")
    status, sent = branch.git("status", "--porcelain"), work_in(branch.root)
    del sent["ignored.out"]

    assert "may hold secrets: .env" in done(cli("pack", "--output", "run.pack")).err
    (other.root / "run.pack").write_bytes(packed := (branch.root / "run.pack").read_bytes())
    assert b"tangerine" not in packed and b"marzipan" not in packed
    monkeypatch.delenv("PLAIN_SETTING")
    done(other.cli("unpack", "run.pack", "--key", own_key()))
    assert {**sent, "run.pack": (packed, False)} == work_in(other.root)
    assert other.git("rev-parse", "HEAD", "work") == branch.git("rev-parse", "HEAD", "work")
    assert other.git("status", "--porcelain", "--", ":!run.pack") == status
    assert other.cli("diff").out == cli("diff").out
    assert "marzipan" not in (other.home / "scratch" / run / "variables.json").read_text()

    other.write({"staged.txt": "three\n", "é dir/raw.bin": None})
    other.git("commit", "-qm", "More")
    done(other.cli("pack", "--output", file))
    done(cli("unpack", file, "--key", other.key))
    assert (branch.root / "staged.txt").read_text() == "three\n"
    assert not (branch.root / "é dir").exists()
    assert branch.git("log", "-1", "--format=%s") == "More"
    ok(branch.agent.mode("clear"))
    done(cli("verify", run))
    branch.commit()
    assert "run.pack" not in branch.git("ls-files")
    report = cli("verify", "--range", "origin/main..HEAD", "--json").json
    assert report["uncovered"] == ["mine.txt"]


def test_g10_the_runs_pushed_commits_stay_its_own_and_upstreams_move_the_base(branch, file):
    run = branch.start("quick", "Edit")
    branch.write({"a.txt": lines(l1="mine")})
    branch.commit()
    branch.git("push", "-q", "origin", "HEAD:elsewhere")
    done(cli("pack", "--output", file))
    other = Machine(branch.remote)  # it has another address for the remote, and no such reflog
    done(other.cli("unpack", file, "--key", own_key()))
    theirs = branch.teammate.push({"a.txt": lines(l40="theirs")})
    other.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
    with other.logged_in(), Orchestrator(other.root) as there:
        ok(there.session("agent").mode("clear"))
    other.commit()
    assert theirs[:12] in other.cli("show", run).out
    done(other.cli("verify", "--range", "origin/main..HEAD", "--key", other.key))


def test_a_run_on_the_target_gets_a_branch_if_the_target_has_moved_on(branch, file):
    branch.git("switch", "-q", "main")
    run = branch.start("quick", "Edit")
    branch.write({"a.txt": "new\n"})
    done(cli("pack", "--output", file))
    tip = branch.teammate.push({"b.txt": "later\n"})
    other = Machine(branch.remote, "--config", "core.autocrlf=true")
    assert f"on branch modegate/{run}" in done(other.cli("unpack", file, "--key", own_key())).err
    assert other.git("rev-parse", "main") == tip
    assert work_in(other.root) == work_in(branch.root)
    with other.logged_in(), Orchestrator(other.root) as there:
        denied = there.session("agent").decide("write_file", {"file_path": ".modegate/config.yaml"})
    assert denied.verdict == "deny"


def test_a_run_that_was_sealed_on_one_machine_closes_on_another(branch, other, file):
    ship = {"needs": ["work"], "after_seal": True, "run": 'test "$SHIP" && test -e $MODEGATE_SEAL'}
    branch.define(workflows={"ships": {"steps": {"work": {}, "ship": ship}}})
    branch.publish()
    other.git("fetch", "-q")
    done(cli("run", "ships", *AGENT), 1)
    done(cli("pack", "--output", file))
    done(other.cli("unpack", file, "--key", own_key()))
    done(other.cli("approve"))
    with other.logged_in():
        os.environ["SHIP"] = "yes"
        done(cli("run", "--resume", cli("status", "--json").json["run"], *AGENT))
        done(cli("verify"))
