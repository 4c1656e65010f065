"""Times `modegate check`, as a whole process, on large workflows.

Usage: python benchmarks/check.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 5
# What step number N needs.
SHAPES = {
    "chain": lambda n: [n - 1],
    "fan": lambda n: [0],
    "lattice": lambda n: sorted({max(n - 10, 0), max(n - 11, 0)}),
}


def workflow(steps: int, shape: str) -> str:
    lines = ["require: [unchanged]", "steps:", "  s0: {mode: review}"]
    for n in range(1, steps):
        needs = ", ".join(f"s{need}" for need in SHAPES[shape](n))
        lines.append(f"  s{n}: {{mode: {('review', 'security')[n % 2]}, needs: [{needs}]}}")
    return "\n".join(lines)


def seconds(folder: Path) -> float:
    command = [Path(sys.executable).with_name("modegate"), "check", "big.yaml"]
    environment = os.environ | {"HOME": str(folder)}
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape in SHAPES:
            for steps in (2, 1_000, 10_000):
                (folder / "big.yaml").write_text(workflow(steps, shape))
                median = statistics.median(seconds(folder) for _ in range(ROUNDS))
                print(f"{shape:<8}{steps:>7,} steps  {median:.2f} s")


if __name__ == "__main__":
    main()
