"""The moves that an agent may make only if a person agrees, or once it has been warned."""

from dataclasses import dataclass

from orchestrator.engine.moves.choosing import GATED, Move
from orchestrator.engine.run.state import Run

_STRICTEST_FIRST = ("confirm", "warn", "auto")


@dataclass(frozen=True)
class Consent:
    """`code` is the refusal that an agent gets without it."""

    code: str
    title: str
    why: str


def needed(run: Run, move: Move) -> Consent | None:
    if move.kind in ("return", "finish", "reopen", "enter", "complete"):
        return None
    mode = run.mode(move.source)
    if mode is None and move.mode is None:
        return None  # it only withdraws a request to enter a mode
    if move.kind == "rework" and run.workflow and run.reworks >= run.workflow["max_rework"]:
        why = f"This run has used all {run.workflow['max_rework']} of its reworks (max_rework)."
        return Consent("rework_limit", f"Go back to {move.target} once more", why)
    if mode and move.kind == "leave" and move.mode is None and not mode["allow_clear"]:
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
    gateless = move.kind not in GATED or not run.gates(move.source or "")
    if (mode := run.mode(move.source)) and run.set_by_person and gateless and default != "confirm":
        stated = (mode["gate_policy"], entering)
        policy = next((name for name in _STRICTEST_FIRST if name in stated), default or "confirm")
        return policy, f"A person set {mode['name']} mode, and no gate guards this way out of it."
    policy = "confirm" if default == "confirm" else entering or default or "auto"
    return policy, f"This change of mode has gate_policy: {policy}."
