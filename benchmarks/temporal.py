"""Runs on a real Temporal server: how many workers finish, and what survives killing them.

Usage: python -m benchmarks.temporal soak [RUNS]
       python -m benchmarks.temporal throughput [RUNS]

The workflow has one agent step, one command step and a seal. The agent is a line of shell.
"""

import contextlib
import json
import os
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import psutil

from orchestrator.journal.home import state_home
from orchestrator.temporal.client import LOST_AFTER, NoAnswer, Server
from orchestrator.temporal.store import RunStore
from tests.support.approvers import Approvers
from tests.support.machines import Machine, own_key
from tests.support.project import cli
from tests.support.sealing import CHECK, Branch
from tests.support.temporal import DevServer, Worker

AGENT = 'echo "$MODEGATE_RUN" > work.txt'
KILL_EVERY = (3, 12)  # seconds
STALLED = 300  # seconds in which no run finishes


class Fleet:
    def __init__(self, folder: Path, server: DevServer, workers: int, pause: float) -> None:
        """The command sleeps for `pause` after its effect, so that kills can fall within it."""
        self.server, self.keys, self.ledger = server, folder / "keys", folder / "ledger"
        self.project = project = Branch(folder / "project")
        self.people = Approvers(folder / "people")
        self.people.allow(project.root, "lead")
        announce = f'echo "$MODEGATE_RUN" >> "{self.ledger}"; sleep {pause}'
        steps = {"work": {"gates": [CHECK]}, "announce": {"needs": ["work"], "run": announce}}
        project.git("switch", "-q", "main")
        project.define(workflows={"small": {"steps": steps}})
        project.publish()
        self.ledger.touch()
        self.workers = [Worker(project.remote, server, self.keys) for _ in range(workers)]
        (self.keys / "starter.pub").write_text(own_key().read_text())
        self.flags = ("--temporal", server.address, "--key", self.keys)
        self.store = RunStore(project.root, state_home(), [self.keys])
        self.counts: Counter[str] = Counter()

    def submit(self) -> str:
        ran = self.cli("run", "small", "--agent-command", AGENT, "--detach", "--json")
        return json.loads(ran.out.splitlines()[-1])["data"]["run"]

    def cli(self, *arguments):
        with contextlib.chdir(self.project.root):
            ran = cli(*arguments, *self.flags)
        assert ran.code == 0, ran
        return ran

    def has_finished(self, client: Server, run: str) -> bool:
        """Plays the person who is asked about a command that was cut short."""
        if (standing := client.standing(run)).is_busy:
            return False
        with self.store.opened(run) as stored:
            state = stored.pack.run.state
        if state == "finished":
            return True
        assert state == "waiting" and not standing.problem, (run, state, standing)
        if run in self.ledger.read_text():
            self.cli("waive", "announce", run, "--reason", "The ledger has it")
            self.counts["commands cut short after their effect, and waived"] += 1
        else:
            self.cli("approve", run, "--yes", "--sign", self.people.key("lead"))
            self.counts["commands cut short before their effect, and approved"] += 1
        return False

    def finish(self, runs: list[str], meanwhile=lambda left: None) -> None:
        left, deadline = list(runs), time.monotonic() + STALLED
        with Server(self.server.address) as client:
            while left:
                assert time.monotonic() < deadline, f"these never finished: {left}"
                meanwhile(len(left))
                with contextlib.suppress(NoAnswer):
                    for run in left[:3]:
                        if self.has_finished(client, run):
                            left.remove(run)
                            deadline = time.monotonic() + STALLED
                time.sleep(0.5)

    def verify(self, runs: list[str]) -> None:
        """In another clone, as a team lead would."""
        reader, keys = Machine(self.project.remote), ("--key", self.keys)
        for run in runs:
            checks = [
                reader.cli("unpack", run, "--remote", *keys),
                reader.cli("verify", run, *keys),
            ]
            assert (reader.root / "work.txt").read_text() == f"{run}\n"
            reader.commit()
            checks.append(reader.cli("verify", "--range", "origin/main..HEAD", *keys))
            assert not any(check.code for check in checks), checks
            reader.git("reset", "-q", "--hard", "origin/main")
            self.counts["runs that verify"] += 1
        times = Counter(self.ledger.read_text().split())
        self.counts["commands that ran once"] = sum(times[run] == 1 for run in runs)
        self.counts["commands that ran more than once"] = sum(times[run] > 1 for run in runs)


@contextlib.contextmanager
def fleet_in(folder: Path, workers: int, pause: float):
    with DevServer(folder) as server, mock.patch.dict(os.environ, {LOST_AFTER: "5"}):
        fleet = Fleet(folder, server, workers, pause)
        try:
            yield fleet
        finally:
            for worker in fleet.workers:
                worker.kill()
            fleet.project.close()


def soak(folder: Path, size: int, most_kills: float = float("inf")) -> Counter[str]:
    """Three workers get SIGKILL at random, and the server once, halfway."""
    rng = random.Random(size)
    with fleet_in(folder, 3, pause=0.3) as fleet:
        counts, due = fleet.counts, [0.0]

        def disturb(left: int) -> None:
            if left <= size // 2 + 1 and not counts["server restarts"]:
                fleet.server.kill()
                fleet.server.start()
                counts["server restarts"] += 1
            # A worker that is still starting has nothing to lose.
            working = [w for w in fleet.workers if psutil.Process(w.process.pid).children()]
            if working and time.monotonic() > due[0] and counts["workers killed"] < most_kills:
                (victim := rng.choice(working)).kill()
                victim.start()
                counts["workers killed"] += 1
                due[0] = time.monotonic() + rng.uniform(*KILL_EVERY)

        runs = [fleet.submit() for _ in range(size)]
        for worker in fleet.workers:
            worker.start()
        fleet.finish(runs, disturb)
        fleet.verify(runs)
    return counts


def throughput(folder: Path, size: int, workers: int) -> str:
    with fleet_in(folder, workers, pause=0) as fleet:
        runs = [fleet.submit() for _ in range(size)]
        for worker in fleet.workers:
            worker.start()
        for worker in fleet.workers:
            worker.wait_for("Taking steps")
        groups = [worker.process for worker in fleet.workers], [fleet.server.process]
        began, before = time.monotonic(), list(map(_cpu, groups))
        fleet.finish(runs)
        seconds = time.monotonic() - began
        ours, servers = ((_cpu(g) - spent) / size for g, spent in zip(groups, before, strict=True))
        stored = sum(file.stat().st_size for file in fleet.project.remote.path.glob("objects/*/*"))
    return (
        f"{workers} at work: {60 * size / seconds:.1f} runs a minute; for each run, {ours:.2f} CPU "
        f"seconds in workers, {servers:.2f} in the server, and {stored / size / 1024:.0f} KiB on "
        f"the remote; load {os.getloadavg()[0]:.1f}"
    )


def _cpu(processes) -> float:
    """With that of their children, such as git and the remote's side of it."""
    return sum(sum(psutil.Process(each.pid).cpu_times()[:4]) for each in processes)


def main(what: str = "", size: str = "") -> None:
    if what not in ("soak", "throughput"):
        sys.exit(__doc__)
    for workers in (1, 3) if what == "throughput" else (3,):
        with tempfile.TemporaryDirectory() as name:
            os.environ |= {"HOME": name, "MODEGATE_HOME": f"{name}/state"}
            if what == "throughput":
                print(throughput(Path(name), int(size or 20), workers), flush=True)
                continue
            began = time.monotonic()
            for label, count in soak(Path(name), int(size or 100)).items():
                print(f"{count:5} {label}")
            users = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
            spent = sum(sum(resource.getrusage(who)[:2]) for who in users)
            print(f"{time.monotonic() - began:.0f} s, and at least {spent:.0f} CPU seconds")


if __name__ == "__main__":
    main(*sys.argv[1:])
