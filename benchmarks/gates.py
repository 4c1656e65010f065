"""All that a `feature` run spends in Modegate, beside one pass of the project's own checks.

Usage: python benchmarks/gates.py [ROUNDS]. The project is a clone of this repository, with a copy
of its environment. Its checks are ruff, mypy and some of the tests, with coverage.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from orchestrator import Orchestrator

LINT = {
    "ruff": ".venv/bin/python -m ruff check .",
    "format": ".venv/bin/python -m ruff format --check .",
    "types": ".venv/bin/python -m mypy",
}
SUITE = ".venv/bin/python -m pytest -q tests/policy --ignore tests/policy/shell"
OWN = [*LINT.values(), f"{SUITE} --cov=. --cov-branch --cov-report=xml:coverage.xml"]


def sh(command: str, root: Path) -> None:
    subprocess.run(command, shell=True, cwd=root, check=True, stdout=subprocess.DEVNULL)


def commit(root: Path) -> None:
    sh("git add -A && git -c user.name=Benchmark -c user.email=b@example.com commit -qm Work", root)


def clone(folder: Path) -> Path:
    root = folder / "project"
    subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], root], check=True)
    subprocess.run(["cp", "-a", sys.prefix, root / ".venv"], check=True)
    if (cache := Path(__file__).parents[1] / ".mypy_cache").is_dir():
        subprocess.run(["cp", "-a", cache, root], check=True)
    gates = {
        "lint": [{"name": name, "run": run} for name, run in LINT.items()],
        "tests": {
            "run": f"echo >> {folder}/executions; {SUITE} --junitxml={{report}}",
            "timeout": "1h",
        },
    }
    (root / ".modegate").mkdir(exist_ok=True)
    (root / ".modegate/config.yaml").write_text(json.dumps({"gates": gates}))
    commit(root)
    return root


def feature(root: Path, number: int) -> None:
    """From the start to the seal, with code that is right the first time."""
    code, test = f"orchestrator/policy/added{number}.py", f"tests/policy/test_added{number}.py"
    unit = {"id": "u", "writes": [code], "tests": [test], "acceptance": "It doubles"}
    with Orchestrator(root) as engine:
        agent, reviewer = engine.session(f"agent{number}"), engine.session(f"reviewer{number}")

        def ask(operation: str, session=agent, **arguments) -> None:
            result = session.mode(operation, **arguments)
            assert result.success, result.error

        engine.start("feature", "Double")
        ask("submit", name="plan", artifact={"goal": "Double", "units": [unit]})
        engine.approve()
        ask("set", name="code")
        (root / code).write_text("def double(value: int) -> int:\n    return 2 * value\n")
        (root / test).write_text(
            f"from orchestrator.policy.added{number} import double\n\n\n"
            "def test_double():\n    assert double(2) == 4\n"
        )
        ask("set", name="review")
        ask("submit", reviewer, name="verdict", artifact={"verdict": "approve", "summary": "Good"})
        ask("set", name="security")
        ask("clear")
    commit(root)


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU in this process and all that it started."""

    def now() -> tuple[float, float]:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return time.monotonic(), sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = now()
    work()
    return now()[0] - before[0], now()[1] - before[1]


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["MODEGATE_HOME"] = str(folder / "state")
        root, tally = clone(folder), folder / "executions"
        sh(LINT["types"], root)  # fills mypy's cache for both sides
        print("| round | own checks s (CPU) | run s (CPU) | executions | ratio (CPU) |")
        ratios = []
        for number in range(rounds + 1):
            tally.write_text("")
            run = timed(lambda number=number: feature(root, number))
            own = timed(lambda: [sh(command, root) for command in OWN])
            ratios.append([ours / theirs for ours, theirs in zip(run, own, strict=True)])
            cells = [number or "first run", *(f"{a:.1f} ({b:.1f})" for a, b in (own, run))]
            cells += [len(tally.read_text()), "{:.2f} ({:.2f})".format(*ratios[-1])]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)
        clock, cpu = map(statistics.median, zip(*ratios[1:], strict=True))
        print(f"Median after the first run: {clock:.2f} by the clock, {cpu:.2f} in CPU time.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
