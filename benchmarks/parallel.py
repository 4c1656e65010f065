"""How long the driver takes over a plan of eight units, at once and one by one.

    python -m benchmarks.parallel [--wait SECONDS] [--rounds N]

Each agent waits, and then writes its unit's code and test. The longest chain has three units, and
it is last in the plan. The time is that of a whole `modegate run` process, by the clock.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from orchestrator import Orchestrator

NEEDS = {"a": "", "b": "", "c": "", "d": "a", "e": "bc", "f": "", "g": "f", "h": "g"}
LONGEST_CHAIN, TARGET = 3, 1.2
PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider --junitxml {{report}}"
# The name, the jobs, and whether pytest is a gate. Gates overlap with other units' agents, so
# taking their time off would flatter the result. They are left out instead, all but `scope`.
CASES = (("at once", 4, False), ("one by one", 1, False), ("at once, with pytest", 4, True))
FILES = {
    ".modegate/config.yaml": json.dumps({"version": 1, "gates": {"tests": {"run": PYTEST}}}),
    ".gitignore": "__pycache__/\n",
    "test_first.py": "def test_first():\n    assert int('1') == 1\n",
}
AGENT = r"""
U=$MODEGATE_UNIT; sleep "$WAIT"
echo "NAME = '$U'" > "part_$U.py"
printf 'import part_%s\n\n\ndef test_name():\n    assert part_%s.NAME\n' $U $U > "test_$U.py"
"""


def begin(root: Path, home: Path, tested: bool) -> str:
    """A run that stands at step `code`."""
    skip = ["lint"] if tested else ["lint", "tests"]
    code = {"needs": ["plan"], "each_unit": True, "parallel": True, "skip": skip}
    workflow = json.dumps({"steps": {"plan": {"skip": ["approval"]}, "code": code}})
    for path, text in {**FILES, ".modegate/workflows/build.yaml": workflow}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    author = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
    for arguments in (("init", "-q"), ("add", "-A"), (*author, "commit", "-qm", "Begin")):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    units = [
        {"id": u, "needs": [*needs], "writes": [f"part_{u}.py"], "tests": [f"test_{u}.py"]}
        | {"acceptance": "It has a name"}
        for u, needs in NEEDS.items()
    ]
    with Orchestrator(root, home=home) as orchestrator:
        run, planner = orchestrator.start("build", "Add the parts"), orchestrator.session("planner")
        planner.mode("submit", name="plan", artifact={"goal": "Add the parts", "units": units})
        moved = planner.mode("set", name="code")
        assert moved.success, moved.error
    return run


def measure(jobs: int, tested: bool, wait: float) -> tuple[float, float]:
    """The seconds of the whole command, and those of its gates."""
    with tempfile.TemporaryDirectory() as name:
        root, home = Path(name, "repo"), Path(name, "state")
        run = begin(root, home, tested)
        options = ("--resume", run, "--agent-command", AGENT, "--jobs", str(jobs))
        began = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "orchestrator", "run", *options, "--json"],
            cwd=root,
            env={**os.environ, "MODEGATE_HOME": str(home), "WAIT": str(wait)},
            capture_output=True,
            text=True,
        )
        took = time.monotonic() - began
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
        assert all((root / f"part_{unit}.py").exists() for unit in NEEDS)
    told = [json.loads(line) for line in done.stdout.splitlines()]
    assert told[-1]["data"]["agents"] == len(NEEDS)
    checked = [event["data"] for event in told if event["type"] == "gate.checked"]
    return took, sum(gate["seconds"] for gate in checked if not gate["reused"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--wait", type=float, default=20, help="seconds for each agent")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    path = LONGEST_CHAIN * options.wait
    print(f"{len(NEEDS)} agents of {options.wait:g} s. The critical path is {path:g} s.\n")
    print("| run | `--jobs` | seconds | of which gates | ratio to the path | target |")
    print("|---|---|---|---|---|---|")
    for name, jobs, tested in CASES:
        rounds = [measure(jobs, tested, options.wait) for _ in range(options.rounds)]
        whole, gates = map(median, zip(*rounds, strict=True))
        verdict = f"{TARGET}: {'met' if whole / path <= TARGET else '**missed**'} "
        figures = f"{jobs} | {whole:.1f} | {gates:.1f} | {whole / path:.2f}"
        print(f"| {name} | {figures} | {verdict * (jobs > 1 and not tested)}|", flush=True)


if __name__ == "__main__":
    main()
