"""In an observed run, a call that its mode would have stopped goes ahead, and is recorded."""

from __future__ import annotations

from orchestrator.journal import events
from orchestrator.policy import organisation
from orchestrator.policy.decide import Decision, judge_without_a_mode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.engine.calls.judged import JudgedCall
    from orchestrator.journal.store import Store


def lifts(judged: JudgedCall) -> bool:
    """Whether the call goes ahead all the same. If not, its decision is the denial that holds.

    The organisation's policy holds, and so does G6: an agent that could reach the hooks, the key or
    a person's commands could shed that policy, or pass its work off as governed.
    """
    if judged.decision.verdict != "deny":
        return True
    config = judged.run_paths.config
    protect = [pattern for pattern, _ in organisation.protected_patterns(config)]
    run_paths = judged.run_paths.with_config({**config, "protect": protect})
    fixed = judge_without_a_mode(judged.call, run_paths)
    if fixed.verdict == "deny":
        judged.decision = fixed
    return judged.decision.rule != "step-over" and fixed.verdict != "deny"


def record(store: Store, judged: JudgedCall) -> None:
    would = judged.decision
    observed = events.CallObserved(**judged.fields(), would=would.verdict)
    store.append(judged.member.row.id, judged.caller.actor, observed)
    reason = f"The run is only observed. Otherwise the verdict would be {would.verdict}."
    judged.decision = Decision("allow", would.rule, reason, would.rulings)
