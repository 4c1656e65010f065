"""The tests pass, and they are still the tests that ran before the first edit."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.gates.abilities import RunsTests
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.kinds.tests import ending
from orchestrator.gates.kinds.tests.comparison import Comparison, not_run
from orchestrator.gates.kinds.tests.memory import Doubt, Memory, stored
from orchestrator.gates.kinds.tests.unlisted import with_unlisted
from orchestrator.gates.kinds.tests.unreached import (
    PAST_AN_OLD_FAILURE,
    named,
    never_run,
    unless_accepted,
    unreached,
)
from orchestrator.gates.protocol import Context, Peers, Request, Result
from orchestrator.gates.reports.produce import SuiteOptions
from orchestrator.gates.suite import Naming, SuiteRun, described, run_suite, suite_obstacle
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.gates.wording import counted, few
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask

_UNPROVED = (
    "the test command exited with 0; with no report, it is not proved which tests ran, or that "
    "none was skipped"
)
_WAYS_ON = (
    "Restore these tests. If the change is meant, {}ask the user to run `modegate approve`, which "
    "shows them these lines."
)
_BY_THE_PLAN = "list them under `removes_tests` in the plan, or "


class TestsGate(ToolGate[SuiteOptions], RunsTests):
    __test__ = False  # keeps pytest from collecting this class because of its name
    options_model = SuiteOptions
    runs_the_code = shares_executions = True
    depends_on = ("plan",)
    sealed_facts = ("excused",)

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        return suite_obstacle(root, self.options)

    def check(self, context: Context) -> Result:
        return with_unlisted(context, self.name, super().check(context))

    def baseline(self, context: Context) -> Mapping[str, Any] | None:
        run = self._run(context)
        notes = [f"{each}." for each in self.stale(context)]
        if self.options.exit_code_only:
            code = run.produced.exit_code
            failed = f"The test command exited with {code} before any edit, and must exit with 0."
            return {"notes": [*notes, failed] if code else notes}
        notes += ending.notes(run, self.options)
        if failing := [case.id for case in run.cases if case.failing]:
            notes.append(
                f"{counted(len(failing), 'test')} failed before any edit: "
                f"{', '.join(few(failing, 5))}. Such a test does not block the run, unless the "
                "plan names it or it passes and then fails again."
            )
        if unrun := named(unreached(context, self.name, run, self.options)):
            notes.append(f"An old failure keeps {unrun} from running. {PAST_AN_OLD_FAILURE}")
        return {**stored(run), "floors": ending.floors(run), "notes": notes}

    def reuse_state(self, context: Context) -> object:
        return Memory(context, self.options).since_this_tree_passed()

    def pass_by(self, context: Context) -> Result:
        """The plan's tests in this suite's own files need not run: nothing there has changed."""
        result = super().pass_by(context)
        facts = {**result.facts, "not_run": self._elsewhere(context)}
        if self.options.is_removed(context):
            memory = Memory(context, self.options)
            facts["suite"] = memory.suite
            return self._by_source(context, memory, result.summary, facts)
        return replace(result, facts=facts)

    def _elsewhere(self, context: Context) -> list[str]:
        naming = Naming(context, context.tree)
        return [
            not_run(unit, name)
            for unit in (context.plan.units if context.plan else ())
            for name in unit.tests
            if not any(map(self.options.owns, naming.files(name)))
        ]

    def run_ahead(self, context: Context) -> None:
        self._run(context)

    def examine(self, context: Context) -> Result:
        run, memory = self._run(context), Memory(context, self.options)
        if self.options.exit_code_only:
            return self._by_exit_code(context, run, memory)
        anew = replace(context, once=None)
        compared = Comparison(context, memory, run.cases, lambda: self._run(anew).cases)
        # Every result carries these, as a failed run of the suite teaches as much as a pass.
        facts: dict[str, Any] = {
            **Counter(str(case.outcome) for case in run.cases),
            "already_failing": len(compared.excused),
            **compared.to_remember(),
        }
        if unproven := list(compared.unproven()):
            facts["not_run"] = unproven  # `beside` fails the gate, unless another suite runs them
        return replace(self._judge(context, run, memory, compared, facts), facts=facts)

    def _judge(
        self,
        context: Context,
        run: SuiteRun,
        memory: Memory,
        compared: Comparison,
        facts: dict[str, Any],
    ) -> Result:
        """Adds to `facts` what a person approved, and what the seal is to carry."""
        doubts = [*compared.doubts(), *ending.lowered_floors(run, context.baseline)]
        unsettled = [doubt for doubt in doubts if doubt.key not in memory.approved]
        if compared.failures:
            lines = few([compared.described(case) for case in compared.failures])
            lines += few([doubt.line for doubt in unsettled])
            return Result("failed", f"{counted(len(compared.failures), 'test')} failed", lines)
        if not any(case.outcome in ("passed", "failed") for case in run.cases):
            lines = [*map(described, compared.excused), *(doubt.line for doubt in unsettled)]
            summary = "no test ran; add one that the test command finds"
            return Result("failed", summary, few(lines) or excerpt(run.produced.output, 5))
        if cause := ending.unexplained(run, self.options, context.baseline):
            return Result("error", mask(str(run.produced.failure(cause))))
        old_shortfalls, new_shortfalls = ending.shortfalls(run, context.baseline)
        if new_shortfalls:
            advice = "Add tests for the code that they do not run."
            summary = "coverage is under the test command's own minimum"
            return Result("failed", summary, [*new_shortfalls, advice])
        if unsettled and (refusal := _unless_approved(context, unsettled)):
            return refusal
        parts = unreached(context, self.name, run, self.options)
        unrun = named(parts)
        if unrun and (refusal := unless_accepted(context, memory, parts)):
            failing = few([f"already failing: {name}" for name in compared.excused.values()])
            return replace(refusal, details=[*failing, *refusal.details])

        summary = f"{counted(facts.get('passed', 0), 'test')} passed"
        old = [*compared.excused.values(), *old_shortfalls]
        if compared.excused:
            summary += f"; {len(compared.excused)} failed before the run too"
        if old_shortfalls:
            summary += "; coverage was under the command's minimum before the run too"
        if compared.replaced:
            summary += f"; {counted(len(compared.replaced), 'case')} replaced under the plan"
        if doubts:
            facts["approved"] = sorted({doubt.key for doubt in doubts})
            summary += f"; a person approved {counted(len(doubts), 'change')} to the suite"
        if unrun:
            facts["approved"] = [*facts.get("approved", ()), never_run(unrun).key]
            summary += f"; a person accepted that this keeps {unrun} from running"
        if old or doubts:
            # The seal carries this, and `verify --rerun` hands it back in place of a baseline.
            ids = [*old, never_run(unrun).line] if unrun else old
            facts["excused"] = {"exit_code": run.produced.exit_code, "ids": ids}
        elif context.baseline is None:
            summary += "; there was no result from before the run to compare with"
        lines = [*(f"already failing: {name}" for name in old), *compared.replaced]
        return Result("passed", summary, few([*lines, *(f"approved: {d.line}" for d in doubts)]))

    def _by_exit_code(self, context: Context, run: SuiteRun, memory: Memory) -> Result:
        facts: dict[str, Any] = {"suite": memory.suite, "not_run": self._elsewhere(context)}
        if code := run.produced.exit_code:
            summary = f"the test command exited with {code}"
            return Result("failed", summary, excerpt(run.produced.output), facts)
        return self._by_source(context, memory, _UNPROVED, facts)

    def _by_source(
        self, context: Context, memory: Memory, summary: str, facts: dict[str, Any]
    ) -> Result:
        """With no report, only the source of the changed tests shows what they no longer check."""
        doubts = list(Comparison(context, memory, [], list).doubts())
        unsettled = [doubt for doubt in doubts if doubt.key not in memory.approved]
        if unsettled and (refusal := _unless_approved(context, unsettled)):
            return replace(refusal, facts=facts)
        if doubts:
            facts["approved"] = sorted({doubt.key for doubt in doubts})
            facts["excused"] = {"exit_code": 0, "ids": []}
        return Result("passed", summary, few([f"approved: {d.line}" for d in doubts]), facts)

    def _run(self, context: Context) -> SuiteRun:
        return run_suite(context, self.name, self.options)

    @classmethod
    def beside(cls, result: Result, others: Iterable[Mapping[str, Any] | None]) -> Result:
        """Each test that the plan names must be run by one of the run's suites."""
        applies = result.facts.get("applies", True)
        lines = [mask(line) for line in result.facts.get("not_run", ()) if applies]
        for facts in others if lines else ():
            also_missing = {mask(line) for line in (facts or {}).get("not_run", ())}
            lines = [line for line in lines if line in also_missing]
        if not lines or result.status == "error":
            return result
        summary, details = "the plan's tests did not all run", few(lines)
        if result.status == "failed":
            summary, details = f"{result.summary}; {summary}", [*result.details, *details]
        return Result("failed", summary, details, result.facts)


def _unless_approved(context: Context, doubts: list[Doubt]) -> Result | None:
    """Fail and do not wait, since the agent can usually put the tests back by itself."""
    lines = [doubt.line for doubt in doubts]
    subject = f"tests:{digest(sorted(doubt.key for doubt in doubts))}"
    reply = context.replies.get(subject)
    if reply and reply.granted:
        return None
    advice = _WAYS_ON.format(_BY_THE_PLAN if context.plan else "")
    if reply:
        advice = f"{reply.actor} declined: {reply.reason or 'no reason given'}. Restore the tests."
    changes = counted(len(doubts), "change")
    request = Request(subject, f"Accept {changes} to what the tests check", lines)
    return Result(
        "failed", f"{changes} to what the tests check", [*few(lines), advice], {}, request
    )
