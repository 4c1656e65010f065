"""Calls in the `warn` and `confirm` tiers, whose answer depends on what the run has seen."""

from __future__ import annotations

import os

from orchestrator.engine.run.ledger import Ledger
from orchestrator.engine.run.members import person
from orchestrator.engine.run.state import ABOUT_A_CALL
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.policy.decide import describe
from orchestrator.policy.effects import WRITE
from orchestrator.policy.rules import DEFAULT
from orchestrator.policy.tools import WRITERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.engine.calls.judged import JudgedCall
    from orchestrator.engine.run.ledger import Entry
    from orchestrator.engine.run.members import Caller
    from orchestrator.journal.store import Store


def settle_warning(store: Store, judged: JudgedCall, batch: str | None) -> None:
    """Denies a call until the agent has read its warning.

    A call in the same batch as the warned one was sent before the warning was read.
    """
    decision, actor = judged.decision, judged.caller.actor
    rules = {
        f"{ruling.rule} {judged.call.tool}" if ruling.rule.startswith(DEFAULT) else ruling.rule
        for ruling in decision.rulings
        if ruling.tier == "warn"
    }
    with Ledger(store).writing(judged.member.row.id) as entry:
        given = entry.run.warnings.get(actor, {})
        read = {rule for rule, w in given.items() if w is None or batch not in (None, w.batch)}
        if unread := sorted(rules - read):
            decision.verdict = "deny"
            fields = judged.fields()
            entry.add(actor, events.CallWarned(**fields, warnings=unread, batch=batch))
        else:
            _allow(entry, judged, "The agent has read this mode's warning.")


def settle_question(store: Store, judged: JudgedCall, can_ask: bool, pending_verdict: str) -> None:
    """Apply a person's answer to this exact call, or ask a person if there is none."""
    decision, actor = judged.decision, judged.caller.actor
    subject = _subject(judged)
    with Ledger(store).writing(judged.member.row.id) as entry:
        reply = entry.run.visits[judged.member.step].replies.get(subject)
        request = _request(judged, subject, blocking=not (can_ask or reply))
        if isinstance(reply, events.ApprovalGranted):
            entry.add(reply.actor, _confirmation(request, reply.channel))
            _allow(entry, judged, "A person approved this call, for one use.")
            return
        if reply:
            why = reply.reason or "no reason was given"
            decision.verdict = "deny"
            decision.reason = f"A person rejected this call: {why}. Find another way."
            entry.add(actor, events.CallDenied(**judged.fields()))
        elif can_ask:
            entry.add(actor, events.CallAsked(**judged.fields()))
        else:
            decision.verdict = pending_verdict
            decision.reason += (
                " It did not run. Ask the person to run `modegate approve`, "
                "then make exactly the same call again."
            )
            entry.add(actor, events.CallPending(**judged.fields()))
        entry.request(actor, request)


def confirm(store: Store, run: str, caller: Caller, call_id: str) -> None:
    with Ledger(store).writing(run) as entry:
        for request in list(entry.run.requests.values()):
            if request.actor == caller.actor and call_id and request.call_id == call_id:
                entry.add(person(), _confirmation(request, caller.host))


def note_warnings_read(store: Store, run: str, caller: Caller) -> None:
    with Ledger(store).writing(run) as entry:
        if any(entry.run.warnings.get(caller.actor, {}).values()):
            entry.add(caller.actor, events.WarningsRead())


def _allow(entry: Entry, judged: JudgedCall, reason: str) -> None:
    judged.decision.verdict, judged.decision.reason = "allow", reason
    entry.add(judged.caller.actor, events.CallAllowed(**judged.fields()))


def _subject(judged: JudgedCall) -> str:
    call = judged.call
    # A model rewords a call's description each time, and it has no effect on what runs.
    exact = {key: repr(value) for key, value in call.input.items() if key != "description"}
    if judged.member.bound and call.tool in WRITERS:
        # The driver's next agent makes the call, and cannot know this one's text. The person
        # is shown only the paths in any case.
        exact = {"paths": repr(sorted(str(effect.target) for effect in judged.decision.effects))}
    return ABOUT_A_CALL + digest([call.tool, call.cwd, exact])


def _request(judged: JudgedCall, subject: str, blocking: bool) -> events.ApprovalRequested:
    decision, run_paths = judged.decision, judged.run_paths
    # Every path that the answer would grant is shown, also those that needed no asking.
    shown = [
        r.effect
        for r in decision.rulings
        if r.effect and (r.tier == "confirm" or r.effect.capability == WRITE)
    ]
    written = (
        run_paths.relative(effect.target)
        for effect in decision.effects
        if effect.capability == WRITE and effect.target and not effect.target.endswith(os.sep)
    )
    return events.ApprovalRequested(
        kind="call",
        step=judged.member.step,
        gate=None,
        subject=subject,
        title=f"Allow one {judged.call.native} call",
        lines=[
            *(f"{key}: {value}" for key, value in judged.recorded_input().items()),
            *(describe(effect, run_paths) for effect in shown),
        ],
        adopts={},
        blocking=blocking,
        call_id=None if blocking else judged.call.id,
        paths=[path for path in written if path],
    )


def _confirmation(request: events.ApprovalRequested, channel: str) -> events.CallConfirmed:
    return events.CallConfirmed(
        step=request.step, subject=request.subject, paths=request.paths, channel=channel
    )
