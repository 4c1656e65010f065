"""The CPU time of a whole run with a `foreach`, by its number of items.

Usage: python benchmarks/foreach.py [command|reader|writer]. The command is `true`. An agent is a
script that uses the API: for each item it submits an output, and asks for the next. A writer first
edits a file.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from orchestrator import Orchestrator

STEPS = {
    "command": {"run": "true", "env": {"ITEM": "{{ item }}"}},
    "reader": {"mode": "explore", "prompt": "Rate {{ item }}", "output": {"type": "integer"}},
    "writer": {"mode": "code", "skip": ["lint", "tests"], "output": {"type": "integer"}},
}


def cpu() -> float:
    return sum(os.times()[:4])


def seconds(kind: str, items: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name, "repo")
        (root / ".modegate/workflows").mkdir(parents=True)
        workflow = {
            "inputs": {"all": {"type": "array"}},
            "steps": {"each": {**STEPS[kind], "foreach": "inputs.all"}},
        }
        (root / ".modegate/workflows/loop.yaml").write_text(json.dumps(workflow))
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        with Orchestrator(root, home=Path(name, "state")) as orchestrator:
            began = cpu()
            orchestrator.start("loop", inputs={"all": list(range(items))})
            agent = orchestrator.session("agent")
            for item in range(items) if kind != "command" else ():
                if kind == "writer":
                    agent.decide("write_file", {"file_path": "count.txt"})
                    (root / "count.txt").write_text(str(item))
                agent.mode("submit", name="output", artifact=item)
                agent.mode("clear")
            took, status = cpu() - began, orchestrator.status()
        assert status["state"] == "finished" and len(status["steps"][0]["output"]) == items
        return took


def main() -> None:
    for kind in sys.argv[1:] or STEPS:
        seconds(kind, 1)  # so that neither size pays for the imports
        small, large = seconds(kind, 100), seconds(kind, 1_000)
        print(f"{kind:<8}100: {small:.1f} s  1,000: {large:.1f} s  ratio {large / small:.1f}")


if __name__ == "__main__":
    main()
