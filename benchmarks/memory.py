"""The peak memory of a whole `feature` run and its verification, in three large repositories.

Usage: python -m benchmarks.memory [CASE...]. It needs Linux, git-lfs and 2 GB of disk.

Each run is a fresh process. The peak is the larger of two figures: the most that any one of its
processes ever held, and the most that all of them held together in samples 20 ms apart.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from orchestrator import Orchestrator
from tests.support.gates import git
from tests.support.project import APPROVE, CHANGE, PLAN, UNIT, Project, cli, ok

MB = 1_000_000
TARGET = 200 * MB


def random_file(file: Path, megabytes: int) -> None:
    file.parent.mkdir(exist_ok=True)
    with open(file, "wb") as stream:
        for _ in range(megabytes):
            stream.write(os.urandom(MB))


def prepare(case: str, root: Path) -> None:
    project = Project(root)
    if case == "lfs":
        project.git("lfs", "install", "--local")
        project.git("lfs", "track", "*.bin")
        for number, megabytes in enumerate([300, *[10] * 20]):
            random_file(root / f"assets/{number}.bin", megabytes)
        project.commit()
    elif case == "untracked":
        project.write({f"data/{n // 100}/{n}.txt": f"{n}\n" for n in range(20_000)})


def whole_run(case: str) -> None:
    root, state = Path.cwd(), Path(os.environ["MODEGATE_HOME"])
    with Orchestrator(root) as orchestrator:
        agent, run = orchestrator.session("agent"), orchestrator.start("feature", "Add double")
        plan = {**PLAN, "units": [{**UNIT, "writes": ["calc.py", "model.bin"]}]}
        ok(agent.mode("submit", name="plan", artifact=plan))
        orchestrator.approve()
        ok(agent.mode("set", name="code"))
        for name, text in CHANGE.items():
            (root / name).write_text(text)
        if case == "binary":
            random_file(root / "model.bin", 500)
        ok(agent.mode("set", name="review"))
        ok(orchestrator.session("reviewer").mode("submit", name="verdict", artifact=APPROVE))
        ok(agent.mode("set", name="security"))
        print(sum(file.stat().st_size for file in state.rglob("*") if file.is_file()))
        ok(agent.mode("clear"))
    print((root / f".modegate/seals/{run}.json").stat().st_size)


def verify() -> None:
    (seal,) = Path(".modegate/seals").iterdir()
    verified = cli("verify", "--seal", seal, "--require", "feature")
    assert verified.code == 0, verified.out


def held_by(pid: int, parents_command: bytes = b"") -> int:
    """The resident memory of a process and all of its descendants."""
    total = 0
    with suppress(OSError):
        # Until it starts its own program, a child has its parent's memory and none besides.
        if (command := Path(f"/proc/{pid}/cmdline").read_bytes()) != parents_command:
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            total += pages * os.sysconf("SC_PAGESIZE")
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(held_by(int(child), command) for child in listing.read_text().split())
    return total


def measured(call: str, root: Path) -> tuple[int, list[int]]:
    """The peak memory of a call to this module, and the numbers that it printed."""
    path = {"PYTHONPATH": str(Path(__file__).parents[1])}
    argv = [sys.executable, "-P", "-c", f"from benchmarks import memory; memory.{call}"]
    with subprocess.Popen(argv, cwd=root, env=os.environ | path, stdout=subprocess.PIPE) as child:
        together = 0
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            together = max(together, held_by(child.pid))
            time.sleep(0.02)
        assert ended[1] == 0, f"{call} failed"
        return max(together, ended[2].ru_maxrss * 1024), [*map(int, child.stdout.read().split())]


def main(cases: list[str]) -> int:
    peaks = []
    print("| case | peak of the run | peak of `verify --seal` | state folder | seal |")
    for case in cases or ["small", "binary", "lfs", "untracked"]:
        with tempfile.TemporaryDirectory() as folder:
            root, os.environ["MODEGATE_HOME"] = Path(folder, "project"), f"{folder}/state"
            prepare(case, root)
            peak, (state, seal) = measured(f"whole_run({case!r})", root)
            git(root, "-c", "core.bigFileThreshold=8m", "-c", "core.compression=0", "add", "-A")
            git(root, "-c", "gc.auto=0", "commit", "-qm", "Add double")
            checking, _ = measured("verify()", root)
        peaks += [peak, checking]
        sizes = " | ".join(f"{size / MB:.1f} MB" for size in (peak, checking, state))
        print(f"| {case} | {sizes} | {seal / 1000:.1f} kB |", flush=True)
    return int(max(peaks) >= TARGET)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
