"""Breaks a copy of the source in one small way at a time, and counts the breaks that tests catch.

Usage: python benchmarks/mutation.py WORK FOLDER [TESTS...] [--sample N] [--seed N] [--seconds N]

FOLDER is one package, such as orchestrator/engine, with its subpackages. WORK holds a clone of
the last commit and the results so far. A later run keeps that source, takes TESTS from the newest
commit, and tries only the survivors.
Each mutant meets the tests that reach its statement, fastest first, as far as `--seconds` of
them. A survivor that did not meet them all is reported apart.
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
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import coverage
import pytest

PRELOADED = (
    *("hypothesis.strategies", "networkx", "pydantic.fields", "pydantic.main", "structlog"),
    *("transitions", "typer", "yaml"),
)
PYTEST = ["-q", "--tb=no", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
LEFT_OUT = (
    "tests/engine/moves/test_model.py",  # too slow to run for each mutant
    # It would run for real whatever a broken analysis takes for a read.
    "tests/policy/shell/test_differential.py::test_g1_what_is_judged_read_only",
)
PYTEST += ["--basetemp=../tmp", *(f"--deselect={test}" for test in LEFT_OUT)]
TIME_LIMIT = 180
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
        process.join(cpu_seconds and TIME_LIMIT)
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


def dies(mutant: Mutant, tests: list[str], seconds: float) -> bool:
    source = mutant.path.read_bytes()

    def write(content: bytes) -> None:
        mutant.path.write_bytes(content)
        # Cached code is trusted by size and second, which two mutants can share.
        Path(importlib.util.cache_from_source(str(mutant.path))).unlink(missing_ok=True)

    def run() -> int:
        return forked(lambda: pytest.main([*PYTEST, "-x", *tests]), 5 + round(seconds))

    write(mutant.applied(source))
    try:
        code = run()
    finally:
        write(source)
    # Any other end, such as a hang or a failed import, counts only if the mutant was its cause.
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and run():
        sys.exit(f"The tests of {mutant} fail without it. See pytest.log in the work folder.")
    return code != pytest.ExitCode.OK


def fate(mutant: Mutant, surveyed: dict, budget: float) -> str:
    seconds, by_line = surveyed["seconds"], surveyed["lines"].get(str(mutant.path), {})
    lines = range(mutant.statement, mutant.node.end_lineno + 1)
    reaching = {test for line in lines for test in by_line.get(str(line), ())}
    if "" in reaching:  # it runs on import, and so before every test
        reaching = seconds
    ordered = sorted(reaching, key=seconds.get)
    chosen = []
    while ordered and sum(map(seconds.get, chosen)) < budget:
        chosen.append(ordered.pop(0))
    if not chosen:
        return "not reached"
    if dies(mutant, chosen, sum(map(seconds.get, chosen))):
        return "killed"
    return "survived its fastest tests" if ordered else "survived"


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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the source is put back
    enter_copy(options.work)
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
