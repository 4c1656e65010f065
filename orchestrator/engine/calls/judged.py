"""A call with the policy's decision on it, and what the record keeps of the two."""

from __future__ import annotations

from orchestrator.journal.events import CallAllowed
from orchestrator.journal.masking import mask_command
from orchestrator.policy.effects import ON_PATHS, READ, SECRET, WRITE, lineage
from orchestrator.policy.rules import can_write
from orchestrator.policy.tools import AGENT_KEYS, INFRASTRUCTURE, is_known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.engine.run.members import Caller, Member
    from orchestrator.journal.shapes import CallFields
    from orchestrator.journal.snapshot import ModeSpec
    from orchestrator.journal.store import Store
    from orchestrator.policy.decide import Decision
    from orchestrator.policy.paths import RunPaths
    from orchestrator.policy.tools import Call

_RECORDED_ARGUMENTS = ("command", "url", "operation", "name", *AGENT_KEYS)
_RECORDED_EFFECTS = 200
_CHANGES_NOTHING = (READ, SECRET, "git.read", "network.egress")


class JudgedCall:
    """A call and its decision. `mode` is the mode that judged it, or None if none was on."""

    def __init__(
        self,
        member: Member,
        caller: Caller,
        call: Call,
        decision: Decision,
        mode: ModeSpec | None,
        run_paths: RunPaths,
    ) -> None:
        self.member, self.caller, self.call = member, caller, call
        self.decision, self.mode, self.run_paths = decision, mode, run_paths

    def fields(self) -> CallFields:
        """The fields of the call's event: enough to judge it again, and no file contents."""
        decision = self.decision
        strictest_first = sorted(decision.rulings, key=lambda ruling: ruling.tier == "safe")
        effects = (ruling.effect for ruling in strictest_first[:_RECORDED_EFFECTS])
        fields: CallFields = {
            "step": self.member.step,
            "mode": self.mode["name"] if self.mode else None,
            "tool": self.call.tool,
            "native": self.call.native,
            "input": self.recorded_input(),
            "cwd": self.call.cwd,
            "rule": decision.rule,
            "effects": [
                (e.capability, _recorded_target(e.capability, e.target), e.recursive)
                for e in effects
                if e
            ],
        }
        if decision.verdict != "allow":
            fields["reason"] = decision.reason
        return fields

    def allow(self, store: Store, reason: str) -> None:
        """Settles a call that the mode would have warned or asked about."""
        self.decision.verdict, self.decision.reason = "allow", reason
        store.append(self.member.row.id, self.caller.actor, CallAllowed(**self.fields()))

    def recorded_input(self) -> dict[str, str]:
        keys = () if self.call.tool == "apply_patch" else _RECORDED_ARGUMENTS
        return {key: mask_command(text) for key in keys if (text := self.call.text(key))}

    def makes_an_author(self) -> bool:
        """G5: whoever may write or execute in a writing mode is an author."""
        call, effects = self.call, self.decision.effects
        if self.decision.verdict == "deny" or not self.mode:
            return False
        if call.tool in INFRASTRUCTURE or (call.tool == "load_skill" and not effects):
            return False
        if call.tool == "delegate":
            # Hosts don't say whose child a nested subagent is, so its parent is noted beforehand.
            acts = bool(self.caller.agent)
        else:
            kinds = (lineage(effect.capability)[-1] for effect in effects)
            known = call.tool == "load_skill" or is_known(call, self.run_paths.config)
            acts = not known or any(kind not in _CHANGES_NOTHING for kind in kinds)
        # A mode that looks read-only may still allow, by its name, a tool that writes.
        targets = (effect.target for effect in effects if effect.capability == WRITE)
        writes_worktree = (target is None or self.run_paths.relative(target) for target in targets)
        return acts and (can_write(self.mode) or any(writes_worktree))


def _recorded_target(capability: str, target: str | None) -> str | None:
    return target if target is None or capability in ON_PATHS else mask_command(target)
