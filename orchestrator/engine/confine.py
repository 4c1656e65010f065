"""With `sandbox: true`, puts an agent's command in the sandbox that its mode describes."""

from __future__ import annotations

from orchestrator.policy import sandbox
from orchestrator.policy.decide import Decision
from orchestrator.policy.effects import lineage
from orchestrator.policy.rules import tier_of, writes_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.paths import Places
    from orchestrator.policy.snapshot import ModeSpec
    from orchestrator.policy.tools import Call

NETWORK = "network.egress"


def confine_call(call: Call, decision: Decision, mode: ModeSpec, places: Places) -> Decision:
    if why := sandbox.unavailable():
        return Decision("deny", "sandbox", why, decision.rulings)
    # A call that is known to use the network has just been judged for it, and may be asked about.
    judged = any(NETWORK in lineage(effect.capability) for effect in decision.effects)
    decision.command = sandbox.wrap(
        call.text("command") or "",
        places,
        writable=writes_files(mode),
        network=judged or tier_of(mode, NETWORK) == "safe",
        cwd=call.cwd,
    )
    return decision
