"""What an organisation's policy says of a call. No mode is consulted, so none can loosen it."""

from __future__ import annotations

from orchestrator.policy.effects import WRITE
from orchestrator.policy.rules import DEFAULT, tier_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orchestrator.journal.snapshot import ConfigSpec, ModeSpec, Rule
    from orchestrator.policy.effects import Effect
    from orchestrator.policy.paths import RunPaths

RULE = "organisation"  # how the name of each of its rules begins
NO_WAY_ROUND = (
    "No mode, config or approval lifts that. Do not look for another way: go on without it, and "
    "tell the person."
)


def as_mode(config: ConfigSpec) -> ModeSpec:
    """A mode that allows all that the policies do not block."""
    rules: list[Rule] = []
    for path, policy in config.get("organisation", {}).items():
        for entry in policy["block"]:
            name, _, scope = entry.partition("(")
            rules.append(
                {"tier": "block", "name": name, "scope": scope[:-1] or None, "source": path}
            )
    return {
        "name": "every",
        "description": "",
        "source": DEFAULT,
        "shortcut": None,
        "advertised": False,
        "rules": rules,
        "default_action": "safe",
        "allowed_transitions": None,
        "allow_clear": True,
        "gate_policy": None,
        "gates": [],
        "detours": [],
        "delegates": {},
        "body": "",
        "mounts": [],
        "preload": [],
    }


def blocks(config: ConfigSpec, capability: str) -> bool:
    return tier_of(as_mode(config), capability) == "block"


def protected_patterns(config: ConfigSpec) -> Iterator[tuple[str, str]]:
    """Each pattern with its policy's path. A policy also protects its own file."""
    for path, policy in config.get("organisation", {}).items():
        yield from ((pattern, path) for pattern in (*policy["protect"], path))


def protection(effect: Effect, run_paths: RunPaths) -> tuple[str, str] | None:
    """The pattern that forbids this write, and its policy's path."""
    if effect.capability == WRITE and effect.target:
        for pattern, path in protected_patterns(run_paths.config):
            if run_paths.lists(pattern, effect.target, effect.recursive):
                return pattern, path
    return None


def unwaivable(config: ConfigSpec, kind: str) -> str | None:
    """The path of a policy by which nobody may waive a gate of this kind."""
    policies = config.get("organisation", {}).items()
    return next((path for path, policy in policies if kind in policy["unwaivable"]), None)
