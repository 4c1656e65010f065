"""The named tests, as they now stand, fail on the code before the fix and pass after it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.definitions.artifacts import Reproduction
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.identity import Tests
from orchestrator.gates.kinds.reproduction.old_code import OldCode
from orchestrator.gates.kinds.tests.memory import passes
from orchestrator.gates.protocol import ArtifactRefused, CannotCheck, Context, Peers, Result
from orchestrator.gates.reports.case import Case
from orchestrator.gates.reports.produce import ReportOptions, SuiteOptions
from orchestrator.gates.suite import Naming, borrowed, described, run_suite, suite_obstacle
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.gates.wording import counted, few
from orchestrator.journal.chain import digest

# For each name that was submitted, the group and titles of each case that failed on the old code.
Proof = list[list[list[str]]]

_HOW = (
    "Write a test that fails because of the bug, and submit it: "
    'mode(submit, name="reproduction", artifact={"hypothesis": "...", "tests": ["path::name"]}). '
    "A fix that is already made can stay."
)
_FIXED_EARLIER = (
    "If this is a detour and the fix was made before it began, there is nothing to prove here: "
    "undo the detour's edits, return to your step, and add the test there."
)
_FIXED_BEFORE_THE_RUN = (
    "If the fix was made before this run began, keep it and tell the person: a run that is started "
    "with `--base REV` proves it against that commit."
)
_KEPT = ("failed", "suite", "recovered")  # what a run on the old code showed
_CORRECT = "Keep the fix. Correct the test, or submit the reproduction again with other tests."


class ReproductionGate(ToolGate[ReportOptions]):
    options_model = ReportOptions
    runs_the_code = True
    artifact = "reproduction"
    recheck = "never"
    depends_on = ("artifact", "peers")

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        found = [suite_obstacle(root, suite) for suite in borrowed(self.options, peers)]
        return found[0] if all(found) else None

    def reuse_state(self, context: Context) -> object:
        return _before_the_fix(context)

    def accept(self, context: Context, artifact: Reproduction, actor: str) -> Mapping[str, Any]:
        entered = _as_entered(context)
        try:
            return self._prove(context, OldCode(context, entered), artifact.tests)
        except ArtifactRefused:
            if not context.base_given or entered == context.base_tree:
                raise
        # The work that the run was started to judge may hold the fix already.
        facts = self._prove(context, OldCode(context, context.base_tree), artifact.tests)
        return {**facts, "on_base": True}

    def examine(self, context: Context) -> Result:
        submissions = context.submissions.get("reproduction")
        if not submissions:
            if context.bare and context.tree == context.entry_tree:
                return Result("passed", "nothing changed, so there is no fix to prove")
            return Result("failed", "no reproduction has been submitted", [_HOW])
        names, old = submissions[-1].artifact["tests"], OldCode(context, _before_the_fix(context))
        try:
            facts = self._prove(context, old, names)
        except ArtifactRefused as refused:
            summary = "the reproduction, as it now stands, does not show the bug"
            return Result("failed", summary, [*refused.problems, _CORRECT])

        cases = self._cases(context, names)
        proving = [
            found
            for name, failed in zip(names, facts["failed"], strict=True)
            for found in _successors(context, name, failed, cases)
        ]
        unfixed = [
            described(case) if case.failing else f"{case.id} did not run"
            for case in proving
            if case.outcome != "passed"
        ]
        if unfixed:
            return Result("failed", "the reproduction does not pass yet", few(unfixed), facts)
        if not old.fix:
            advice = "A test that starts to pass by itself proves no fix. Fix the code under test."
            summary = "no code has changed since the reproduction failed"
            return Result("failed", summary, [advice], facts)
        tests = sorted({case.id for case in proving})
        summary = f"{counted(len(tests), 'test')} failed before the fix and passed after it"
        if any(suite.exit_code_only for suite in self._suites(context, names)):
            summary = "the test command failed before the fix and passed after it; with no report, "
            summary += "it is not proved which test did"
        return Result("passed", summary, facts={**facts, "tests": tests})

    def _prove(self, context: Context, old: OldCode, names: Sequence[str]) -> dict[str, Any]:
        """Find the cases that fail on the old code, unless these very tests were tried before."""
        suites = self._suites(context, names)
        facts: dict[str, Any] = {"before": old.tree}
        facts["proof"] = digest(
            [old.tree, old.tests, list(names), *(suite.run for suite in suites)]
        )
        submitted = context.submissions.get("reproduction", ())
        for known in (*(s.facts for s in submitted), *(e.facts for e in context.earlier)):
            if known.get("proof") == facts["proof"]:
                return {**facts, **{name: known[name] for name in _KEPT if name in known}}

        naming, cases = Naming(context, context.tree), self._cases_on(old, context, names)
        # Where a build fails, the report blames no file in particular.
        unbuilt = [c for c in cases if c.failing and not c.titles and c.group not in naming.paths]
        selected = [naming.select(name, cases) or unbuilt for name in names]
        failed = [list(filter(old.is_at_fault, each)) for each in selected]
        rows = zip(names, selected, failed, strict=True)
        if problems := [_flaw(name, each) for name, each, shown in rows if not shown]:
            passed = any(case.outcome == "passed" for each in selected for case in each)
            raise ArtifactRefused(few(problems) + (_if_fixed(context, old) if passed else []))
        proof: Proof = [[[case.group, *case.titles] for case in each] for each in failed]
        # An old failure that passes on the old code is no longer excused.
        return {**facts, "failed": proof, **passes(cases, suites)}

    def _cases_on(self, old: OldCode, context: Context, names: Sequence[str]) -> list[Case]:
        with old.shown():
            try:
                return self._cases(replace(context, once=None), names)
            except CannotCheck as error:
                # Some runners write no report if a module that the tests need does not load.
                crash = Case("", (), "broken", str(error))
                if old.tests and old.is_at_fault(crash):
                    return [crash]
                raise

    def _cases(self, context: Context, names: Sequence[str]) -> list[Case]:
        """With no report, the exit code is the outcome of each file that is named."""
        cases, naming = [], Naming(context, context.tree)
        for suite in self._suites(context, names):
            run = run_suite(context, self.name, suite)
            cases += run.cases
            if suite.exit_code_only:
                said = " ".join(excerpt(run.produced.output, 3))
                whole = Case("", (), "failed" if run.produced.exit_code else "passed", said)
                files = {path for name in names for path in naming.files(name) if suite.owns(path)}
                cases += [replace(whole, group=path) for path in sorted(files)]
        return cases

    def _suites(self, context: Context, names: Sequence[str]) -> list[SuiteOptions]:
        """The suites that hold the named tests. All, if a name does not say where its test is."""
        suites, naming = borrowed(self.options, context.peers), Naming(context, context.tree)
        holders = [[s for s in suites if any(map(s.owns, naming.files(name)))] for name in names]
        return [s for s in suites if not all(holders) or any(s in each for each in holders)]


def _if_fixed(context: Context, old: OldCode) -> list[str]:
    """The way on, in case a test passes on the old code because that has the fix."""
    if old.tree != context.base_tree:
        return [_FIXED_EARLIER]
    return [] if old.fix or context.bare or context.base_given else [_FIXED_BEFORE_THE_RUN]


def _before_the_fix(context: Context) -> str:
    submissions = context.submissions.get("reproduction")
    on_base = submissions and submissions[-1].facts.get("on_base")
    return context.base_tree if on_base else _as_entered(context)


def _as_entered(context: Context) -> str:
    """The tree when the step or detour began. Its first submission keeps that through rework."""
    if submissions := context.submissions.get("reproduction"):
        first = submissions[0]
        # In the records of 0.1.0, the old code is the tree of the submission itself.
        return first.entry_tree or first.facts["before"] if "before" in first.facts else first.tree
    return context.entry_tree


def _successors(
    context: Context, name: str, failed: list[list[str]], cases: list[Case]
) -> Iterator[Case]:
    """The results, with the fix, of the cases that failed without it. A missing one is skipped."""
    named, tests = Naming(context, context.tree).select(name, cases), Tests(context, context.tree)
    for group, *titles in failed:
        old = Case(group, tuple(titles), "skipped")
        same = [case for case in named if not titles or not case.titles or case.id == old.id]
        # An id with a random part is never the same twice.
        same = same or [case for case in named if tests.of(case) == tests.of(old)]
        ran = [case for case in same if case.outcome != "skipped"]
        yield from (same if titles else ran) or [old if titles else Case(name, (), "skipped")]


def _flaw(name: str, cases: list[Case]) -> str:
    if broken := next((case for case in cases if case.failing), None):
        return (
            f"{name}: a test's own import, syntax or set-up error is not a reproduction; make it "
            "import only what the code had before the fix. If a broken import or a missing name is "
            "the bug, import the module inside the test, and use the name there "
            f"({described(broken)})"
        )
    if any(case.outcome == "passed" for case in cases):
        return (
            f"{name} passes on the code before the fix, so it does not show the bug; "
            "make it assert the right behaviour"
        )
    if cases:
        return f"{name} is skipped or expected to fail; it has to run and fail"
    return f"{name}: no such test ran; name a test file, or one test as path::name"
