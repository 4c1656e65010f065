"""Whether a move that the machine permits has its consent, and passes its gates (G3)."""

from dataclasses import dataclass

from orchestrator.engine.moves import conditions, consent, observing, owed
from orchestrator.engine.moves.consent import Consent
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.leaving import check_step
from orchestrator.engine.moves.machine import Move, intent_for_step, permitted
from orchestrator.engine.moves.outcome import (
    STEP_FAILED,
    Outcome,
    failure_text,
    files_changed,
    waiting_text,
)
from orchestrator.engine.run import move_table
from orchestrator.engine.run.flow_notes import how_to_submit
from orchestrator.engine.run.offers import ways_back
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput
from orchestrator.gates import registry
from orchestrator.gates.wording import few
from orchestrator.journal.shapes import Objection
from orchestrator.policy.rules import can_write


@dataclass(frozen=True)
class Proof:
    """If the outcome is a refusal, the other fields say what follows from it."""

    outcome: Outcome
    to_ask: Consent | None = None
    waits: bool = False  # a person's answer is all that is missing
    reopening: Move | None = None  # the engine's move back to a stale review
    ends: bool = False  # the run ends as failed
    unheeded: tuple[Objection, ...] = ()  # what an observed run goes past


def prove(gates: GateRound, move: Move) -> Proof:
    run = gates.run
    needed = consent.missing(run, move)
    # With no limit on rework, a driver could go round for ever.
    limited = needed and needed.code == "rework_limit" and move.intent.role == move_table.ENGINE
    if observing.is_lenient(run, move) and not limited:
        return _observe(gates, move, needed)
    if needed and (refusal := _refusal_before_gates(run, move, needed)):
        return refusal
    if objection := _flow_refusal(gates, move):
        return Proof(Outcome("verification_failed", objection))
    checks = gates.checks
    if move.row.gates and move.source is not None:
        check_step(gates, move.source, owed.on_leaving(run, move, gates.tree), ahead=True)
    if not any(check.failed for check in checks):
        gates.check(owed.rechecks(run, move, gates.tree))
    clear = not needed and all(check.passed for check in checks)
    if clear and _begins_writing(gates, move):
        gates.take_baselines()
    if edits := gates.edits():
        gates.checks.clear()  # they did not all see the same files
        return Proof(files_changed(edits))
    if any(check.failed for check in checks):
        return _failure(gates, move)
    if clear:
        return Proof(Outcome(None, checks=checks))
    text = (
        f"{needed.why} {waiting_text(run, checks, needed.title)}"
        if needed
        else waiting_text(run, checks)
    )
    return Proof(Outcome("approval_required", text, checks), needed, waits=True)


def _observe(gates: GateRound, move: Move, needed: Consent | None) -> Proof:
    """Runs the same gates, and refuses only for what holds in an observed run too."""
    run, checks = gates.run, gates.checks
    if move.row not in move_table.OBSERVED and (objection := _flow_refusal(gates, move)):
        return Proof(Outcome("verification_failed", objection))
    if move.row.gates and move.source is not None:
        check_step(gates, move.source, owed.on_leaving(run, move, gates.tree), ahead=True)
    gates.check(owed.rechecks(run, move, gates.tree))
    if _begins_writing(gates, move):
        gates.take_baselines()
    found = [observing.objection(needed.code, needed.code, needed.why)] if needed else []
    if edits := gates.edits():
        checks.clear()
        if "organisation" in run.snapshot["config"]:
            return Proof(files_changed(edits))
        found.append(observing.objection("files_changed", None, ", ".join(few(edits))))
    if all(check.passed for check in checks if observing.holds(run, check)):
        unheeded = (*found, *observing.objections_of(checks))
        return Proof(Outcome(None, checks=checks), unheeded=unheeded)
    checks[:] = [check for check in checks if check.passed or observing.holds(run, check)]
    gates.notes.append(observing.STILL_HOLDS)
    if any(check.failed for check in checks):
        return _failure(gates, move)
    return Proof(Outcome("approval_required", waiting_text(run, checks), checks), waits=True)


def _refusal_before_gates(run: Run, move: Move, needed: Consent) -> Proof | None:
    """Refuse now, or return None to run the gates first, so a failing move asks nobody."""
    if needed.code == "warned":
        advice = "Tell the person what you mean to do, then make this request again."
        return Proof(Outcome("warned", f"{needed.why} {advice}"))
    if needed.code == "rework_limit" and consent.fails_at_the_limit(run):
        return Proof(Outcome(STEP_FAILED, f"{needed.why} The run has ended as failed."), ends=True)
    if reason := consent.rejection(run, move):
        code = "transition_denied" if needed.code == "approval_required" else needed.code
        return Proof(Outcome(code, f"A person rejected '{needed.title}': {reason}"), needed)
    if needed.code == "approval_required":
        return None
    text = f"{needed.why} {waiting_text(run, (), needed.title)}"
    return Proof(Outcome(needed.code, text), needed, waits=True)


def _flow_refusal(gates: GateRound, move: Move) -> str | None:
    run = gates.run
    if objection := owed.flow_objection(run, move, gates.tree):
        return flow_advice(gates, move.source or "") or (
            f"The files changed meanwhile: {objection}. Let every edit finish, then ask again."
        )
    if move.kind in ("ahead", "enter"):
        try:
            conditions.prompt_of(run, move.target, conditions.Reading(gates))
        except BadInput as error:
            return f"The prompt of step {move.target} cannot be filled in. {error}"
    return None


def flow_advice(gates: GateRound, place: str) -> str | None:
    """What to do about a missing output, or about an edit since the seal."""
    run, sealed = gates.run, gates.run.flow.sealed_tree
    if owed.lacks_output(run, place):
        return f"Step {place} has no output yet: {how_to_submit(run, place)}"
    if sealed and sealed != gates.tree:
        paths = ", ".join(few(list(gates.worktree.changes(sealed, gates.tree))))
        back = "".join(f', or go back to step "{step}"' for step in ways_back(run)[:1])
        return f"These files changed after the seal was signed: {paths}. Undo that{back}."
    return None


def _begins_writing(gates: GateRound, move: Move) -> bool:
    """Whether this move leads to a mode that can write, while the run has written nothing."""
    run = gates.run
    if move.target is None or not run.base_tree or not _can_write(run, move.target):
        return False
    return gates.tree == run.base_tree or not any(_can_write(run, place) for place in run.visits)


def _failure(gates: GateRound, move: Move) -> Proof:
    run = gates.run
    source = run.place if move.source is None else move.source
    failed = [check for check in gates.checks if check.result.status == "failed"]
    stale = [
        c.place for c in failed if c.place in run.done and registry.recheck_of(c.gate) == "reopen"
    ]
    reopening = None
    if stale:
        reopening = permitted(run, intent_for_step(run, move_table.REOPEN, source, stale[0]))
    writers = (place for place in ways_back(run) if _can_write(run, place))
    if reopening:
        advice = f"\nThe code changed after step {stale[0]}, so the run is back in that step."
    elif not failed:
        advice = ""  # no gate could check, and the text says what to do about that
    elif not (source in run.open and _can_write(run, source)) and (writer := next(writers, None)):
        advice = f'\nIf the code must change, go back: operation "set", name "{writer}".'
    else:
        advice = "\nThe run has not moved. Put this right, then make the request again."
    text = failure_text(gates.checks, source) + advice
    return Proof(Outcome("verification_failed", text, gates.checks), reopening=reopening)


def _can_write(run: Run, place: str) -> bool:
    mode = run.mode(place)
    return mode is not None and can_write(mode)
