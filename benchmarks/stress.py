"""Many hook processes on one journal, some killed at random.

Usage: python benchmarks/stress.py [CALLS] [PROCESSES]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator import Orchestrator
from orchestrator.hosts import launch

HOOK = [sys.executable, "-IS", launch.__file__, "claude-code"]
KILLED_SHARE = 0.2


def stress(root: Path, calls: int, processes: int) -> Counter[str]:
    """Counts what happened, in a folder that plan mode governs. Odd calls write; even ones read."""
    typical = [0.1]

    def call(number: int) -> str:
        rng = random.Random(number)
        command = f"{'touch' if number % 2 else 'cat'} file-{number}"
        event = {"hook_event_name": "PreToolUse", "session_id": f"s{number % processes}"}
        event |= {"cwd": str(root), "tool_name": "Bash", "tool_input": {"command": command}}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        patience = rng.uniform(0, typical[0]) if rng.random() < KILLED_SHARE else None
        began = time.monotonic()
        with subprocess.Popen(HOOK, text=True, **pipes) as hook:
            try:
                answer, _ = hook.communicate(json.dumps(event), timeout=patience)
            except subprocess.TimeoutExpired:
                hook.kill()
                return "killed"
        typical[0] = time.monotonic() - began
        if hook.returncode or "could not check" in answer:
            return "error"
        return "denied" if answer else "allowed"

    with ThreadPoolExecutor(processes) as pool:
        answers = list(pool.map(call, range(calls)))
    recorded = {
        int(event["data"]["input"]["command"].rpartition("-")[2]): event["type"]
        for event in map(json.loads, _modegate(root, "export").stdout.splitlines())
        if event["type"].startswith("call.")
    }
    counts = Counter(answers)
    for number, answer in enumerate(answers):
        answered = answer in ("allowed", "denied")
        counts["missing from the record"] += answered and recorded.get(number) != f"call.{answer}"
        counts["wrongly allowed"] += answer == "allowed" and number % 2 == 1
        counts["killed after the commit"] += answer == "killed" and number in recorded
    counts["broken chain"] = _modegate(root, "verify").returncode
    return counts


def _modegate(root: Path, name: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "orchestrator", name]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def main(calls: int = 10_000, processes: int = 32) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MODEGATE_HOME"] = os.path.join(folder, "state")
        root = Path(folder, "project")
        root.mkdir()
        with Orchestrator(root) as orchestrator:
            orchestrator.set_mode("plan")
        for name, count in stress(root, calls, processes).items():
            print(f"{name}: {count}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
