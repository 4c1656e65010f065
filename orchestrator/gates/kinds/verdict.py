"""`verdict`: somebody who did not write the change approved this very tree (G4, G5)."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from orchestrator.definitions.artifacts import Finding, Verdict
from orchestrator.gates import registry
from orchestrator.gates.abilities import AssignsFault, Attested, Recorded
from orchestrator.gates.changes import described, tree_request, tree_subject, unadopted
from orchestrator.gates.protocol import ArtifactRefused, Context, Gate, Options, Result, Submission
from orchestrator.gates.wording import counted, few

_MAX_FINDINGS = 50
_SUBMIT = 'submit it with mode(operation="submit", name="verdict")'
_HOW = {
    "agent": f"Delegate the review to a new subagent or another session, and have it {_SUBMIT}.",
    "session": f"Ask the user to open another session for the review, and have it {_SUBMIT}.",
    "human": "Ask the user to review the change and run `modegate approve`.",
}


class VerdictOptions(Options):
    independent: Literal["agent", "session", "human"] = Field(
        "agent", description="How far from the authors the reviewer must be"
    )


class VerdictGate(Gate[VerdictOptions], Attested, AssignsFault):
    options_model = VerdictOptions
    artifact = "verdict"
    recheck = "reopen"
    depends_on = ("artifact", "answers")

    def accept(self, context: Context, artifact: Any, actor: str) -> Mapping[str, Any]:
        problems = list(_problems(artifact, context))
        if not self._is_independent(actor, context.authors):
            own = "is an author" if actor in context.authors else "shares a session with an author"
            problems.insert(0, f"{actor} {own} of this change and cannot review it. {self._how}")
        if problems:
            raise ArtifactRefused(problems)
        return {}

    def check(self, context: Context) -> Result:
        submissions = context.submissions.get("verdict", ())
        independent = [s for s in submissions if self._is_independent(s.actor, context.authors)]
        current = [s for s in independent if s.tree == context.tree]
        critical = _unresolved(submissions, independent)

        request = tree_request(context, self.name, "Approve the change as its reviewer")
        request = replace(request, lines=[*request.lines, *map(_shown, critical)])
        if self.options.independent == "human" or request.subject in context.replies:
            return context.ask(request)
        if current:
            return _judged(current[-1], critical)
        summary, changed = _why_none(context, submissions, independent)
        details = [*few([*changed, *map(_shown, critical)]), self._how]
        # Some hosts cannot tell a subagent from its parent, so a person may stand in. That is not
        # offered beside another question, where one `approve` would answer both.
        another_asks = any(registry.declared(gate).needs_person for gate in context.peers.in_step)
        if independent or another_asks or unadopted(context, context.entry_tree):
            return Result("failed", summary, details)
        person = "Or a person reviews it and runs `modegate approve`."
        return Result("failed", summary, [*details, person], request=request)

    def missing(self, record: Recorded) -> str | None:
        """A person reviewed this tree, or the last independent verdict on it was `approve`."""
        verdicts = [
            each.artifact["verdict"]
            for each in record.submissions.get("verdict", ())
            if each.tree == record.tree and self._is_independent(each.actor, record.authors)
        ]
        approved = self.options.independent != "human" and verdicts[-1:] == ["approve"]
        if approved or record.is_granted(tree_subject(self.name, record.tree)):
            return None
        return "no independent reviewer had approved that tree"

    @classmethod
    def faults_the_code(cls, result: Result, answered: bool) -> bool:
        return answered or "by" in result.facts  # or else nobody has reviewed it

    @property
    def _how(self) -> str:
        return _HOW[self.options.independent]

    def _is_independent(self, actor: str, authors: frozenset[str]) -> bool:
        if self.options.independent == "session":
            return _session(actor) not in map(_session, authors)
        return actor not in authors


def _session(actor: str) -> str:
    return actor.partition("/")[0]


def _judged(submission: Submission, critical: list[Finding]) -> Result:
    verdict = Verdict.model_validate(submission.artifact)
    facts = {"by": submission.actor, "findings": len(verdict.findings)}
    if verdict.verdict == "approve" and not critical:
        return Result("passed", f"approved by {submission.actor}: {verdict.summary}", facts=facts)
    if verdict.verdict == "approve":
        summary, findings = f"{counted(len(critical), 'critical finding')} still open", critical
    else:
        summary = f"{submission.actor} requests changes: {verdict.summary}"
        findings = [*critical, *(f for f in verdict.findings if f not in critical)]
    how = "Go back and fix them, then get a new verdict that lists the fixed ids under `resolves`."
    return Result(
        "failed", summary, [*few([_shown(f) for f in findings], _MAX_FINDINGS), how], facts
    )


def _why_none(
    context: Context, submissions: Sequence[Submission], independent: Sequence[Submission]
) -> tuple[str, list[str]]:
    if independent:
        changes = context.worktree.changes(independent[-1].tree, context.tree)
        summary = f"the verdict of {independent[-1].actor} is stale: the code has changed since"
        return summary, [f"changed: {line}" for line in described(changes)]
    if submissions:
        return f"the verdict of {submissions[-1].actor} is now an author's, and does not count", []
    return "no verdict has been submitted", []


def _unresolved(
    submissions: Sequence[Submission], independent: Sequence[Submission]
) -> list[Finding]:
    """A critical finding stays open, across rework and reviewers, until a reviewer resolves it."""
    trusted = {submission.seq for submission in independent}
    critical: list[Finding] = []
    for submission in submissions:
        verdict = Verdict.model_validate(submission.artifact)
        if submission.seq in trusted:
            critical = [finding for finding in critical if finding.id not in verdict.resolves]
        critical += (finding for finding in verdict.findings if finding.severity == "critical")
    return list(dict.fromkeys(critical))


def _problems(verdict: Verdict, context: Context) -> Iterator[str]:
    earlier = (Verdict.model_validate(s.artifact) for s in context.submissions.get("verdict", ()))
    known = sorted({finding.id for review in earlier for finding in review.findings})
    for name in verdict.resolves:
        if name not in known:
            yield f"resolves {name!r}, which is no earlier finding ({', '.join(known) or 'none'})"
    for name, number in Counter(finding.id for finding in verdict.findings).items():
        if number > 1:
            yield f"finding id {name!r} is used {number} times; ids must be unique"
    lengths = {path: _length(path, context) for path in {f.path for f in verdict.findings}}
    for finding in verdict.findings:
        length, points = lengths[finding.path], f"finding {finding.id!r} points at {finding.path}"
        if length is None:
            yield f"{points}, which is not a file of this repository"
        elif finding.line and finding.line > length:
            yield f"{points}:{finding.line}, but that file has {counted(length, 'line')}"


def _length(path: str, context: Context) -> int | None:
    """A file's lines. A finding may be about a file that the run deleted."""
    if not path.isprintable():
        return None
    local = os.path.relpath(context.root / path, context.root)
    for tree in (context.tree, context.base_tree):
        if (content := context.worktree.read(tree, local)) is not None:
            return len(content.splitlines())
    return None


def _shown(finding: Finding) -> str:
    place = f"{finding.path}:{finding.line}" if finding.line else finding.path
    return f"{finding.id} ({finding.severity}) {place}: {' '.join(finding.message.split())}"
