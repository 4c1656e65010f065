"""Compares one run of a suite with its baseline, its earlier results and the plan."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from orchestrator.definitions.artifacts import Unit
from orchestrator.gates.changes import PatternIndex
from orchestrator.gates.identity import Test, Tests, random_parts, steady
from orchestrator.gates.kinds.tests import narrowing
from orchestrator.gates.kinds.tests.memory import Doubt, Memory, key, symptom
from orchestrator.gates.kinds.tests.pairing import Pair, Pairing
from orchestrator.gates.protocol import CannotCheck, Context
from orchestrator.gates.reports.case import Case
from orchestrator.gates.sources import JAVASCRIPT, named_as_test, text_of
from orchestrator.gates.suite import Naming, described

_SKIP = re.compile(r"(?i)skip|xfail|expectedFailure|\.todo|\.only|#\[ignore|\bx(it|test)\(")
_REMEMBERED = 200  # failures of one result; a wrecked suite should not fill the record


def not_run(unit: Unit, name: str) -> str:
    return f"unit '{unit.id}' names {name}, and no such test ran"


class Comparison:
    def __init__(
        self,
        context: Context,
        memory: Memory,
        cases: list[Case],
        run_again: Callable[[], list[Case]],
    ) -> None:
        self._context, self._memory = context, memory
        self._cases, self._run_again = cases, run_again
        self._units = context.plan.units if context.plan else []
        self._planned = [name for unit in self._units for name in unit.tests]
        self._removals = [name for unit in self._units for name in unit.removes_tests]
        self._changes = context.worktree.changes(context.base_tree, context.tree)
        self._then, self._now = Naming(context, context.base_tree), Naming(context, context.tree)
        self._old_tests, self._tests = (
            Tests(context, context.base_tree),
            Tests(context, context.tree),
        )
        self._before = memory.before()
        self._pairing = Pairing(self._before or [], cases)
        self._unpredictable: set[Case] = set()  # old cases whose names are random in no known way
        self._doubts: list[Doubt] = []
        self._relapsed: set[Case] = set()

        self.excused: dict[Case, str] = {}  # with the name that the seal gives each
        self.replaced: list[str] = []
        self._pair()
        self._excuse()
        self.failures = [case for case in cases if case.failing and case not in self.excused]
        self._doubts += self._vanished()

    def doubts(self) -> Iterator[Doubt]:
        """The ways in which the suite now checks less, as far as the plan does not allow them."""
        context = self._context
        if "ids" in (context.baseline or {}):
            return  # a rerun of a seal, which vouches for what was excused or approved
        yield from self._doubts
        yield from self._dropped_failures()
        for case in self._unless_removed(self._newly_skipped(), self._now):
            yield Doubt(f"{case.id} is now skipped or expected to fail", ["skip", self._name(case)])
        exempt = {path for name in self._removals for path in self._now.files(name)}
        yield from narrowing.marks(context, exempt)
        if not self.failures and not self._doubts:
            compared = self._before is not None
            hidden = narrowing.left_out(context, self._cases, self._run_again, compared)
            for case in self._unless_removed(hidden, self._now):
                line = f"{case.id} is left out by an edit to the test runner's settings"
                yield Doubt(line, ["left out", self._name(case)])

    def unproven(self) -> Iterator[str]:
        ran = [case for case in self._cases if case.outcome != "skipped"]
        for unit in self._units:
            names = [name for name in unit.tests if name not in self._removals]
            idle = [name for name in names if not self._now.select(name, ran)]
            for name in idle:
                # Fixtures and helpers may be listed beside the tests that use them.
                if idle == names or "::" in name or named_as_test(name):
                    yield not_run(unit, name)

    def described(self, case: Case) -> str:
        relapse = " (it failed before the run, but has passed since)" * (case in self._relapsed)
        return described(case) + relapse

    def to_remember(self) -> dict[str, Any]:
        """The facts that `Memory` reads."""
        pairs = [pair for pair in self._pairing.pairs if pair.old.outcome != "passed"]
        recovered = [pair.old for pair in pairs if pair.new.outcome == "passed"]
        failing = [case for case in self.failures if case.titles][:_REMEMBERED]
        facts = {
            "suite": self._memory.suite,
            "recovered": [key(case) for case in (*recovered, *self._now_loading)],
            "relied_on": [key(pair.old) for pair in pairs if pair.new.outcome != "passed"],
            "failing": [self._row(case) for case in failing],
        }
        return {name: value for name, value in facts.items() if value}

    def _pair(self) -> None:
        pairing = self._pairing
        pairing.match(pairing.gone, lambda case: case.id)
        pairing.match(filter(self._looks_random, pairing.gone), lambda case: steady(case.id))
        # Any other name is random if the old code does not give it a second time either.
        gone = self._old_tests.grouped(self._unless_removed(pairing.gone, self._then))
        fresh = self._tests.grouped(pairing.fresh if gone else ())
        unexplained = [
            case
            for test, cases in gone.items()
            if len(fresh[test]) >= len(cases)
            for case in cases
            if case.outcome == "skipped" or not self._may_replace(case)
        ]
        if unexplained:
            self._unpredictable = self._not_repeated(unexplained)
            random = [case for case in unexplained if case in self._unpredictable]
            pairing.match(random, self._old_tests.of, self._tests.of)

    def _looks_random(self, case: Case) -> bool:
        """A UUID or a date that a changed file spelled out was data, and has been edited."""
        parts = random_parts(case.id)
        return bool(parts) and not any(part in self._old_text for part in parts)

    @cached_property
    def _old_text(self) -> str:
        context = self._context
        return "\n".join(text_of(context, context.base_tree, path) for path in self._changes)

    def _not_repeated(self, cases: list[Case]) -> set[Case]:
        context, again = self._context, self._cases
        if self._changes:
            again = []
            with suppress(CannotCheck), context.worktree.showing(context.base_tree, self._changes):
                again = self._run_again()
        names, tests = {case.id for case in again}, self._old_tests.grouped(again)
        return {case for case in cases if case.id not in names and tests[self._old_tests.of(case)]}

    def _excuse(self) -> None:
        failing = [case for case in self._cases if case.failing]
        sealed = Counter((self._context.baseline or {}).get("ids", ()))
        sealed += Counter(steady(name) for name in sealed.elements() if steady(name) != name)
        for case in failing if sealed else ():
            exact = self._label(case)
            for name in (exact, case.id, steady(case.id), f"{self._name(case)} (any case)"):
                if sealed[name] > 0:
                    sealed[name] -= 1
                    self.excused[case] = exact
                    break

        named = {case for name in self._planned for case in self._now.select(name, failing)}
        for pair in self._pairing.pairs:
            old, new = pair.old, pair.new
            elsewhere = old.origin and new.origin and old.origin != new.origin
            if not (old.failing and new.failing) or new in named or elsewhere:
                continue
            if key(old) in self._memory.recovered:
                self._relapsed.add(new)
                continue
            any_case = f"{self._name(new)} (any case)" if old in self._unpredictable else None
            self.excused[new] = any_case or self._label(new)
            if why := self._weak_excuse(pair):
                self._doubts.append(Doubt(f"{described(new)}: {why}", ["excuse", key(old)]))

    def _weak_excuse(self, pair: Pair) -> str | None:
        old, new = pair.old, pair.new
        if (old.outcome, new.outcome) == ("broken", "failed"):
            return "its set-up failed before the run, so this failure may be new; fix it if it is"
        file = new.origin or new.group
        in_place = pair.by == "order" or (file in self._now.paths and file not in self._changes)
        if pair.by == "name" or not self._changes or (in_place and old.message == symptom(new)):
            return None
        return "a test with this title failed before the run, but maybe another; fix it if so"

    def _label(self, case: Case) -> str:
        twins = self._namesakes[case.id]
        return f"{case.id} ({case.twin + 1} of {twins})" if twins > 1 else case.id

    @cached_property
    def _namesakes(self) -> Counter[str]:
        return Counter(case.id for case in self._cases)

    @cached_property
    def _now_loading(self) -> list[Case]:
        """The old results that stood for a whole file or group, which now yields its tests."""
        around = {(c.group, c.titles[:n]) for c in self._cases for n in range(len(c.titles))}
        nameless = ("", ()) in around  # Node names a file only when it fails to load
        return [
            case
            for case in self._pairing.gone
            if case.outcome != "passed"
            if (case.group, case.titles) in around
            or (not case.titles and case.group not in self._then.paths)
            or (not case.titles and nameless and case.group in self._now.paths)
        ]

    def _vanished(self) -> Iterator[Doubt]:
        # When a file no longer loads, its tests are reported as that one failure.
        unloaded = {case.group for case in self.failures if not case.titles}
        if unloaded and not any(case.titles for case in self._cases):
            return
        loading = set(self._now_loading)
        gone = [c for c in self._pairing.gone if c.group not in unloaded and c not in loading]
        gone = self._unless_removed(gone, self._then)
        running = (case for case in self._pairing.fresh if case.outcome != "skipped")
        fresh = self._tests.grouped(running if gone else ())
        for test, cases in self._old_tests.grouped(gone).items():
            for case, successor in zip(cases, [*fresh[test], *[None] * len(cases)], strict=False):
                if successor is None or len(fresh[test]) < len(cases):
                    yield Doubt(f"{case.id} no longer runs", ["gone", key(case)])
                elif self._may_replace(case):
                    self.replaced.append(f"{case.id} was replaced by {successor.id}")
                else:
                    line = f"{case.id} no longer runs; {successor.id} took its place"
                    yield Doubt(line, ["gone", key(case)])

        told = {title for case in gone for title in case.titles}
        unlisted = narrowing.undeclared(self._context, self._unlisted_files())
        for case in self._unless_removed(list(unlisted), self._then):
            if case.titles[0] not in told:
                yield Doubt(f"{case.id} no longer runs")

    def _unlisted_files(self) -> list[str]:
        """The changed files whose tests the baseline does not list by file."""
        if self._before is None:
            return list(self._changes)
        unloaded = {case.group for case in self._before if not case.titles}
        nameless = any(not case.group for case in self._before)
        titles = {title for case in self._before if not case.group for title in case.titles}
        return [
            path
            for path in self._changes
            if path in unloaded
            or (nameless and path.endswith(JAVASCRIPT) and self._then.declares(path, titles))
        ]

    def _may_replace(self, case: Case) -> bool:
        """Whether the plan lets this case give way to another case of the same test.

        If it is known to fail, an edit to a data file alone is too easy for a reviewer to miss.
        """
        edited = self._then.holder(case, set(filter(named_as_test, self._changes)))
        if edited and any(self._writable.covering(edited)):
            return True
        failed = case.failing or case.id in self._memory.failed
        return not failed and any(self._then.select(name, [case]) for name in self._planned)

    @cached_property
    def _writable(self) -> PatternIndex:
        return PatternIndex(self._context.plan.files if self._context.plan else ())

    def _dropped_failures(self) -> Iterator[Doubt]:
        """The tests that the run added, that the plan names, and that went away after failing."""
        known = {steady(case.id) for case in self._before or ()}
        unloaded = {case.group for case in self._cases if not case.titles}
        for name, failure in self._memory.failed.items():
            case, shrank = failure.case, len(self._by_test[failure.test]) < failure.count
            if shrank and steady(name) not in known and case.group not in unloaded:
                then = Naming(self._context, failure.tree)
                named = any(then.select(planned, [case]) for planned in self._planned)
                if named and self._unless_removed([case], then):
                    yield Doubt(f"{name} failed earlier in this run, and no longer runs")

    def _newly_skipped(self) -> list[Case]:
        skipped = [case for case in self._cases if case.outcome == "skipped"]
        if self._before is None:
            added = self._context.worktree.added_lines(self._context.base_tree, self._context.tree)
            marked = {path for path in added if any(map(_SKIP.search, added[path].values()))}
            return [case for case in skipped if self._now.holder(case, marked)]
        old = (pair for pair in self._pairing.pairs if pair.old.outcome == "skipped")
        still = {pair.new for pair in old if key(pair.old) not in self._memory.recovered}
        return [case for case in skipped if case not in still]

    @cached_property
    def _by_test(self) -> dict[Test, list[Case]]:
        return self._tests.grouped(self._cases)

    def _row(self, case: Case) -> list[object]:
        test = self._tests.of(case)
        return [case.group, [*case.titles], case.origin, [*test], len(self._by_test[test])]

    def _name(self, case: Case) -> str:
        """The name of a case's test, which has no random part."""
        return "::".join(filter(None, self._tests.of(case)))

    def _unless_removed(self, cases: list[Case], naming: Naming) -> list[Case]:
        planned = {case for name in self._removals for case in naming.select(name, cases)}
        return [case for case in cases if case not in planned]
