"""The moves that an agent may make only if a person agrees, or once it has been warned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.engine.moves.machine import Move
from orchestrator.engine.run import move_table
from orchestrator.engine.run.closing import close
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_COMMAND, ABOUT_A_MOVE
from orchestrator.journal import events

_STRICTEST_FIRST = ("confirm", "warn", "auto")


@dataclass(frozen=True)
class Consent:
    """The consent that a move needs. `code` is the refusal that an agent gets without it."""

    code: str
    title: str
    why: str


def missing(run: Run, move: Move) -> Consent | None:
    """The consent that this move needs and does not have yet."""
    if not move.row.consent or move.intent.role == move_table.PERSON:
        return None
    return None if run.visits[move.source or ""].is_granted(subject(move)) else _needed(run, move)


def rejection(run: Run, move: Move) -> str | None:
    """The reason, if a person has refused this move."""
    reply = run.visits[move.source or ""].replies.get(subject(move))
    if isinstance(reply, events.ApprovalRejected):
        return reply.reason or "no reason was given"
    return None


def fails_at_the_limit(run: Run) -> bool:
    """Whether one more rework would end the run as failed, with no person asked."""
    workflow = run.workflow
    if not workflow or workflow.get("on_max_rework") != "fail":
        return False
    return run.reworks >= workflow["max_rework"]


def end_if_rejected(
    engine: Engine,
    entry: Entry,
    requests: Sequence[events.ApprovalRequested],
    actor: str,
    reason: str,
    channel: str,
) -> None:
    """Closes the run if the rejection of one of these ends it. Tidy it after the transaction."""
    endings = (ending_of_rejection(entry.run, request) for request in requests)
    if outcome := next(filter(None, endings), None):
        why = f"Rejected '{requests[0].title}': {reason or 'no reason was given'}"
        entry.run.apply(close(engine.store, entry.run.id, outcome, actor, why, channel))


def ending_of_rejection(
    run: Run, asked: events.ApprovalRequested
) -> Literal["aborted", "failed"] | None:
    """How the run ends if a person rejects this request. Most rejections leave it open."""
    if asked.subject.startswith(ABOUT_A_COMMAND):
        return "failed"
    about_the_work = asked.kind == "gate" and not (asked.adopts or asked.overrules)
    aborts = asked.step in run.steps and run.steps[asked.step].get("on_reject") == "abort"
    return "aborted" if about_the_work and aborts else None


def request(move: Move, consent: Consent, blocking: bool) -> events.ApprovalRequested:
    return events.ApprovalRequested(
        kind="move",
        step=move.source or "",
        gate=None,
        subject=subject(move),
        title=consent.title,
        lines=[consent.why],
        adopts={},
        blocking=blocking,
    )


def subject(move: Move) -> str:
    return f"{ABOUT_A_MOVE}{move.kind}:{move.target or move.mode}"


def _needed(run: Run, move: Move) -> Consent | None:
    mode, workflow = run.mode(move.source), run.workflow
    if mode is None and move.mode is None:
        return None  # it only withdraws a request to enter a mode
    counts = move_table.COUNT_REWORK in move.row.effects
    if counts and workflow and run.reworks >= workflow["max_rework"]:
        why = f"This run has used all {workflow['max_rework']} of its reworks (max_rework)."
        return Consent("rework_limit", f"Go back to {move.target} once more", why)
    if mode and move.mode is None and not mode["allow_clear"]:
        why = f"{mode['name']} mode does not let an agent clear it (allow_clear)."
        return Consent("clear_denied", f"Leave {mode['name']} mode", why)
    title = f"Enter {move.mode} mode" if move.mode else f"Leave {run.mode_name()} mode"
    policy, why = _policy(run, move)
    if policy == "confirm":
        return Consent("approval_required", title, why)
    if policy == "warn" and move.target not in run.warned_moves:
        return Consent("warned", title, why)
    return None


def _policy(run: Run, move: Move) -> tuple[str, str]:
    """The `gate_policy` that applies to a move, and the reason that it does."""
    target = run.snapshot["modes"].get(move.mode or "")
    entering = target["gate_policy"] if target else None
    default = None if run.workflow else run.snapshot["config"]["gate_policy"]
    gateless = not (move.row.gates and run.gates(move.source or ""))
    if (mode := run.mode(move.source)) and run.set_by_person and gateless and default != "confirm":
        stated = (mode["gate_policy"], entering)
        policy = next((name for name in _STRICTEST_FIRST if name in stated), default or "confirm")
        return policy, f"A person set {mode['name']} mode, and no gate guards this way out of it."
    policy = "confirm" if default == "confirm" else entering or default or "auto"
    return policy, f"This change of mode has gate_policy: {policy}."
