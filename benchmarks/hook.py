"""Whole processes, interleaved in random order: our hook and CLI, the floor, and the peers.

Usage: python benchmarks/hook.py PEERS [ROUNDS], where PEERS is the folder that `run` installs.
Every answer is checked, and each of our hook's governed calls writes its durable record.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator import Orchestrator
from orchestrator.hosts import launch
from orchestrator.journal.store import Store

HOOK = [sys.executable, "-IS", launch.__file__, "claude-code"]
CLI = str(Path(sys.executable).with_name("modegate"))
FLOOR, PEER, PLAIN = "floor", "cc-safety-net", "hook: plain command"
STATUS = ("Bash", {"command": "git status"})
LOOP = ("Bash", {"command": 'for f in $(git ls-files); do wc -l "$f"; done | sort -n'})
STORED_EVENTS = 1_000_000


@dataclass
class Case:
    name: str
    command: list[str]
    root: Path
    call: tuple[str, dict[str, str]] = STATUS
    denied: bool = False
    times: list[float] = field(default_factory=list)

    def run(self, wrapper: tuple[str, ...] = ()) -> tuple[float, str]:
        event = {"hook_event_name": "PreToolUse", "session_id": "bench", "cwd": str(self.root)}
        event |= {"transcript_path": "t", "tool_name": self.call[0], "tool_input": self.call[1]}
        folder = self.root.parent
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MODEGATE_HOME": f"{folder}/state"}
        began = time.perf_counter()
        done = subprocess.run(
            [*wrapper, *self.command],
            input=json.dumps(event),
            cwd=self.root,
            env=env,
            capture_output=True,
            text=True,
        )
        elapsed = time.perf_counter() - began
        denied = '"deny"' in done.stdout
        if done.returncode or denied != self.denied or "could not check" in done.stdout:
            sys.exit(f"{self.name} gave the wrong answer: {done.stdout}{done.stderr}")
        return elapsed * 1000, done.stderr


def project(folder: Path, steps: int = 0, events: int = 0) -> Path:
    """A repository in the plan step of a chain of `steps`, or with none, one whose run is over."""
    root = folder / "repo"
    (root / ".modegate/workflows").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", root], check=True)
    chain = {
        f"s{n}": {"mode": "plan", "needs": [f"s{n - 1}"] if n else []} for n in range(steps or 1)
    }
    (root / ".modegate/workflows/chain.yaml").write_text(
        json.dumps({"name": "chain", "steps": chain})
    )
    with Orchestrator(root, home=folder / "state") as orchestrator:
        run = orchestrator.start("chain")
        orchestrator.session("bench").decide("bash", STATUS[1])
        store = Store(str(folder / "state"))
        *_, call = store.events(run)
        with store.transaction():
            for _ in range(events):
                store.append(run, call.actor, call)
        store.close()
        if not steps:
            orchestrator.abort()
    return root


def cases(folder: Path, peers: Path) -> list[Case]:
    root, node = project(folder / "small", 4), shutil.which("node") or "node"
    safety_net = [node, f"{peers}/node_modules/cc-safety-net/dist/bin/cc-safety-net.js"]
    safety_net += ["hook", "--claude-code"]
    loop = [f"{peers}/venv/bin/constraintloop", "hook", "--adapter", "claude"]
    return [
        Case(FLOOR, [sys.executable, "-IS", "-c", "import json,sqlite3,hashlib"], root),
        Case("hook: no run open", HOOK, project(folder / "idle")),
        Case("hook: file tool, allowed", HOOK, root, ("Read", {"file_path": "a.py"})),
        Case("hook: file tool, denied", HOOK, root, ("Write", {"file_path": "a.py"}), True),
        Case(PLAIN, HOOK, root),
        Case("hook: full parser", HOOK, root, LOOP),
        Case("hook: 1,000,000 events", HOOK, project(folder / "full", 4, STORED_EVENTS)),
        Case("hook: 1,000 steps", HOOK, project(folder / "long", 1000)),
        Case("modegate --help", [CLI, "--help"], root),
        Case("modegate status", [CLI, "status"], root),
        Case(PEER, safety_net, root),
        Case(f"{PEER}: the parser's command", safety_net, root, LOOP),
        Case("tdd-guard", [f"{peers}/node_modules/.bin/tdd-guard"], root),
        Case("ConstraintLoop", [*loop, "--event", "pre-tool", "--project", str(root)], root),
    ]


def main(peers: str, rounds: str = "40") -> None:
    # Beside the project, since a temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=peers) as folder:
        measured, rng = cases(Path(folder).resolve(), Path(peers).resolve()), random.Random(1)
        os.sync()
        for case in measured:
            case.run()
        for _ in range(int(rounds)):
            for case in rng.sample(measured, len(measured)):
                case.times.append(case.run()[0])
        by_name = {case.name: case for case in measured}
        print(f"{'':36}{'p50 ms':>8}{'p95 ms':>8}{'/floor':>8}{'/peer':>8}{'/plain':>8}{'MB':>6}")
        for case in measured:
            ratios = (
                statistics.median(
                    a / b for a, b in zip(case.times, by_name[name].times, strict=True)
                )
                for name in (FLOOR, PEER, PLAIN)
            )
            p95 = statistics.quantiles(case.times, n=20)[-1]
            peak = int(case.run(("/usr/bin/time", "-f", "%M"))[1].split()[-1]) / 1024
            columns = "".join(f"{ratio:8.2f}" for ratio in ratios)
            print(
                f"{case.name:36}{statistics.median(case.times):8.1f}{p95:8.1f}{columns}{peak:6.0f}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
