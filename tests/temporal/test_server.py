"""Real workers on a real Temporal server."""

import asyncio
import json
import re
import shlex
import signal
from pathlib import Path
from subprocess import Popen

import pytest

from benchmarks.temporal import soak
from orchestrator.temporal.client import LOST_AFTER, connect
from tests.support.driver import MODEGATE, eventually
from tests.support.project import cli
from tests.support.temporal import PATIENCE, DevServer, Worker

pytestmark = pytest.mark.service
PAGE = (Path(__file__).parents[2] / "docs/temporal.md").read_text()
CODE = "quince-and-medlar"  # it is in the task, the change, and the output of a gate and a command


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with DevServer(tmp_path_factory.mktemp("temporal")) as started:
        yield started


@pytest.fixture
def flags(server, tmp_path, monkeypatch):
    monkeypatch.setenv(LOST_AFTER, "5")
    return ("--temporal", server.address, "--key", tmp_path / "keys")


@pytest.fixture
def workers(shipping, server, tmp_path):
    made = [Worker(shipping.remote, server, tmp_path / "keys") for _ in range(2)]
    yield made
    for worker in made:
        worker.kill()


def done(ran, code=0):
    assert ran.code == code, ran.out + ran.err
    return ran


def last(ran):
    return json.loads(ran.out.splitlines()[-1])["data"]


def history(server, run):
    async def fetch():
        handle = (await connect(server.address)).get_workflow_handle(f"modegate-{run}")
        return (await handle.fetch_history()).events, (await handle.describe()).raw_description

    return asyncio.run(fetch())


def test_a_run_waits_with_no_worker_and_a_signed_answer_finishes_it(
    shipping, server, workers, flags, people, ledger, monkeypatch
):
    monkeypatch.setenv(LOST_AFTER, "600")  # no worker is lost here, however busy the machine
    first, second = workers
    first.start()
    shipping.write({"mine.txt": "Uncommitted\n"})
    agent = f'test -e mine.txt && echo {CODE} >> b.txt && pwd >> "{ledger}"'
    asked = done(cli("run", "asks", "--task", CODE, "--agent-command", agent, *flags), 3)
    run = asked.out.split()[2].rstrip(":")
    assert f"| {CODE}" in asked.out and f"modegate approve {run} --temporal" in asked.out
    assert cli("status", "--json").json["run"] is None
    hints = (
        cli("status").out,
        cli("status", run).err,
        cli("approve", run[:6]).err,
        cli("show", run).err,
    )
    assert all(f"run --resume {run} --temporal {server.address}" in hint for hint in hints)
    assert not history(server, run)[1].pending_activities
    first.process.terminate()
    assert first.process.wait(PATIENCE) == 0 and "WARN" not in first.log.read_text()
    assert not list(first.root.parent.glob("*.worktrees"))

    done(cli("approve", run, "--sign", people.key("stranger"), *flags), 1)
    unsigned = ("--workflow-id", f"modegate-{run}", "--name", "answer", "--input", '"yes"')
    assert server.cli("workflow", "signal", *unsigned).returncode == 0
    assert CODE in done(cli("approve", run[:6], "--sign", people.key("lead"), *flags)).out
    second.start()
    assert "is finished" in done(cli("run", "--resume", run, *flags)).out

    assert "An answer was refused" in second.log.read_text()
    assert (shipping.root / "b.txt").read_text() == f"b\n{CODE}\n"
    assert len(set(ledger.read_text().splitlines())) == 2  # each step had a clone of its own
    shipping.git("add", "b.txt", ".modegate")
    shipping.git("commit", "-qm", "Work")
    done(cli("verify", "--range", "origin/main..HEAD", "--key", second.key))
    done(cli("verify", run))
    assert "workers" not in cli("status").out
    told = b"".join(event.SerializeToString() for event in history(server, run)[0])
    assert run.encode() in told and b"SSH SIGNATURE" in told
    assert CODE.encode() not in told and b"b.txt" not in told and len(told) < 20_000
    assert {place.ip for place in server.listens_on()} == {"127.0.0.1"}

    listing, removal = (
        shlex.split(command.replace("RUN", run))
        for command in re.findall("`git (.*?)`", PAGE.partition("## Upkeep")[2])
    )
    assert f"refs/modegate/runs/{run}" in shipping.git(*listing)
    shipping.git(*removal)
    assert not shipping.git(*listing)
    done(cli("verify", run))
    assert "has no run" in done(cli("unpack", run, "--remote"), 2).err


def test_a_lost_workers_step_is_taken_up_and_a_person_decides_on_its_command(
    shipping, workers, flags, ledger, tmp_path
):
    frozen, killed = workers
    began, go, hold = tmp_path / "began", tmp_path / "go", ledger.with_suffix(".hold")
    hold.touch()
    waits = f'touch "{began}"; while [ ! -e "{go}" ]; do sleep 0.1; done'
    agent = ("--agent-command", f'echo "$WORKER" >> b.txt; {waits}')
    run = last(done(cli("run", "ships", *agent, "--detach", "--json", *flags)))["run"]
    frozen.start()
    eventually(began.exists, PATIENCE)
    frozen.process.send_signal(signal.SIGSTOP)
    go.touch()
    killed.start()
    eventually(ledger.read_text, PATIENCE)
    killed.kill()
    hold.unlink()
    frozen.process.send_signal(signal.SIGCONT)

    [request] = last(done(cli("run", "--resume", run, "--json", *flags), 3))["requests"]
    assert request["title"] == "Run the command of step ship again"
    done(cli("waive", "ship", run, "--reason", "It had shipped", *flags))
    done(cli("run", "--resume", run, *flags))
    assert (shipping.root / "b.txt").read_text() == f"b\n{killed.root.name}\n"
    assert len(ledger.read_text().splitlines()) == 1
    assert "Traceback" not in frozen.log.read_text()


def test_a_failed_run_is_mended_by_hand_and_handed_back_and_another_is_aborted(
    shipping, workers, flags, monkeypatch
):
    monkeypatch.setenv(LOST_AFTER, "600")
    idle = last(done(cli("run", "ships", "--detach", "--json", *flags)))["run"]
    done(cli("abort", idle, *flags))
    assert "aborted" in done(cli("run", "--resume", idle, *flags), 1).out

    workers[0].start()
    assert "has no agent" in done(cli("run", "ships", *flags), 1).out
    shipping.write({".env": "A=1\n"})
    assert "secrets: .env." in done(cli("run", "quick", "--agent", "codex", *flags), 1).err
    shipping.write({".env": None})
    agent = ("--agent-command", "touch broken; echo A=1 > .env.test")
    failed = last(done(cli("run", "quick", *agent, "--json", *flags), 1))
    assert "failed after 3 attempts" in failed["message"]
    done(cli("unpack", failed["run"], "--remote", *flags[2:]))
    shipping.write({"broken": None, ".env": "A=1\n"})
    assert "secrets: .env." in done(cli("run", "--resume", failed["run"], *flags), 1).err
    shipping.write({".env": None})  # the remote has had the agent's own file all along
    done(cli("run", "--resume", failed["run"], *flags))
    assert (shipping.root / f".modegate/seals/{failed['run']}.json").exists()
    assert cli("status", failed["run"], "--json").json["state"] == "finished"


def test_with_no_list_of_signers_a_person_is_told_so_and_answers_in_a_clone(
    shipping, workers, flags, people, monkeypatch
):
    monkeypatch.setenv(LOST_AFTER, "600")
    shipping.git("switch", "-q", "main")
    shipping.write({".modegate/allowed_signers": None})
    steps = {"work": {"gates": ["approval"]}}
    shipping.define(workflows={"capped": {"steps": steps, "max_cost": 1}})
    shipping.publish()
    unnamed = done(cli("run", "capped", "--detach", "--json", *flags))
    assert "count only what the workers' agent reports" in unnamed.err
    done(cli("abort", last(unnamed)["run"], *flags))

    workers[0].start()
    asked = done(cli("run", "capped", "--agent-command", "echo done >> b.txt", *flags), 3)
    run = asked.out.split()[2].rstrip(":")
    assert "max_cost limits step work only if" in asked.err and "nobody can sign" in asked.err
    refused = done(cli("approve", run, "--sign", people.key("lead"), *flags), 1)
    assert all(f"unpack {run} --remote" in text for text in (asked.out, refused.err))
    done(cli("unpack", run, "--remote", *flags[2:]))
    done(cli("approve"))
    assert "is finished" in done(cli("run", "--resume", run, *flags)).out


def test_wait_follows_a_run_through_two_signatures(
    shipping, workers, flags, people, tmp_path, monkeypatch
):
    monkeypatch.setenv(LOST_AFTER, "600")
    shipping.git("switch", "-q", "main")
    people.allow(shipping.root, "ana", "ben")
    steps = {"work": {"gates": [{"uses": "approval", "count": 2}]}}
    told, log = tmp_path / "told", tmp_path / "log"
    shipping.define(workflows={"two": {"steps": steps}}, config={"notify": f'cat >> "{told}"'})
    shipping.publish()
    workers[0].start()
    asked = done(cli("run", "two", "--agent-command", "echo done >> b.txt", *flags), 3)
    run = asked.out.split()[2].rstrip(":")
    assert f"Each runs `modegate approve {run} --temporal" in asked.out
    command = [*MODEGATE, "run", "--resume", run, "--wait", *flags]
    with open(log, "w") as stream, Popen(command, stdout=stream, stderr=stream) as follower:
        try:
            eventually(lambda: "The run waits for a person" in log.read_text(), PATIENCE)
            for name in ("ana", "ben"):
                done(cli("approve", run, "--sign", people.key(name), *flags))
            assert follower.wait(PATIENCE) == 0, log.read_text()
        finally:
            follower.kill()
    assert (shipping.root / f".modegate/seals/{run}.json").exists()
    eventually(lambda: '"finished"' in told.read_text(), PATIENCE)
    assert re.findall(r'"event": "(\w+)"', told.read_text()) == ["waiting", "finished"]


def test_a_worker_that_cannot_run_a_gate_starts_no_agent_and_a_waiver_gets_past(
    shipping, workers, flags, ledger, monkeypatch
):
    monkeypatch.setenv(LOST_AFTER, "600")
    steps = {"work": {"gates": [{"name": "types", "run": "node_modules/types"}]}}
    shipping.write({".gitignore": "node_modules\n", "node_modules/types": "#!/bin/sh\n"})
    (shipping.root / "node_modules/types").chmod(0o755)
    shipping.define(workflows={"typed": {"steps": steps}})
    workers[0].start()
    agent = ("--agent-command", f'pwd | tee b.txt >> "{ledger}"')
    failed = last(done(cli("run", "typed", *agent, "--json", *flags), 1))
    assert "--setup CMD" in failed["message"] and not ledger.read_text()
    assert "`node_modules/types` is not installed" in workers[0].log.read_text()
    done(cli("waive", "types", failed["run"], "--reason", "Not there", *flags))
    done(cli("run", "--resume", failed["run"], *flags))


def test_a_short_soak(tmp_path):
    counts = soak(tmp_path, 4)
    assert counts["runs that verify"] == counts["commands that ran once"] == 4
    assert counts["workers killed"] and counts["server restarts"] == 1
