"""Finding the rule of a mode that applies most specifically to an effect or a tool."""

from __future__ import annotations

import os

from orchestrator.policy.effects import (
    BROADER,
    EGRESS,
    EXECUTE,
    ON_PATHS,
    REMOTE_READ,
    WRITE,
    Effect,
    lineage,
)
from orchestrator.policy.patterns import name_matches
from orchestrator.policy.tools import WRITERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from orchestrator.journal.snapshot import ModeSpec, Rule, Tier
    from orchestrator.policy.paths import RunPaths

STRICTNESS = {"safe": 0, "warn": 1, "confirm": 2, "block": 3}
DEFAULT = "default_action"
# A restriction on one of Claude Code's tools also covers the tools that do the same job. For
# example, restricting `Bash` restricts `Monitor`, because both are known as `bash`.
_FAMILIES = {"Bash": "bash", "Write": "write_file", "Edit": "edit_file"}


def strictest(rules: Iterable[Rule | None]) -> Rule | None:
    found = (rule for rule in rules if rule)
    return max(found, key=lambda rule: STRICTNESS[rule["tier"]], default=None)


def label(rule: Rule) -> str:
    """A rule as its author wrote it."""
    if rule["name"] == DEFAULT:
        return f"{DEFAULT}: {'allow' if rule['tier'] == 'safe' else rule['tier']}"
    scope = f"({rule['scope']})" if rule["scope"] else ""
    return f"{rule['tier']}: {rule['name']}{scope}"


def default_rule(mode: ModeSpec) -> Rule:
    return {
        "tier": mode["default_action"],
        "name": DEFAULT,
        "scope": None,
        "source": mode["source"],
    }


def tool_rule(mode: ModeSpec, names: Sequence[str], *, globs: bool = True) -> Rule | None:
    """The mode's entry for a tool. An entry with the tool's own name wins over a glob."""
    rules = [rule for rule in mode["rules"] if rule["name"] not in BROADER]
    named = strictest(
        rule
        for rule in rules
        if rule["name"] in names
        or (rule["tier"] != "safe" and _FAMILIES.get(rule["name"]) in names)
    )
    if named or not globs:
        return named
    return strictest(r for r in rules if any(name_matches(r["name"], name) for name in names))


def effect_rule(
    mode: ModeSpec, effect: Effect, fallback: Rule, run_paths: RunPaths, plan: Sequence[str] | None
) -> Rule:
    """The rule that decides an effect, whose target must already be resolved.

    `fallback` is the tool's entry or the default. It applies if no capability's entry does.
    """
    if wider := _before_remote_read(mode, effect):
        each = (Effect(capability, effect.target) for capability in wider)
        return strictest(effect_rule(mode, e, fallback, run_paths, plan) for e in each) or fallback
    possible: list[Rule] = []
    nearest = fallback
    for capability in lineage(effect.capability):
        rules = [rule for rule in mode["rules"] if rule["name"] == capability]
        scoped = [rule for rule in rules if rule["scope"]]
        possible += [
            rule for rule in scoped if _might_touch(rule["scope"] or "", effect, run_paths)
        ]
        fitting = (rule for rule in scoped if _in_scope(rule, effect, run_paths, plan))
        if found := strictest(fitting) or strictest(r for r in rules if not r["scope"]):
            nearest = found
            break
    return strictest([nearest, *possible]) or nearest


def has_entry(mode: ModeSpec, name: str) -> bool:
    return any(rule["name"] == name for rule in mode["rules"])


def _before_remote_read(mode: ModeSpec, effect: Effect) -> tuple[str, ...]:
    """What git's reading of a remote counts as, in a mode that does not name `remote.read`."""
    if effect.capability != REMOTE_READ or has_entry(mode, REMOTE_READ):
        return ()
    command = effect.target or ""
    if command.startswith(("git fetch", "git remote update", "git remote prune")):
        return EGRESS, "git.write"
    return (EGRESS,) if command.startswith("git ") else ()


def tier_of(mode: ModeSpec, capability: str, tool: str = "bash") -> Tier:
    """The capability's tier when this tool uses it on a target that no scope covers."""
    for name in lineage(capability):
        if rule := strictest(r for r in mode["rules"] if r["name"] == name and not r["scope"]):
            return rule["tier"]
    return (tool_rule(mode, [tool]) or default_rule(mode))["tier"]


def writes_files(mode: ModeSpec) -> bool:
    """Whether the mode lets any file in the worktree be written, even if it asks first."""
    return _permits(mode, WRITE, (*WRITERS, "bash"))


def can_write(mode: ModeSpec) -> bool:
    """Whether this is a writing mode: it may write files or run arbitrary programs."""
    return writes_files(mode) or _permits(mode, EXECUTE, ("bash",))


def _permits(mode: ModeSpec, capability: str, tools: Sequence[str]) -> bool:
    for rule in mode["rules"]:
        named = rule["name"] == capability and rule["scope"] != "$tmp"
        if rule["tier"] != "block" and (named or rule["name"] in _FAMILIES):
            return True
    return any(
        tier_of(mode, capability, tool) != "block"
        and (tool_rule(mode, [tool]) or {"tier": "safe"})["tier"] != "block"
        for tool in tools
    )


def _in_scope(rule: Rule, effect: Effect, run_paths: RunPaths, plan: Sequence[str] | None) -> bool:
    scope, target = rule["scope"] or "", effect.target
    if target is None:
        return False
    if effect.capability not in ON_PATHS:
        return name_matches(scope, target)
    if scope == "$tmp":
        return run_paths.temporary(target)
    if scope == "$generated":
        from orchestrator.policy.generated import is_generated

        return is_generated(run_paths.root, run_paths.relative(target.rstrip(os.sep)) or "")
    if scope == "$worktree" or (scope == "$plan" and plan is None):
        return run_paths.relative(target) is not None
    # A trailing slash means that a folder is being made. Allow that if a file in scope could lie
    # below it.
    parent = target.endswith(os.sep) and rule["tier"] == "safe"
    patterns = plan or () if scope == "$plan" else [scope]
    return any(run_paths.covers(p, target.rstrip(os.sep), or_below=parent) for p in patterns)


def _might_touch(scope: str, effect: Effect, run_paths: RunPaths) -> bool:
    """Whether a write to a whole folder, or to an unknown path, might reach into a scope."""
    if effect.capability != WRITE or scope.startswith("$"):
        return False
    if effect.target is None:
        return True
    whole_folder = effect.recursive and os.path.isdir(effect.target)
    return whole_folder and run_paths.covers(scope, effect.target, or_below=True)
