"""With `sandbox: true`, puts an agent's command in the sandbox that its mode describes."""

from __future__ import annotations

import re
import shlex
import sys

from orchestrator.policy import organisation, sandbox
from orchestrator.policy.decide import Decision
from orchestrator.policy.effects import EGRESS, EXECUTE, READ, REMOTE_READ, SECRET, lineage
from orchestrator.policy.rules import tier_of, writes_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.snapshot import ModeSpec
    from orchestrator.policy.paths import RunPaths
    from orchestrator.policy.tools import Call


def confine_call(call: Call, decision: Decision, mode: ModeSpec, run_paths: RunPaths) -> Decision:
    if why := sandbox.unavailable():
        return Decision("deny", "sandbox", why, decision.rulings)
    command = call.text("command") or ""
    used = {name for effect in decision.effects for name in lineage(effect.capability)}
    # A reporting command such as `modegate status` needs the state that a sandbox hides.
    if used == {"policy.read", READ} and re.fullmatch(r"modegate( [\w=./-]+)*", command.strip()):
        # Avoid a PATH lookup: a sandboxed command may have put its own `modegate` there.
        words = [sys.executable, "-EP", "-m", "orchestrator", *command.split()[1:]]
        decision.command = shlex.join(words)
        return decision
    only_fetches = REMOTE_READ in used and EXECUTE not in used  # a fetch writes inside .git

    def is_open(capability: str) -> bool:
        allowed = capability in used or tier_of(mode, capability) == "safe"
        return allowed and not organisation.blocks(run_paths.config, capability)

    # The call's known effects have just been judged, so the sandbox need not block them.
    decision.command = sandbox.wrap(
        command,
        run_paths,
        writable=writes_files(mode) or only_fetches,
        network=is_open(EGRESS),
        secrets=is_open(SECRET),
        cwd=call.cwd,
    )
    return decision
