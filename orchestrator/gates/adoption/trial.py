"""Runs a gate's command once, on the files as they are, to see whether the gate can work."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from orchestrator.gates import registry
from orchestrator.gates.commands.process import Runner, excerpt
from orchestrator.gates.detect.found import has_coverage
from orchestrator.gates.kinds.tests import ending
from orchestrator.gates.kinds.tests.unreached import named, unreached
from orchestrator.gates.protocol import CannotCheck, Context, Gate, Peers
from orchestrator.gates.reports.coverage import merged, read_coverage
from orchestrator.gates.reports.produce import produce
from orchestrator.gates.sources import ProjectFiles, is_test
from orchestrator.gates.suite import SuiteRun, described, run_suite
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.gates.wording import counted, few
from orchestrator.journal.masking import mask
from orchestrator.journal.snapshot import ConfigSpec, GateSpec
from orchestrator.worktree.tree import Worktree

TRIED_KINDS = ("tests", "lint", "sast")  # the others need a change, or may have effects
_HOOKS = re.compile(r"\bpre[-_]commit run\b.*")
_NO_FINDING = "named no finding"


@dataclass(frozen=True)
class Outcome:
    """`runs` means that the command ran, but that the files as they are do not pass it."""

    state: Literal["works", "runs", "cannot run", "not tried"]
    detail: str = ""
    lines: tuple[str, ...] = ()  # of the command's output
    failures: int = 0  # of tests
    timed_out: bool = False
    edited: tuple[str, ...] = ()  # the files that the command changed
    stale: tuple[str, ...] = ()  # how its environment differs from a lock file


def at_a_glance(root: Path, spec: GateSpec) -> Outcome:
    """What can be told without running anything."""
    if obstacle := registry.build(spec).obstacle(root, Peers()):
        return Outcome("cannot run", obstacle.partition("; install it")[0])
    return Outcome("not tried")


class Trial:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.left_behind: set[str] = set()  # new files that git does not ignore

    def __call__(self, spec: GateSpec) -> Outcome:
        before, started = self._context, time.monotonic()
        before.progress(f"Trying {spec['name']}: {spec['options']['run']}")
        gate = registry.build(spec)
        try:
            outcome = at_a_glance(before.root, spec)
            if outcome.state == "not tried":
                outcome = self._outcome(gate, spec["kind"])
        except CannotCheck as error:
            cause, *lines = mask(str(error)).splitlines()
            cause = cause.removeprefix(f"the command of gate '{spec['name']}' ")
            state: Any = "runs" if cause.endswith(_NO_FINDING) else "cannot run"
            outcome = Outcome(state, cause, tuple(lines), timed_out="timed out after" in cause)
        if isinstance(gate, ToolGate):
            outcome = replace(outcome, stale=tuple(map(str, gate.stale(before))))
        worktree = before.worktree
        self._context = replace(before, tree=worktree.fingerprint())
        changed, had = (
            worktree.changes(before.tree, self._context.tree),
            worktree.entries(before.tree),
        )
        self.left_behind |= changed.keys() - had.keys()
        edited = tuple(sorted(changed.keys() & worktree.listing().tracked().keys()))
        took = f" ({time.monotonic() - started:.0f}s)" if outcome.state != "cannot run" else ""
        return replace(outcome, detail=outcome.detail + took, edited=edited)

    def _outcome(self, gate: Gate[Any], kind: str) -> Outcome:
        context, options = self._context, gate.options
        if kind == "tests" and not options.exit_code_only:
            return self._tested(run_suite(context, gate.name, options), options)
        if kind == "tests":
            return self._by_exit_code(gate, options.run, "passes, going by its exit code alone")
        if _HOOKS.search(options.run):  # they may rewrite files, so they are only made ready
            ready = _HOOKS.sub(lambda call: f"{call[0].split()[0]} install-hooks", options.run)
            return self._by_exit_code(gate, ready, "its hooks are installed")
        if (baseline := gate.baseline(context)) is None:
            return Outcome("not tried", "it may rewrite files")
        if notes := baseline["notes"]:
            found = notes[0].partition(". Only new")[0]
            return Outcome("runs", found.replace(" from before the run", " already"))
        return Outcome("works", "no finding")

    def _by_exit_code(self, gate: Gate[Any], command: str, success: str) -> Outcome:
        produced = produce(
            self._context, gate.name, gate.options.model_copy(update={"run": command})
        )
        if produced.exit_code:
            raise produced.failure(f"exited with {produced.exit_code}")
        return Outcome("works", success)

    def _tested(self, run: SuiteRun, options: Any) -> Outcome:
        failing = [case for case in run.cases if case.failing]
        passed = sum(case.outcome == "passed" for case in run.cases)
        if not passed and failing and all(case.outcome == "broken" for case in failing):
            return Outcome("cannot run", "no test loads", tuple(few([*map(described, failing)], 3)))
        if not run.cases:
            return Outcome("works", "there are no tests yet")
        # With nothing failing, an exit code can only come from another part of the command.
        if cause := ending.unexplained(run, options, {"exit_code": run.produced.exit_code}):
            return Outcome("cannot run", cause, tuple(excerpt(mask(run.produced.output), 8)))
        detail = f"{counted(passed, 'test')} passed"
        if has_coverage(options.model_dump()):
            if not self._measures_the_code(run, options.cwd):
                return Outcome("cannot run", "its coverage report has none of the project's code")
            detail += ", with coverage"
        if failing:
            unrun = named(unreached(self._context, run.produced.gate, run, options))
            effect = (
                f"keeps {unrun} from running, so each run asks you" if unrun else "blocks no run"
            )
            detail += f"; {len(failing)} failed, which {effect}"
            return Outcome("runs", detail, tuple(few([*map(described, failing)], 3)), len(failing))
        return Outcome("works", detail)

    def _measures_the_code(self, run: SuiteRun, cwd: str) -> bool:
        """Not so when the tests run a build that has no source maps."""
        files = ProjectFiles.of(self._context, cwd)
        produced = replace(run.produced, reports=run.produced.coverage)
        if not produced.reports:
            raise run.produced.failure("wrote no coverage report")
        reports = produced.read(lambda report: read_coverage(report, files), "Cobertura or LCOV")
        lines = merged(record for report in reports for record in report)
        return any(line.ran for path in lines if not is_test(path) for line in lines[path].values())


@contextmanager
def trying(root: Path, config: ConfigSpec, progress: Callable[[str], None]) -> Iterator[Trial]:
    """`root` is a git repository. No run is needed, and nothing is recorded."""
    with TemporaryDirectory(prefix="modegate-") as scratch:
        worktree = Worktree(root, Path(scratch, "worktree"))
        tree, runner = worktree.fingerprint(), Runner(root, progress=progress)
        yield Trial(Context(root, config, runner, worktree, tree, tree, tree, progress=progress))
