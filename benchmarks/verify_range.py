"""Times `verify --range` over 1,000 commits with 100 seals, beside the first tenth of them.

    python -m benchmarks.verify_range

Every seal is from a real run. All runs edit one shared file, each began before the run ahead of it
landed, and every other one was rebased. So all but the first need a three-way merge to be matched.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from orchestrator.audit.seals.coverage import verify_range
from tests.support.sealing import Branch

SEALS, COMMITS_EACH, ROUNDS = 100, 10, 7


def build(branch):
    """Returns main's first commit, and its commit after each branch has landed."""
    tips = [branch.git("rev-parse", "main")]
    for number in range(SEALS):
        merged = number % 2

        def work(number=number, merged=merged):
            shared = (branch.root / "shared.txt").read_text()
            branch.write({"shared.txt": shared.replace(f"line {5 * number}\n", f"run {number}\n")})
            for part in range(COMMITS_EACH - 1 - merged):
                branch.write({f"src/{number}/{part % 3}.txt": f"{number}, {part}\n"})
                branch.commit()

        branch.git("switch", "-qC", "work", tips[max(number - 1, 0)])
        branch.seal(work)
        if not merged:
            branch.git("rebase", "-q", "main")
        branch.git("switch", "-q", "main")
        branch.git("merge", "-q", "--no-edit", "--no-ff" if merged else "--ff-only", "work")
        tips.append(branch.git("rev-parse", "main"))
    branch.publish()
    return tips


def in_process(root, base, head, seals):
    report = verify_range(root, base, head, require=["quick"], allow_rebase=True)
    assert report.ok and len(report.seals) == seals, report.problems


def whole_command(root, base, head, seals):
    flags = ("--range", f"{base}..{head}", "--require", "quick", "--allow-rebase")
    argv = [sys.executable, "-m", "orchestrator", "verify", *flags]
    assert f"{seals} seals cover" in subprocess.check_output(argv, cwd=root, text=True)


def timed(function, *arguments):
    """Seconds on the clock, and of CPU with git's included."""
    began, cpu = time.perf_counter(), sum(os.times()[:4])
    function(*arguments)
    return time.perf_counter() - began, sum(os.times()[:4]) - cpu


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "MODEGATE_HOME": f"{folder}/state"}
        shared = "".join(f"line {n}\n" for n in range(5 * SEALS))
        with Branch(Path(folder, "project"), {"shared.txt": shared}) as branch:
            tips = build(branch)
        clone, sizes = branch.remote.clone(), (SEALS // 10, SEALS)
        for size in sizes:
            commits = clone.git("rev-list", "--count", f"{tips[0]}..{tips[size]}")
            print(f"{commits} commits with {size} seals")
        for function in (in_process, whole_command):
            rounds = [
                [timed(function, clone.root, tips[0], tips[size], size) for size in sizes]
                for _ in range(ROUNDS)
            ]
            for index, clock in enumerate(("elapsed", "CPU")):
                pairs = [(tenth[index], whole[index]) for tenth, whole in rounds]
                tenth, whole = map(statistics.median, zip(*pairs, strict=True))
                ratio = statistics.median(b / a for a, b in pairs)
                print(f"{function.__name__}, {clock}: {tenth:.2f} s, {whole:.2f} s, {ratio:.1f}x")


if __name__ == "__main__":
    main()
