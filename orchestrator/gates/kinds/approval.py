"""`approval`: a person agreed to this very plan, or with no plan, to this very tree (G5)."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.definitions.artifacts import Plan
from orchestrator.definitions.fields import Signers
from orchestrator.gates import registry
from orchestrator.gates.abilities import AssignsFault, Attested, NamesApprovers, Recorded
from orchestrator.gates.breadth import existing_files
from orchestrator.gates.changes import tree_request, tree_subject
from orchestrator.gates.protocol import Context, Gate, Options, Request, Result, Submission
from orchestrator.gates.sources import SOURCE
from orchestrator.gates.wording import counted, readable
from orchestrator.journal.approvers import Quorum
from orchestrator.journal.events import OUTPUT, PLAN
from orchestrator.policy.patterns import has_wildcard

_ABOUT_A_PLAN = "plan:"  # how the subject of its request begins
_WITH_OUTPUT = ":output-"
_USUAL_NAME = "approval"
_PLAIN_PATH = re.compile(r"[\w./*?\[\]{}:=@+-]+")
_FILE_TYPES = (*SOURCE, ".md", ".txt", ".json", ".toml", ".yaml", ".yml", ".html", ".css", ".sql")


class ApprovalOptions(Options, Signers):
    """With either option, the approval is a named one, and only signatures give it."""


class ApprovalGate(Gate[ApprovalOptions], Attested, AssignsFault, NamesApprovers):
    options_model = ApprovalOptions
    needs_person = True
    recheck = "never"
    depends_on = ("answers",)
    needs_tree = False

    def check(self, context: Context) -> Result:
        if submissions := context.submissions.get(PLAN):
            plan = Plan.model_validate(submissions[-1].artifact)
            subject = self._subject(submissions[-1].digest + _output_part(context.submissions))
            request = Request(subject, self._title("the plan"), list(_outline(plan, context)))
        elif _expects_a_plan(context):
            return Result("failed", "there is no plan to approve yet; submit one first")
        else:
            asker = self.name + _output_part(context.submissions)
            request = tree_request(context, asker, self._title("the work as it stands"))
        if outputs := context.submissions.get(OUTPUT):
            shown = (f"  | {line}" for line in readable(outputs[-1].artifact["value"]))
            request = replace(request, lines=[*request.lines, "The step's output:", *shown])
        result = context.ask(request)
        if result.status == "waiting" and self.options.model_fields_set:
            whose = f"{self.options.count} of: {', '.join(self.options.by)}"
            how = f"It needs the signatures of {whose}. Each runs `modegate approve --sign KEY`."
            return replace(result, details=[how, "Tell the user so, and end your turn."])
        return result

    def missing(self, record: Recorded) -> str | None:
        output = _output_part(record.submissions)
        if plans := record.submissions.get(PLAN):
            own = self._subject(plans[-1].digest + output)
            # In the records of 0.1.0, a plan's subject names no gate.
            subject = own if own in record.replies else _ABOUT_A_PLAN + plans[-1].digest + output
        else:
            subject = tree_subject(self.name + output, record.tree)
        return None if record.is_granted(subject) else "no person had approved"

    @classmethod
    def quorum(cls, options: Mapping[str, Any]) -> Quorum | None:
        given = ApprovalOptions.model_validate(options)
        return Quorum(given.by, given.count) if given.model_fields_set else None

    def _subject(self, digest: str) -> str:
        return _ABOUT_A_PLAN + digest + ("" if self.name == _USUAL_NAME else f":{self.name}")

    def _title(self, what: str) -> str:
        return f"Approve {what}" + ("" if self.name == _USUAL_NAME else f", for gate {self.name}")

    @classmethod
    def faults_the_code(cls, result: Result, answered: bool) -> bool:
        subject = result.request.subject if result.request else _ABOUT_A_PLAN
        return not subject.startswith(_ABOUT_A_PLAN) and _WITH_OUTPUT not in subject


def _output_part(submissions: Mapping[str, Sequence[Submission]]) -> str:
    """An answer is for the output that was shown, and for no later one."""
    outputs = submissions.get(OUTPUT)
    return _WITH_OUTPUT + outputs[-1].digest if outputs else ""


def _expects_a_plan(context: Context) -> bool:
    takes_one = any(registry.declared(gate).artifact == PLAN for gate in context.peers.in_step)
    return takes_one and context.plan is None and not context.bare


def _outline(plan: Plan, context: Context) -> Iterator[str]:
    """One line for each path and each text, so that none can hide another or pose as one."""
    grants = _Grants(context)
    yield f"Goal: {_one_line(plan.goal)}"
    for number, unit in enumerate(plan.ordered(), 1):
        after = f" (after {', '.join(unit.needs)})" if unit.needs else ""
        yield f"{number}. {_one_line(unit.id + after)}"
        for path in unit.writes:
            yield f"   writes: {_shown(path)}{grants.remark(path)}"
        for label, tests in (("tests", unit.tests), ("REMOVES TESTS", unit.removes_tests)):
            for test in tests:
                yield f"   {label}: {_shown(test)}"
        # These are writable too, and whole, even where only one test in them is named.
        for path in unit.files[len(set(unit.writes)) :]:
            yield f"   writes, for its tests: {_shown(path)}{grants.remark(path)}"
        yield f"   done when: {_one_line(unit.acceptance)}"


class _Grants:
    """Says what a path of a plan makes writable, where that is not one existing file."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._files = existing_files(context)
        self._remarks: dict[str, str] = {}

    def remark(self, path: str) -> str:
        if path not in self._remarks:
            self._remarks[path] = self._describe(path)
        return self._remarks[path]

    def _describe(self, path: str) -> str:
        number = sum(1 for _ in self._files.covered_by(path))
        now = f"; {counted(number, 'file')} now" if self._context.tree else ""
        place = self._context.root / path
        if has_wildcard(path):
            return f" (a pattern: everything that it matches{now})"
        if os.path.isfile(place):
            return ""
        if os.path.isdir(place) or path.endswith("/"):
            return f" (a folder: everything below it{now})"
        if path.endswith(_FILE_TYPES):
            return " (new)"
        return " (new: a file, or a folder and everything below it)"


def _shown(path: str) -> str:
    return path if _PLAIN_PATH.fullmatch(path) else repr(path)


def _one_line(text: str) -> str:
    return " ".join(text.split())
