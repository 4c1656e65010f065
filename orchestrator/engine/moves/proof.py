"""Whether a move that the machine permits has its consent, and passes its gates (G3)."""

from dataclasses import dataclass

from orchestrator.engine.moves import consent, owed
from orchestrator.engine.moves.consent import Consent
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.leaving import check_step
from orchestrator.engine.moves.machine import Move, intent_for_step, permitted
from orchestrator.engine.moves.outcome import Outcome, failure_text, files_changed, waiting_text
from orchestrator.engine.run import move_table
from orchestrator.engine.run.offers import ways_back
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.policy.rules import can_write


@dataclass(frozen=True)
class Proof:
    """If the outcome is a refusal, the other fields say what follows from it."""

    outcome: Outcome
    to_ask: Consent | None = None
    waits: bool = False  # a person's answer is all that is missing
    reopening: Move | None = None  # the engine's move back to a stale review


def prove(gates: GateRound, move: Move) -> Proof:
    run = gates.run
    needed = consent.missing(run, move)
    if needed and (refusal := _refusal_before_gates(run, move, needed)):
        return refusal
    checks = gates.checks
    if move.row.gates:
        check_step(gates, move.source or "", owed.on_leaving(run, move, gates.tree), ahead=True)
    if not any(check.failed for check in checks):
        gates.check(owed.rechecks(run, move))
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
    text = f"{needed.why} {waiting_text(checks, needed.title)}" if needed else waiting_text(checks)
    return Proof(Outcome("approval_required", text, checks), needed, waits=True)


def _refusal_before_gates(run: Run, move: Move, needed: Consent) -> Proof | None:
    """Refuse now, or return None to run the gates first, so a failing move asks nobody."""
    if needed.code == "warned":
        advice = "Tell the person what you mean to do, then make this request again."
        return Proof(Outcome("warned", f"{needed.why} {advice}"))
    if reason := consent.rejection(run, move):
        code = "transition_denied" if needed.code == "approval_required" else needed.code
        return Proof(Outcome(code, f"A person rejected '{needed.title}': {reason}"), needed)
    if needed.code == "approval_required":
        return None
    text = f"{needed.why} {waiting_text((), needed.title)}"
    return Proof(Outcome(needed.code, text), needed, waits=True)


def _begins_writing(gates: GateRound, move: Move) -> bool:
    """Whether this move leads to a mode that can write, while the run has written nothing."""
    run = gates.run
    if move.target is None or not run.base_tree or not _can_write(run, move.target):
        return False
    return gates.tree == run.base_tree or not any(_can_write(run, place) for place in run.visits)


def _failure(gates: GateRound, move: Move) -> Proof:
    run, source = gates.run, move.source or ""
    failed = [check for check in gates.checks if check.result.status == "failed"]
    stale = [
        c.place for c in failed if c.place != source and registry.recheck_of(c.gate) == "reopen"
    ]
    reopening = None
    if stale:
        reopening = permitted(run, intent_for_step(run, move_table.REOPEN, source, stale[0]))
    writers = (place for place in ways_back(run) if _can_write(run, place))
    if reopening:
        advice = f"\nThe code changed after step {stale[0]}, so the run is back in that step."
    elif not failed:
        advice = ""  # no gate could check, and the text says what to do about that
    elif not _can_write(run, source) and (writer := next(writers, None)):
        advice = f'\nIf the code must change, go back: operation "set", name "{writer}".'
    else:
        advice = "\nThe run has not moved. Put this right, then make the request again."
    text = failure_text(gates.checks, source) + advice
    return Proof(Outcome("verification_failed", text, gates.checks), reopening=reopening)


def _can_write(run: Run, place: str) -> bool:
    mode = run.mode(place)
    return mode is not None and can_write(mode)
