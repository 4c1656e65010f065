"""Times the tree fingerprint against `git status` on generated repositories.

Usage: python benchmarks/fingerprint.py [FILES...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from orchestrator.worktree.tree import Worktree

ROUNDS = 15
FILES_PER_FOLDER = 100


def git(root: Path, *args: str) -> None:
    settings = ("-c", "user.name=Benchmark", "-c", "user.email=b@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *settings, *args], cwd=root, check=True, capture_output=True)


def generate(root: Path, files: int) -> None:
    for number in range(files):
        folder = root / f"package_{number // FILES_PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module_{number}.py").write_text(f"value = {number:011}\n" * 100)
    time.sleep(2)  # git reads again any file that is as new as its index
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Generated")


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def measure(folder: Path, files: int) -> str:
    root = folder / "repository"
    generate(root, files)

    def fingerprint() -> str:
        return Worktree(root, folder / "scratch").fingerprint()

    first = milliseconds(fingerprint)
    rounds = []
    for number in range(ROUNDS):
        status = milliseconds(lambda: git(root, "status", "--porcelain"))
        warm = milliseconds(fingerprint)
        (root / "package_0/module_0.py").write_text(f"edit = {number}\n")
        edited = milliseconds(fingerprint)
        (root / f"new_{number}.py").write_text("")
        rounds.append((status, warm, edited, milliseconds(fingerprint)))
    cells = [
        f"{statistics.median(r[column] for r in rounds):.0f} ms"
        f" ({statistics.median(r[column] / r[0] for r in rounds):.1f}x)"
        for column in range(4)
    ]
    return f"| {files:,} | {' | '.join(cells)} | {first / 1000:.1f} s |"


def main() -> None:
    print("| files | git status | no change | one edit | one new file | first in a run |")
    for files in [int(argument) for argument in sys.argv[1:]] or [10_000, 100_000]:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), files), flush=True)


if __name__ == "__main__":
    main()
