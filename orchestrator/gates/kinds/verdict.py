"""`verdict`: somebody who did not write the change approved this very change (G4, G5)."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, StrictBool

from orchestrator.definitions.artifacts import Finding, Verdict
from orchestrator.gates import registry
from orchestrator.gates.abilities import ADVICE, AssignsFault, Attested, Recorded
from orchestrator.gates.changes import described, tree_request, tree_subject, unadopted
from orchestrator.gates.protocol import (
    ArtifactRefused,
    Context,
    Gate,
    Options,
    Reply,
    Result,
    Submission,
)
from orchestrator.gates.wording import CARRIED, counted, few

_MAX_FINDINGS = 50
_SUBMIT = 'submit it with mode(operation="submit", name="verdict")'
_FIX = "Go back and fix them, then get a new verdict that lists the fixed ids under `resolves`."
_RESOLVE = (
    "If they are fixed, a reviewer submits a verdict that lists their ids under `resolves`. "
    "If not, the author goes back and fixes them."
)
_STANDS = (
    "Another verdict on the same files changes nothing. If the review is mistaken, tell the "
    "person, who can overrule it with `modegate approve`."
)
_HOW = {
    "agent": f"Delegate the review to a new subagent or another session, and have it {_SUBMIT}.",
    "session": f"Ask the user to open another session for the review, and have it {_SUBMIT}.",
    "human": "Ask the user to review the change and run `modegate approve`.",
}


class VerdictOptions(Options):
    independent: Literal["agent", "session", "human"] = Field(
        "agent", description="How far from the authors the reviewer must be"
    )
    carry: StrictBool = Field(
        True, description="Whether a review stands for the same patch on a new base"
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
        earlier = context.submissions.get("verdict", ())
        independent = [s for s in earlier if self._is_independent(s.actor, context.authors)]
        critical = _unresolved(earlier, independent, context.tree)
        still_open = [_shown(found) for found in critical if found.id not in artifact.resolves]
        if artifact.verdict != "approve" or not still_open:
            return {}
        lines = ["These critical findings are still open:", *few(still_open), _RESOLVE]
        return {ADVICE: "\n".join(lines)}

    def check(self, context: Context) -> Result:
        context = replace(context, replies=self._standing(context.replies))
        submissions = context.submissions.get("verdict", ())
        independent = [s for s in submissions if self._is_independent(s.actor, context.authors)]
        current = [s for s in independent if self._is_of(s, context.tree)]
        critical = _unresolved(submissions, independent, context.tree)
        # No later verdict on the same files clears these, whoever gives it (G10).
        objections = [s for s in submissions if s.tree == context.tree and _objects(s)]

        request = tree_request(context, self.name, "Approve the change as its reviewer")
        request = replace(request, lines=[*request.lines, *map(_shown, critical)])
        reply = context.replies.get(request.subject)
        if objections and not (reply and not reply.granted):
            return self._objected(context, objections, critical)
        if self.options.independent == "human" or reply:
            return context.ask(request)
        if current and critical:
            summary = f"{counted(len(critical), 'critical finding')} still open"
            details = [*few([*map(_shown, critical)], _MAX_FINDINGS), _RESOLVE]
            return Result("failed", summary, details, _facts(current[-1]), request)
        if current:
            last = current[-1]
            summary = f"approved by {last.actor}{CARRIED * bool(last.rebased)}"
            return Result("passed", f"{summary}: {last.artifact['summary']}", facts=_facts(last))
        summary, changed = _why_none(context, submissions, independent)
        details = [*few([*changed, *map(_shown, critical)]), self._how]
        # Some hosts cannot tell a subagent from its parent, so a person may stand in. That is not
        # offered beside another question, as a second `approve` could then skip the review.
        another_asks = any(registry.declared(gate).needs_person for gate in context.peers.in_step)
        if independent or another_asks or unadopted(context, context.entry_tree):
            return Result("failed", summary, details)
        person = "Or a person reviews it and runs `modegate approve`."
        return Result("failed", summary, [*details, person], request=request)

    def _objected(
        self, context: Context, objections: Sequence[Submission], critical: list[Finding]
    ) -> Result:
        """Fails until the files differ, or a person sees every objection and overrules them."""
        verdicts = [(each.actor, Verdict.model_validate(each.artifact)) for each in objections]
        said = [
            f"{actor} requests changes: {' '.join(verdict.summary.split())}"
            if verdict.verdict == "request_changes"
            else f"{actor} has a critical finding, which is still open"
            for actor, verdict in verdicts
        ]
        findings = [*critical, *(found for _, verdict in verdicts for found in verdict.findings)]
        shown = [_shown(finding) for finding in dict.fromkeys(findings)]
        title = "Overrule the review, and approve the change as it stands"
        request = tree_request(context, self._overruling(objections), title)
        request = replace(request, lines=[*said, *shown, *request.lines])
        if request.subject in context.replies:
            answered = context.ask(request)
            return replace(answered, details=[*shown, _FIX]) if answered.details else answered
        details = [*few(shown, _MAX_FINDINGS), *said[1:], _FIX, _STANDS]
        return Result("failed", said[0], details, _facts(objections[0]), request)

    def _overruling(self, objections: Sequence[Submission]) -> str:
        """Part of the request's subject, so that an answer covers no later objection."""
        return f"{self.name}:overrule-{objections[-1].seq}"

    def missing(self, record: Recorded) -> str | None:
        """A person reviewed this tree, or the last independent verdict on it was `approve`."""
        record = replace(record, replies=self._standing(record.replies))
        submitted = record.submissions.get("verdict", ())
        verdicts = [
            each.artifact["verdict"]
            for each in submitted
            if self._is_of(each, record.tree) and self._is_independent(each.actor, record.authors)
        ]
        approved = self.options.independent != "human" and verdicts[-1:] == ["approve"]
        objections = [each for each in submitted if each.tree == record.tree and _objects(each)]
        asked = [self.name, *([self._overruling(objections)] if objections else [])]
        if approved or any(record.is_granted(tree_subject(name, record.tree)) for name in asked):
            return None
        return "no independent reviewer had approved that tree"

    @classmethod
    def faults_the_code(cls, result: Result, answered: bool) -> bool:
        return answered or "by" in result.facts  # or else nobody has reviewed it

    @property
    def _how(self) -> str:
        return _HOW[self.options.independent]

    def _is_of(self, submission: Submission, tree: str) -> bool:
        """Whether a verdict is about the change that `tree` holds."""
        carried = self.options.carry and submission.rebased == "cleanly"
        return submission.tree == tree and (carried or not submission.rebased)

    def _standing(self, replies: Mapping[str, Reply]) -> dict[str, Reply]:
        """A rejection is always carried, like any objection."""
        return {
            subject: reply
            for subject, reply in replies.items()
            if self.options.carry
            or not (reply.granted and reply.carried and subject.startswith(f"{self.name}:"))
        }

    def _is_independent(self, actor: str, authors: frozenset[str]) -> bool:
        if self.options.independent == "session":
            return _session(actor) not in map(_session, authors)
        return actor not in authors


def _session(actor: str) -> str:
    return actor.partition("/")[0]


def _objects(submission: Submission) -> bool:
    verdict = Verdict.model_validate(submission.artifact)
    is_critical = any(finding.severity == "critical" for finding in verdict.findings)
    return verdict.verdict == "request_changes" or is_critical


def _facts(submission: Submission) -> dict[str, Any]:
    carried = {"carried": True} if submission.rebased else {}
    return {"by": submission.actor, "findings": len(submission.artifact["findings"]), **carried}


def _why_none(
    context: Context, submissions: Sequence[Submission], independent: Sequence[Submission]
) -> tuple[str, list[str]]:
    if independent:
        last = independent[-1]
        changes = context.worktree.changes(last.tree, context.tree)
        why = "the code has changed since" if changes else "this gate carries none to a new base"
        why = "a conflict has changed the patch" if last.rebased == "with conflicts" else why
        summary = f"the verdict of {last.actor} is stale: {why}"
        return summary, [f"changed: {line}" for line in described(changes)]
    if submissions:
        return f"the verdict of {submissions[-1].actor} is now an author's, and does not count", []
    return "no verdict has been submitted", []


def _unresolved(
    submissions: Sequence[Submission], independent: Sequence[Submission], tree: str
) -> list[Finding]:
    """A critical finding stays open until a reviewer of other files than its own resolves it."""
    trusted = {submission.seq for submission in independent}
    critical: list[tuple[Finding, str]] = []  # each with the tree that it was found on
    for submission in submissions:
        verdict = Verdict.model_validate(submission.artifact)
        resolved = verdict.resolves if submission.seq in trusted else []
        critical = [
            (finding, found_on)
            for finding, found_on in critical
            if finding.id not in resolved or found_on in (submission.tree, tree)
        ]
        critical += ((f, submission.tree) for f in verdict.findings if f.severity == "critical")
    return list(dict.fromkeys(finding for finding, _ in critical))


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
