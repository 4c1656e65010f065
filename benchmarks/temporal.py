"""Runs on a real Temporal server: how many workers finish, and what survives killing them.

Usage: python -m benchmarks.temporal soak [RUNS]
       python -m benchmarks.temporal throughput [RUNS]

The workflow has one agent step, one command step and a seal. The agent is a line of shell.
"""

import contextlib
import json
import multiprocessing
import os
import random
import resource
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice, product
from pathlib import Path
from threading import Event
from unittest import mock

import psutil

from orchestrator.journal.home import state_home
from orchestrator.temporal.client import LOST_AFTER, NoAnswer, Server
from orchestrator.temporal.store import RunStore
from tests.support.approvers import Approvers
from tests.support.driver import eventually
from tests.support.machines import Machine, own_key
from tests.support.project import cli
from tests.support.sealing import CHECK, Branch
from tests.support.temporal import PATIENCE, DevServer, Worker

AGENT = 'echo "$MODEGATE_RUN" > work.txt'
IN_FLIGHT, RUNS_PER_KILL = 8, 3
STALLED = 300  # seconds in which no run finishes
HEADING = (
    "| agent | workers | runs a minute | workers' CPU s | server's CPU s | KiB on the remote |"
)


class Fleet:
    def __init__(self, folder: Path, server: DevServer, workers: int, pause: float) -> None:
        """The command sleeps for `pause` before and after its effect, so that kills fall there."""
        self.server, self.keys, self.ledger = server, folder / "keys", folder / "ledger"
        self.project = project = Branch(folder / "project")
        self.people = Approvers(folder / "people")
        self.people.allow(project.root, "lead")
        announce = f'sleep {pause}; echo "$MODEGATE_RUN" >> "{self.ledger}"; sleep {pause}'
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
        self.waived: set[str] = set()

    def submit(self, agent: str = AGENT) -> str:
        ran = self.cli("run", "small", "--agent-command", agent, "--detach", "--json")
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
            self.waived.add(run)
            self.counts["commands cut short after their effect, and waived"] += 1
        else:
            self.cli("approve", run, "--yes", "--sign", self.people.key("lead"))
            self.counts["commands cut short before their effect, and approved"] += 1
        return False

    def finishing(self, runs: Iterator[str]) -> Iterator[str]:
        """Each run as it finishes. The next is taken from `runs` when there is room for it."""
        left, deadline = list[str](), time.monotonic() + STALLED
        with Server(self.server.address) as client:
            while left := [*left, *islice(runs, IN_FLIGHT - len(left))]:
                assert time.monotonic() < deadline, f"these never finished: {left}"
                with contextlib.suppress(NoAnswer):
                    for run in list(left):
                        if self.has_finished(client, run):
                            left.remove(run)
                            deadline = time.monotonic() + STALLED
                            yield run
                time.sleep(0.5)


def verify(reader: Machine, keys: Path, run: str, is_waived: bool) -> None:
    """In another clone, as a team lead would."""
    key = ("--key", keys)
    checks = [reader.cli("unpack", run, "--remote", *key), reader.cli("verify", run, *key)]
    assert (reader.root / "work.txt").read_text() == f"{run}\n", checks
    reader.commit()
    allowed = ["--allow-waivers"] if is_waived else []
    checks.append(reader.cli("verify", "--range", "origin/main..HEAD", *key, *allowed))
    assert not any(check.code for check in checks), checks
    reader.git("reset", "-q", "--hard", "origin/main")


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


@contextlib.contextmanager
def killing(fleet: Fleet, rng: random.Random) -> Iterator[None]:
    """Kills keep pace with the runs, or a busy machine would only ever start workers."""
    counts, over = fleet.counts, Event()

    def kill() -> None:
        working: list[Worker] = []
        # While none is in a step it looks often, or a short soak could end with no kill.
        while not over.wait(rng.uniform(0, 2 if working else 0.4)):
            working = [w for w in fleet.workers if psutil.Process(w.process.pid).children()]
            if working and counts["workers killed"] <= counts["runs finished"] / RUNS_PER_KILL:
                (victim := rng.choice(working)).kill()
                victim.start()
                counts["workers killed"] += 1

    with ThreadPoolExecutor(1) as thread:
        killer = thread.submit(kill)
        try:
            yield
        finally:
            over.set()
        killer.result()


def soak(folder: Path, size: int, tell=lambda counts: None) -> Counter[str]:
    """Three workers get SIGKILL at random while they work, and the server once, halfway."""
    runs, checks = list[str](), []
    checking = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with fleet_in(folder, 3, pause=0.5) as fleet, checking:
        counts, reader = fleet.counts, Machine(fleet.project.remote)
        counts["workers killed"] = 0
        for worker in fleet.workers:
            worker.start()
        with killing(fleet, random.Random(size)):
            for run in fleet.finishing(fleet.submit() for _ in range(size)):
                runs.append(run)
                checks.append(checking.submit(verify, reader, fleet.keys, run, run in fleet.waived))
                if len(runs) == max(1, size // 2 - 1):
                    fleet.server.kill()
                    fleet.server.start()
                    counts["server restarts"] += 1
                counts["runs finished"] += 1
                counts["runs that verify"] = sum(c.done() and not c.result() for c in checks)
                tell(counts)
        counts["runs that verify"] = sum(not each.result() for each in checks)
        times = Counter(fleet.ledger.read_text().split())
        counts["commands that ran once"] = sum(times[run] == 1 for run in runs)
        counts["commands that ran more than once"] = sum(times[run] > 1 for run in runs)
    return counts


def throughput(folder: Path, size: int, workers: int, wait: int) -> str:
    """A row of the table. Every run is queued first, and its agent sleeps for `wait` seconds."""
    with fleet_in(folder, workers, pause=0) as fleet:
        runs = [fleet.submit(f"sleep {wait}; {AGENT}") for _ in range(size)]
        for worker in fleet.workers:
            worker.start()
        logs = [worker.log for worker in fleet.workers]
        eventually(lambda: any("Taking steps" in log.read_text() for log in logs), PATIENCE)
        groups = [worker.process for worker in fleet.workers], [fleet.server.process]
        began, before = time.monotonic(), list(map(_cpu, groups))
        assert len(list(fleet.finishing(iter(runs)))) == size
        seconds = time.monotonic() - began
        ours, servers = ((_cpu(g) - spent) / size for g, spent in zip(groups, before, strict=True))
        stored = sum(file.stat().st_size for file in fleet.project.remote.path.glob("objects/*/*"))
    return (
        f"| {wait} s | {workers} | {60 * size / seconds:.1f} | {ours:.2f} | {servers:.2f} | "
        f"{stored / size / 1024:.0f} |"
    )


def _cpu(processes) -> float:
    """With that of their children, such as git and the remote's side of it."""
    return sum(sum(psutil.Process(each.pid).cpu_times()[:4]) for each in processes)


def _progress(counts: Counter[str]) -> None:
    print(dict(counts), file=sys.stderr)


@contextlib.contextmanager
def _home() -> Iterator[Path]:
    """It is kept after a failure, with the logs of the workers and the server."""
    name = tempfile.mkdtemp(prefix="modegate-temporal-")
    os.environ |= {"HOME": name, "MODEGATE_HOME": f"{name}/state"}
    print(f"Working in {name}", file=sys.stderr)
    yield Path(name)
    shutil.rmtree(name)


def main(what: str = "", size: str = "") -> None:
    if what not in ("soak", "throughput"):
        sys.exit(__doc__)
    if what == "throughput":
        print(f"Load {os.getloadavg()[0]:.1f} at the start.\n{HEADING}", flush=True)
        for wait, workers in product((0, 2), (1, 3)):
            with _home() as folder:
                print(throughput(folder, int(size or 18), workers, wait), flush=True)
        return
    with _home() as folder:
        began, runs = time.monotonic(), int(size or 100)
        for label, count in (counts := soak(folder, runs, _progress)).items():
            print(f"{count:5} {label}")
        users = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        spent = sum(sum(resource.getrusage(who)[:2]) for who in users)
        print(f"{time.monotonic() - began:.0f} s, and at least {spent:.0f} CPU seconds")
        assert counts["runs that verify"] == counts["commands that ran once"] == runs
        assert counts["workers killed"] >= runs / RUNS_PER_KILL / 2, "too few kills to count"


if __name__ == "__main__":
    main(*sys.argv[1:])
