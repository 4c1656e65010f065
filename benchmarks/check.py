"""The CPU time of `modegate check`, as a whole process, on large workflows.

Usage: python benchmarks/check.py [SHAPE...]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 3
# What step number N needs.
SHAPES = {
    "chain": lambda n: [n - 1],
    "when": lambda n: [n - 1],
    "fan": lambda n: [0],
    "lattice": lambda n: sorted({max(n - 10, 0), max(n - 11, 0)}),
}


def workflow(steps: int, shape: str) -> str:
    lines = ["require: [unchanged]", "steps:", "  s0: {mode: review, output: {type: integer}}"]
    for n in range(1, steps):
        needs = ", ".join(f"s{need}" for need in SHAPES[shape](n))
        keys = f"mode: {('review', 'security')[n % 2]}, needs: [{needs}]"
        if shape == "when":  # no two are alike, so none is parsed only once
            keys += f", when: steps.s0.output > {n} or changed('src/**')"
        lines.append(f"  s{n}: {{{keys}}}")
    return "\n".join(lines)


def seconds(folder: Path) -> float:
    command = [Path(sys.executable).with_name("modegate"), "check", "big.yaml"]
    environment = os.environ | {"HOME": str(folder)}
    began = os.times()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    ended = os.times()
    return ended.children_user + ended.children_system - began.children_user - began.children_system


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "src").mkdir()
        for shape in sys.argv[1:] or SHAPES:
            for steps in (2, 1_000, 10_000):
                (folder / "big.yaml").write_text(workflow(steps, shape))
                median = statistics.median(seconds(folder) for _ in range(ROUNDS))
                print(f"{shape:<8}{steps:>7,} steps  {median:.2f} s")


if __name__ == "__main__":
    main()
