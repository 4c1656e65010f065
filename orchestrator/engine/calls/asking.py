"""Calls in the `confirm` tier: a person's answer to one, or the request for an answer."""

from __future__ import annotations

import os

from orchestrator.engine.run.members import person
from orchestrator.engine.run.subjects import ABOUT_A_CALL
from orchestrator.journal import events, lookups
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask_command
from orchestrator.policy.call_kinds import kinds_of
from orchestrator.policy.decide import describe
from orchestrator.policy.effects import WRITE
from orchestrator.policy.tools import WRITERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.engine.calls.judged import JudgedCall
    from orchestrator.engine.run.members import Caller
    from orchestrator.journal.store import RunRow, Store


FOR_RUN = "granted-for-run"
_GRANT = "modegate approve --for-run"
_REPEATS = 8
_RECENT = 64  # more events than one batch of calls makes


def settle_question(store: Store, judged: JudgedCall, can_ask: bool, pending_verdict: str) -> None:
    """Apply a person's answer to this call or to its kind, or ask a person if there is none."""
    decision, actor, run = judged.decision, judged.caller.actor, judged.member.row.id
    assert judged.mode
    subject = _subject(judged)
    kinds = kinds_of(judged.call, decision, judged.mode, judged.run_paths)
    if any(mask_command(kind) != kind for kind in kinds):
        kinds = []  # the record could not keep it as it is
    if lookups.was_answered(store, run, subject) and _apply_answer(store, judged, subject, kinds):
        return
    if kinds and lookups.granted_for_run(store, run).issuperset(kinds):
        decision.rule = FOR_RUN
        judged.allow(store, f"A person approved this for the rest of the run: {'; '.join(kinds)}.")
        return
    if can_ask:
        if kinds:
            decision.reason += f" To allow {' and '.join(kinds)} from now on: `{_GRANT}`."
        store.append(run, actor, events.CallAsked(**judged.fields()))
    else:
        decision.verdict = pending_verdict
        also = f" (or `{_GRANT}`, for {' and '.join(kinds)})" if kinds else ""
        decision.reason += (
            f" It did not run. Ask the person to run `modegate approve`{also}, "
            "then make exactly the same call again."
        )
        store.append(run, actor, events.CallPending(**judged.fields()))
    _ask(store, judged, _request(judged, subject, kinds, blocking=not can_ask))


def _apply_answer(store: Store, judged: JudgedCall, subject: str, kinds: list[str]) -> bool:
    """Returns whether an answer still stands. One that was used, or given elsewhere, does not."""
    from orchestrator.engine.run.ledger import Ledger

    decision, actor = judged.decision, judged.caller.actor
    with Ledger(store).writing(judged.member.row.id) as entry:
        reply = entry.run.visits[judged.member.step].replies.get(subject)
        request = _request(judged, subject, kinds, blocking=False)
        if isinstance(reply, events.ApprovalGranted):
            entry.add(reply.actor, _confirmation(request, reply.channel))
            judged.allow(store, "A person approved this call.")
        elif reply:
            why = reply.reason or "no reason was given"
            decision.verdict = "deny"
            decision.reason = f"A person rejected this call: {why}. Find another way."
            entry.add(actor, events.CallDenied(**judged.fields()))
            entry.request(actor, request)
    return reply is not None


def _ask(store: Store, judged: JudgedCall, request: events.ApprovalRequested) -> None:
    """Opens a request. The run's whole state is loaded only if it may start or stop waiting."""
    actor, row = judged.caller.actor, store.run(judged.member.row.id)
    assert row
    waiting = row.state == "waiting"
    if request.blocking:
        may_change = not waiting or lookups.was_answered(store, row.id, request.subject)
    else:
        may_change = waiting and lookups.was_requested(store, row.id, request.subject)
    if may_change:
        from orchestrator.engine.run.ledger import Ledger

        with Ledger(store).writing(row.id) as entry:
            entry.request(actor, request)
        return
    # A repeated call keeps its request, which a person may be reading.
    recent = _requests_since_move(store, row, actor, _REPEATS) if request.blocking else []
    same = next((each for each in recent if each.subject == request.subject), None)
    if same is None or same.data != request.data:
        store.append(row.id, actor, request)


def confirm(store: Store, row: RunRow, caller: Caller, call_id: str) -> None:
    recent = _requests_since_move(store, row, caller.actor, _RECENT)
    if not (call_id and (request := next((r for r in recent if r.call_id == call_id), None))):
        return
    with store.transaction():
        confirmed = lookups.latest(store, row.id, events.CallConfirmed, person(), _RECENT)
        if not any(c.subject == request.subject and c.seq > request.seq for c in confirmed):
            _record_confirmation(store, row.id, _confirmation(request, caller.host))


def _record_confirmation(store: Store, run: str, confirmation: events.CallConfirmed) -> None:
    row = store.run(run)
    if row and row.state == "active":
        store.append(run, person(), confirmation)
        return
    from orchestrator.engine.run.ledger import Ledger

    with Ledger(store).writing(run) as entry:  # it may end the wait
        entry.add(person(), confirmation)


def _requests_since_move(
    store: Store, row: RunRow, actor: str, count: int
) -> list[events.ApprovalRequested]:
    recent = lookups.latest(store, row.id, events.ApprovalRequested, actor, count)
    return [request for request in recent if request.seq > row.position["moved"]]


def _subject(judged: JudgedCall) -> str:
    call = judged.call
    # A model rewords a call's description each time, and it has no effect on what runs.
    exact = {key: repr(value) for key, value in call.input.items() if key != "description"}
    if judged.member.bound and call.tool in WRITERS:
        # The driver's next agent makes the call, and cannot know this one's text. The person
        # is shown only the paths in any case.
        exact = {"paths": repr(sorted(str(effect.target) for effect in judged.decision.effects))}
    return ABOUT_A_CALL + digest([call.tool, call.cwd, exact])


def _request(
    judged: JudgedCall, subject: str, kinds: list[str], blocking: bool
) -> events.ApprovalRequested:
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
        kinds=kinds or None,
    )


def _confirmation(request: events.ApprovalRequested, channel: str) -> events.CallConfirmed:
    return events.CallConfirmed(
        step=request.step, subject=request.subject, paths=request.paths, channel=channel
    )
