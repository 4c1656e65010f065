"""The hook at a run's 20,000th call, with 2,000 requests unanswered, beside a run's first calls.

Usage: python -m benchmarks.long_run [ROUNDS]. A sample is the CPU time of a whole hook process.
"""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from orchestrator import Orchestrator
from orchestrator.engine.calls.guard import Caller, Guard
from orchestrator.hosts import launch
from orchestrator.policy.tools import Call

CALLS, REQUESTS = 20_000, 2_000
# The host, the command, and a word of the answer. Codex cannot ask, so its calls wait.
CASES = {
    "allowed": ("claude-code", "git status", ""),
    "denied": ("claude-code", "git push", '"deny"'),
    "asked": ("claude-code", "npm install p{n}", '"ask"'),
    "waits for approve": ("codex", "npm install q{n}", "modegate approve"),
}


def open_run(folder, host, calls):
    root, home = folder / "repo", str(folder / "state")
    subprocess.run(["git", "init", "-q", root], check=True)
    with Orchestrator(root, home=home) as orchestrator:
        orchestrator.set_mode("code")
    guard, caller = Guard(home), Caller("bench", str(root))
    with guard.store.transaction():
        for number in range(calls):
            asks = number % (CALLS // REQUESTS) == 0
            call = Call("read_file", {"path": "a"}, caller.cwd)
            if asks:
                call = Call("bash", {"command": f"npm i {number}"}, caller.cwd, id=str(number))
            decision = guard.decide(caller, call, can_ask=host != "codex", pending_verdict="ask")
            assert decision.verdict == ("ask" if asks else "allow"), decision
    guard.store.close()
    return folder


def sample(folder, case, number):
    host, command, expected = CASES[case]
    event = {"hook_event_name": "PreToolUse", "session_id": "bench", "cwd": str(folder / "repo")}
    event |= {"tool_name": "Bash", "tool_input": {"command": command.format(n=number)}}
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MODEGATE_HOME": str(folder / "state")}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    said = subprocess.check_output(
        [sys.executable, "-IS", launch.__file__, host],
        input=json.dumps(event | {"tool_use_id": f"call-{number}"}),
        cwd=event["cwd"],
        env=env,
        text=True,
    )
    assert expected in said and bool(said) == bool(expected) and "could not" not in said, said
    return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def main(rounds="20"):
    with tempfile.TemporaryDirectory() as temporary:
        runs = {
            (host, calls): open_run(Path(temporary, f"{host}-{calls}").resolve(), host, calls)
            for host in ("claude-code", "codex")
            for calls in (1, CALLS)
        }
        times = {(case, calls): [] for case in CASES for calls in (1, CALLS)}
        shuffled = random.Random(1)
        for number in range(int(rounds)):
            for case, calls in shuffled.sample(list(times), len(times)):
                times[case, calls].append(sample(runs[CASES[case][0], calls], case, number))
    print(f"{'CPU ms':20}{'first':>8}{CALLS:>8}{'ratio':>8}")
    for case in CASES:
        first, last = (statistics.median(times[case, calls]) for calls in (1, CALLS))
        print(f"{case:20}{first:8.1f}{last:8.1f}{last / first:8.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
