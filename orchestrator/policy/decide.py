"""The one function that judges a tool call against a mode (G1, G6). It changes nothing."""

from __future__ import annotations

import os

from orchestrator.errors import BadInput
from orchestrator.journal.masking import mask_command
from orchestrator.policy.effects import (
    CONTROL,
    DISCARD,
    EXECUTE,
    HTTP,
    LOOPBACK,
    ON_PATHS,
    RAW_EVAL,
    READ,
    REMOTE_READ,
    SEND,
    WRITE,
    Effect,
    lineage,
)
from orchestrator.policy.rules import (
    DEFAULT,
    STRICTNESS,
    can_write,
    default_rule,
    effect_rule,
    has_entry,
    label,
    tier_of,
    tool_rule,
)
from orchestrator.policy.tools import INFRASTRUCTURE, Call, described, effects_of, is_known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orchestrator.journal.snapshot import ModeSpec, Rule, Snapshot, Tier
    from orchestrator.policy.paths import RunPaths

__all__ = ["VERDICTS", "Call", "Decision", "Ruling", "can_write", "judge", "tier_of"]

VERDICTS = {"safe": "allow", "warn": "warn", "confirm": "ask", "block": "deny"}
HOST_NOTES = "host-notes"
# Rules that hold in every mode, with what an agent is told when it meets one.
FIXED = {
    "protected-path": "holds the rules, hooks or state that govern this run, so no mode may change "
    "it. Leave it as it is; if it must change, ask the person to edit it.",
    "private-state": "is Modegate's own state or key, which no mode may read. For the run's state, "
    'call the mode tool with operation "current".',
    "people-only": "is for people and hosts, as it steers Modegate or signs in a person's name. "
    "To move on or deliver work, call the mode tool; for an approval or a waiver, ask the person.",
}


class Ruling:
    """The rule that decided one effect, or with no effect, the tool as a whole."""

    __slots__ = ("effect", "rule", "source", "tier")

    def __init__(self, effect: Effect | None, tier: Tier, rule: str, source: str) -> None:
        self.effect = effect
        self.tier = tier
        self.rule = rule
        self.source = source


class Decision:
    """What happens to a call, and why.

    `verdict` is allow, ask or deny; `judge` may also say warn, which the engine settles.
    `command` is the sandboxed shell command to run in place of the one that was asked for.
    """

    __slots__ = ("command", "reason", "rule", "rulings", "verdict")

    def __init__(
        self, verdict: str, rule: str, reason: str = "", rulings: Sequence[Ruling] = ()
    ) -> None:
        self.verdict = verdict
        self.rule = rule
        self.reason = reason
        self.rulings = rulings
        self.command: str | None = None

    @property
    def effects(self) -> list[Effect]:
        return [ruling.effect for ruling in self.rulings if ruling.effect]

    def __repr__(self) -> str:
        return f"Decision({self.verdict!r}, {self.rule!r}, {self.reason!r})"


def judge(
    call: Call,
    rules: Snapshot,
    mode: str,
    run_paths: RunPaths,
    plan: Sequence[str] | None = None,
    *,
    granted: bool = False,
    effects: Sequence[Effect] | None = None,
) -> Decision:
    """The decision for the hook, the API, `explain`, `test` and `replay` alike.

    `plan` holds the files that `$plan` stands for. `granted` says that the caller is a subagent
    which has its mode from `delegates`. `effects` are those of a recorded call.
    """
    try:
        effects = effects_of(call, run_paths) if effects is None else effects
        if forbidden := organisations_denial(call, run_paths, effects):
            return forbidden
    except BadInput as error:
        return Decision("deny", "bad-input", str(error))
    decision = _apply_rules(call, effects, rules["modes"][mode], run_paths, plan)
    if call.tool != "delegate" or decision.verdict == "deny":
        return decision
    from orchestrator.policy.delegation import objection

    found = objection(rules, mode, call.agent_type(), granted)
    return Decision("deny", *found) if found else decision


def judge_without_a_mode(call: Call, run_paths: RunPaths) -> Decision:
    """The decision by the organisation's policy and the fixed rules alone."""
    from orchestrator.policy import organisation

    try:
        effects = effects_of(call, run_paths)
        forbidden = organisations_denial(call, run_paths, effects)
    except BadInput as error:
        return Decision("deny", "bad-input", str(error))
    mode = organisation.as_mode(run_paths.config)
    return forbidden or _apply_rules(call, effects, mode, run_paths, None)


def organisations_denial(
    call: Call, run_paths: RunPaths, effects: Sequence[Effect] | None = None
) -> Decision | None:
    """The denial by the organisation's policy, if there is one. It may raise `BadInput`."""
    config = run_paths.config
    if "organisation" not in config or call.tool in INFRASTRUCTURE:
        return None
    from orchestrator.policy import organisation

    effects = effects_of(call, run_paths) if effects is None else effects
    if config["commands"] or config["tools"]:
        # What the config says of a program or a tool may add to what is known, and hides nothing.
        untaught = run_paths.with_config({**config, "commands": {}, "tools": {}})
        effects = list(dict.fromkeys([*effects, *effects_of(call, untaught)]))
    mode = organisation.as_mode(config)
    rulings, allowed = [], default_rule(mode)
    for effect in _that_count(effects, mode, run_paths):
        resolved = _resolved(effect, run_paths)
        if found := organisation.protection(effect, run_paths):
            rulings.append(Ruling(resolved, "block", f"protect: {found[0]}", found[1]))
        elif (rule := effect_rule(mode, resolved, allowed, run_paths, None)) is not allowed:
            rulings.append(_ruling(resolved, rule))
    runs_commands = ["bash"] if call.tool == "load_skill" and effects else []
    if named := tool_rule(mode, (call.tool, call.native, *runs_commands)):
        rulings.append(_ruling(None, named))
    if not rulings:
        return None
    first = rulings[0]
    what = describe(first.effect, run_paths) if first.effect else f"the tool {call.native}"
    reason = (
        f"The organisation's policy does not allow {what} (rule `{first.rule}` at "
        f"{first.source}). {organisation.NO_WAY_ROUND}"
    )
    for ruling in rulings:
        ruling.rule = f"{organisation.RULE} {ruling.rule}"
    return Decision("deny", first.rule, reason, rulings)


def _apply_rules(
    call: Call,
    effects: Sequence[Effect],
    mode: ModeSpec,
    run_paths: RunPaths,
    plan: Sequence[str] | None,
) -> Decision:
    if call.tool in INFRASTRUCTURE:
        return Decision("allow", "infrastructure", f"{call.native} is allowed in every mode.")
    globs = described(call, run_paths.config) is None
    own = tool_rule(mode, (call.tool, call.native), globs=globs)
    fallback = own or default_rule(mode)
    effects = _that_count(effects, mode, run_paths)
    # A skill's effects are those of the commands in it, so the mode's word on the shell applies.
    shell = tool_rule(mode, ("bash",)) if call.tool == "load_skill" and effects else None
    otherwise = shell or default_rule(mode) if call.tool == "load_skill" else fallback
    rulings = [_rule_on(effect, mode, otherwise, run_paths, plan) for effect in effects]
    only_notes = call.tool != "bash" and {ruling.rule for ruling in rulings} == {HOST_NOTES}
    if (own and not only_notes) or not effects or not is_known(call, run_paths.config):
        rulings.append(_ruling(None, fallback))
    if shell:
        rulings.append(_ruling(None, shell))
    if call.tool == "bash" and run_paths.config["sandbox"]:
        _relax_in_sandbox(rulings, mode)
    worst = max(rulings, key=_gravity)
    return Decision(
        VERDICTS[worst.tier], worst.rule, _reason(call, worst, mode, run_paths), rulings
    )


def _gravity(ruling: Ruling) -> tuple[int, bool, bool]:
    """The reason names one effect. Of equally strict ones, a person must hear of lost work."""
    discards = bool(ruling.effect and ruling.effect.capability == DISCARD)
    return STRICTNESS[ruling.tier], ruling.rule in FIXED, discards


def _that_count(effects: Sequence[Effect], mode: ModeSpec, run_paths: RunPaths) -> list[Effect]:
    """The effects that the mode has to rule on."""
    # The sandbox opens the whole network or none of it, and to every program in the command.
    opens_network = run_paths.config["sandbox"] and any(
        EXECUTE in lineage(effect.capability) for effect in effects
    )
    counted = []
    for effect in effects:
        if effect.capability == SEND and not has_entry(mode, SEND):
            continue
        if effect.capability == DISCARD and not run_paths.may_be_persons(effect.target):
            continue
        counted.append(effect)
        if opens_network and effect.capability in (LOOPBACK, REMOTE_READ):
            counted.append(Effect(HTTP, effect.target))
    return counted


def _ruling(effect: Effect | None, rule: Rule) -> Ruling:
    return Ruling(effect, rule["tier"], label(rule), rule["source"])


def _rule_on(
    effect: Effect, mode: ModeSpec, fallback: Rule, run_paths: RunPaths, plan: Sequence[str] | None
) -> Ruling:
    fixed, effect = _fixed_rule(effect, run_paths), _resolved(effect, run_paths)
    if fixed:
        return Ruling(effect, "block", fixed, "every mode")
    if effect.capability in (READ, WRITE) and run_paths.host_notes(effect):
        return Ruling(effect, "safe", HOST_NOTES, "every mode")
    return _ruling(effect, effect_rule(mode, effect, fallback, run_paths, plan))


def _resolved(effect: Effect, run_paths: RunPaths) -> Effect:
    if not (effect.target and effect.capability in ON_PATHS):
        return effect
    folder_mark = os.sep if effect.target.endswith(os.sep) and not effect.recursive else ""
    resolved = os.path.realpath(effect.target)
    reads_rules = effect.capability == READ and run_paths.covers(".modegate", resolved)
    capability = "policy.read" if reads_rules else effect.capability
    return Effect(capability, resolved + folder_mark, effect.recursive)


def _fixed_rule(effect: Effect, run_paths: RunPaths) -> str | None:
    if effect.capability == CONTROL:
        return "people-only"
    if not effect.target or effect.capability not in ON_PATHS:
        return None
    if effect.capability == WRITE:
        return "protected-path" if run_paths.protected(effect.target, effect.recursive) else None
    return "private-state" if run_paths.private(effect.target) else None


def _relax_in_sandbox(rulings: list[Ruling], mode: ModeSpec) -> None:
    """Where a program can do nothing but read, a mode that allows reading need not know it."""
    if can_write(mode) or tier_of(mode, READ) != "safe":
        return
    for ruling in rulings:
        if ruling.effect and ruling.rule in (f"block: {EXECUTE}", f"{DEFAULT}: block"):
            harmless = ruling.effect.capability in (EXECUTE, "shell.run_test")
            if harmless:
                ruling.tier, ruling.rule, ruling.source = "safe", "sandbox", "the config"


def describe(effect: Effect, run_paths: RunPaths) -> str:
    """An effect as people and agents read it."""
    if not effect.target:
        unknown = " on a path that is not known in advance" if effect.capability == WRITE else ""
        return effect.capability + unknown
    return f"{effect.capability}({_target(effect, run_paths)})"


def _target(effect: Effect, run_paths: RunPaths) -> str:
    target = effect.target or ""
    if effect.capability in ON_PATHS:
        # An approval grants the path, so any that a file system would accept is shown whole.
        shown, limit = run_paths.show(target), 4096
    else:
        shown, limit = mask_command(target), 200
    return shown if len(shown) <= limit else f"{shown[:limit]}..."


def _reason(call: Call, ruling: Ruling, mode: ModeSpec, run_paths: RunPaths) -> str:
    effect, name = ruling.effect, mode["name"]
    if effect and ruling.rule in FIXED:
        subject = f"`{_target(effect, run_paths)}`" if effect.target else "This"
        return f"Denied in {name} mode by rule {ruling.rule}: {subject} {FIXED[ruling.rule]}"
    what = describe(effect, run_paths) if effect else f"the tool {call.native}"
    if effect and effect.capability == DISCARD:
        what += ", which would throw away uncommitted work that may be the person's"
    elif effect and call.tool == "load_skill":
        what += ", which a command inside this skill would do as it loads"
    rule = f"rule `{ruling.rule}` at {ruling.source}"
    if ruling.tier == "safe":
        return f"{name} mode allows {what} ({rule})."
    if ruling.tier == "warn":
        return (
            f"{name} mode warns before {what} ({rule}). It did not run. "
            "If it fits this mode's purpose, make the call again."
        )
    if ruling.tier == "confirm":
        return f"{name} mode needs a person's approval for {what} ({rule})."
    hint = ""
    if effect and effect.capability in (EXECUTE, RAW_EVAL) and tier_of(mode, READ) == "safe":
        hint = " The shell still runs commands known to only read, such as grep, find and git log."
    elif effect and effect.capability == "git.merge" and tier_of(mode, REMOTE_READ) == "safe":
        hint = " `git fetch` is allowed. If the branch must be updated, ask the person to do it."
    return f"{name} mode does not allow {what} ({rule}).{hint}"
