"""With `sandbox: true`, puts an agent's command in the sandbox that its mode describes."""

from __future__ import annotations

from orchestrator.policy import sandbox
from orchestrator.policy.decide import Decision
from orchestrator.policy.effects import SECRET, lineage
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
    used = {name for effect in decision.effects for name in lineage(effect.capability)}
    if {effect.capability for effect in decision.effects} == {"policy.read"}:
        return decision  # such as `modegate status`, which needs the state that a sandbox hides
    # What a call is known to use has just been judged, so the sandbox need not keep that from it.
    decision.command = sandbox.wrap(
        call.text("command") or "",
        places,
        writable=writes_files(mode),
        network=NETWORK in used or tier_of(mode, NETWORK) == "safe",
        secrets=SECRET in used or tier_of(mode, SECRET) == "safe",
        cwd=call.cwd,
    )
    return decision
