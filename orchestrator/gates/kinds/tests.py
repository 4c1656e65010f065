"""The tests pass, and they are still the tests that ran before the first edit."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from orchestrator.gates.abilities import RunsTests
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.protocol import Context, Gate, Peers, Result
from orchestrator.gates.reports.case import Case
from orchestrator.gates.reports.produce import ReportOptions
from orchestrator.gates.sources import JAVASCRIPT, named_as_test, text_of
from orchestrator.gates.suite import (
    Naming,
    SuiteRun,
    declared,
    described,
    run_suite,
    suite_obstacle,
    without_parameters,
)
from orchestrator.gates.wording import counted, few
from orchestrator.journal.masking import mask

# These runners report a test that is expected to fail as one that passed.
_INVERTED = re.compile(r"\b(?:test|it)(?:\.\w+)*\.(?:fails|failing)\b|\{\s*fails: *true")
_SKIP = re.compile(r"(?i)skip|xfail|expectedFailure|\.todo|\.only|#\[ignore|\bx(it|test)\(")
_STOPPED_EARLY = re.compile(r"stopping after \d+ failures")
_RESTORE = (
    "Restore these tests. If they are meant to go, list them under `removes_tests` in the plan, "
    "or ask a person to waive this gate."
)


class TestsGate(Gate[ReportOptions], RunsTests):
    __test__ = False  # keeps pytest from collecting this class because of its name
    options_model = ReportOptions
    slow = True
    depends_on = ("plan",)
    sealed_facts = ("excused",)

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        return suite_obstacle(root, self.options)

    def baseline(self, context: Context) -> Mapping[str, Any] | None:
        run = run_suite(context, self.name, self.options)
        names: dict[str, dict[str, list[list[str]]]] = {}
        for case in run.cases:
            names.setdefault(case.outcome, {}).setdefault(case.group, []).append([*case.titles])
        return {"format": 1, "exit_code": run.produced.exit_code, "tests": names}

    def check(self, context: Context) -> Result:
        run = run_suite(context, self.name, self.options)
        comparison = _Comparison(context, run.cases)
        failures, known = comparison.failures()
        weakened = list(comparison.weakened())
        facts: dict[str, Any] = dict(Counter(str(case.outcome) for case in run.cases))
        facts["already_failing"] = len(known)
        if unproven := list(comparison.unproven()):
            facts["not_run"] = unproven  # `beside` fails the gate, unless another suite runs them
        ran = sum(case.outcome in ("passed", "failed") for case in run.cases)

        problems = {
            f"{counted(len(failures), 'test')} failed": few([described(c) for c in failures]),
            f"{counted(len(weakened), 'test')} vanished or stopped running": (
                weakened and [*few(weakened), _RESTORE]
            ),
        }
        if summary := "; ".join(title for title, lines in problems.items() if lines):
            details = [line for lines in problems.values() for line in lines]
            return Result("failed", summary, details, facts)
        if not ran:
            details = few([described(case) for case in known]) or excerpt(run.produced.output, 5)
            return Result(
                "failed", "no test ran; add one that the test command finds", details, facts
            )
        _require_whole_run(run, context.baseline, bool(known))

        summary = f"{counted(facts.get('passed', 0), 'test')} passed"
        if known:
            summary += f"; {len(known)} failed before the run too"
            # The seal carries this, and `verify --rerun` hands it back in place of a baseline.
            facts["excused"] = {"exit_code": run.produced.exit_code, "ids": [c.id for c in known]}
        elif context.baseline is None:
            summary += "; there was no result from before the run to compare with"
        return Result("passed", summary, few([f"already failing: {c.id}" for c in known]), facts)

    @classmethod
    def beside(cls, result: Result, others: Iterable[Mapping[str, Any] | None]) -> Result:
        """Each test that the plan names must be run by one of the run's suites."""
        lines = [mask(line) for line in result.facts.get("not_run", ())]
        for facts in others if lines else ():
            also_missing = {mask(line) for line in (facts or {}).get("not_run", ())}
            lines = [line for line in lines if line in also_missing]
        if not lines:
            return result
        summary, details = "the plan's tests did not all run", few(lines)
        if result.status == "failed":
            summary, details = f"{result.summary}; {summary}", [*result.details, *details]
        return Result("failed", summary, details, result.facts)


def _require_whole_run(run: SuiteRun, baseline: Mapping[str, Any] | None, failing: bool) -> None:
    """Old failures explain an exit code. They must not hide a run that was cut short."""
    code = run.produced.exit_code
    if code and not (failing and baseline and code in (1, baseline["exit_code"])):
        raise run.produced.failure(f"exited with {code}, which no failure in its report explains")
    if _STOPPED_EARLY.search(run.produced.output):
        raise run.produced.failure("stopped at a test that already failed; drop -x or --maxfail")


class _Comparison:
    """Compares this run of the tests with the baseline and the plan."""

    def __init__(self, context: Context, cases: list[Case]) -> None:
        self._context = context
        self._cases = cases
        self._added = context.worktree.added_lines(context.base_tree, context.tree)
        self._units = context.plan.units if context.plan else []
        self._changes = context.worktree.changes(context.base_tree, context.tree)
        self._then, self._now = Naming(context, context.base_tree), Naming(context, context.tree)
        baseline = context.baseline or {}
        self._has_baseline = "tests" in baseline
        self._excused = [Case(name, (), "failed") for name in baseline.get("ids", ())]
        self._before = [
            Case(group, tuple(titles), outcome)
            for outcome, groups in baseline.get("tests", {}).items()
            for group, names in groups.items()
            for titles in names
        ]
        self._removals = [name for unit in self._units for name in unit.removes_tests]

    def failures(self) -> tuple[list[Case], list[Case]]:
        """The failing tests that block, and those that already failed and do not."""
        failing = [case for case in self._cases if case.failing]
        names = [name for unit in self._units for name in unit.tests]
        named = {case.id for name in names for case in self._now.select(name, failing)}
        excusable = [case for case in self._before if case.failing and case.id not in named]
        new = _beyond(failing, [*excusable, *self._excused])
        return new, _beyond(failing, new)

    def weakened(self) -> Iterator[str]:
        for case in self._unless_planned(self._vanished(), self._then):
            yield f"{case.id} no longer runs"
        skipped = [case for case in self._cases if case.outcome == "skipped"]
        for case in self._unless_planned(self._newly_skipped(skipped), self._now):
            yield f"{case.id} is now skipped or expected to fail"
        yield from self._inverted()

    def unproven(self) -> Iterator[str]:
        ran = [case for case in self._cases if case.outcome != "skipped"]
        for unit in self._units:
            names = [name for name in unit.tests if name not in self._removals]
            idle = [name for name in names if not self._now.select(name, ran)]
            for name in idle:
                # Fixtures and helpers may be listed beside the tests that use them.
                if idle == names or "::" in name or named_as_test(name):
                    yield f"unit '{unit.id}' names {name}, and no such test ran"

    def _vanished(self) -> list[Case]:
        if not self._has_baseline:
            return list(self._undeclared())
        # When a file no longer loads, its tests are reported as that one failure.
        broken = {case.group for case in self._cases if case.failing and not case.titles}
        broken -= {case.group for case in self._before if case.failing and not case.titles}
        if broken and not any(case.titles for case in self._cases):
            return []
        gone = [c for c in _beyond(self._before, self._cases) if c.group not in broken]
        gone = [case for case in gone if case.titles or self._changes.get(case.group) == ""]
        # Parameters taken from the clock or from chance change names in a file that nobody touched.
        renamed = Counter(without_parameters(c.id) for c in _beyond(self._cases, self._before))
        lost = Counter(without_parameters(case.id) for case in gone) - renamed
        return [c for c in gone if c.group in self._changes or without_parameters(c.id) in lost]

    def _undeclared(self) -> Iterator[Case]:
        """With no baseline, the source of the changed files tells which tests there were."""
        context = self._context
        for path in filter(named_as_test, self._changes):
            kept = declared(text_of(context, context.tree, path))
            for title in declared(text_of(context, context.base_tree, path)):
                if title not in kept:
                    yield Case(path, (title,), "passed")

    def _newly_skipped(self, skipped: list[Case]) -> list[Case]:
        if not self._has_baseline:
            marked = {p for p in self._added if any(map(_SKIP.search, self._added[p].values()))}
            return [case for case in skipped if self._now.holder(case, marked)]
        return _beyond(skipped, [case for case in self._before if case.outcome == "skipped"])

    def _inverted(self) -> Iterator[str]:
        planned = {path for name in self._removals for path in self._now.files(name)}
        for path, lines in self._added.items():
            if path.endswith(JAVASCRIPT) and path not in planned:
                marked = (number for number, text in lines.items() if _INVERTED.search(text))
                yield from (
                    f"{path}:{number} marks a test as expected to fail" for number in marked
                )

    def _unless_planned(self, cases: list[Case], naming: Naming) -> list[Case]:
        planned = {case for name in self._removals for case in naming.select(name, cases)}
        return [case for case in cases if case not in planned]


def _beyond(cases: list[Case], others: list[Case]) -> list[Case]:
    """The cases that `others` do not account for. Two tests may share a name."""
    available = Counter(case.id for case in others)
    rest = []
    for case in cases:
        available[case.id] -= 1
        if available[case.id] < 0:
            rest.append(case)
    return rest
