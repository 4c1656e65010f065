"""The named tests failed before the fix, and the same tests pass after it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from orchestrator.definitions.artifacts import Reproduction
from orchestrator.gates.kinds.reproduction.same_tests import keeps_tests, split_inline_tests
from orchestrator.gates.protocol import ArtifactRefused, Context, Gate, Peers, Result, Submission
from orchestrator.gates.reports.case import Case
from orchestrator.gates.reports.produce import ReportOptions
from orchestrator.gates.sources import is_test, text_of
from orchestrator.gates.suite import Naming, borrowed, described, run_suite, suite_obstacle
from orchestrator.gates.wording import counted, few
from orchestrator.journal.chain import digest

_IMPORT_ERROR = re.compile(
    r"\s*(ImportError|ModuleNotFoundError|(Error.*?: )?Cannot find (module|package))"
)
_HOW = (
    "Before fixing anything, write a test that fails because of the bug, and submit it: "
    'mode(submit, name="reproduction", artifact={"hypothesis": "...", "tests": ["path::name"]}). '
    "If the fix is already made, take it out until the reproduction is accepted."
)


class ReproductionGate(Gate[ReportOptions]):
    options_model = ReportOptions
    artifact = "reproduction"
    recheck = "never"
    slow = True
    depends_on = ("artifact", "peers")

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        return suite_obstacle(root, borrowed(self.options, peers))

    def accept(self, context: Context, artifact: Reproduction, actor: str) -> Mapping[str, Any]:
        if edited := _edited_code(context, context.entry_tree):
            advice = "only tests may change before a reproduction; restore it and submit again"
            raise ArtifactRefused(few([f"{path} has changed: {advice}" for path in edited]))
        naming, cases = Naming(context, context.tree), self._cases(context)
        # Where a build fails, the report blames no file in particular.
        unbuilt = [c for c in cases if c.failing and not c.titles and c.group not in naming.paths]
        selected = {name: naming.select(name, cases) or unbuilt for name in artifact.tests}
        problems = [problem for name in selected if (problem := _flaw(name, selected[name]))]
        if problems:
            raise ArtifactRefused(few(problems))

        failing = [case for cases in selected.values() for case in cases if _reproduces(case)]
        candidates = {path for name in selected for path in naming.files(name)}
        holders = {naming.holder(case, candidates or set(naming.paths)) for case in failing}
        written = context.worktree.changes(context.entry_tree, context.tree)
        return {
            "tests": {digest(case.id): case.id for case in failing},  # the journal may mask a name
            "files": sorted({*filter(None, holders), *written}),
        }

    def check(self, context: Context) -> Result:
        submissions = context.submissions.get("reproduction")
        if not submissions:
            if context.bare and context.tree == context.entry_tree:
                return Result("passed", "nothing changed, so there is no fix to prove")
            return Result("failed", "no reproduction has been submitted", [_HOW])
        submission = submissions[-1]
        if altered := list(_altered(context, submission)):
            advice = "Restore them. To use other tests, take the fix out and submit those first."
            summary = "the reproduction's tests changed after it was submitted"
            return Result("failed", summary, [*few(altered), advice])

        tests = submission.facts["tests"]
        cases = [case for case in self._cases(context) if digest(case.id) in tests]
        unfixed = [described(case) for case in cases if case.failing]
        ran = {digest(case.id) for case in cases if case.outcome != "skipped"}
        unfixed += [f"{name} did not run" for key, name in tests.items() if key not in ran]
        if unfixed:
            return Result("failed", "the reproduction does not pass yet", few(unfixed))
        if not _edited_code(context, submission.tree):
            advice = "A test that starts to pass by itself proves no fix. Fix the code under test."
            return Result("failed", "no code has changed since the reproduction failed", [advice])
        summary = f"{counted(len(tests), 'test')} failed before the fix and passed after it"
        return Result("passed", summary, facts={"tests": sorted(tests.values())})

    def _cases(self, context: Context) -> list[Case]:
        return run_suite(context, self.name, borrowed(self.options, context.peers)).cases


def _reproduces(case: Case) -> bool:
    return case.outcome == "failed" and not _IMPORT_ERROR.match(case.message)


def _flaw(name: str, cases: list[Case]) -> str | None:
    if any(map(_reproduces, cases)):
        return None
    if broken := next((case for case in cases if case.failing), None):
        return (
            f"{name}: an import, collection or set-up error is not a reproduction; make the test "
            f"run and fail on the bug ({described(broken)})"
        )
    if any(case.outcome == "passed" for case in cases):
        return f"{name} passes, so it does not show the bug; make it assert the right behaviour"
    if cases:
        return f"{name} is skipped or expected to fail; it has to run and fail"
    return f"{name}: no such test ran; name a test file, or one test as path::name"


def _edited_code(context: Context, since: str) -> list[str]:
    def code(tree: str, path: str) -> str:
        return split_inline_tests(text_of(context, tree, path))[0]

    return [
        path
        for path in context.worktree.changes(since, context.tree)
        if not is_test(path)
        and (not path.endswith(".rs") or code(since, path) != code(context.tree, path))
    ]


def _altered(context: Context, submission: Submission) -> Iterator[str]:
    """The changed files that decide what the reproduction's tests do."""
    pinned = submission.facts["files"]
    for path in context.worktree.changes(submission.tree, context.tree):
        folder = path.removesuffix("conftest.py")
        if path in pinned or (folder != path and any(p.startswith(folder) for p in pinned)):
            old, new = (text_of(context, tree, path) for tree in (submission.tree, context.tree))
            if not keeps_tests(path, old, new):
                yield path
