"""Breaks a copy of the source in one small way at a time, and counts the breaks that tests catch.

Usage: python benchmarks/mutation.py WORK FOLDER [TESTS...] [--sample N] [--seed N] [--seconds N]

FOLDER is one package, such as orchestrator/engine, with its subpackages. WORK holds a clone of
the last commit and the results so far. A later run keeps that source, takes TESTS from the newest
commit, and tries only the survivors.
Each mutant meets the tests that reach its statement, fastest first, as far as `--seconds` of
them. A survivor that did not meet them all is reported apart. A test catches a mutant only if it
fails with it twice and then passes without it, so a busy machine catches none.
It needs bubblewrap: a mutant may end the wrong processes, and must see none but its own.
"""

import argparse
import ast
import gc
import hashlib
import importlib
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import coverage
import pytest

PRELOADED = (
    *("hypothesis.strategies", "networkx", "pydantic.fields", "pydantic.main", "structlog"),
    *("transitions", "typer", "yaml"),
)
PYTEST = ["-q", "--tb=no", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
LEFT_OUT = (
    # Too slow to run for each mutant.
    "tests/engine/moves/test_model.py",
    "tests/engine/driver/test_kills.py",
    "tests/engine/driver/test_recipe.py",
    # It would run for real whatever a broken analysis takes for a read.
    "tests/policy/shell/test_differential.py::test_g1_what_is_judged_read_only",
)
PYTEST += ["--basetemp=../tmp/pytest", *(f"--deselect={test}" for test in LEFT_OUT)]
TIME_LIMIT = 60  # seconds by the clock, on top of twice the limit on processor time
STARTED = Path("../started.txt")  # the test that began last
MEMORY_LIMIT = 4 << 30
SWAPS = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}


@dataclass(frozen=True)
class Mutant:
    path: Path
    statement: int  # the line on which its statement begins
    node: ast.expr | ast.stmt
    text: str

    def __str__(self) -> str:
        was = ast.unparse(self.node)
        return f"{self.path}:{self.node.lineno}:{self.node.col_offset} {was} -> {self.text}"

    def applied(self, source: bytes) -> bytes:
        node, lines = self.node, source.splitlines(keepends=True)
        start = len(b"".join(lines[: node.lineno - 1])) + node.col_offset
        end = len(b"".join(lines[: node.end_lineno - 1])) + node.end_col_offset
        text = f"({self.text})" if isinstance(node, ast.expr) else self.text
        return source[:start] + text.encode() + source[end:]


def changes(node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """The parts of a node that can be broken, each with what to put in its place."""
    match node:
        case ast.Compare(ops=[op]):
            yield node, ast.unparse(ast.Compare(node.left, [SWAPS[type(op)]()], node.comparators))
        case ast.BoolOp(op, values):
            for dropped in values:
                yield node, ast.unparse(ast.BoolOp(op, [v for v in values if v is not dropped]))
        case ast.UnaryOp(ast.Not(), operand):
            yield node, ast.unparse(operand)
        case ast.Constant(bool(value)):
            yield node, str(not value)
        case ast.Constant(0 | 1 as value):
            yield node, str(value + 1)
        case ast.If(test) | ast.IfExp(test):
            yield test, "False"
        case ast.Expr(ast.Call()) | ast.AugAssign() | ast.Raise() | ast.Delete() | ast.Continue():
            yield node, "pass"


def mutants_in(path: Path, node: ast.AST, statement: int = 0) -> Iterator[Mutant]:
    """Only inside functions, and never in f-strings: wording is not behaviour."""
    if isinstance(node, ast.JoinedStr):
        return
    if isinstance(node, ast.stmt) and statement:
        statement = node.lineno
    if statement:
        yield from (Mutant(path, statement, part, text) for part, text in changes(node))
    is_function = isinstance(node, ast.FunctionDef)
    for child in node.body if is_function else ast.iter_child_nodes(node):
        yield from mutants_in(path, child, child.lineno if is_function else statement)


def forked(work: Callable[[], int], cpu_seconds: int | None = None) -> int:
    """The exit code of some work, done in a process that has yet to import the package."""

    def child() -> None:
        os.setpgid(0, 0)
        # A mutant may loop or grow for ever. Processor time tells that from a busy machine.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
        if cpu_seconds:
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
        with open("../pytest.log", "w") as log:
            os.dup2(log.fileno(), sys.stdout.fileno())
        sys.exit(int(work()))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    try:
        process.join(cpu_seconds and TIME_LIMIT + 2 * cpu_seconds)
    finally:
        if process.is_alive():
            os.killpg(process.pid, signal.SIGKILL)
            process.join()
    return process.exitcode


class Survey:
    """A pytest plugin that notes how long each test takes, and which lines it reaches."""

    def __init__(self, folder: Path) -> None:
        self.seconds: Counter[str] = Counter()
        self.coverage = coverage.Coverage(data_file=None, include=[f"{folder}/*"])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.coverage.switch_context(nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.seconds[report.nodeid] += report.duration

    def take(self, tests: list[str], file: Path) -> int:
        with self.coverage.collect():
            code = pytest.main([*PYTEST, *tests], plugins=[self])
        data = self.coverage.get_data()
        lines = {os.path.relpath(f): data.contexts_by_lineno(f) for f in data.measured_files()}
        if code == 0:
            file.write_text(json.dumps({"seconds": self.seconds, "lines": lines}))
        return code


def survey(folder: Path, tests: list[str]) -> dict:
    subprocess.run(["git", "fetch", "-q", "origin", "HEAD"], check=True)
    subprocess.run(["git", "restore", "-SW", "--source=FETCH_HEAD", "--", *tests], check=True)
    versions = subprocess.check_output(["git", "ls-files", "--stage", "--", *tests])
    file = Path("..", f"{folder.name}-{hashlib.sha256(versions).hexdigest()[:12]}.json")
    if not file.exists() and forked(lambda: Survey(folder).take(tests, file)):
        sys.exit("The tests fail with no mutant. See pytest.log in the work folder.")
    return json.loads(file.read_text())


class Tracker:
    """A pytest plugin that names the running test, for when it fails or never ends."""

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        STARTED.write_text(nodeid)


@contextmanager
def in_place(mutant: Mutant) -> Iterator[None]:
    source = mutant.path.read_bytes()

    def write(content: bytes) -> None:
        mutant.path.write_bytes(content)
        # Cached code is trusted by size and second, which two mutants can share.
        Path(importlib.util.cache_from_source(str(mutant.path))).unlink(missing_ok=True)

    write(mutant.applied(source))
    try:
        yield
    finally:
        write(source)


def killer(mutant: Mutant, tests: list[str], seconds: dict[str, float]) -> str | None:
    """The first of these tests that catches the mutant."""

    def fail(*some: str) -> bool:
        STARTED.write_text(some[0])  # the mutant may break an import, before any test begins
        limit = 10 + round(2 * sum(map(seconds.get, some)))
        return bool(forked(lambda: pytest.main([*PYTEST, "-x", *some], [Tracker()]), limit))

    while tests:
        with in_place(mutant):
            if not fail(*tests):
                return None
            suspect = STARTED.read_text()
            fails_again = fail(suspect)
        if fails_again and not fail(suspect):
            return suspect
        print(f"unreliable, and not counted: {suspect}", flush=True)
        tests = [test for test in tests if test != suspect]
    return None


def fate(mutant: Mutant, surveyed: dict, budget: float) -> str:
    seconds, by_line = surveyed["seconds"], surveyed["lines"].get(str(mutant.path), {})
    lines = range(mutant.statement, mutant.node.end_lineno + 1)
    reaching = {test for line in lines for test in by_line.get(str(line), ())}
    if "" in reaching:  # it runs on import, and so before every test
        reaching = seconds
    ordered = sorted(reaching, key=seconds.get)
    totals = accumulate(map(seconds.get, ordered))
    chosen = [test for test, total in zip(ordered, totals, strict=True) if total <= budget]
    if not chosen:
        return "not reached"
    # The tests that mirror its package are the likeliest to catch it, so they go first.
    mirror = Path("tests", *mutant.path.parts[1:-1])
    chosen.sort(key=lambda test: Path(test.partition("::")[0]).parent != mirror)
    if killer(mutant, chosen, seconds):
        return "killed"
    return "survived its fastest tests" if len(chosen) < len(ordered) else "survived"


def isolate(work: Path) -> None:
    """Starts again as the first process of a namespace, which no process inside it can end."""
    if os.getpid() == 1:
        return
    if not shutil.which("bwrap"):
        sys.exit("This benchmark needs bubblewrap. Install it: `apt install bubblewrap`.")
    (work / "tmp").mkdir(parents=True, exist_ok=True)
    mounts = ["--dev-bind", "/", "/", "--proc", "/proc", "--tmpfs", str(work / "tmp")]
    apart = ["--unshare-pid", "--as-pid-1", "--die-with-parent"]
    os.execvp("bwrap", ["bwrap", *mounts, *apart, sys.executable, *sys.argv])


def enter_copy(work: Path) -> None:
    """A mutant may act for real, so it gets a home of its own as well."""
    copy, home = work / "copy", work / "home"
    home.mkdir(parents=True, exist_ok=True)
    if not copy.exists():
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], copy], check=True)
    os.environ.update(HOME=str(home), MODEGATE_HOME=str(home / "state"), PYTHONPATH=str(copy))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    os.chdir(copy)
    sys.path.insert(0, str(copy))
    if not Path(importlib.util.find_spec("orchestrator").origin).is_relative_to(copy):
        sys.exit("The tests would import the installed package, and not the copy.")
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=lambda path: Path(path).resolve())
    parser.add_argument("folder", type=Path)
    parser.add_argument("tests", nargs="*", default=["tests/engine", "tests/policy"])
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    isolate(options.work)
    enter_copy(options.work)
    # An interrupted run may have left a mutant in place.
    subprocess.run(["git", "restore", "--", options.folder], check=True)
    paths = sorted(options.folder.rglob("*.py"))
    mutants = [m for path in paths for m in mutants_in(path, ast.parse(path.read_bytes()))]
    random.Random(options.seed).shuffle(mutants)
    surveyed, file = survey(options.folder, options.tests), options.work / "killed.txt"
    file.touch()
    killed, fates = file.read_text().splitlines(), Counter()
    for mutant in mutants[: options.sample]:
        result = "killed" if str(mutant) in killed else fate(mutant, surveyed, options.seconds)
        if result == "killed":
            killed.append(str(mutant))
            file.write_text("\n".join(dict.fromkeys(killed)))
        fates[result] += 1
        print(f"{result}: {mutant}", flush=True)
    print(f"{len(mutants)} mutants, {fates.total()} sampled: {dict(fates)}")


if __name__ == "__main__":
    main()
